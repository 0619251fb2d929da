#include "xlators/buffer/scheduler/writeback.h"

#include "xlators/buffer/scheduler/queue.h"

#define FLUSHES_PER_FILE 2 /* so that the device has the next while one finishes */

#define BATCH_BYTES (4 * SW_MIB)
#define MIN_STRIPE_BATCH_BYTES SW_MIB

struct flush {
    struct sw_work work;
    struct scheduler *scheduler;
    inode_t *inode;
    struct file *file;
};

static int
write_out(const struct file *file)
{
    /* A file that could not be opened, having been removed, is left to the kernel. */
    if (file->dirty_bytes == 0 || file->fd < 0 ||
        sync_file_range(file->fd, (off_t)file->dirty_from,
                        (off_t)(file->dirty_to - file->dirty_from),
                        SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER) == 0)
        return 0;
    return errno == EIO || errno == ENOSPC ? errno : 0;
}

/*
 * Our descriptor lasts as long as the writers' do. If a file is closed while it has dirty pages,
 * XFS expects more, and from then on keeps the space that it has set aside past the end.
 */
static int
__take_unused_fd(struct file *file)
{
    return file->writers == 0 && file->flushes == 0 ? sw_steal(&file->fd) : -1;
}

static void
open_for_writeback(struct scheduler *scheduler, fd_t *fd, struct file *file)
{
    LOCK(&fd->lock);
    bool is_new = !SW_FD_CONTEXT(__fd_ctx_get, fd, scheduler->xlator) &&
                  __fd_ctx_set(fd, scheduler->xlator, (uintptr_t)file) == 0;
    UNLOCK(&fd->lock);
    if (!is_new)
        return;

    pthread_mutex_lock(&scheduler->lock);
    bool opens = file->writers++ == 0 && file->fd < 0;
    pthread_mutex_unlock(&scheduler->lock);
    if (!opens)
        return;
    int own = open(sw_brick_handle(scheduler->brick, sw_gfid_from(fd->inode->gfid)).path,
                   O_RDONLY | O_NOATIME | O_NOFOLLOW | O_CLOEXEC);
    SW_LOCK_SCOPE(&scheduler->lock);
    file->fd = own;
}

int
writeback_release(xlator_t *this, fd_t *fd)
{
    struct scheduler *scheduler = this->private;
    struct file *file = (struct file *)(uintptr_t)SW_FD_CONTEXT(fd_ctx_del, fd, this);

    if (!file || !scheduler)
        return 0;

    pthread_mutex_lock(&scheduler->lock);
    file->writers--;
    int unused = __take_unused_fd(file);
    pthread_mutex_unlock(&scheduler->lock);
    sw_close(&unused);
    return 0;
}

static void
run(struct sw_work *work)
{
    struct flush *flush = caa_container_of(work, struct flush, work);
    struct scheduler *scheduler = flush->scheduler;
    struct file *file = flush->file;

    pthread_mutex_lock(&scheduler->lock);
    struct file taken = *file;
    file->deferred_bytes = file->dirty_bytes ? 0 : file->deferred_bytes;
    file->dirty_bytes = 0;
    pthread_mutex_unlock(&scheduler->lock);

    int error = write_out(&taken);

    pthread_mutex_lock(&scheduler->lock);
    file->error = error ? error : file->error;
    bool again = file->dirty_bytes > 0;
    file->flushes -= !again;
    int unused = __take_unused_fd(file);
    pthread_mutex_unlock(&scheduler->lock);
    sw_close(&unused);
    queue_written_back(scheduler, taken.dirty_bytes);
    if (again) {
        sw_pool_submit(scheduler->pool, work, run);
    } else {
        inode_unref(flush->inode);
        GF_FREE(flush);
    }
}

static void
__add_range(struct file *file, uint64_t offset, uint64_t bytes)
{
    bool has_range = file->dirty_bytes + file->deferred_bytes > 0;

    file->dirty_from = has_range ? sw_min(file->dirty_from, offset) : offset;
    file->dirty_to = sw_max(has_range ? file->dirty_to : 0, offset + bytes);
}

bool
writeback_defer(struct scheduler *scheduler, struct file *file, uint64_t offset, uint64_t bytes)
{
    SW_LOCK_SCOPE(&scheduler->lock);
    bool defers = file->dirty_bytes == 0 && file->deferred_bytes + bytes < BATCH_BYTES;
    if (defers) {
        __add_range(file, offset, bytes);
        file->deferred_bytes += bytes;
    }
    return defers;
}

void
writeback_add(struct scheduler *scheduler, fd_t *fd, struct file *file, uint64_t offset,
              uint64_t bytes)
{
    struct flush *flush = sw_allocate(scheduler->xlator, sw_mt_call, sizeof(*flush));
    if (!flush) {
        queue_written_back(scheduler, bytes);
        return;
    }

    open_for_writeback(scheduler, fd, file);
    pthread_mutex_lock(&scheduler->lock);
    __add_range(file, offset, bytes);
    file->dirty_bytes += bytes;
    bool starts = file->flushes < FLUSHES_PER_FILE;
    file->flushes += starts;
    pthread_mutex_unlock(&scheduler->lock);

    if (!starts) {
        GF_FREE(flush);
        return;
    }
    *flush = (struct flush){.scheduler = scheduler, .inode = inode_ref(fd->inode), .file = file};
    sw_pool_submit(scheduler->pool, &flush->work, run);
}

int
writeback_take_error(struct scheduler *scheduler, struct file *file)
{
    SW_LOCK_SCOPE(&scheduler->lock);
    int error = file->error;
    file->error = 0;
    return error;
}

struct stripe_flush {
    struct sw_work work;
    struct sw_handle handle;
};

/* It does not wait, and so leaves any error for the fsync to find. */
static void
start_stripe(struct sw_work *work)
{
    struct stripe_flush *flush = caa_container_of(work, struct stripe_flush, work);
    SW_AUTO_FD fd = open(flush->handle.path, O_RDONLY | O_NOATIME | O_NOFOLLOW | O_CLOEXEC);

    if (fd >= 0)
        (void)sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    GF_FREE(flush);
}

void
writeback_note_stripe(struct scheduler *scheduler, inode_t *inode, struct file *file,
                      uint64_t bytes, uint64_t size)
{
    SW_LOCK_SCOPE(&scheduler->lock);
    file->filled_bytes += bytes;
    if (file->filled_bytes < sw_max(sw_sub_sat(size, file->flushed_size), MIN_STRIPE_BATCH_BYTES))
        return;

    struct stripe_flush *flush = sw_allocate(scheduler->xlator, sw_mt_call, sizeof(*flush));
    if (flush) {
        *flush = (struct stripe_flush){
            .handle = sw_brick_handle(scheduler->brick, sw_gfid_from(inode->gfid))};
        sw_pool_submit(scheduler->pool, &flush->work, start_stripe);
    }
    file->flushed_size = size;
    file->filled_bytes = 0;
}
