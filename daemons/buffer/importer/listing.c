/* Makes all names in one directory what they are on the PFS. */
#include "daemons/buffer/importer/importer.h"
#include "lib/buffer/pfs/foreign_file.h"

#include <glib.h>

#define THREADS 8

struct listing {
    const struct place *place;
    GHashTable *names; /* that the volume has */
    GPtrArray *stale;  /* those of them that differ */
    GPtrArray *missing;
    _Atomic bool has_changed;
    _Atomic int error;
};

static void
compare(const char *name, const struct sw_volume_object *object, void *context)
{
    struct listing *listing = context;
    const struct place *place = listing->place;
    const struct session *session = place->session;
    struct sw_dentry dentry;

    g_hash_table_add(listing->names, g_strdup(name));
    if (sw_dentry_set(&dentry, place->directory->object.gfid, name) == 0 &&
        !sw_foreign_name_is_reserved(&dentry) &&
        (S_ISDIR(object->status.st_mode)
             ? sw_compare_directory(session->hidden_fd, object)
             : sw_compare_file(session->pfs, session->hidden_fd, place->pfs_fd, &dentry, object)) !=
            SW_NO_DIFFERENCE)
        g_ptr_array_add(listing->stale, g_strdup(name));
}

static int
note_if_missing(int directory_fd, const char *name, void *context)
{
    struct listing *listing = context;

    if (!g_hash_table_contains(listing->names, name))
        g_ptr_array_add(listing->missing, g_strdup(name));
    return 0;
}

/* These concern one name, which is left out. Any other error means that the listing is not whole.
 */
static bool
is_about_name(int rc)
{
    return rc == -EOPNOTSUPP || rc == -EXDEV || rc == -ENAMETOOLONG || rc == -EINVAL ||
           rc == -EACCES || rc == -EPERM || rc == -ELOOP || rc == -E2BIG || rc == -EAGAIN;
}

static void
follow(gpointer name, gpointer context)
{
    struct listing *listing = context;
    if (listing->error)
        return;

    volume_enter(listing->place->session->volume);
    int rc =
        g_hash_table_contains(listing->names, name) ? -EEXIST : import_name(listing->place, name);
    if (rc == -EEXIST || rc == -EAGAIN)
        rc = follow_name(listing->place, name, NULL);

    if (rc > 0)
        listing->has_changed = true;
    else if (rc < 0 && !is_about_name(rc))
        listing->error = rc;
}

static void
follow_all(struct listing *listing, GPtrArray *names)
{
    GThreadPool *pool = names->len > 1 && listing->place->depth == 0
                            ? g_thread_pool_new(follow, listing, THREADS, false, NULL)
                            : NULL;

    for (guint i = 0; i < names->len; i++) {
        if (pool)
            (void)g_thread_pool_push(pool, names->pdata[i], NULL);
        else
            follow(names->pdata[i], listing);
    }
    if (pool)
        g_thread_pool_free(pool, false, true);
}

static int
tell_bricks(const struct place *place, uint64_t stamp)
{
    SW_AUTO_DICT *request = dict_new();
    int rc = request ? dict_set_uint64(request, SW_IMPORT_LISTED_KEY, stamp) : -ENOMEM;

    return rc < 0 ? rc
                  : syncop_setxattr(place->session->volume->dht, &place->directory->loc, request, 0,
                                    NULL, NULL);
}

int
follow_listing(const struct place *place)
{
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) stale = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) missing = g_ptr_array_new_with_free_func(g_free);
    struct listing listing = {place, names, stale, missing};
    SW_AUTO_ATTRIBUTES before = {0};
    bool exists = place->pfs_fd >= 0;
    int rc = exists ? read_stable_attributes(place->pfs_fd, &before) : 0;

    rc = rc < 0 ? rc : volume_list(place->session->volume, place->directory, compare, &listing);
    if (rc == 0 && exists)
        rc = sw_pfs_each_name(place->pfs_fd, ".", note_if_missing, &listing);
    if (rc < 0)
        return rc;

    follow_all(&listing, stale);
    follow_all(&listing, missing);
    if (!listing.error && exists)
        (void)tell_bricks(place, sw_directory_stamp(&before.status));
    return listing.error ? listing.error : listing.has_changed;
}
