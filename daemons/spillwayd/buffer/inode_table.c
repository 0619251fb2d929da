#include "daemons/spillwayd/buffer/inode_table.h"

#include "lib/common/io.h"

#include <fcntl.h>
#include <sys/xattr.h>
#include <xfs/xfs.h>

#define INODES_PER_STEP 2048
#define HANDLE_TYPE                                                                                \
    0x81 /* FILEID_INO32_GEN with XFS_FILEID_TYPE_64FLAG: a number, and a generation */

static struct xfs_bulkstat_req *
request_new(uint64_t first, uint32_t count)
{
    struct xfs_bulkstat_req *request = g_malloc0(XFS_BULKSTAT_REQ_SIZE(count));

    request->hdr = (struct xfs_bulk_ireq){.ino = first, .icount = count};
    return request;
}

int
inode_table_open(const char *brick)
{
    g_autofree struct xfs_bulkstat_req *request = request_new(0, 1);
    SW_AUTO_FD fd = sw_check(open(brick, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    int rc = fd < 0 ? fd : sw_check(ioctl(fd, XFS_IOC_BULKSTAT, request));

    return rc < 0 ? rc : sw_steal(&fd);
}

int
inode_table_read(int fd, uint64_t after, struct inode_table_step **step)
{
    g_autofree struct xfs_bulkstat_req *request =
        request_new(after ? after + 1 : 0, INODES_PER_STEP);
    if (ioctl(fd, XFS_IOC_BULKSTAT, request) < 0)
        return sw_check(-1);

    struct inode_table_step read = {g_array_new(FALSE, FALSE, sizeof(struct inode_version)),
                                    INODE_TABLE_END};
    for (uint32_t i = 0; i < request->hdr.ocount; i++) {
        const struct xfs_bulkstat *status = &request->bulkstat[i];
        struct inode_version inode = {
            status->bs_ino,
            sw_timespec_ns((struct timespec){status->bs_ctime, status->bs_ctime_nsec})};

        if (status->bs_nlink > 0 && (S_ISREG(status->bs_mode) || S_ISDIR(status->bs_mode)))
            g_array_append_val(read.inodes, inode);
        read.last = status->bs_ino;
    }
    read.request = g_steal_pointer(&request);
    *step = g_memdup2(&read, sizeof(read));
    return 0;
}

void
inode_table_step_free(struct inode_table_step *step)
{
    g_array_unref(step->inodes);
    g_free(step->request);
    g_free(step);
}

static int
by_number(const void *number, const void *status)
{
    return sw_order(*(const uint64_t *)number, ((const struct xfs_bulkstat *)status)->bs_ino);
}

int
inode_table_gfid(int fd, const struct inode_table_step *step, uint64_t number, struct sw_gfid *gfid)
{
    const struct xfs_bulkstat *status = bsearch(
        &number, step->request->bulkstat, step->request->hdr.ocount, sizeof(*status), by_number);
    size_t length = sizeof(number) + sizeof(status->bs_gen);
    g_autofree struct file_handle *handle = g_malloc(sizeof(*handle) + length);

    *handle = (struct file_handle){(unsigned)length, HANDLE_TYPE};
    memcpy(handle->f_handle, &number, sizeof(number));
    memcpy(handle->f_handle + sizeof(number), &status->bs_gen, sizeof(status->bs_gen));
    SW_AUTO_FD inode_fd =
        sw_check(open_by_handle_at(fd, handle, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (inode_fd < 0)
        return inode_fd == -ENOENT ? -ESTALE : inode_fd;

    ssize_t size = fgetxattr(inode_fd, "trusted.gfid", gfid, sizeof(*gfid));
    return size == sizeof(*gfid) ? 0 : size >= 0 || errno == ERANGE ? -ENODATA : sw_check(-1);
}
