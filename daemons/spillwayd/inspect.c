#include "daemons/spillwayd/inspect.h"

#include "lib/pfs/copy.h"

bool
inspect_looks_same(const struct sw_hello *brick, const struct sw_file_info *file, int fd)
{
    struct sw_handle source = sw_brick_handle(brick->brick, file->gfid);
    struct stat original;
    struct stat found;
    struct timespec times[2];

    if (lstat(source.path, &original) < 0 || fstat(fd, &found) < 0 ||
        (uint64_t)found.st_size != file->size)
        return false;
    sw_brick_times(source.path, &original, times);
    /* Lustre keeps whole seconds. */
    return found.st_mtim.tv_sec == times[1].tv_sec &&
           (found.st_mtim.tv_nsec == 0 || found.st_mtim.tv_nsec == times[1].tv_nsec);
}

int
inspect_copy(const struct sw_hello *brick, const struct sw_file_info *file, bool deep)
{
    struct sw_pfs pfs = sw_pfs_of(brick);
    struct sw_copy copy;
    int rc = sw_copy_open(&copy, &pfs, file->gfid, &file->record, false);
    if (rc < 0)
        return rc == -ENOENT ? -EBADMSG : rc;

    if (file->record.state != SW_DIRECT &&
        (deep || !inspect_looks_same(brick, file, copy.data_fd))) {
        sw_set_direct(copy.data_fd, true);
        rc = copy.size == file->size ? sw_copy_verify(&copy, 0, file->size) : -EBADMSG;
    }
    sw_copy_close(&copy);
    return rc;
}
