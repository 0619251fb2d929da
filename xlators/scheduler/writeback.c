#include "xlators/scheduler/writeback.h"

#include "xlators/scheduler/queue.h"

#define FLUSHES_PER_FILE 2 /* so that the device has the next while one finishes */

struct flush {
    struct sw_work work;
    struct scheduler *scheduler;
    inode_t *inode;
    struct file *file;
};

static int
write_out(const struct flush *flush, uint64_t from, uint64_t to)
{
    struct sw_handle handle =
        sw_brick_handle(flush->scheduler->brick, sw_gfid_from(flush->inode->gfid));
    SW_AUTO_FD fd = open(handle.path, O_RDONLY | O_NOATIME | O_NOFOLLOW | O_CLOEXEC);

    /* A file that has been removed is left to the kernel. */
    if (fd < 0 || sync_file_range(fd, (off_t)from, (off_t)(to - from),
                                  SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER) == 0)
        return 0;
    return errno == EIO || errno == ENOSPC ? errno : 0;
}

static void
run(struct sw_work *work)
{
    struct flush *flush = caa_container_of(work, struct flush, work);
    struct scheduler *scheduler = flush->scheduler;
    struct file *file = flush->file;

    pthread_mutex_lock(&scheduler->lock);
    struct file taken = *file;
    file->dirty_bytes = 0;
    pthread_mutex_unlock(&scheduler->lock);

    int error = taken.dirty_bytes ? write_out(flush, taken.dirty_from, taken.dirty_to) : 0;

    pthread_mutex_lock(&scheduler->lock);
    file->error = error ? error : file->error;
    bool again = file->dirty_bytes > 0;
    file->flushes -= !again;
    pthread_mutex_unlock(&scheduler->lock);
    queue_landed(scheduler, taken.dirty_bytes);
    if (again) {
        sw_pool_submit(scheduler->pool, work, run);
    } else {
        inode_unref(flush->inode);
        free(flush);
    }
}

void
writeback_add(struct scheduler *scheduler, inode_t *inode, struct file *file, uint64_t offset,
              uint64_t bytes)
{
    struct flush *flush = malloc(sizeof(*flush));
    if (!flush) {
        queue_landed(scheduler, bytes);
        return;
    }

    pthread_mutex_lock(&scheduler->lock);
    file->dirty_from = file->dirty_bytes ? sw_min(file->dirty_from, offset) : offset;
    file->dirty_to = sw_max(file->dirty_bytes ? file->dirty_to : 0, offset + bytes);
    file->dirty_bytes += bytes;
    bool starts = file->flushes < FLUSHES_PER_FILE;
    file->flushes += starts;
    pthread_mutex_unlock(&scheduler->lock);

    if (!starts) {
        free(flush);
        return;
    }
    *flush = (struct flush){.scheduler = scheduler, .inode = inode_ref(inode), .file = file};
    sw_pool_submit(scheduler->pool, &flush->work, run);
}

int
writeback_take_error(struct scheduler *scheduler, struct file *file)
{
    pthread_mutex_lock(&scheduler->lock);
    int error = file->error;
    file->error = 0;
    pthread_mutex_unlock(&scheduler->lock);
    return error;
}
