#include "xlators/tier/request.h"

#include "xlators/tier/changes.h"
#include "xlators/tier/direct.h"
#include "xlators/tier/inspect.h"
#include "xlators/tier/remote.h"
#include "xlators/tier/space.h"
#include "xlators/tier/state.h"

static struct tier_request *
request_of(struct sw_work *work)
{
    return caa_container_of(work, struct tier_request, turn.work);
}

static void
put(struct tier_request *request)
{
    if (--request->references == 0) {
        call_stub_destroy(request->stub);
        free(request);
    }
}

/* Ends the turn. A claim made from here on sees whatever the request did. */
static void
leave(struct tier_request *request)
{
    tier_space_return(request->file->tier, &request->reserved_bytes);
    tier_gate_leave(request->file, &request->turn);
    if (request->changes)
        tier_announce(request->file);
}

static void
unwind(struct tier_request *request, int result, int error)
{
    call_unwind_error_keep_stub(request->stub, result, error);
    put(request);
}

void
tier_request_reply(struct tier_request *request, int result, int error)
{
    default_args_cbk_t *results = &request->stub->args_cbk;
    struct sw_record record = tier_file_record(request->file);

    tier_count_blocks(&record, &results->stat);
    tier_count_blocks(&record, &results->prestat);
    tier_count_blocks(&record, &results->poststat);
    if (result > 0 && request->stub->fop == GF_FOP_WRITE)
        request->file->tier->counters.written_bytes += (uint64_t)result;
    leave(request);
    unwind(request, result, error);
}

void
tier_request_fail(struct tier_request *request, int rc)
{
    struct tier *tier = request->file->tier;
    /* Anything else would mislead: ENOENT, for one, sends DHT looking on other bricks. */
    bool honest = rc == -ENOSPC || rc == -EDQUOT || rc == -EFBIG || rc == -ENOMEM || rc == -EROFS;

    tier_log(tier, ERROR, "%s of %s failed: %s", gf_fop_list[request->stub->fop],
             sw_gfid_text(request->file->gfid).text, sw_pfs_strerror(rc));
    if (!request->changes)
        tier->counters.read_errors++;
    tier_request_reply(request, -1, honest ? -rc : EIO);
}

void
tier_request_abandon(struct tier_request *request, int error)
{
    unwind(request, -1, error);
}

static int
on_attributes(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
              struct iatt *before, struct iatt *after, dict_t *xdata)
{
    struct tier_request *request = cookie;
    default_args_cbk_t *results = &request->stub->args_cbk;
    dict_t *marked = NULL;

    /* Something else filled the file system since it was last measured. */
    if (result < 0 && error == ENOSPC && request->route != ROUTE_PFS_CHANGE &&
        request->length > 0) {
        request->met_full_brick = true;
        tier_request_hold(request);
        return 0;
    }
    if (result >= 0 && before && after) {
        results->prestat = *before;
        results->poststat = *after;
    }
    if (result >= 0 && request->route == ROUTE_PFS_CHANGE) {
        results->prestat.ia_size = request->size_before;
        result = request->stub->fop == GF_FOP_WRITE ? (int)request->length : 0;
        marked = xdata ? dict_ref(xdata) : dict_new();
        if (marked && dict_set_int8(marked, SW_ELSEWHERE_KEY, 1) == 0)
            xdata = marked;
    }
    results->xdata = xdata;
    tier_request_reply(request, result, error);
    if (marked)
        dict_unref(marked);
    return 0;
}

static int
on_read(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
        struct iovec *vector, int count, struct iatt *status, struct iobref *iobref, dict_t *xdata)
{
    default_args_cbk_t *results = &((struct tier_request *)cookie)->stub->args_cbk;

    results->vector = vector;
    results->count = count;
    results->iobref = iobref;
    results->xdata = xdata;
    if (status)
        results->stat = *status;
    tier_request_reply(cookie, result, error);
    return 0;
}

static int
on_open(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, fd_t *fd,
        dict_t *xdata)
{
    struct tier_request *request = cookie;

    if (result >= 0)
        tier_file_opened(request->file, fd, request->stub->args.flags, frame->root->uid);
    request->stub->args_cbk.fd = fd;
    request->stub->args_cbk.xdata = xdata;
    tier_request_reply(request, result, error);
    return 0;
}

static int
on_seek(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, off_t offset,
        dict_t *xdata)
{
    default_args_cbk_t *results = &((struct tier_request *)cookie)->stub->args_cbk;

    results->offset = offset;
    results->xdata = xdata;
    tier_request_reply(cookie, result, error);
    return 0;
}

static int
on_checksum(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, uint32_t weak,
            uint8_t *strong, dict_t *xdata)
{
    default_args_cbk_t *results = &((struct tier_request *)cookie)->stub->args_cbk;

    results->weak_checksum = weak;
    results->strong_checksum = strong;
    results->xdata = xdata;
    tier_request_reply(cookie, result, error);
    return 0;
}

#define WIND(request, callback, fop, ...)                                                          \
    do {                                                                                           \
        call_frame_t *frame = (request)->stub->frame;                                              \
        xlator_t *child = FIRST_CHILD(frame->this);                                                \
        STACK_WIND_COOKIE(frame, callback, request, child, child->fops->fop, __VA_ARGS__,          \
                          (request)->stub->args.xdata);                                            \
    } while (0)

void
tier_request_wind(struct tier_request *request)
{
    default_args_t *a = &request->stub->args;

    switch (request->stub->fop) {
    case GF_FOP_READ:
        WIND(request, on_read, readv, a->fd, a->size, a->offset, a->flags);
        break;
    case GF_FOP_WRITE:
        WIND(request, on_attributes, writev, a->fd, a->vector, a->count, a->offset, a->flags,
             a->iobref);
        break;
    case GF_FOP_FSYNC:
        WIND(request, on_attributes, fsync, a->fd, a->datasync);
        break;
    case GF_FOP_OPEN:
        WIND(request, on_open, open, &a->loc, a->flags, a->fd);
        break;
    case GF_FOP_TRUNCATE:
        WIND(request, on_attributes, truncate, &a->loc, a->offset);
        break;
    case GF_FOP_FTRUNCATE:
        WIND(request, on_attributes, ftruncate, a->fd, a->offset);
        break;
    case GF_FOP_FALLOCATE:
        WIND(request, on_attributes, fallocate, a->fd, a->flags, a->offset, a->size);
        break;
    case GF_FOP_DISCARD:
        WIND(request, on_attributes, discard, a->fd, a->offset, a->size);
        break;
    case GF_FOP_ZEROFILL:
        WIND(request, on_attributes, zerofill, a->fd, a->offset, (off_t)a->size);
        break;
    case GF_FOP_SEEK:
        WIND(request, on_seek, seek, a->fd, a->offset, a->what);
        break;
    case GF_FOP_RCHECKSUM:
        WIND(request, on_checksum, rchecksum, a->fd, a->offset, (int32_t)a->size);
        break;
    default:
        tier_request_reply(request, -1, ENOSYS);
    }
}

void
tier_request_touch(struct tier_request *request)
{
    char none;
    struct iovec nothing = {.iov_base = &none};
    default_args_t *a = &request->stub->args;

    if (request->stub->fop == GF_FOP_TRUNCATE || request->stub->fop == GF_FOP_FTRUNCATE)
        tier_request_wind(request); /* to the size that it has by now */
    else
        WIND(request, on_attributes, writev, a->fd, &nothing, 1, a->offset, 0, NULL);
}

/* Called with the file's lock. */
static bool
choose_route(struct tier_turn *turn)
{
    struct tier_request *request = request_of(&turn->work);
    enum sw_state state = request->file->record.state;

    if (!request->changes) {
        bool local =
            sw_is_resident(state) || (request->stub->fop == GF_FOP_FSYNC && state == SW_STUB);
        request->route = local ? ROUTE_BRICK : ROUTE_PFS_READ;
        return false;
    }

    request->file->generation++;
    request->file->written_since_close = true;
    request->file->began_ns = request->file->writers > 0 ? request->file->opened_ns : 0;
    bool diverted = request->file->diverted && request->length > 0;
    if (state == SW_DIRTY)
        request->route = request->spill || diverted ? ROUTE_PFS_CHANGE : ROUTE_BRICK;
    else
        request->route =
            state == SW_CLEAN || request->empties ? ROUTE_MAKE_DIRTY : ROUTE_PFS_CHANGE;
    return request->route != ROUTE_BRICK;
}

static void
run_on_brick(struct tier_request *request)
{
    if (tier_space_admit(request, request->offset, request->length))
        tier_request_wind(request);
    else
        tier_request_hold(request);
}

static void
make_dirty(struct tier_request *request)
{
    int rc = tier_state_dirty(request->file);

    if (rc < 0)
        tier_request_fail(request, rc);
    else
        run_on_brick(request);
}

static void
run(struct sw_work *work)
{
    struct tier_request *request = request_of(work);

    /* The reply may come while storage/posix still uses the stub's arguments. */
    request->references++;
    if (request->file->error < 0)
        tier_request_fail(request, request->file->error);
    else if (sw_now_ns() > request->deadline_ns)
        tier_request_fail(request, -ETIMEDOUT); /* the client may have moved on */
    else if (request->route == ROUTE_BRICK)
        run_on_brick(request);
    else if (request->route == ROUTE_MAKE_DIRTY)
        make_dirty(request);
    else if (request->route == ROUTE_PFS_READ)
        tier_remote_serve(request);
    else
        tier_direct_change(request);
    put(request);
}

static bool
needs_pfs(const struct tier_request *request)
{
    return request->route == ROUTE_PFS_READ || request->route == ROUTE_PFS_CHANGE;
}

static void
dispatch(struct tier_turn *turn)
{
    struct tier_request *request = request_of(&turn->work);
    struct tier *tier = request->file->tier;

    sw_pool_submit(needs_pfs(request) ? tier->remote_pool : tier->local_pool, &turn->work, run);
}

void
tier_request_resume(struct tier_request *request)
{
    if (tier_gate_enter(request->file, &request->turn))
        dispatch(&request->turn);
}

void
tier_request_retry(struct tier_request *request)
{
    leave(request);
    tier_request_resume(request);
}

void
tier_request_hold(struct tier_request *request)
{
    leave(request);
    tier_space_hold(request);
}

static void
classify(struct tier_request *request)
{
    const default_args_t *a = &request->stub->args;

    request->changes = true;
    request->offset = (uint64_t)a->offset;
    switch (request->stub->fop) {
    case GF_FOP_WRITE:
        request->length = iov_length(a->vector, a->count);
        break;
    case GF_FOP_FALLOCATE:
    case GF_FOP_ZEROFILL:
        request->length = a->size;
        break;
    case GF_FOP_OPEN:
    case GF_FOP_TRUNCATE:
    case GF_FOP_FTRUNCATE:
        request->empties = a->offset == 0;
        break;
    case GF_FOP_DISCARD:
        break;
    default:
        request->changes = false;
    }
}

static bool
is_in_range(const struct tier_request *request)
{
    uint64_t span = sw_max(request->length, request->stub->args.size);

    return request->offset <= TIER_MAX_FILE_BYTES && span <= TIER_MAX_FILE_BYTES - request->offset;
}

int
tier_submit(inode_t *inode, call_stub_t *stub)
{
    struct tier *tier = stub->frame->this->private;
    struct tier_request *request = calloc(1, sizeof(*request));
    struct tier_file *file = request ? tier_file_of(tier, inode, inode->gfid) : NULL;

    if (!file) {
        free(request);
        call_unwind_error(stub, -1, ENOMEM);
        return 0;
    }
    request->turn = (struct tier_turn){.needs_exclusive = choose_route, .begin = dispatch};
    request->file = file;
    request->stub = stub;
    request->references = 1;
    request->deadline_ns = sw_now_ns() + tier->give_up_ns;
    classify(request);
    tier->counters.requests++;

    if (request->changes && !is_in_range(request))
        tier_request_abandon(request, stub->args.offset < 0 ? EINVAL : EFBIG);
    else if (!tier_gate_enter(file, &request->turn))
        return 0;
    else if (needs_pfs(request))
        dispatch(&request->turn);
    else
        run(&request->turn.work);
    return 0;
}
