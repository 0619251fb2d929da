/* Prepares a hidden copy for a visible name: gives it its file's attributes and a fingerprint. */
#include "daemons/spillwayd/buffer/brick.h"
#include "daemons/spillwayd/buffer/replay/backlog.h"
#include "lib/buffer/pfs/foreign_file.h"

#include <fcntl.h>
#include <unistd.h>

int
copy_stat(const struct tree *tree, struct sw_gfid gfid, uint64_t copy_id, struct stat *status)
{
    return sw_pfs_stat(tree->hidden_fd, sw_pfs_copy_path(tree->pfs, gfid, copy_id, "").text,
                       status);
}

int
copy_each_dentry(const struct tree *tree, struct sw_gfid gfid, sw_dentry_visitor *visit,
                 void *context)
{
    int rc = 0;

    for (struct change *change = backlog_first(tree->backlog, gfid); rc == 0 && change;
         change = change->next)
        rc = change->dentry ? visit(change->dentry, context) : 0;
    rc = rc != 0 ? rc : sw_brick_each_dentry(tree->brick, gfid, visit, context);
    return rc == -ENOENT ? 0 : rc;
}

/* A hidden copy whose fingerprints are being brought up to date. */
struct refresh {
    struct tree *tree;
    struct sw_gfid gfid;
    uint64_t copy_id;
    const struct sw_dentry *shown;
    bool is_for_names; /* so its attributes stay, in case others have changed them on the PFS */
    struct stat status;
    struct sw_fingerprint fingerprint;
    unsigned name_count; /* that have been found on the PFS */
};

static bool
has_pfs_name(const struct refresh *refresh, const struct sw_dentry *dentry)
{
    SW_AUTO_FD parent_fd = directory_map_open(refresh->tree, dentry->parent);
    struct stat status;

    return parent_fd >= 0 && sw_pfs_stat(parent_fd, dentry->name, &status) == 0 &&
           status.st_ino == refresh->status.st_ino;
}

static int
add_name(const struct sw_dentry *dentry, void *context)
{
    struct refresh *refresh = context;
    uint64_t bits = sw_fingerprint_name(dentry);

    if ((bits & ~refresh->fingerprint.names) && refresh->status.st_nlink > 1 &&
        has_pfs_name(refresh, dentry)) {
        refresh->fingerprint.names |= bits;
        refresh->name_count++;
    }
    return 0;
}

/*
 * The brick may have just lost a name whose journal entry has not been read yet. So while the copy
 * has a link that was not found, it keeps its earlier names, or that one would turn foreign.
 */
static int
find_names(struct refresh *refresh)
{
    const struct tree *tree = refresh->tree;
    struct sw_fingerprint earlier;

    refresh->fingerprint.names = 0;
    if (refresh->shown)
        add_name(refresh->shown, refresh);
    int rc = copy_each_dentry(tree, refresh->gfid, add_name, refresh);
    if (refresh->shown)
        refresh->fingerprint.names |= sw_fingerprint_name(refresh->shown);
    if (rc < 0 || refresh->name_count + 1 >= refresh->status.st_nlink)
        return rc;

    rc = sw_fingerprint_get(tree->hidden_fd, refresh->status.st_ino, &earlier);
    if (rc == 0 && earlier.names != SW_ANY_NAME &&
        sw_fingerprint_is_of(&earlier, tree->pfs, refresh->gfid, refresh->copy_id))
        refresh->fingerprint.names |= earlier.names;
    return rc == -ENOENT ? 0 : rc;
}

static int
put_named(const struct sw_dentry *dentry, void *context)
{
    const struct refresh *refresh = context;
    SW_AUTO_FD bucket_fd = sw_fingerprint_put_named(
        refresh->tree->hidden_fd, refresh->status.st_ino, dentry, &refresh->fingerprint);

    return tree_sync_later(refresh->tree, bucket_fd);
}

static int
put_named_if_shown(const struct sw_dentry *dentry, void *refresh)
{
    return has_pfs_name(refresh, dentry) ? put_named(dentry, refresh) : 0;
}

static int
find_named(const struct sw_dentry *dentry, void *context)
{
    const struct refresh *refresh = context;
    struct sw_fingerprint found;

    return sw_fingerprint_find(refresh->tree->hidden_fd, dentry, &refresh->status, &found) == 1 &&
           sw_gfid_equal(found.gfid, refresh->gfid);
}

/* Stores the fingerprints, with the mtime that the copy is about to get, unless `known` covers
 * that. */
static int
update_fingerprint(struct refresh *refresh, const struct sw_fingerprint *known,
                   const struct timespec *mtime)
{
    struct tree *tree = refresh->tree;
    struct sw_fingerprint *fingerprint = &refresh->fingerprint;

    *fingerprint = known && !mtime ? *known
                                   : sw_fingerprint_of(tree->pfs, refresh->gfid, refresh->copy_id,
                                                       &refresh->status);
    if (mtime)
        fingerprint->mtimes_ns[1] = sw_fingerprint_time(*mtime);
    bool keeps_time = !mtime || fingerprint->mtimes_ns[0] == fingerprint->mtimes_ns[1];

    if (refresh->copy_id == SW_ADOPTED_COPY_ID ||
        (refresh->copy_id == SW_SYMLINK_COPY_ID && sw_is_imported_gfid(refresh->gfid))) {
        int rc = refresh->shown && !(keeps_time && find_named(refresh->shown, refresh))
                     ? put_named(refresh->shown, refresh)
                     : 0;
        return rc < 0 || keeps_time
                   ? rc
                   : copy_each_dentry(tree, refresh->gfid, put_named_if_shown, refresh);
    }

    int rc = find_names(refresh);
    if (rc < 0 || (known && keeps_time && known->size == fingerprint->size &&
                   known->names == fingerprint->names))
        return rc;

    SW_AUTO_FD bucket_fd = sw_fingerprint_put(tree->hidden_fd, refresh->status.st_ino, fingerprint);
    return tree_sync_later(tree, bucket_fd);
}

/* Finds a symbolic link on the brick, or its clone if it has been removed. */
static int
find_link(const struct tree *tree, struct sw_gfid gfid, struct sw_handle *source,
          struct stat *status)
{
    *source = sw_brick_handle(tree->brick, gfid);
    int kind = sw_brick_kind(tree->brick, gfid, status);

    if (kind != SW_KIND_GONE)
        return kind < 0 ? kind : kind == SW_KIND_SYMLINK ? 0 : -ENOENT;
    *source = sw_brick_clone(tree->brick, gfid, 0);
    return lstat(source->path, status) == 0 && S_ISLNK(status->st_mode) ? 0 : -ENOENT;
}

static int
set_link_owner(const struct tree *tree, const char *path, const struct stat *original)
{
    SW_AUTO_FD fd = sw_pfs_open_name(tree->hidden_fd, path, O_PATH);

    return fd < 0 ? fd : sw_pfs_set_owner(fd, original->st_uid, original->st_gid);
}

int
copy_remake_link(struct tree *tree, struct sw_gfid gfid, int directory_fd)
{
    struct sw_pfs_path copy = sw_pfs_copy_path(tree->pfs, gfid, SW_SYMLINK_COPY_ID, "");
    char target[PATH_MAX];
    struct sw_handle source;
    struct stat original;
    struct stat old;
    int rc = sw_pfs_stat(tree->hidden_fd, copy.text, &old);

    rc = rc < 0 ? rc : sw_pfs_read_link(tree->hidden_fd, copy.text, target, sizeof(target));
    if (rc < 0)
        return rc;
    if (find_link(tree, gfid, &source, &original) < 0)
        original = old;
    if (old.st_nlink == 1)
        sw_fingerprint_remove(tree->hidden_fd, old.st_ino);
    rc = sw_new_link_create(tree->hidden_fd, copy.text, target, original.st_uid, directory_fd);
    return rc < 0 ? rc : set_link_owner(tree, copy.text, &original);
}

static int
make_link(struct tree *tree, struct sw_gfid gfid)
{
    struct sw_pfs_path copy = sw_pfs_copy_path(tree->pfs, gfid, SW_SYMLINK_COPY_ID, "");
    char target[PATH_MAX];
    struct sw_handle source;
    struct stat status;

    if (sw_pfs_stat(tree->hidden_fd, copy.text, &status) == 0)
        return 0;
    int rc = find_link(tree, gfid, &source, &status);
    rc = rc < 0 ? rc : sw_read_link(AT_FDCWD, source.path, target, sizeof(target));
    rc = rc < 0 ? rc : sw_pfs_make_bucket(tree->pfs, tree->hidden_fd, gfid);
    rc = rc < 0 ? rc : sw_pfs_symlink_for(target, tree->hidden_fd, copy.text, status.st_uid);
    return rc < 0 ? rc : set_link_owner(tree, copy.text, &status);
}

int64_t
copy_prepare(struct tree *tree, struct sw_gfid gfid, const struct file_view *view)
{
    struct stat status;

    if (view->names->len == 0)
        return -ENOENT;
    if (view->copy_id == SW_SYMLINK_COPY_ID)
        return make_link(tree, gfid);
    if (copy_stat(tree, gfid, view->copy_id, &status) == 0)
        return status.st_size;
    return view->is_superseded ? -ESTALE : 0; /* collected before the brick heard of the point */
}

static int
refresh_link(struct refresh *refresh)
{
    struct tree *tree = refresh->tree;
    struct sw_pfs_path copy = sw_pfs_copy_path(tree->pfs, refresh->gfid, SW_SYMLINK_COPY_ID, "");
    struct sw_handle source;
    struct timespec times[2];
    struct stat original;
    int rc = sw_pfs_stat(tree->hidden_fd, copy.text, &refresh->status);
    if (rc < 0)
        return rc;

    bool has_source = find_link(tree, refresh->gfid, &source, &original) == 0;
    if (has_source)
        sw_brick_times(source.path, &original, times);
    rc = update_fingerprint(refresh, NULL, has_source ? &times[1] : NULL);
    if (rc < 0 || !has_source)
        return rc;
    SW_AUTO_FD fd = sw_pfs_open_name(tree->hidden_fd, copy.text, O_PATH);
    rc = fd < 0 ? fd : sw_pfs_set_owner(fd, original.st_uid, original.st_gid);
    return rc < 0 ? rc : sw_pfs_set_times(fd, times);
}

static int
link_from(const struct sw_dentry *dentry, void *context)
{
    const struct refresh *refresh = context;
    const struct tree *tree = refresh->tree;
    struct sw_fingerprint fingerprint;
    struct stat status;
    SW_AUTO_FD parent_fd = directory_map_open(tree, dentry->parent);

    if (parent_fd < 0 || sw_pfs_stat(parent_fd, dentry->name, &status) < 0 ||
        sw_fingerprint_find(tree->hidden_fd, dentry, &status, &fingerprint) != 1)
        return false;
    if (fingerprint.copy_id == SW_ADOPTED_COPY_ID) /* the replicas share it */
        fingerprint.brick_id = tree->pfs->brick_id;
    return sw_fingerprint_is_of(&fingerprint, tree->pfs, refresh->gfid, refresh->copy_id) &&
           sw_pfs_make_bucket(tree->pfs, tree->hidden_fd, refresh->gfid) == 0 &&
           sw_pfs_link(parent_fd, dentry->name, tree->hidden_fd,
                       sw_pfs_copy_path(tree->pfs, refresh->gfid, refresh->copy_id, "").text) == 0;
}

/* If a purge has removed the hidden link, it is made again from a name that the file has or had. */
static int
open_copy(struct refresh *refresh)
{
    const struct tree *tree = refresh->tree;
    struct sw_pfs_path copy = sw_pfs_copy_path(tree->pfs, refresh->gfid, refresh->copy_id, "");
    int fd = sw_pfs_open_name(tree->hidden_fd, copy.text, O_RDONLY);

    if (fd == -ENOENT && copy_each_dentry(tree, refresh->gfid, link_from, refresh) > 0)
        fd = sw_pfs_open_name(tree->hidden_fd, copy.text, O_RDONLY);
    return fd;
}

static int
refresh_file(struct refresh *refresh, int fd)
{
    struct tree *tree = refresh->tree;
    struct sw_handle source = sw_brick_handle(tree->brick, refresh->gfid);
    struct sw_record record = {0};
    struct sw_fingerprint known;
    struct timespec times[2];
    struct stat original;
    SW_AUTO_FD replicas_lock_fd = tree_lock_shared_copy(tree, refresh->gfid);
    SW_AUTO_FD lock_fd = sw_fingerprint_lock(tree->brick, refresh->gfid);
    SW_AUTO_FD source_fd = open(source.path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    int rc = lock_fd < 0 ? lock_fd : sw_pfs_stat(fd, "", &refresh->status);

    rc = rc < 0 ? rc : sw_fingerprint_get(tree->hidden_fd, refresh->status.st_ino, &known);
    if (rc < 0 && rc != -ENOENT)
        return rc;

    bool is_known =
        rc == 0 && sw_fingerprint_is_of(&known, tree->pfs, refresh->gfid, refresh->copy_id);
    bool is_present = source_fd >= 0 && fstat(source_fd, &original) == 0 &&
                      sw_record_read(source.path, &record) == 0 &&
                      record.copy_id == refresh->copy_id;
    bool was_edited = refresh->copy_id == SW_ADOPTED_COPY_ID
                          ? record.stamp != sw_copy_stamp(&refresh->status) &&
                                copy_each_dentry(tree, refresh->gfid, find_named, refresh) <= 0
                          : is_known && !sw_fingerprint_matches(&known, &refresh->status);

    tree_sync_later(tree, fd);
    bool keeps_attributes =
        refresh->is_for_names && (is_known || refresh->copy_id == SW_ADOPTED_COPY_ID);
    rc = source_fd < 0 || keeps_attributes ? 0 : sw_attributes_copy(source_fd, fd);
    if (rc < 0 || was_edited)
        return rc < 0 ? rc : -ESTALE;

    /* A copy keeps its own mtime if the file has changed since it was made. */
    bool is_current = is_present && sw_is_drained(record.state);
    if (is_current)
        sw_brick_times_fd(source_fd, &original, times);
    rc = update_fingerprint(refresh, is_known ? &known : NULL, is_current ? &times[1] : NULL);

    /* Setting the time could hide an edit that is made at this moment. */
    if (is_current &&
        sw_fingerprint_is_time(refresh->status.st_mtim, sw_fingerprint_time(times[1])))
        times[1].tv_nsec = UTIME_OMIT;
    return rc < 0 || !is_current ? rc : sw_pfs_set_times(fd, times);
}

static int
refresh_copy(struct refresh refresh)
{
    struct tree *tree = refresh.tree;
    struct sw_gfid gfid = refresh.gfid;
    uint64_t copy_id = refresh.copy_id;

    if (copy_id == SW_SYMLINK_COPY_ID)
        return refresh_link(&refresh);
    if (copy_id == SW_IMPORTED_COPY_ID)
        return -ENOENT;

    SW_AUTO_FD fd = open_copy(&refresh);
    int rc = fd < 0 ? fd : refresh_file(&refresh, fd);
    if (rc != -ENOENT && rc != -ESTALE && rc != SW_PFS_OTHER_OWNER)
        return rc;

    /* The copy cannot serve. A mover replaces it, which makes a new journal entry. */
    LOCK_SCOPE(&tree->owner->lock);
    struct entry *entry = index_find(&tree->owner->index, gfid);
    if (!entry && catalog_has_copy(tree->owner->catalog, gfid, copy_id)) {
        g_queue_push_tail(&tree->owner->suspect_stubs, g_memdup2(&gfid, sizeof(gfid)));
        return rc == SW_PFS_OTHER_OWNER ? rc : -ENOENT;
    }
    if (entry && entry->copy_id == copy_id)
        index_suspect(&tree->owner->index, entry);
    /* The change stays in the journal, or the volume would take the old owner from the PFS. */
    return rc == SW_PFS_OTHER_OWNER && entry && entry->copy_id == copy_id &&
                   sw_is_drained(entry->state)
               ? rc
               : -ENOENT;
}

int
copy_refresh(struct tree *tree, struct sw_gfid gfid, uint64_t copy_id)
{
    return refresh_copy((struct refresh){tree, gfid, copy_id});
}

int
copy_refresh_names(struct tree *tree, struct sw_gfid gfid, uint64_t copy_id,
                   const struct sw_dentry *shown)
{
    bool has_new_copy = false;

    for (struct change *change = backlog_first(tree->backlog, gfid); change; change = change->next)
        has_new_copy = has_new_copy || change->kind == SW_JOURNAL_COPY;
    return refresh_copy((struct refresh){tree, gfid, copy_id, shown, !has_new_copy});
}
