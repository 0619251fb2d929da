/* Giving a hidden copy its file's attributes, and the fingerprint by which bricks recognise it. */
#include "daemons/spillwayd/brick.h"
#include "daemons/spillwayd/tree/backlog.h"

#include <fcntl.h>
#include <unistd.h>

static int
put_fingerprint(struct tree *tree, ino_t inode, const struct sw_fingerprint *print)
{
    SW_AUTO_FD bucket_fd = sw_fingerprint_put(tree->home_fd, inode, print);

    if (bucket_fd >= 0)
        tree_touch(tree, bucket_fd);
    return MIN(bucket_fd, 0);
}

/* Stores the copy's looks, with the time that it is about to get, unless they are known already. */
static int
update_fingerprint(struct tree *tree, struct sw_fingerprint print, ino_t inode,
                   const struct sw_fingerprint *known, const struct timespec *mtime)
{
    if (mtime)
        print.mtimes_ns[1] = sw_fingerprint_time(*mtime);
    if (known && known->size == print.size &&
        (known->mtimes_ns[0] == print.mtimes_ns[1] || known->mtimes_ns[1] == print.mtimes_ns[1]) &&
        print.mtimes_ns[0] == print.mtimes_ns[1])
        return 0;
    return put_fingerprint(tree, inode, &print);
}

/* From the link itself, or from its snapshot. */
static int
find_link(const struct tree *tree, struct sw_gfid gfid, struct sw_handle *source,
          struct stat *status)
{
    *source = sw_brick_handle(tree->brick, gfid);
    int kind = sw_brick_kind(tree->brick, gfid, status);

    if (kind != SW_KIND_GONE)
        return kind < 0 ? kind : kind == SW_KIND_SYMLINK ? 0 : -ENOENT;
    *source = sw_brick_snapshot(tree->brick, gfid, 0);
    return lstat(source->path, status) == 0 && S_ISLNK(status->st_mode) ? 0 : -ENOENT;
}

int
copy_make_link(struct tree *tree, struct sw_gfid gfid)
{
    struct sw_pfs_path copy = sw_pfs_copy_path(tree->pfs, gfid, SW_SYMLINK_COPY_ID, "");
    char target[PATH_MAX];
    struct sw_handle source;
    struct stat status;

    if (fstatat(tree->home_fd, copy.text, &status, AT_SYMLINK_NOFOLLOW) == 0)
        return 0;
    int rc = find_link(tree, gfid, &source, &status);
    rc = rc < 0 ? rc : sw_read_link(AT_FDCWD, source.path, target, sizeof(target));
    rc = rc < 0 ? rc : sw_pfs_make_bucket(tree->pfs, tree->home_fd, gfid);
    rc = rc < 0 ? rc : sw_check(symlinkat(target, tree->home_fd, copy.text));
    return rc < 0 ? rc
                  : sw_check(fchownat(tree->home_fd, copy.text, status.st_uid, status.st_gid,
                                      AT_SYMLINK_NOFOLLOW));
}

static int
refresh_link(struct tree *tree, struct sw_gfid gfid)
{
    struct sw_pfs_path copy = sw_pfs_copy_path(tree->pfs, gfid, SW_SYMLINK_COPY_ID, "");
    struct sw_handle source;
    struct timespec times[2];
    struct stat original;
    struct stat status;
    int rc = sw_check(fstatat(tree->home_fd, copy.text, &status, AT_SYMLINK_NOFOLLOW));
    if (rc < 0)
        return rc;

    bool has_source = find_link(tree, gfid, &source, &original) == 0;
    if (has_source)
        sw_brick_times(source.path, &original, times);
    rc = update_fingerprint(tree, sw_fingerprint_of(tree->pfs, gfid, SW_SYMLINK_COPY_ID, &status),
                            status.st_ino, NULL, has_source ? &times[1] : NULL);
    if (rc < 0 || !has_source)
        return rc;
    rc = sw_check(
        fchownat(tree->home_fd, copy.text, original.st_uid, original.st_gid, AT_SYMLINK_NOFOLLOW));
    return rc < 0 ? rc : sw_check(utimensat(tree->home_fd, copy.text, times, AT_SYMLINK_NOFOLLOW));
}

struct search {
    struct tree *tree;
    struct sw_gfid gfid;
    uint64_t copy_id;
};

static int
link_from(const struct sw_place *place, void *context)
{
    const struct search *search = context;
    const struct tree *tree = search->tree;
    struct sw_fingerprint print;
    struct stat status;
    SW_AUTO_FD parent_fd = map_open(tree, place->parent);

    return parent_fd >= 0 && fstatat(parent_fd, place->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           sw_fingerprint_get(tree->home_fd, status.st_ino, &print) == 0 &&
           sw_fingerprint_is_of(&print, tree->pfs, search->gfid, search->copy_id) &&
           sw_fingerprint_matches(&print, &status) &&
           sw_pfs_make_bucket(tree->pfs, tree->home_fd, search->gfid) == 0 &&
           linkat(parent_fd, place->name, tree->home_fd,
                  sw_pfs_copy_path(tree->pfs, search->gfid, search->copy_id, "").text, 0) == 0;
}

/* A purge has taken the hidden link. It is put back from a name that the file has or had. */
static bool
link_again(struct tree *tree, struct sw_gfid gfid, uint64_t copy_id)
{
    struct search search = {tree, gfid, copy_id};

    for (const GList *link = backlog_first_of(tree->backlog, gfid); link; link = link->next) {
        const struct change *change = link->data;

        if (change->place && link_from(change->place, &search))
            return true;
    }
    return sw_brick_each_place(tree->brick, gfid, link_from, &search) > 0;
}

static int
open_copy(struct tree *tree, struct sw_gfid gfid, uint64_t copy_id)
{
    const int flags = O_RDONLY | O_NOFOLLOW | O_CLOEXEC;
    struct sw_pfs_path copy = sw_pfs_copy_path(tree->pfs, gfid, copy_id, "");
    int fd = sw_check(openat(tree->home_fd, copy.text, flags));

    if (fd == -ENOENT && link_again(tree, gfid, copy_id))
        fd = sw_check(openat(tree->home_fd, copy.text, flags));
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

    rc = rc < 0 ? rc : sw_fingerprint_get(tree->home_fd, status.st_ino, &known);
    if (rc < 0 && rc != -ENOENT)
        return rc;
    bool is_known = rc == 0 && sw_fingerprint_is_of(&known, tree->pfs, gfid, copy_id);
    bool was_edited = is_known && !sw_fingerprint_matches(&known, &status);
    bool is_present = source_fd >= 0 && fstat(source_fd, &original) == 0 &&
                      sw_record_read(source.path, &record) == 0 && record.copy_id == copy_id;

    tree_touch(tree, fd);
    rc = source_fd < 0 ? 0 : sw_attributes_copy(source_fd, fd);
    if (rc < 0 || was_edited)
        return rc < 0 ? rc : -ESTALE;

    /* An older copy of a file that has changed since keeps its older time. */
    bool is_current = is_present && sw_is_drained(record.state);
    struct sw_fingerprint print = sw_fingerprint_of(tree->pfs, gfid, copy_id, &status);
    if (is_known && !is_current)
        return 0;
    if (is_current)
        sw_brick_times_fd(source_fd, &original, times);
    rc = update_fingerprint(tree, print, status.st_ino, is_known ? &known : NULL,
                            is_current ? &times[1] : NULL);
    /* Setting the time could hide an edit that is made at this moment. */
    if (rc == 0 && is_current && sw_fingerprint_time(times[1]) == print.mtimes_ns[0])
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

    /* A worker gives the file a sound copy, and that comes with an entry of its own. */
    LOCK_SCOPE(&tree->owner->lock);
    struct entry *entry = index_find(&tree->owner->index, gfid);
    if (entry && entry->copy_id == copy_id)
        index_suspect(&tree->owner->index, entry);
    return -ENOENT;
}
