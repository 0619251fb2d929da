#include "xlators/resilience/request.h"

#include "xlators/offload/file_lock.h"
#include "xlators/offload/held_call.h"
#include "xlators/resilience/chunk_state.h"
#include "xlators/resilience/io.h"
#include "xlators/resilience/map_store.h"

#define WAITS_FOR_SAVE "chunk map save"

/* From ALLOCATES on they change the file, and from OVERWRITES on its bytes. */
enum kind {
    READS,
    SEEKS,
    SYNCS,
    ALLOCATES, /* can change the size, but no byte */
    OVERWRITES,
    TRUNCATES,
};

struct request {
    struct sw_lock_waiter waiter;
    struct sw_held_call held;
    struct res_file *file;
    inode_t *inode;
    fd_t *fd; /* for our own calls, once there have been any */
    enum kind kind;
    bool appends;
    bool blocks; /* needs work in a pool before it can be passed down */
    uint64_t offset;
    uint64_t end;
    int result; /* kept while the map is saved */
};

static struct request *
request_of(struct sw_work *work)
{
    return caa_container_of(work, struct request, waiter.work);
}

static void
put(struct request *request)
{
    if (sw_held_call_put(&request->held)) {
        if (request->fd)
            fd_unref(request->fd);
        GF_FREE(request);
    }
}

static void
notify_encoder(const struct request *request)
{
    struct res_file *file = request->file;
    pid_t pid = request->held.stub->frame->root->pid;
    bool is_copy = pid == GF_CLIENT_PID_SELF_HEALD || pid == GF_CLIENT_PID_DEFRAG;

    if (request->held.stub->fop != GF_FOP_WRITE) {
        res_file_event(file, SW_EVENT_FILE, 0);
        return;
    }
    for (uint64_t chunk = request->offset / SW_CODING_CHUNK_BYTES;
         sw_chunk_start(chunk) < request->end; chunk++)
        res_file_event(file, is_copy ? SW_EVENT_COPY : SW_EVENT_WRITE, chunk);
}

static void
reply(struct request *request, int result, int error)
{
    default_args_cbk_t *results = &request->held.stub->args_cbk;
    xlator_t *this = request->file->res->xlator;

    if (res_map_extent(request->file) > 0) {
        sw_offload_add_blocks(this, &results->stat);
        sw_offload_add_blocks(this, &results->prestat);
        sw_offload_add_blocks(this, &results->poststat);
    }
    if (request->kind >= ALLOCATES) {
        res_watch_note_write(request->file, request->offset, request->end);
        notify_encoder(request);
    }
    sw_file_lock_leave(&request->file->base, &request->waiter);
    call_unwind_error_keep_stub(request->held.stub, result, error);
    put(request);
}

static void
fail(struct request *request, int rc)
{
    sw_log(request->file->res->xlator, ERROR, RES_MSG_FOP_FAILED,
           "%s of %s at %" PRIu64 " failed: %s", gf_fop_list[request->held.stub->fop],
           sw_gfid_text(request->file->base.gfid).text, request->offset,
           rc == -ENODATA   ? "too many of its shards are lost"
           : rc == -EBADMSG ? "its map is damaged"
                            : strerror(-rc));
    if (rc == -EBADMSG) /* the encoder then asks for a repair */
        res_file_event(request->file, SW_EVENT_FILE, 0);
    reply(request, -1, sw_client_errno(rc));
}

/* Prefers the client's descriptor, which works on an unlinked file, unless it restricts writes. */
static fd_t *
descriptor(struct request *request)
{
    const call_stub_t *stub = request->held.stub;
    fd_t *given = stub->fop == GF_FOP_OPEN ? NULL : stub->args.fd;

    if (!request->fd)
        request->fd = given && !(given->flags & (O_APPEND | O_DIRECT))
                          ? fd_ref(given)
                          : res_file_open(request->file, request->inode);
    return request->fd;
}

static void
save_and_reply(struct sw_work *work)
{
    struct request *request = request_of(work);
    dict_t *xdata = request->held.stub->args_cbk.xdata;
    fd_t *fd = descriptor(request);
    int rc = request->kind == TRUNCATES ? res_chunk_trim(request->file, fd, request->offset)
                                        : res_map_save(request->file, fd, false);

    if (rc < 0)
        fail(request, rc);
    else
        reply(request, request->result, 0);
    if (xdata)
        dict_unref(xdata);
}

/*
 * Replication sends an fsync after ordinary writes, but assumes that any other change is durable.
 */
static bool
must_be_durable(const struct request *request)
{
    const call_stub_t *stub = request->held.stub;

    return stub->fop != GF_FOP_WRITE ||
           ((stub->args.flags | stub->args.fd->flags) & (O_SYNC | O_DSYNC));
}

static void
on_answer(struct sw_held_call *held, int result, int error)
{
    struct request *request = caa_container_of(held, struct request, held);
    default_args_cbk_t *results = &held->stub->args_cbk;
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
        rc = res_chunk_note_write(
            file, request->offset,
            held->stub->fop == GF_FOP_WRITE ? request->offset + (uint64_t)result : request->end);
    if (rc < 0) {
        fail(request, rc);
    } else if (request->kind == TRUNCATES ||
               (must_be_durable(request) && !res_map_is_saved(file))) {
        request->result = result;
        if (results->xdata)
            dict_ref(results->xdata);
        held->waits_for = WAITS_FOR_SAVE;
        sw_pool_submit(file->res->save_pool, &request->waiter.work, save_and_reply);
    } else {
        reply(request, result, error);
    }
}

static bool
__cuts_coded_page(struct res_file *file, uint64_t offset)
{
    return offset % SW_PAGE_BYTES != 0 && __res_map_has_coded(file, offset, offset + 1);
}

/* Called with the file's mutex. Sets `blocks`, and returns whether the lock must be exclusive. */
static bool
plan_request(struct sw_lock_waiter *waiter)
{
    struct request *request = request_of(&waiter->work);
    struct res_file *file = request->file;

    request->blocks = false;
    if (file->header.slots == 0 && file->error == 0)
        return false;
    switch (request->kind) {
    case READS:
        request->blocks = __res_map_has_coded(file, request->offset, request->end);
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
               : res_io_fill(request->file, request->fd, offset, offset + 1, size);
}

static int
prepare_change(struct request *request)
{
    struct res_file *file = request->file;
    struct iatt status;

    if ((request->kind == TRUNCATES && request->offset == 0) || res_map_extent(file) == 0)
        return 0;
    int rc = res_io_stat(file, request->fd, &status);
    rc = rc < 0 || file->trimmed ? rc : res_chunk_trim(file, request->fd, status.ia_size);
    if (rc < 0 || request->kind == ALLOCATES)
        return rc;

    rc = fill_edge(request, request->appends ? status.ia_size : request->offset, status.ia_size);
    /* If the last page were still coded after a crash, its truncated bytes could reappear. */
    if (rc == 0 && request->kind == TRUNCATES) {
        request->held.waits_for = WAITS_FOR_SAVE;
        return res_map_save(file, request->fd, false);
    }
    return rc < 0 || request->appends ? rc : fill_edge(request, request->end, status.ia_size);
}

static int
serve_read(struct request *request)
{
    RES_AUTO_BUFFER buffer = {0};
    int rc =
        res_io_read(request->file, request->fd, request->offset, request->end - request->offset,
                    &buffer, &request->held.stub->args_cbk.stat);

    if (rc == 0)
        sw_held_call_serve(&request->held, buffer.bytes, buffer.iobref);
    return rc;
}

/* Most reads of a sequential reader end here, on the thread that they came on. */
static bool
serve_cached_read(struct request *request)
{
    const call_stub_t *stub = request->held.stub;
    RES_AUTO_BUFFER buffer = {0};

    if (stub->fop != GF_FOP_READ ||
        !res_io_read_cached(request->file, stub->args.fd, request->offset, stub->args.size, &buffer,
                            &request->held.stub->args_cbk.stat))
        return false;
    sw_held_call_serve(&request->held, buffer.bytes, buffer.iobref);
    return true;
}

static int
serve_seek(struct request *request)
{
    struct iatt status;
    int rc = res_io_stat(request->file, request->fd, &status);
    int64_t found =
        rc < 0 ? rc
               : res_io_seek(request->file, request->fd, request->offset,
                             request->held.stub->args.what == GF_SEEK_DATA, status.ia_size);

    if (found >= 0)
        sw_held_call_serve_seek(&request->held, (uint64_t)found, status.ia_size);
    return found < 0 ? (int)found : 0;
}

/* Refuses a change that the map could not record: it would alter bytes and then fail. */
static int
check_map(struct request *request)
{
    if (request->kind < OVERWRITES || request->appends ||
        (request->kind == TRUNCATES && request->offset == 0))
        return 0;
    return res_chunk_check_write(request->file, request->offset, request->end);
}

/* Returns 0 if it has replied, or passed the operation down. */
static int
carry_out(struct request *request)
{
    int rc = check_map(request);

    if (rc == 0 && request->blocks) {
        request->held.waits_for = request->kind == SYNCS   ? WAITS_FOR_SAVE
                                  : request->kind == SEEKS ? SW_WAITS_FOR_BRICK
                                                           : "shard reads";
        if (!descriptor(request))
            return -ENOMEM;
        if (request->kind == READS || request->kind == SEEKS)
            return (request->kind == READS ? serve_read : serve_seek)(request);
        rc = request->kind == SYNCS ? res_map_save(request->file, request->fd, false)
                                    : prepare_change(request);
    }
    if (rc == 0)
        sw_held_call_wind(&request->held);
    return rc;
}

static void
run(struct sw_work *work)
{
    struct request *request = request_of(work);

    request->held.references++;
    int rc = carry_out(request);
    if (rc < 0)
        fail(request, rc);
    put(request);
}

static void
dispatch(struct sw_lock_waiter *waiter)
{
    struct request *request = request_of(&waiter->work);
    const struct resilience *res = request->file->res;

    request->held.waits_for = SW_WAITS_FOR_THREAD;
    sw_pool_submit(request->kind == SYNCS || !request->blocks ? res->save_pool : res->request_pool,
                   &waiter->work, run);
}

static void
classify(struct request *request)
{
    const call_stub_t *stub = request->held.stub;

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
res_request_submit(inode_t *inode, call_stub_t *stub)
{
    struct resilience *res = stub->frame->this->private;
    struct request *request = sw_allocate(res->xlator, sw_mt_call, sizeof(*request));
    struct res_file *file = request ? sw_file_of(res->files, inode, inode->gfid) : NULL;

    if (!file) {
        GF_FREE(request);
        call_unwind_error(stub, -1, ENOMEM);
        return 0;
    }
    *request = (struct request){.waiter = {.needs_exclusive = plan_request, .begin = dispatch},
                                .file = file,
                                .inode = inode};
    sw_held_call_init(&request->held, stub, &file->base, on_answer);
    classify(request);

    int error = request->kind >= ALLOCATES ? sw_held_call_check_range(&request->held) : 0;
    if (error) {
        call_unwind_error_keep_stub(stub, -1, error);
        put(request);
        return 0;
    }
    res->requests++;
    if (!sw_file_lock_enter(&file->base, &request->waiter))
        return 0;
    if (!request->blocks)
        run(&request->waiter.work);
    else if (!serve_cached_read(request))
        dispatch(&request->waiter);
    return 0;
}
