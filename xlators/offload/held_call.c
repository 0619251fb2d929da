#include "xlators/offload/held_call.h"

#include "lib/common/io.h"
#include "xlators/common/options.h"

#define STRONG_SUM_BYTES 32

static default_args_cbk_t *
results_of(struct sw_held_call *relay)
{
    return &relay->stub->args_cbk;
}

static int
answer(struct sw_held_call *relay, int result, int error, dict_t *xdata)
{
    results_of(relay)->xdata = xdata;
    relay->answered(relay, result, error);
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

#define WIND(relay, callback, fop, ...)                                                            \
    do {                                                                                           \
        call_frame_t *frame = (relay)->stub->frame;                                                \
        xlator_t *child = FIRST_CHILD(frame->this);                                                \
        STACK_WIND_COOKIE(frame, callback, relay, child, child->fops->fop, __VA_ARGS__,            \
                          (relay)->stub->args.xdata);                                              \
    } while (0)

void
sw_held_call_wind(struct sw_held_call *relay)
{
    default_args_t *a = &relay->stub->args;

    switch (relay->stub->fop) {
    case GF_FOP_READ:
        WIND(relay, on_read, readv, a->fd, a->size, a->offset, a->flags);
        break;
    case GF_FOP_WRITE:
        WIND(relay, on_attributes, writev, a->fd, a->vector, a->count, a->offset, a->flags,
             a->iobref);
        break;
    case GF_FOP_FSYNC:
        WIND(relay, on_attributes, fsync, a->fd, a->datasync);
        break;
    case GF_FOP_OPEN:
        WIND(relay, on_open, open, &a->loc, a->flags, a->fd);
        break;
    case GF_FOP_TRUNCATE:
        WIND(relay, on_attributes, truncate, &a->loc, a->offset);
        break;
    case GF_FOP_FTRUNCATE:
        WIND(relay, on_attributes, ftruncate, a->fd, a->offset);
        break;
    case GF_FOP_FALLOCATE:
        WIND(relay, on_attributes, fallocate, a->fd, a->flags, a->offset, a->size);
        break;
    case GF_FOP_DISCARD:
        WIND(relay, on_attributes, discard, a->fd, a->offset, a->size);
        break;
    case GF_FOP_ZEROFILL:
        WIND(relay, on_attributes, zerofill, a->fd, a->offset, (off_t)a->size);
        break;
    case GF_FOP_SEEK:
        WIND(relay, on_seek, seek, a->fd, a->offset, a->what);
        break;
    case GF_FOP_RCHECKSUM:
        WIND(relay, on_checksum, rchecksum, a->fd, a->offset, (int32_t)a->size);
        break;
    default:
        answer(relay, -1, ENOSYS, NULL);
    }
}

void
sw_held_call_touch(struct sw_held_call *relay)
{
    char none;
    struct iovec nothing = {.iov_base = &none};
    default_args_t *a = &relay->stub->args;

    if (relay->stub->fop == GF_FOP_TRUNCATE || relay->stub->fop == GF_FOP_FTRUNCATE)
        sw_held_call_wind(relay); /* to the size that it has by now */
    else
        WIND(relay, on_attributes, writev, a->fd, &nothing, 1, a->offset, 0, NULL);
}

/* Self-heal compares this with what storage/posix computes on another brick. */
static void
serve_checksum(struct sw_held_call *relay, struct iovec bytes)
{
    const char *option = sw_posix_option(relay->stub->frame->this, "fips-mode-rchecksum");
    unsigned char strong[STRONG_SUM_BYTES] = {0};
    gf_boolean_t fips = false;
    dict_t *xdata = dict_new();

    if (*option && gf_string2boolean(option, &fips) == 0 && fips)
        gf_rsync_strong_checksum(bytes.iov_base, bytes.iov_len, strong);
    else
        gf_rsync_md5_checksum(bytes.iov_base, bytes.iov_len, strong);
    results_of(relay)->weak_checksum = gf_rsync_weak_checksum(bytes.iov_base, bytes.iov_len);
    results_of(relay)->strong_checksum = strong;

    bool made =
        xdata && (!fips || dict_set_int32(xdata, "fips-mode-rchecksum", 1) == 0) &&
        dict_set_uint32(xdata, "buf-has-zeroes", !mem_0filled(bytes.iov_base, bytes.iov_len)) == 0;
    answer(relay, made ? 0 : -1, made ? 0 : ENOMEM, xdata);
    if (xdata)
        dict_unref(xdata);
}

void
sw_held_call_serve(struct sw_held_call *relay, struct iovec bytes, struct iobref *iobref)
{
    default_args_cbk_t *results = results_of(relay);

    if (relay->stub->fop == GF_FOP_RCHECKSUM) {
        serve_checksum(relay, bytes);
        return;
    }
    results->vector = &bytes;
    results->count = 1;
    results->iobref = iobref;
    /* ENOENT beside a good result is how storage/posix marks the end of the file. */
    bool at_end = (uint64_t)relay->stub->args.offset + bytes.iov_len >= results->stat.ia_size;
    answer(relay, (int)bytes.iov_len, at_end ? ENOENT : 0, NULL);
}

void
sw_held_call_serve_seek(struct sw_held_call *relay, uint64_t found, uint64_t size)
{
    const default_args_t *a = &relay->stub->args;
    bool missed = (uint64_t)a->offset >= size || (a->what == GF_SEEK_DATA && found >= size);

    results_of(relay)->offset = missed ? -1 : (off_t)found;
    answer(relay, missed ? -1 : 0, missed ? ENXIO : 0, NULL);
}

int
sw_held_call_check_range(const struct sw_held_call *relay)
{
    const default_args_t *a = &relay->stub->args;
    uint64_t span =
        relay->stub->fop == GF_FOP_WRITE ? (uint64_t)iov_length(a->vector, a->count) : a->size;

    /* storage/posix leaves this to the kernel, which a keeper's own descriptors would get round. */
    if (a->fd && relay->stub->fop != GF_FOP_OPEN && (a->fd->flags & O_ACCMODE) == O_RDONLY)
        return relay->stub->fop == GF_FOP_FTRUNCATE ? EINVAL : EBADF;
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
