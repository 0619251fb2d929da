/* Prepares a hidden copy for a visible name: gives it its file's attributes and a fingerprint. */
#include "daemons/spillwayd/buffer/brick.h"
#include "daemons/spillwayd/buffer/replay/backlog.h"

#include <fcntl.h>
#include <unistd.h>

int
copy_stat(const struct tree *tree, struct sw_gfid gfid, uint64_t copy_id, struct stat *status)
{
    return sw_check(fstatat(tree->hidden_fd, sw_pfs_copy_path(tree->pfs, gfid, copy_id, "").text,
                            status, AT_SYMLINK_NOFOLLOW));
}

/*
 * Stores the fingerprint, with the mtime that the copy is about to get, unless `known` covers it.
 */
static int
update_fingerprint(struct tree *tree, struct sw_fingerprint fingerprint, ino_t inode,
                   const struct sw_fingerprint *known, const struct timespec *mtime)
{
    if (mtime)
        fingerprint.mtimes_ns[1] = sw_fingerprint_time(*mtime);
    if (known && known->size == fingerprint.size &&
        (known->mtimes_ns[0] == fingerprint.mtimes_ns[1] ||
         known->mtimes_ns[1] == fingerprint.mtimes_ns[1]) &&
        fingerprint.mtimes_ns[0] == fingerprint.mtimes_ns[1])
        return 0;
    SW_AUTO_FD bucket_fd = sw_fingerprint_put(tree->hidden_fd, inode, &fingerprint);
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
make_link(struct tree *tree, struct sw_gfid gfid)
{
    struct sw_pfs_path copy = sw_pfs_copy_path(tree->pfs, gfid, SW_SYMLINK_COPY_ID, "");
    char target[PATH_MAX];
    struct sw_handle source;
    struct stat status;

    if (fstatat(tree->hidden_fd, copy.text, &status, AT_SYMLINK_NOFOLLOW) == 0)
        return 0;
    int rc = find_link(tree, gfid, &source, &status);
    rc = rc < 0 ? rc : sw_read_link(AT_FDCWD, source.path, target, sizeof(target));
    rc = rc < 0 ? rc : sw_pfs_make_bucket(tree->pfs, tree->hidden_fd, gfid);
    rc = rc < 0 ? rc : sw_check(symlinkat(target, tree->hidden_fd, copy.text));
    return rc < 0 ? rc
                  : sw_check(fchownat(tree->hidden_fd, copy.text, status.st_uid, status.st_gid,
                                      AT_SYMLINK_NOFOLLOW));
}

int64_t
copy_prepare(struct tree *tree, struct sw_gfid gfid, const struct file_view *view)
{
    struct stat status;

    if (view->names->len == 0)
        return -ENOENT;
    if (view->copy_id == SW_SYMLINK_COPY_ID)
        return make_link(tree, gfid);
    return copy_stat(tree, gfid, view->copy_id, &status) == 0 ? status.st_size : 0;
}

static int
refresh_link(struct tree *tree, struct sw_gfid gfid)
{
    struct sw_pfs_path copy = sw_pfs_copy_path(tree->pfs, gfid, SW_SYMLINK_COPY_ID, "");
    struct sw_handle source;
    struct timespec times[2];
    struct stat original;
    struct stat status;
    int rc = sw_check(fstatat(tree->hidden_fd, copy.text, &status, AT_SYMLINK_NOFOLLOW));
    if (rc < 0)
        return rc;

    bool has_source = find_link(tree, gfid, &source, &original) == 0;
    if (has_source)
        sw_brick_times(source.path, &original, times);
    rc = update_fingerprint(tree, sw_fingerprint_of(tree->pfs, gfid, SW_SYMLINK_COPY_ID, &status),
                            status.st_ino, NULL, has_source ? &times[1] : NULL);
    if (rc < 0 || !has_source)
        return rc;
    rc = sw_check(fchownat(tree->hidden_fd, copy.text, original.st_uid, original.st_gid,
                           AT_SYMLINK_NOFOLLOW));
    return rc < 0 ? rc
                  : sw_check(utimensat(tree->hidden_fd, copy.text, times, AT_SYMLINK_NOFOLLOW));
}

struct search {
    struct tree *tree;
    struct sw_gfid gfid;
    uint64_t copy_id;
};

static int
link_from(const struct sw_dentry *dentry, void *context)
{
    const struct search *search = context;
    const struct tree *tree = search->tree;
    struct sw_fingerprint fingerprint;
    struct stat status;
    SW_AUTO_FD parent_fd = directory_map_open(tree, dentry->parent);

    return parent_fd >= 0 && fstatat(parent_fd, dentry->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           sw_fingerprint_get(tree->hidden_fd, status.st_ino, &fingerprint) == 0 &&
           sw_fingerprint_is_of(&fingerprint, tree->pfs, search->gfid, search->copy_id) &&
           sw_fingerprint_matches(&fingerprint, &status) &&
           sw_pfs_make_bucket(tree->pfs, tree->hidden_fd, search->gfid) == 0 &&
           linkat(parent_fd, dentry->name, tree->hidden_fd,
                  sw_pfs_copy_path(tree->pfs, search->gfid, search->copy_id, "").text, 0) == 0;
}

/* Restores a hidden link that a purge has removed, from a name that the file has or had. */
static bool
restore_hidden_link(struct tree *tree, struct sw_gfid gfid, uint64_t copy_id)
{
    struct search search = {tree, gfid, copy_id};

    for (struct change *change = backlog_first(tree->backlog, gfid); change;
         change = change->next) {
        if (change->dentry && link_from(change->dentry, &search))
            return true;
    }
    return sw_brick_each_dentry(tree->brick, gfid, link_from, &search) > 0;
}

static int
open_copy(struct tree *tree, struct sw_gfid gfid, uint64_t copy_id)
{
    const int flags = O_RDONLY | O_NOFOLLOW | O_CLOEXEC;
    struct sw_pfs_path copy = sw_pfs_copy_path(tree->pfs, gfid, copy_id, "");
    int fd = sw_check(openat(tree->hidden_fd, copy.text, flags));

    if (fd == -ENOENT && restore_hidden_link(tree, gfid, copy_id))
        fd = sw_check(openat(tree->hidden_fd, copy.text, flags));
    return fd;
}

static int
refresh_file(struct tree *tree, struct sw_gfid gfid, uint64_t copy_id, int fd)
{
    struct sw_handle source = sw_brick_handle(tree->brick, gfid);
    struct sw_record record = {0};
    struct sw_fingerprint known;
    struct timespec times[2];
    struct stat original;
    struct stat status;
    SW_AUTO_FD lock_fd = sw_fingerprint_lock(tree->brick, gfid);
    SW_AUTO_FD source_fd = open(source.path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    int rc = lock_fd < 0 ? lock_fd : sw_pfs_stat(fd, "", &status);

    rc = rc < 0 ? rc : sw_fingerprint_get(tree->hidden_fd, status.st_ino, &known);
    if (rc < 0 && rc != -ENOENT)
        return rc;
    bool is_known = rc == 0 && sw_fingerprint_is_of(&known, tree->pfs, gfid, copy_id);
    bool was_edited = is_known && !sw_fingerprint_matches(&known, &status);
    bool is_present = source_fd >= 0 && fstat(source_fd, &original) == 0 &&
                      sw_record_read(source.path, &record) == 0 && record.copy_id == copy_id;

    tree_sync_later(tree, fd);
    rc = source_fd < 0 ? 0 : sw_attributes_copy(source_fd, fd);
    if (rc < 0 || was_edited)
        return rc < 0 ? rc : -ESTALE;

    /* A copy keeps its own mtime if the file has changed since it was made. */
    bool is_current = is_present && sw_is_drained(record.state);
    struct sw_fingerprint fingerprint = sw_fingerprint_of(tree->pfs, gfid, copy_id, &status);
    if (is_known && !is_current)
        return 0;
    if (is_current)
        sw_brick_times_fd(source_fd, &original, times);
    rc = update_fingerprint(tree, fingerprint, status.st_ino, is_known ? &known : NULL,
                            is_current ? &times[1] : NULL);
    /* Setting the time could hide an edit that is made at this moment. */
    if (rc == 0 && is_current && sw_fingerprint_time(times[1]) == fingerprint.mtimes_ns[0])
        times[1].tv_nsec = UTIME_OMIT;
    return rc < 0 || !is_current ? rc : sw_check(futimens(fd, times));
}

int
copy_refresh(struct tree *tree, struct sw_gfid gfid, uint64_t copy_id)
{
    if (copy_id == SW_SYMLINK_COPY_ID)
        return refresh_link(tree, gfid);

    SW_AUTO_FD fd = open_copy(tree, gfid, copy_id);
    int rc = fd < 0 ? fd : refresh_file(tree, gfid, copy_id, fd);
    if (rc != -ENOENT && rc != -ESTALE)
        return rc;

    /* The copy is missing or edited. A mover replaces it, which makes a new journal entry. */
    LOCK_SCOPE(&tree->owner->lock);
    struct entry *entry = index_find(&tree->owner->index, gfid);
    if (entry && entry->copy_id == copy_id)
        index_suspect(&tree->owner->index, entry);
    return -ENOENT;
}
