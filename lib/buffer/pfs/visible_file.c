#include "lib/buffer/pfs/visible_file.h"

#include "lib/buffer/pfs/checksums.h"
#include "lib/buffer/pfs/fingerprint.h"
#include "lib/buffer/pfs/foreign_file.h"
#include "lib/buffer/stripe/base_file.h"
#include "lib/common/directory_walk.h"

#include <fcntl.h>
#include <unistd.h>

struct search {
    const struct sw_pfs *pfs;
    const char *brick;
    struct sw_gfid gfid;
    int fd;
};

bool
sw_visible_file_matches(const char *brick, struct sw_gfid gfid, const struct stat *found)
{
    struct sw_handle source = sw_brick_handle(brick, gfid);
    struct stat original;
    struct timespec times[2];

    if (lstat(source.path, &original) < 0)
        return false;
    sw_brick_times(source.path, &original, times);
    original.st_mtim = times[1];
    original.st_size = (off_t)sw_base_file_whole_size(source.path, (uint64_t)original.st_size);

    struct sw_fingerprint expected = sw_fingerprint_of(&(struct sw_pfs){0}, gfid, 1, &original);
    return sw_fingerprint_matches(&expected, found);
}

static int
open_if_root(struct sw_gfid directory, struct sw_dentry *dentry, void *context)
{
    const struct search *search = context;

    if (sw_gfid_equal(directory, sw_root_gfid))
        return sw_check(open(search->pfs->root, O_PATH | O_DIRECTORY | O_CLOEXEC));
    return sw_brick_directory_dentry(search->brick, directory, dentry) ?: SW_WALK_UP;
}

static int
try_dentry(const struct sw_dentry *dentry, void *context)
{
    struct search *search = context;
    struct stat original;
    struct stat found;
    SW_AUTO_FD parent_fd =
        sw_walk_to_directory(dentry->parent, open_if_root, sw_pfs_open_directory, search);
    SW_AUTO_FD fd = parent_fd < 0
                        ? parent_fd
                        : sw_pfs_open_name(parent_fd, dentry->name, O_RDONLY | O_NONBLOCK);

    if (fd >= 0 && fstat(fd, &found) == 0 &&
        lstat(sw_brick_handle(search->brick, search->gfid).path, &original) == 0 &&
        sw_pfs_has_owner(&found, original.st_uid) &&
        sw_visible_file_matches(search->brick, search->gfid, &found))
        search->fd = sw_steal(&fd);
    return search->fd >= 0;
}

/* Another replica's copy is only read, since that replica may write to it. */
static void
restore_hidden_link(const struct search *search, int hidden_fd, uint64_t copy_id,
                    const struct stat *status)
{
    struct sw_fingerprint fingerprint;
    bool is_own = sw_fingerprint_get(hidden_fd, status->st_ino, &fingerprint) == 0
                      ? sw_fingerprint_is_of(&fingerprint, search->pfs, search->gfid, copy_id)
                      : status->st_nlink == 1;

    if (is_own && sw_pfs_make_bucket(search->pfs, hidden_fd, search->gfid) == 0)
        (void)sw_pfs_link(search->fd, "", hidden_fd,
                          sw_pfs_copy_path(search->pfs, search->gfid, copy_id, "").text);
}

int
sw_stub_open(struct sw_copy *copy, const struct sw_pfs *pfs, const char *brick, struct sw_gfid gfid,
             const struct sw_record *record, bool writable)
{
    struct search search = {pfs, brick, gfid, -1};
    struct stat status;

    if (sw_is_imported(record))
        return sw_foreign_file_open(pfs, brick, gfid, copy);

    int rc = sw_copy_open(copy, pfs, gfid, record, writable);
    /* The volume may have given an adopted file another time. */
    if (rc == 0 && copy->is_adopted && sw_copy_stamp(&copy->opened) != copy->stamp &&
        sw_foreign_file_has_fingerprint(pfs, brick, gfid, &copy->opened))
        copy->stamp = sw_copy_stamp(&copy->opened);
    if (rc != -ENOENT && rc != -ENOMEDIUM)
        return rc;
    (void)sw_brick_each_dentry(brick, gfid, try_dentry, &search);
    SW_AUTO_FD fd = search.fd;
    if (fd < 0 || fstat(fd, &status) < 0)
        return rc;

    SW_AUTO_FD hidden_fd = sw_pfs_open(pfs);
    if (hidden_fd >= 0)
        restore_hidden_link(&search, hidden_fd, record->copy_id, &status);
    rc = sw_copy_open(copy, pfs, gfid, record, writable);
    if (rc == 0 || writable)
        return rc;
    if (record->copy_id == SW_ADOPTED_COPY_ID)
        return sw_copy_of_foreign_file(copy, sw_steal(&fd));

    int sums_fd = sw_checksums_open(
        hidden_fd, sw_pfs_copy_path(pfs, gfid, record->copy_id, SW_CHECKSUMS_SUFFIX).text, false);
    *copy = (struct sw_copy){sw_steal(&fd), sums_fd < 0 ? -1 : sums_fd, record->inline_sum,
                             (uint64_t)status.st_size,
                             .checked = sums_fd >= 0 || record->sum_is_inline};
    return 0;
}
