/*
 * Large writes queue. Small ones, and the other operations that change a file's bytes, queue only
 * behind that same file's. Everything else goes by, as does all of Gluster's own work.
 */
#include "xlators/buffer/scheduler/fops.h"

#include "lib/buffer/stripe/protocol.h"
#include "lib/common/gluster_objects.h"
#include "lib/common/hash.h"
#include "xlators/buffer/scheduler/lost_locks.h"
#include "xlators/buffer/scheduler/queue.h"
#include "xlators/buffer/scheduler/writeback.h"
#include "xlators/common/calls.h"

#define JOB_CACHE_NS SW_SECOND_NS /* a file may be moved, or its directory registered */

static struct file *
file_of(xlator_t *this, inode_t *inode, bool create)
{
    uint64_t value = 0;

    LOCK(&inode->lock);
    if (__inode_ctx_get0(inode, this, &value) != 0 && create) {
        struct file *file = sw_allocate(this, sw_mt_file, sizeof(*file));

        if (file)
            file->fd = -1;
        value = (uintptr_t)file;
        if (file && __inode_ctx_set0(inode, this, &value) != 0) {
            GF_FREE(file);
            value = 0;
        }
    }
    UNLOCK(&inode->lock);
    return (struct file *)(uintptr_t)value;
}

static int
forget(xlator_t *this, inode_t *inode)
{
    uint64_t value = 0;

    if (inode_ctx_del(inode, this, &value) == 0)
        GF_FREE((void *)(uintptr_t)value);
    return 0;
}

/* Writes arrive as root, so the job comes from the file's owner. This reads the disk, so it runs
 * only in callbacks, which are on io-threads. */
static void
find_job(struct scheduler *scheduler, struct file *file, const struct iatt *status,
         bool bypassed_ssd)
{
    struct sw_job_key job;
    uint64_t now = sw_now_ns();

    pthread_mutex_lock(&scheduler->lock);
    bool due = file->job_found_ns == 0 || sw_sub_sat(now, file->job_found_ns) >= JOB_CACHE_NS;
    file->bypassed_ssd = bypassed_ssd;
    pthread_mutex_unlock(&scheduler->lock);
    if (!due)
        return;

    /* A file that has lost its name stays with the job that it had. */
    int rc = sw_job_of(scheduler->brick, sw_gfid_from(status->ia_gfid), status->ia_uid, &job, NULL);
    SW_LOCK_SCOPE(&scheduler->lock);
    if (rc == 0 || file->job_found_ns == 0)
        file->job = job;
    file->job_found_ns = now;
}

static void
find_job_of_new_file(struct scheduler *scheduler, struct file *file, const struct iatt *status,
                     struct sw_job_key parent)
{
    struct cached_job *cached_job =
        &scheduler->cached_jobs[sw_job_id(parent) % SW_COUNT(scheduler->cached_jobs)];

    pthread_mutex_lock(&scheduler->lock);
    if (sw_job_id(cached_job->parent) == sw_job_id(parent)) {
        file->job = cached_job->job;
        file->job_found_ns = cached_job->job_found_ns;
    }
    pthread_mutex_unlock(&scheduler->lock);
    find_job(scheduler, file, status, false);
    SW_LOCK_SCOPE(&scheduler->lock);
    *cached_job = (struct cached_job){parent, file->job, file->job_found_ns};
}

static int
on_create(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, fd_t *fd,
          inode_t *inode, struct iatt *status, struct iatt *parent_before,
          struct iatt *parent_after, dict_t *xdata)
{
    struct file *file = result < 0 ? NULL : file_of(this, fd->inode, true);

    if (file)
        find_job_of_new_file(
            this->private, file, status,
            (struct sw_job_key){sw_gfid_from(((inode_t *)cookie)->gfid), status->ia_uid});
    return default_create_cbk(frame, cookie, this, result, error, fd, inode, status, parent_before,
                              parent_after, xdata);
}

static int
create(call_frame_t *frame, xlator_t *this, loc_t *loc, int flags, mode_t mode, mode_t umask,
       fd_t *fd, dict_t *xdata)
{
    if (!loc->parent)
        return default_create(frame, this, loc, flags, mode, umask, fd, xdata);
    SW_WIND(create, on_create, loc->parent, loc, flags, mode, umask, fd, xdata);
    return 0;
}

static int
on_mknod(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, inode_t *inode,
         struct iatt *status, struct iatt *parent_before, struct iatt *parent_after, dict_t *xdata)
{
    struct file *file = result < 0 ? NULL : file_of(this, cookie, true);

    if (file)
        find_job(this->private, file, status, false);
    return default_mknod_cbk(frame, cookie, this, result, error, inode, status, parent_before,
                             parent_after, xdata);
}

static int
make_node(call_frame_t *frame, xlator_t *this, loc_t *loc, mode_t mode, dev_t device, mode_t umask,
          dict_t *xdata)
{
    if (!sw_dict_has(xdata, SW_STRIPE_LABEL_XATTR))
        return default_mknod(frame, this, loc, mode, device, umask, xdata);
    SW_WIND(mknod, on_mknod, loc->inode, loc, mode, device, umask, xdata);
    return 0;
}

static int
on_write(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
         struct iatt *before, struct iatt *after, dict_t *xdata)
{
    struct scheduler *scheduler = this->private;
    struct request *request = frame->local;
    fd_t *fd = cookie;
    struct file *file = file_of(this, fd->inode, false);
    bool bypassed_ssd = xdata && dict_get_sizen(xdata, SW_BYPASSED_SSD_KEY);

    frame->local = NULL;
    if (request) {
        bool cached = result > 0 && !bypassed_ssd && !(fd->flags & (O_DIRECT | O_SYNC | O_DSYNC));
        uint64_t bytes = result > 0 ? sw_min((uint64_t)result, request->bytes) : 0;
        uint64_t offset =
            cached && (fd->flags & O_APPEND) ? sw_sub_sat(after->ia_size, bytes) : request->offset;

        cached = cached && !(request->alone && writeback_defer(scheduler, file, offset, bytes));
        request->unwritten_bytes = request->bytes - bytes;
        queue_finish(scheduler, request, cached ? bytes : 0);
        if (cached)
            writeback_add(scheduler, fd, file, offset, bytes);
    }
    if (result > 0 && !bypassed_ssd && fd_is_anonymous(fd)) /* as clients write stripe files */
        writeback_note_stripe(scheduler, fd->inode, file, (uint64_t)result, after->ia_size);
    if (result > 0)
        find_job(scheduler, file, after, bypassed_ssd);
    return default_writev_cbk(frame, cookie, this, result, error, before, after, xdata);
}

static int
resume_write(call_frame_t *frame, xlator_t *this, fd_t *fd, struct iovec *vector, int count,
             off_t offset, uint32_t flags, struct iobref *iobref, dict_t *xdata)
{
    STACK_WIND_COOKIE(frame, on_write, fd, FIRST_CHILD(this), FIRST_CHILD(this)->fops->writev, fd,
                      vector, count, offset, flags, iobref, xdata);
    return 0;
}

static int
on_fsync(call_frame_t *frame, void *file, xlator_t *this, int result, int error,
         struct iatt *before, struct iatt *after, dict_t *xdata)
{
    int lost = result < 0 ? 0 : writeback_take_error(this->private, file);

    if (frame->local)
        queue_end_sync(this->private, frame->local);
    frame->local = NULL;
    return default_fsync_cbk(frame, NULL, this, lost ? -1 : result, lost ? lost : error, before,
                             after, xdata);
}

static int
resume_fsync(call_frame_t *frame, xlator_t *this, fd_t *fd, int datasync, dict_t *xdata)
{
    struct file *file = file_of(this, fd->inode, false);

    frame->local = queue_begin_sync(this->private, file);
    SW_WIND(fsync, on_fsync, file, fd, datasync, xdata);
    return 0;
}

/* A client's id is CTX_ID:...-HOST:name-PC_NAME:... */
static uint64_t
host_of(const client_t *client)
{
    const char *id = client ? client->client_uid : NULL;
    const char *host = id ? strstr(id, "-HOST:") : NULL;
    const char *end = host ? strstr(host, "-PC_NAME:") : NULL;

    return sw_hash(0, host, end ? (size_t)(end - host) : 0);
}

static int
submit(struct file *file, call_stub_t *stub, uint64_t bytes)
{
    struct request *request = sw_allocate(stub->frame->this, sw_mt_call, sizeof(*request));

    if (!request) {
        call_unwind_error(stub, -1, ENOMEM);
        return 0;
    }
    *request = (struct request){.stub = stub,
                                .file = file,
                                .host = bytes > 0 ? host_of(stub->frame->root->client) : 0,
                                .offset = (uint64_t)stub->args.offset,
                                .bytes = bytes};
    queue_submit(stub->frame->this->private, request);
    return 0;
}

/* A file without a context has had no large write, so there is nothing to wait behind. */
#define SUBMIT(fop, resume, inode, bytes, ...)                                                     \
    ({                                                                                             \
        struct file *file = frame->root->pid < 0 ? NULL : file_of(this, inode, (bytes) > 0);       \
        call_stub_t *stub = file ? fop_##fop##_stub(frame, resume, __VA_ARGS__) : NULL;            \
        stub ? submit(file, stub, bytes) : default_##fop(frame, this, __VA_ARGS__);                \
    })

static int
write_vector(call_frame_t *frame, xlator_t *this, fd_t *fd, struct iovec *vector, int count,
             off_t offset, uint32_t flags, struct iobref *iobref, dict_t *xdata)
{
    const struct scheduler *scheduler = this->private;
    uint64_t length = iov_length(vector, count);
    uint64_t bytes = length < scheduler->small_bytes ? 0 : length;

    return SUBMIT(writev, resume_write, fd->inode, bytes, fd, vector, count, offset, flags, iobref,
                  xdata);
}

static int
sync_file(call_frame_t *frame, xlator_t *this, fd_t *fd, int datasync, dict_t *xdata)
{
    return SUBMIT(fsync, resume_fsync, fd->inode, 0, fd, datasync, xdata);
}

static int
truncate_path(call_frame_t *frame, xlator_t *this, loc_t *loc, off_t offset, dict_t *xdata)
{
    return SUBMIT(truncate, default_truncate_resume, loc->inode, 0, loc, offset, xdata);
}

static int
truncate_file(call_frame_t *frame, xlator_t *this, fd_t *fd, off_t offset, dict_t *xdata)
{
    return SUBMIT(ftruncate, default_ftruncate_resume, fd->inode, 0, fd, offset, xdata);
}

static int
open_file(call_frame_t *frame, xlator_t *this, loc_t *loc, int flags, fd_t *fd, dict_t *xdata)
{
    if (!(flags & O_TRUNC))
        return default_open(frame, this, loc, flags, fd, xdata);
    return SUBMIT(open, default_open_resume, loc->inode, 0, loc, flags, fd, xdata);
}

static int
discard(call_frame_t *frame, xlator_t *this, fd_t *fd, off_t offset, size_t length, dict_t *xdata)
{
    return SUBMIT(discard, default_discard_resume, fd->inode, 0, fd, offset, length, xdata);
}

static int
zerofill(call_frame_t *frame, xlator_t *this, fd_t *fd, off_t offset, off_t length, dict_t *xdata)
{
    return SUBMIT(zerofill, default_zerofill_resume, fd->inode, 0, fd, offset, length, xdata);
}

static int
disconnect(xlator_t *this, client_t *client)
{
    if (this->private)
        queue_fail_requests(this->private, client);
    return 0;
}

struct xlator_fops scheduler_fops = {
    .create = create,
    .mknod = make_node,
    .open = open_file,
    .writev = write_vector,
    .fsync = sync_file,
    .truncate = truncate_path,
    .ftruncate = truncate_file,
    .discard = discard,
    .fgetxattr = lost_locks_fgetxattr,
    .zerofill = zerofill,
};

struct xlator_cbks scheduler_cbks = {
    .forget = forget, .release = writeback_release, .client_disconnect = disconnect};
