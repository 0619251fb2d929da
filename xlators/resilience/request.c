#include "xlators/resilience/request.h"

#include "xlators/offload/file_lock.h"
#include "xlators/offload/held_call.h"
#include "xlators/resilience/events.h"
#include "xlators/resilience/map_store.h"
#include "xlators/resilience/read.h"

enum kind {
    READS,
    SEEKS,
    SYNCS,
    ALLOCATES, /* can change the size, but no byte */
    OVERWRITES,
    TRUNCATES,
};

struct request {
    struct sw_lock_waiter turn;
    struct sw_held_call relay;
    struct res_file *file;
    inode_t *inode;
    fd_t *fd; /* for our own calls, once there have been any */
    enum kind kind;
    bool appends;
    bool blocks; /* has more to do than to pass down */
    uint64_t offset;
    uint64_t end;
    int result; /* kept while the map is saved */
};

static struct request *
request_of(struct sw_work *work)
{
    return caa_container_of(work, struct request, turn.work);
}

static void
put(struct request *request)
{
    if (--request->relay.references == 0) {
        if (request->fd)
            fd_unref(request->fd);
        call_stub_destroy(request->relay.stub);
        free(request);
    }
}

static void
announce(const struct request *request)
{
    struct res_file *file = request->file;
    pid_t pid = request->relay.stub->frame->root->pid;
    bool is_copy = pid == GF_CLIENT_PID_SELF_HEALD || pid == GF_CLIENT_PID_DEFRAG;

    if (request->relay.stub->fop != GF_FOP_WRITE) {
        res_event(file->res, SW_EVENT_FILE, file->base.gfid, 0);
        return;
    }
    for (uint64_t chunk = request->offset / SW_CODING_CHUNK_BYTES;
         sw_chunk_start(chunk) < request->end; chunk++)
        res_event(file->res, is_copy ? SW_EVENT_COPY : SW_EVENT_WRITE, file->base.gfid, chunk);
}

static void
reply(struct request *request, int result, int error)
{
    default_args_cbk_t *results = &request->relay.stub->args_cbk;
    xlator_t *this = request->file->res->xlator;

    if (res_map_extent(request->file) > 0) {
        sw_offload_add_blocks(this, &results->stat);
        sw_offload_add_blocks(this, &results->prestat);
        sw_offload_add_blocks(this, &results->poststat);
    }
    if (request->kind >= ALLOCATES) {
        res_disturb(request->file, request->offset, request->end);
        announce(request);
    }
    sw_file_lock_leave(&request->file->base, &request->turn);
    call_unwind_error_keep_stub(request->relay.stub, result, error);
    put(request);
}

static void
fail(struct request *request, int rc)
{
    res_log(request->file->res, ERROR, "%s of %s at %" PRIu64 " failed: %s",
            gf_fop_list[request->relay.stub->fop], sw_gfid_text(request->file->base.gfid).text,
            request->offset,
            rc == -ENODATA   ? "too many of its shards are lost"
            : rc == -EBADMSG ? "its map is damaged"
                             : strerror(-rc));
    if (rc == -EBADMSG) /* the coder has it repaired */
        res_event(request->file->res, SW_EVENT_FILE, request->file->base.gfid, 0);
    reply(request, -1, sw_client_errno(rc));
}

/* The client's own descriptor works even when the file has no name, but must take any write. */
static fd_t *
descriptor(struct request *request)
{
    const call_stub_t *stub = request->relay.stub;
    fd_t *given = stub->fop == GF_FOP_OPEN ? NULL : stub->args.fd;

    if (!request->fd)
        request->fd = given && !(given->flags & (O_APPEND | O_DIRECT))
                          ? fd_ref(given)
                          : res_file_open(request->file, request->inode);
    return request->fd;
}

static void
conclude(struct sw_work *work)
{
    struct request *request = request_of(work);
    dict_t *xdata = request->relay.stub->args_cbk.xdata;
    fd_t *fd = descriptor(request);
    int rc = request->kind == TRUNCATES ? res_trim(request->file, fd, request->offset)
                                        : res_save(request->file, fd);

    if (rc < 0)
        fail(request, rc);
    else
        reply(request, request->result, 0);
    if (xdata)
        dict_unref(xdata);
}

/* Replication syncs after plain writes, but takes any other change for stable once it is done. */
static bool
must_be_stable(const struct request *request)
{
    const call_stub_t *stub = request->relay.stub;

    return stub->fop != GF_FOP_WRITE ||
           ((stub->args.flags | stub->args.fd->flags) & (O_SYNC | O_DSYNC));
}

static void
on_answer(struct sw_held_call *relay, int result, int error)
{
    struct request *request = caa_container_of(relay, struct request, relay);
    default_args_cbk_t *results = &relay->stub->args_cbk;
    struct res_file *file = request->file;
    int rc = 0;

    if (result >= 0 && request->appends) {
        request->offset = results->prestat.ia_size;
        request->end = results->poststat.ia_size;
    }
    if (result < 0 || request->kind < OVERWRITES || res_map_extent(file) == 0) {
        reply(request, result, error);
        return;
    }
    if (request->kind == OVERWRITES)
        rc = res_map_localize(file, request->offset,
                              relay->stub->fop == GF_FOP_WRITE ? request->offset + (uint64_t)result
                                                               : request->end);
    if (rc < 0) {
        fail(request, rc);
    } else if (request->kind == TRUNCATES || (must_be_stable(request) && !res_map_is_saved(file))) {
        request->result = result;
        if (results->xdata)
            dict_ref(results->xdata);
        sw_pool_submit(file->res->save_pool, &request->turn.work, conclude);
    } else {
        reply(request, result, error);
    }
}

static bool
__cuts_coded_page(struct res_file *file, uint64_t offset)
{
    return offset % SW_PAGE_BYTES != 0 && __res_map_codes(file, offset, offset + 1);
}

/* Called with the file's lock. Returns whether the turn must be exclusive. */
static bool
choose_way(struct sw_lock_waiter *turn)
{
    struct request *request = request_of(&turn->work);
    struct res_file *file = request->file;

    request->blocks = false;
    if (file->mark.slots == 0 && file->error == 0)
        return false;
    switch (request->kind) {
    case READS:
        request->blocks = __res_map_codes(file, request->offset, request->end);
        return false;
    case SEEKS:
    case SYNCS:
        request->blocks = request->kind == SEEKS || file->unsaved_count > 0;
        return false;
    case OVERWRITES:
        request->blocks = request->appends || __cuts_coded_page(file, request->offset) ||
                          __cuts_coded_page(file, request->end);
        break;
    default:
        request->blocks = request->kind == TRUNCATES;
    }
    request->blocks = request->blocks || !file->trimmed;
    return request->blocks;
}

static int
fill_edge(struct request *request, uint64_t offset, uint64_t size)
{
    return offset % SW_PAGE_BYTES == 0
               ? 0
               : res_view_fill(request->file, request->fd, offset, offset + 1, size);
}

static int
prepare_change(struct request *request)
{
    struct res_file *file = request->file;
    struct iatt status;

    if ((request->kind == TRUNCATES && request->offset == 0) || res_map_extent(file) == 0)
        return 0;
    int rc = res_view_stat(file, request->fd, &status);
    rc = rc < 0 || file->trimmed ? rc : res_trim(file, request->fd, status.ia_size);
    if (rc < 0 || request->kind == ALLOCATES)
        return rc;

    rc = fill_edge(request, request->appends ? status.ia_size : request->offset, status.ia_size);
    /* Were the last page still coded after a crash, what was cut off it could come back. */
    if (rc == 0 && request->kind == TRUNCATES)
        return res_save(file, request->fd);
    return rc < 0 || request->appends ? rc : fill_edge(request, request->end, status.ia_size);
}

static int
serve_read(struct request *request)
{
    struct iobref *iobref = iobref_new();
    struct iovec bytes;
    if (!iobref)
        return -ENOMEM;

    int rc =
        res_view_read(request->file, request->fd, request->offset, request->end - request->offset,
                      iobref, &bytes, &request->relay.stub->args_cbk.stat);
    if (rc == 0)
        sw_held_call_serve(&request->relay, bytes, iobref);
    iobref_unref(iobref);
    return rc;
}

static int
serve_seek(struct request *request)
{
    struct iatt status;
    int rc = res_view_stat(request->file, request->fd, &status);
    int64_t found =
        rc < 0 ? rc
               : res_view_seek(request->file, request->fd, request->offset,
                               request->relay.stub->args.what == GF_SEEK_DATA, status.ia_size);

    if (found >= 0)
        sw_held_call_serve_seek(&request->relay, (uint64_t)found, status.ia_size);
    return found < 0 ? (int)found : 0;
}

/* Nothing goes down that the map could not record afterwards, or a failure would change bytes. */
static int
check_map(struct request *request)
{
    if (request->kind < OVERWRITES || request->appends ||
        (request->kind == TRUNCATES && request->offset == 0))
        return 0;
    return res_map_check(request->file, request->offset, request->end);
}

/* Returns 0 if it has replied, or passed the operation down. */
static int
carry_out(struct request *request)
{
    int rc = check_map(request);

    if (rc == 0 && request->blocks) {
        if (!descriptor(request))
            return -ENOMEM;
        if (request->kind == READS || request->kind == SEEKS)
            return (request->kind == READS ? serve_read : serve_seek)(request);
        rc =
            request->kind == SYNCS ? res_save(request->file, request->fd) : prepare_change(request);
    }
    if (rc == 0)
        sw_held_call_wind(&request->relay);
    return rc;
}

static void
run(struct sw_work *work)
{
    struct request *request = request_of(work);

    request->relay.references++;
    int rc = carry_out(request);
    if (rc < 0)
        fail(request, rc);
    put(request);
}

static void
dispatch(struct sw_lock_waiter *turn)
{
    const struct request *request = request_of(&turn->work);
    const struct resilience *res = request->file->res;

    sw_pool_submit(request->kind == SYNCS || !request->blocks ? res->save_pool : res->request_pool,
                   &turn->work, run);
}

static void
classify(struct request *request)
{
    const call_stub_t *stub = request->relay.stub;

    request->offset = (uint64_t)stub->args.offset;
    request->end = request->offset + stub->args.size;
    switch (stub->fop) {
    case GF_FOP_READ:
    case GF_FOP_RCHECKSUM:
        request->kind = READS;
        break;
    case GF_FOP_SEEK:
        request->kind = SEEKS;
        break;
    case GF_FOP_FSYNC:
        request->kind = SYNCS;
        break;
    case GF_FOP_FALLOCATE:
        request->kind = ALLOCATES;
        break;
    case GF_FOP_WRITE:
        request->end = request->offset + (uint64_t)iov_length(stub->args.vector, stub->args.count);
        request->appends = stub->args.fd->flags & O_APPEND;
        /* fall through */
    case GF_FOP_DISCARD:
    case GF_FOP_ZEROFILL:
        request->kind = OVERWRITES;
        break;
    default:
        request->kind = TRUNCATES;
        request->end = UINT64_MAX;
    }
}

int
res_submit(inode_t *inode, call_stub_t *stub)
{
    struct resilience *res = stub->frame->this->private;
    struct request *request = calloc(1, sizeof(*request));
    struct res_file *file = request ? sw_file_of(res->files, inode, inode->gfid) : NULL;
    int error = ENOMEM;

    if (file) {
        *request = (struct request){.turn = {.needs_exclusive = choose_way, .begin = dispatch},
                                    .relay = {stub, 1, on_answer},
                                    .file = file,
                                    .inode = inode};
        classify(request);
        error = request->kind >= ALLOCATES ? sw_held_call_check_range(&request->relay) : 0;
    }
    if (error) {
        free(request);
        call_unwind_error(stub, -1, error);
        return 0;
    }
    res->requests++;
    if (sw_file_lock_enter(&file->base, &request->turn)) {
        if (request->blocks)
            dispatch(&request->turn);
        else
            run(&request->turn.work);
    }
    return 0;
}
