/* It runs as root in users' directories, so it works on handles and follows no symbolic link. */
#include "daemons/resilience/salvage/restore.h"

#include "lib/program/foreach.h"
#include "lib/resilience/manifest.h"

#include <fcntl.h>
#include <glusterfs/api/glfs-handles.h>
#include <glusterfs/api/glfs.h>
#include <linux/xattr.h>

#define ASIDE_DIRECTORY ".spillway-salvaged"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(glfs_object_t, glfs_h_close)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(glfs_fd_t, glfs_close)

struct job {
    glfs_t *volume;
    const struct lost_file *file;
    const struct description *description;
};

struct place {
    glfs_object_t *directory;
    char *name;
    char *path;
};

static void
clear_place(gpointer item)
{
    struct place *place = item;

    g_clear_pointer(&place->directory, glfs_h_close);
    g_free(place->name);
    g_free(place->path);
}

/* Every brick has every directory, except that a new brick gets each only when it is looked up. */
static int
find_dentry(struct sw_peers *peers, struct sw_gfid gfid, struct sw_dentry *dentry)
{
    struct sw_membership membership;
    int rc = -ENOENT;

    sw_peers_membership(peers, &membership);
    for (unsigned i = 0; rc == -ENOENT && i < membership.count; i++) {
        struct sw_call call = {membership.members[i].status.id,
                               {.op = SW_MSG_DENTRY, .gfid = gfid, .length = sizeof(*dentry)},
                               dentry};

        sw_peers_call(peers, &call, 1);
        rc = call.message.error;
    }
    return rc;
}

static int
descend(glfs_t *volume, glfs_object_t **directory, const char *name, struct sw_gfid expected)
{
    g_autoptr(glfs_object_t) parent = *directory;
    struct sw_gfid found;

    *directory = glfs_h_lookupat(volume, parent, name, NULL, 0);
    if (!*directory || glfs_h_extract_handle(*directory, found.bytes, sizeof(found.bytes)) < 0)
        return sw_check(-1);
    return sw_gfid_equal(found, expected) ? 0 : -ENOENT;
}

/* Fills in the place's directory and path. -ENOENT if the directory is gone. */
static int
open_place(const struct job *job, struct sw_gfid parent, struct place *place)
{
    g_autoptr(GArray) chain = g_array_new(FALSE, FALSE, sizeof(struct sw_dentry));
    g_autoptr(GString) path = g_string_new("");
    int rc = 0;

    for (struct sw_gfid gfid = parent; rc == 0 && !sw_gfid_equal(gfid, sw_root_gfid);) {
        struct sw_dentry dentry = {0};

        rc = chain->len < SW_MAX_DEPTH ? find_dentry(job->file->peers, gfid, &dentry) : -ENOENT;
        g_array_append_val(chain, dentry);
        gfid = dentry.parent;
    }
    if (rc == 0 && !(place->directory = glfs_h_lookupat(job->volume, NULL, "/", NULL, 0)))
        rc = sw_check(-1);
    for (guint i = chain->len; rc == 0 && i-- > 0;) {
        const char *name = g_array_index(chain, struct sw_dentry, i).name;

        g_string_append_printf(path, "/%s", name);
        rc = descend(job->volume, &place->directory, name,
                     i == 0 ? parent : g_array_index(chain, struct sw_dentry, i - 1).parent);
    }
    place->path = g_strdup_printf("%s/%s", path->str, place->name);
    return rc;
}

static int
find_places(const struct job *job, GArray *places)
{
    for (gsize i = 0; i < g_variant_n_children(job->description->names); i++) {
        g_autoptr(GVariant) parent = NULL;
        struct place place = {0};
        struct sw_gfid gfid;
        int rc = -ENOENT;

        g_variant_get_child(job->description->names, i, "(@ay^ay)", &parent, &place.name);
        if (g_variant_get_size(parent) == sizeof(gfid.bytes)) {
            memcpy(gfid.bytes, g_variant_get_data(parent), sizeof(gfid.bytes));
            rc = open_place(job, gfid, &place);
        }
        if (rc == 0)
            g_array_append_val(places, place);
        else
            clear_place(&place);
        if (rc < 0 && rc != -ENOENT)
            return rc;
    }
    return 0;
}

static int
open_aside(const struct job *job, struct place *place)
{
    struct stat status;

    (void)glfs_mkdir(job->volume, "/" ASIDE_DIRECTORY, S_IRWXU);
    place->name = g_strdup(sw_gfid_text(job->file->gfid).text);
    place->path = g_strconcat("/" ASIDE_DIRECTORY "/", place->name, NULL);
    place->directory = glfs_h_lookupat(job->volume, NULL, "/" ASIDE_DIRECTORY, &status, 0);
    if (!place->directory)
        return sw_check(-1);
    return S_ISDIR(status.st_mode) && status.st_uid == 0 && !(status.st_mode & (S_IRWXG | S_IRWXO))
               ? 0
               : -EPERM;
}

static bool
has_the_bytes(const struct job *job, glfs_object_t *object, const struct stat *status)
{
    uint64_t size = job->description->size;

    if (!S_ISREG(status->st_mode) || (uint64_t)status->st_size != size ||
        status->st_uid != job->description->uid)
        return false;

    g_autoptr(glfs_fd_t) fd = glfs_h_open(job->volume, object, O_RDONLY);
    g_autofree char *bytes = g_malloc(SW_CODING_CHUNK_BYTES);
    for (uint32_t chunk = 0; fd && chunk < sw_chunk_count(size); chunk++) {
        uint64_t hash = description_hash(job->description, chunk);
        uint32_t length = sw_chunk_length(size, chunk);

        if (glfs_pread(fd, bytes, length, (off_t)sw_chunk_start(chunk), 0, NULL) != length ||
            (hash ? sw_content_hash(0, bytes, length) != hash
                  : bytes[0] != 0 || memcmp(bytes, bytes + 1, length - 1) != 0))
            return false;
    }
    return fd;
}

/* 0 if the name is free, 1 if it has the file's bytes, and otherwise an error such as -EEXIST. */
static int
inspect(const struct job *job, const struct place *place)
{
    struct stat status;
    g_autoptr(glfs_object_t) object =
        glfs_h_lookupat(job->volume, place->directory, place->name, &status, 0);

    if (!object)
        return errno == ENOENT ? 0 : sw_check(-1);
    return has_the_bytes(job, object, &status) ? 1 : -EEXIST;
}

static int
write_bytes(const struct job *job, glfs_fd_t *fd)
{
    uint64_t size = job->description->size;

    for (uint32_t chunk = 0; chunk < sw_chunk_count(size); chunk++) {
        uint64_t hash = description_hash(job->description, chunk);
        uint32_t length = sw_chunk_length(size, chunk);
        g_autofree char *bytes = hash ? lost_file_read(job->file, chunk, length, hash) : NULL;

        if (hash && !bytes)
            return -ENOTRECOVERABLE;
        for (uint64_t done = 0; bytes && done < length;) {
            ssize_t count = glfs_pwrite(fd, bytes + done, sw_min(length - done, SW_MIB),
                                        (off_t)(sw_chunk_start(chunk) + done), 0, NULL, NULL);
            if (count <= 0)
                return sw_check(-1);
            done += (uint64_t)count;
        }
    }
    int rc = sw_check(glfs_ftruncate(fd, (off_t)size, NULL, NULL));
    return rc < 0 ? rc : sw_check(glfs_fsync(fd, NULL, NULL));
}

/* The new file may have inherited an ACL. A change of owner would clear the set-ID bits. */
static int
write_attributes(const struct job *job, glfs_fd_t *fd)
{
    const struct description *description = job->description;
    int rc = sw_check(glfs_fremovexattr(fd, XATTR_NAME_POSIX_ACL_ACCESS));

    rc = rc < 0 && rc != -ENODATA ? rc
                                  : sw_check(glfs_fchown(fd, description->uid, description->gid));
    for (gsize i = 0; rc == 0 && i < g_variant_n_children(description->attributes); i++) {
        g_autofree char *name = NULL;
        g_autoptr(GVariant) value = NULL;

        g_variant_get_child(description->attributes, i, "(^ay@ay)", &name, &value);
        gsize size = g_variant_get_size(value);
        rc = sw_check(glfs_fsetxattr(fd, name, size ? g_variant_get_data(value) : "", size, 0));
    }
    rc = rc < 0 ? rc : sw_check(glfs_fchmod(fd, description->mode));
    rc = rc < 0 ? rc
                : sw_check(glfs_futimens(
                      fd, (struct timespec[]){description->modified, description->modified}));
    return rc < 0 ? rc : sw_check(glfs_fsync(fd, NULL, NULL));
}

static int
sync_directory(const struct job *job, glfs_object_t *directory)
{
    glfs_fd_t *fd = glfs_h_opendir(job->volume, directory);
    int rc = fd ? sw_check(glfs_fsync(fd, NULL, NULL)) : sw_check(-1);

    if (fd)
        (void)glfs_closedir(fd);
    return rc;
}

/* The file gets its names only once it is whole, and by links, which replace nothing. */
static int
write_file(const struct job *job, const GPtrArray *places)
{
    glfs_object_t *directory = ((struct place *)places->pdata[0])->directory;
    g_autofree char *unfinished =
        g_strconcat(".", sw_gfid_text(job->file->gfid).text, ".salvaging", NULL);
    struct stat status;

    (void)glfs_h_unlink(job->volume, directory, unfinished);
    g_autoptr(glfs_object_t) object = glfs_h_creat(job->volume, directory, unfinished,
                                                   O_RDWR | O_EXCL, S_IRUSR | S_IWUSR, &status);
    g_autoptr(glfs_fd_t) fd = object ? glfs_h_open(job->volume, object, O_RDWR) : NULL;
    int rc = fd ? write_bytes(job, fd) : sw_check(-1);

    rc = rc < 0 ? rc : write_attributes(job, fd);
    SW_FOREACH_POINTER (struct place, place, places) {
        rc =
            rc < 0 ? rc : sw_check(glfs_h_link(job->volume, object, place->directory, place->name));
        rc = rc < 0 ? rc : sync_directory(job, place->directory);
    }
    (void)glfs_h_unlink(job->volume, directory, unfinished);
    return rc;
}

/* Returns 1 if a place has the file already. Otherwise collects those that are free. */
static int
choose_places(const struct job *job, const GArray *places, GPtrArray *chosen)
{
    SW_FOREACH_ELEMENT (struct place, place, places) {
        int rc = inspect(job, place);

        if (rc == 1)
            g_ptr_array_set_size(chosen, 0);
        if (rc >= 0)
            g_ptr_array_add(chosen, place);
        if (rc != 0 && rc != -EEXIST)
            return rc;
    }
    return 0;
}

int
restore(glfs_t *volume, const struct lost_file *file, const struct description *description,
        struct restoration *result)
{
    const struct job job = {volume, file, description};
    g_autoptr(GArray) places = g_array_new(FALSE, TRUE, sizeof(struct place));
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();

    g_array_set_clear_func(places, clear_place);
    int rc = find_places(&job, places);
    if (places->len > 0)
        result->former_path = g_strdup(g_array_index(places, struct place, 0).path);
    rc = rc < 0 ? rc : choose_places(&job, places, chosen);
    result->outcome = rc == 1 ? OUTCOME_PRESENT : OUTCOME_RESTORED;
    if (rc == 0 && (chosen->len == 0 || !description->is_current)) {
        result->outcome = OUTCOME_SET_ASIDE;
        g_ptr_array_set_size(chosen, 0);
        g_array_set_size(g_array_set_size(places, 0), 1);
        rc = open_aside(&job, &g_array_index(places, struct place, 0));
        rc = rc < 0 ? rc : choose_places(&job, places, chosen);
    }
    if (rc < 0 || chosen->len == 0)
        return rc < 0 ? rc : -EEXIST;
    result->path = g_strdup(((struct place *)chosen->pdata[0])->path);
    return rc == 1 ? 0 : write_file(&job, chosen);
}
