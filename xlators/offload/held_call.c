#include "xlators/offload/held_call.h"

#include "xlators/common/options.h"

#define STRONG_SUM_BYTES 32

void
sw_held_call_init(struct sw_held_call *call, call_stub_t *stub, struct sw_file *file,
                  void (*answered)(struct sw_held_call *, int result, int error))
{
    *call = (struct sw_held_call){stub, 1, answered, SW_WAITS_FOR_LOCK, sw_now_ns(), file};
    SW_LOCK_SCOPE(&file->lock);
    list_add_tail(&call->link, &file->calls);
}

bool
sw_held_call_put(struct sw_held_call *call)
{
    if (--call->references > 0)
        return false;
    pthread_mutex_lock(&call->file->lock);
    list_del(&call->link);
    pthread_mutex_unlock(&call->file->lock);
    call_stub_destroy(call->stub);
    return true;
}

static default_args_cbk_t *
results_of(struct sw_held_call *call)
{
    return &call->stub->args_cbk;
}

static int
answer(struct sw_held_call *call, int result, int error, dict_t *xdata)
{
    results_of(call)->xdata = xdata;
    call->answered(call, result, error);
    return 0;
}

static int
on_attributes(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
              struct iatt *before, struct iatt *after, dict_t *xdata)
{
    if (result >= 0 && before && after) {
        results_of(cookie)->prestat = *before;
        results_of(cookie)->poststat = *after;
    }
    return answer(cookie, result, error, xdata);
}

static int
on_read(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
        struct iovec *vector, int count, struct iatt *status, struct iobref *iobref, dict_t *xdata)
{
    default_args_cbk_t *results = results_of(cookie);

    results->vector = vector;
    results->count = count;
    results->iobref = iobref;
    if (status)
        results->stat = *status;
    return answer(cookie, result, error, xdata);
}

static int
on_open(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, fd_t *fd,
        dict_t *xdata)
{
    results_of(cookie)->fd = fd;
    return answer(cookie, result, error, xdata);
}

static int
on_seek(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, off_t offset,
        dict_t *xdata)
{
    default_args_cbk_t *results = results_of(cookie);

    results->offset = offset;
    return answer(cookie, result, error, xdata);
}

static int
on_checksum(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, uint32_t weak,
            uint8_t *strong, dict_t *xdata)
{
    default_args_cbk_t *results = results_of(cookie);

    results->weak_checksum = weak;
    results->strong_checksum = strong;
    return answer(cookie, result, error, xdata);
}

#define WIND(call, callback, fop, ...)                                                             \
    do {                                                                                           \
        call_frame_t *frame = (call)->stub->frame;                                                 \
        xlator_t *child = FIRST_CHILD(frame->this);                                                \
        (call)->waits_for = SW_WAITS_FOR_BRICK;                                                    \
        STACK_WIND_COOKIE(frame, callback, call, child, child->fops->fop, __VA_ARGS__,             \
                          (call)->stub->args.xdata);                                               \
    } while (0)

void
sw_held_call_wind(struct sw_held_call *call)
{
    default_args_t *a = &call->stub->args;

    switch (call->stub->fop) {
    case GF_FOP_READ:
        WIND(call, on_read, readv, a->fd, a->size, a->offset, a->flags);
        break;
    case GF_FOP_WRITE:
        WIND(call, on_attributes, writev, a->fd, a->vector, a->count, a->offset, a->flags,
             a->iobref);
        break;
    case GF_FOP_FSYNC:
        WIND(call, on_attributes, fsync, a->fd, a->datasync);
        break;
    case GF_FOP_OPEN:
        WIND(call, on_open, open, &a->loc, a->flags, a->fd);
        break;
    case GF_FOP_TRUNCATE:
        WIND(call, on_attributes, truncate, &a->loc, a->offset);
        break;
    case GF_FOP_FTRUNCATE:
        WIND(call, on_attributes, ftruncate, a->fd, a->offset);
        break;
    case GF_FOP_FALLOCATE:
        WIND(call, on_attributes, fallocate, a->fd, a->flags, a->offset, a->size);
        break;
    case GF_FOP_DISCARD:
        WIND(call, on_attributes, discard, a->fd, a->offset, a->size);
        break;
    case GF_FOP_ZEROFILL:
        WIND(call, on_attributes, zerofill, a->fd, a->offset, (off_t)a->size);
        break;
    case GF_FOP_SEEK:
        WIND(call, on_seek, seek, a->fd, a->offset, a->what);
        break;
    case GF_FOP_RCHECKSUM:
        WIND(call, on_checksum, rchecksum, a->fd, a->offset, (int32_t)a->size);
        break;
    default:
        answer(call, -1, ENOSYS, NULL);
    }
}

void
sw_held_call_touch(struct sw_held_call *call)
{
    char none;
    struct iovec nothing = {.iov_base = &none};
    default_args_t *a = &call->stub->args;

    if (call->stub->fop == GF_FOP_TRUNCATE || call->stub->fop == GF_FOP_FTRUNCATE)
        sw_held_call_wind(call); /* the file has that size already */
    else
        WIND(call, on_attributes, writev, a->fd, &nothing, 1, a->offset, 0, NULL);
}

/* Self-heal compares this with what storage/posix computes on another brick. */
static void
serve_checksum(struct sw_held_call *call, struct iovec bytes)
{
    const char *option = sw_posix_option(call->stub->frame->this, "fips-mode-rchecksum");
    unsigned char strong[STRONG_SUM_BYTES] = {0};
    gf_boolean_t fips = false;
    dict_t *xdata = dict_new();

    if (*option && gf_string2boolean(option, &fips) == 0 && fips)
        gf_rsync_strong_checksum(bytes.iov_base, bytes.iov_len, strong);
    else
        gf_rsync_md5_checksum(bytes.iov_base, bytes.iov_len, strong);
    results_of(call)->weak_checksum = gf_rsync_weak_checksum(bytes.iov_base, bytes.iov_len);
    results_of(call)->strong_checksum = strong;

    bool made =
        xdata && (!fips || dict_set_int32(xdata, "fips-mode-rchecksum", 1) == 0) &&
        dict_set_uint32(xdata, "buf-has-zeroes", !mem_0filled(bytes.iov_base, bytes.iov_len)) == 0;
    answer(call, made ? 0 : -1, made ? 0 : ENOMEM, xdata);
    if (xdata)
        dict_unref(xdata);
}

void
sw_held_call_serve(struct sw_held_call *call, struct iovec bytes, struct iobref *iobref)
{
    default_args_cbk_t *results = results_of(call);

    if (call->stub->fop == GF_FOP_RCHECKSUM) {
        serve_checksum(call, bytes);
        return;
    }
    results->vector = &bytes;
    results->count = 1;
    results->iobref = iobref;
    /* ENOENT beside a good result is how storage/posix marks the end of the file. */
    bool at_end = (uint64_t)call->stub->args.offset + bytes.iov_len >= results->stat.ia_size;
    answer(call, (int)bytes.iov_len, at_end ? ENOENT : 0, NULL);
}

void
sw_held_call_serve_seek(struct sw_held_call *call, uint64_t found, uint64_t size)
{
    const default_args_t *a = &call->stub->args;
    bool missed = (uint64_t)a->offset >= size || (a->what == GF_SEEK_DATA && found >= size);

    results_of(call)->offset = missed ? -1 : (off_t)found;
    answer(call, missed ? -1 : 0, missed ? ENXIO : 0, NULL);
}

int
sw_held_call_check_range(const struct sw_held_call *call)
{
    const default_args_t *a = &call->stub->args;
    uint64_t span =
        call->stub->fop == GF_FOP_WRITE ? (uint64_t)iov_length(a->vector, a->count) : a->size;

    /* storage/posix leaves this to the kernel, but the translators use their own descriptors. */
    if (a->fd && call->stub->fop != GF_FOP_OPEN && (a->fd->flags & O_ACCMODE) == O_RDONLY)
        return call->stub->fop == GF_FOP_FTRUNCATE ? EINVAL : EBADF;
    if (a->offset < 0)
        return EINVAL;
    return (uint64_t)a->offset > SW_MAX_FILE_BYTES || span > SW_MAX_FILE_BYTES - (uint64_t)a->offset
               ? EFBIG
               : 0;
}

int
sw_client_errno(int rc)
{
    return rc == -ENOSPC || rc == -EDQUOT || rc == -EFBIG || rc == -ENOMEM || rc == -EROFS ? -rc
                                                                                           : EIO;
}
