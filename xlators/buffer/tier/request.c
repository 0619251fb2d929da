#include "xlators/buffer/tier/request.h"

#include "lib/common/gluster_objects.h"
#include "xlators/buffer/tier/cache.h"
#include "xlators/buffer/tier/changes.h"
#include "xlators/buffer/tier/import/adopt.h"
#include "xlators/buffer/tier/lease/append.h"
#include "xlators/buffer/tier/lease/gather.h"
#include "xlators/buffer/tier/lease/grant.h"
#include "xlators/buffer/tier/lease/replica.h"
#include "xlators/buffer/tier/lease/server.h"
#include "xlators/buffer/tier/read_cache.h"
#include "xlators/buffer/tier/space.h"
#include "xlators/buffer/tier/stripe/removal.h"
#include "xlators/buffer/tier/timeouts.h"

static struct tier_request *
request_of(struct sw_work *work)
{
    return caa_container_of(work, struct tier_request, waiter.work);
}

static void
put(struct tier_request *request)
{
    if (sw_held_call_put(&request->call)) {
        if (request->own_frame)
            STACK_DESTROY(request->own_frame->root);
        GF_FREE(request);
    }
}

/* Releases the file lock. A claim that is made from here on sees whatever the request did. */
static void
leave(struct tier_request *request)
{
    request->pfs_since_ns = UINT64_MAX;
    tier_space_unreserve(request->file->tier, &request->reserved_bytes);
    if (request->changes && !request->lease)
        tier_replica_note_change(request);
    sw_file_lock_leave(&request->file->base, &request->waiter);
    if (request->changes)
        tier_changes_announce(request->file);
}

static void
unwind(struct tier_request *request, int result, int error)
{
    if (tier_timeouts_end(request))
        call_unwind_error_keep_stub(request->call.stub, result, error);
    put(request);
}

/* A failed sync of the copy fails the next fsync, even if the file has become a stub since. */
static int
take_sync_error(const struct tier_request *request)
{
    struct tier_file *file = request->file;

    SW_LOCK_SCOPE(&file->base.lock);
    int rc = file->sync_error;
    if (request->call.stub->frame->root->pid != SW_OWN_PID)
        file->sync_error = 0; /* a client is told once; our own calls do not count */
    return rc;
}

static bool
is_sync(const call_stub_t *stub)
{
    if (stub->frame->root->pid == SW_OWN_PID)
        return false;
    return stub->fop == GF_FOP_FSYNC ||
           (stub->fop == GF_FOP_WRITE && ((stub->args.flags | stub->args.fd->flags) & O_DSYNC));
}

/* Notes a change again at its end: a revision completed while it was under way may lack it. */
static void
note_change(const struct tier_request *request)
{
    struct tier_file *file = request->file;

    if (request->empties)
        file->had_coded_chunks = false;
    SW_LOCK_SCOPE(&file->base.lock);
    if (file->revision.info.changing_ns == 0)
        file->revision.size =
            sw_max(request->call.stub->args_cbk.poststat.ia_size, file->revision.size);
    __tier_revision_note_change(file, request->first_byte);
}

void
tier_request_reply(struct tier_request *request, int result, int error)
{
    default_args_cbk_t *results = &request->call.stub->args_cbk;
    struct sw_record record = tier_file_record(request->file);
    int unsynced = request->call.stub->fop == GF_FOP_FSYNC ? take_sync_error(request) : 0;
    SW_AUTO_DICT *with_layout = NULL;

    if (result >= 0 && unsynced == 0)
        unsynced = tier_striping_finish(request, &with_layout);
    if (with_layout)
        results->xdata = with_layout;
    if (request->note.kind == SW_NOTE_MAP && request->file->pinned_fd >= 0)
        tier_removal_record(request->file);
    if (unsynced < 0 && result >= 0) {
        result = -1;
        error = sw_client_errno(unsynced);
    }
    tier_file_count_blocks(&record, &results->stat);
    tier_file_count_blocks(&record, &results->prestat);
    tier_file_count_blocks(&record, &results->poststat);
    if (result >= 0 && request->changes && !request->lease && request->route != ROUTE_NO_OP)
        note_change(request);
    /* Gluster's client does not cache attributes that lack this. A holder is about to outdate them.
     */
    if (request->call.stub->fop == GF_FOP_WRITE && request->file->writing_leases > 0)
        results->poststat.ia_ctime = 0;
    if (result >= 0 && (request->note.kind ? request->note.is_sync : is_sync(request->call.stub)))
        tier_revision_note_sync(request->file);
    if (result > 0 && request->call.stub->fop == GF_FOP_WRITE)
        request->file->tier->counters.written_bytes += (uint64_t)result;
    leave(request);
    unwind(request, result, error);
}

void
tier_request_fail(struct tier_request *request, int rc)
{
    struct tier *tier = request->file->tier;

    tier_log(tier, ERROR, FOP_FAILED, "%s of %s failed: %s", gf_fop_list[request->call.stub->fop],
             sw_gfid_text(request->file->base.gfid).text, sw_pfs_strerror(rc));
    if (!request->changes)
        tier->counters.read_errors++;
    if (rc == -EBADMSG || rc == -ESTALE) { /* spillwayd finds out whether the copy was edited */
        pthread_mutex_lock(&request->file->base.lock);
        request->file->copy_failed = true;
        pthread_mutex_unlock(&request->file->base.lock);
        tier_changes_announce(request->file);
    }
    tier_request_reply(request, -1, sw_client_errno(rc));
}

void
tier_request_abandon(struct tier_request *request, int error)
{
    unwind(request, -1, error);
}

void
tier_request_withdraw(struct tier_request *request)
{
    struct tier *tier = request->file->tier;

    if (sw_file_lock_withdraw(&request->file->base, &request->waiter)) {
        tier_space_unreserve(tier, &request->reserved_bytes);
        tier->counters.read_errors += !request->changes;
        tier_request_abandon(request, EIO);
    } else if (sw_pool_withdraw(tier->pfs_pool, &request->waiter.work)) {
        tier_request_fail(request, -ETIMEDOUT);
    }
    put(request);
}

static void
reply_to_direct_change(struct tier_request *request)
{
    call_stub_t *stub = request->call.stub;
    dict_t *marked = stub->args_cbk.xdata ? dict_ref(stub->args_cbk.xdata) : dict_new();

    stub->args_cbk.prestat.ia_size = request->size_before;
    if (marked && dict_set_int8(marked, SW_BYPASSED_SSD_KEY, 1) == 0)
        stub->args_cbk.xdata = marked;
    tier_request_reply(request, stub->fop == GF_FOP_WRITE ? (int)request->length : 0, 0);
    if (marked)
        dict_unref(marked);
}

/* A write that runs out of space half way is short. It can be repeated, unless it appends. */
static bool
found_ssd_full(const struct tier_request *request, int result, int error)
{
    if (request->route == ROUTE_PFS_CHANGE || request->length == 0)
        return false;
    if (result < 0)
        return error == ENOSPC;
    return request->call.stub->fop == GF_FOP_WRITE && (uint64_t)result < request->length &&
           request->first_byte != TIER_APPENDS;
}

static void
on_answer(struct sw_held_call *call, int result, int error)
{
    struct tier_request *request = caa_container_of(call, struct tier_request, call);
    const call_stub_t *stub = call->stub;

    if (result >= 0 && stub->fop == GF_FOP_OPEN)
        tier_file_opened(request->file, stub->args.fd, stub->args.flags, stub->frame->root->uid);

    if (result >= 0 && request->route == ROUTE_PFS_CHANGE) {
        reply_to_direct_change(request);
    } else if (result >= 0 && request->lease) {
        tier_grant_hand_over(request);
    } else if (!request->lease && found_ssd_full(request, result, error)) {
        /* Something else filled the file system since it was last measured. */
        call->stub->args_cbk.xdata = NULL;
        request->got_enospc = true;
        tier_request_hold(request);
    } else {
        tier_request_reply(request, result, error);
    }
}

static bool
__is_on_ssd(const struct tier_request *request)
{
    const struct tier_file *file = request->file;

    return sw_is_resident(file->record.state) &&
           !(request->changes && (file->diverted || sw_is_imported(&file->record)));
}

/* Called with the file's mutex. Returns whether the route needs the file lock exclusively. */
static bool
choose_route(struct sw_lock_waiter *waiter)
{
    struct tier_request *request = request_of(&waiter->work);
    enum sw_state state = request->file->record.state;

    /* A mover may be reading any other file, and has to notice that its holes are being filled. */
    if (request->restores)
        request->changes = state != SW_CLEAN || request->spill;
    if (request->is_holders_append && request->file->written_since_barrier) {
        request->route = ROUTE_REFUSED;
        request->refusal = ECANCELED;
        return false;
    }

    enum tier_striping_verdict verdict = __tier_striping_admit(request);
    if (verdict != TIER_STRIPING_PROCEED) {
        request->route = verdict == TIER_STRIPING_VOID ? ROUTE_NO_OP : ROUTE_REFUSED;
        return false;
    }
    if (request->reads_whole_copy) {
        request->route = ROUTE_PFS_READ;
        return false;
    }
    if (request->lease && !__is_on_ssd(request)) {
        request->route = ROUTE_NO_GRANT;
        return false;
    }
    if (!request->changes) {
        const call_stub_t *stub = request->call.stub;
        bool local = sw_is_resident(state) || (stub->fop == GF_FOP_FSYNC && state == SW_STUB) ||
                     (stub->fop == GF_FOP_READ &&
                      __tier_read_cache_has(request->file, request->offset, stub->args.size));
        request->route = local                                       ? ROUTE_BRICK
                         : request->call.stub->fop == GF_FOP_DISCARD ? ROUTE_NO_OP
                                                                     : ROUTE_PFS_READ;
        return false;
    }

    if (request->file->is_dropped || sw_is_imported(&request->file->record)) {
        request->route = request->file->is_dropped ? ROUTE_STALE : ROUTE_ADOPT;
        return true;
    }

    request->file->generation++;
    if (request->note.kind != SW_NOTE_CUT && request->note.kind != SW_NOTE_CONFIRM)
        request->file->revision.was_last_emptied = request->empties;
    if (__tier_revision_is_at_risk(request->file, request->first_byte)) {
        bool has_spilled = request->file->record.spill_id != 0 && !request->empties &&
                           !request->file->striping.is_stripe &&
                           !sw_has_stripes(&request->file->striping.layout);

        request->route = has_spilled ? ROUTE_PFS_PROTECT : ROUTE_PROTECT;
        return true;
    }
    if (state != SW_CLEAN && state != SW_STUB)
        __tier_revision_note_change(request->file, request->first_byte);
    request->file->written_since_close = true;
    request->file->has_written =
        request->file->has_written || request->length > 0 || request->note.kind == SW_NOTE_WROTE;
    request->file->began_ns = request->file->writers > 0 ? request->file->opened_ns : 0;
    bool diverted = request->file->diverted && request->length > 0;
    if (state == SW_DIRTY)
        request->route = request->spill || diverted ? ROUTE_PFS_CHANGE : ROUTE_BRICK;
    else
        request->route =
            state == SW_CLEAN || request->empties ? ROUTE_MAKE_DIRTY : ROUTE_PFS_CHANGE;
    return request->route != ROUTE_BRICK || request->is_holders_append ||
           tier_striping_is_exclusive(request);
}

static void
run_on_brick(struct tier_request *request)
{
    if (request->lease)
        tier_grant_admit(request);
    else if (tier_space_admit(request, request->offset, request->length))
        sw_held_call_wind(&request->call);
    else
        tier_request_hold(request);
}

static void
make_dirty(struct tier_request *request)
{
    int rc = tier_cache_make_dirty(request->file, request->first_byte, request->empties);

    if (rc < 0)
        tier_request_fail(request, rc);
    else
        run_on_brick(request);
}

static void
protect(struct tier_request *request)
{
    tier_revision_protect(request->file, request->first_byte, request->empties);
    tier_request_retry(request);
}

/* A replica that missed changes may be left with a version that is gone, and nothing has read. */
static void
adopt(struct tier_request *request)
{
    struct tier_file *file = request->file;
    int rc = tier_adopt_file(file);

    if (rc == -ESTALE && request->call.stub->frame->root->pid == GF_CLIENT_PID_SELF_HEALD &&
        !file->backing)
        rc = tier_cache_discard(file);
    if (rc == -ESTALE)
        tier_request_reply(request, -1, ESTALE);
    else if (rc < 0)
        tier_request_fail(request, rc);
    else
        tier_request_retry(request);
}

static void
run(struct sw_work *work)
{
    struct tier_request *request = request_of(work);

    request->call.references++;
    if (request->file->error == -ENOENT || request->route == ROUTE_STALE)
        tier_request_reply(request, -1, ESTALE); /* as storage/posix answers for a removed file */
    else if (request->file->error < 0)
        tier_request_fail(request, request->file->error);
    else if (sw_now_ns() > request->deadline_ns)
        tier_request_fail(request, -ETIMEDOUT); /* the client may have moved on */
    else if (request->route == ROUTE_BRICK)
        run_on_brick(request);
    else if (request->route == ROUTE_NO_GRANT)
        tier_request_reply(request, -1, EBUSY);
    else if (request->route == ROUTE_REFUSED)
        tier_request_reply(request, -1, request->refusal);
    else if (request->route == ROUTE_NO_OP)
        tier_request_reply(request, 0, 0);
    else if (request->route == ROUTE_PROTECT)
        protect(request);
    else if (request->route == ROUTE_MAKE_DIRTY)
        make_dirty(request);
    else if (request->route == ROUTE_PFS_READ)
        tier_pfs_read_serve(request);
    else if (request->route == ROUTE_ADOPT)
        adopt(request);
    else if (sw_pfs_obey_quotas() < 0) /* affects only this thread of the PFS pool */
        tier_request_fail(request, -EPERM);
    else if (request->route == ROUTE_PFS_PROTECT)
        tier_pfs_write_protect(request);
    else
        tier_pfs_write_serve(request);
    put(request);
}

static bool
needs_pfs(const struct tier_request *request)
{
    return request->route == ROUTE_PFS_READ || request->route == ROUTE_PFS_CHANGE ||
           request->route == ROUTE_PFS_PROTECT || request->route == ROUTE_ADOPT;
}

static void
dispatch(struct sw_lock_waiter *waiter)
{
    struct tier_request *request = request_of(&waiter->work);
    struct tier *tier = request->file->tier;

    request->call.waits_for = needs_pfs(request) ? TIER_WAITS_FOR_PFS : SW_WAITS_FOR_THREAD;
    if (needs_pfs(request)) {
        request->pfs_since_ns = sw_now_ns();
        tier_timeouts_begin(request);
    }
    sw_pool_submit(needs_pfs(request) ? tier->pfs_pool : tier->local_pool, &waiter->work, run);
}

static void
on_queued(struct sw_lock_waiter *waiter)
{
    struct tier_request *request = request_of(&waiter->work);

    __tier_leases_recall(request->file);
    if (!request->lease) /* its holder stops waiting by itself */
        tier_timeouts_begin(request);
}

void
tier_request_resume(struct tier_request *request)
{
    request->call.waits_for = SW_WAITS_FOR_LOCK;
    if (sw_file_lock_enter(&request->file->base, &request->waiter))
        dispatch(&request->waiter);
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
    request->call.waits_for = TIER_WAITS_FOR_SPACE;
    tier_space_hold(request);
}

static void
classify(struct tier_request *request)
{
    const default_args_t *a = &request->call.stub->args;

    request->changes = true;
    request->offset = (uint64_t)a->offset;
    request->first_byte = request->offset;
    switch (request->call.stub->fop) {
    case GF_FOP_WRITE:
        request->length = iov_length(a->vector, a->count);
        request->first_byte = a->fd->flags & O_APPEND ? TIER_APPENDS : request->offset;
        request->restores = sw_dict_has(a->xdata, SW_CONTENT_KEPT_KEY);
        break;
    case GF_FOP_FALLOCATE:
        request->length = a->size;
        request->first_byte = TIER_APPENDS;
        break;
    case GF_FOP_ZEROFILL:
        request->length = a->size;
        break;
    case GF_FOP_OPEN:
    case GF_FOP_TRUNCATE:
    case GF_FOP_FTRUNCATE:
        request->empties = a->offset == 0;
        break;
    case GF_FOP_DISCARD:
        request->changes = !sw_dict_has(a->xdata, SW_CONTENT_KEPT_KEY);
        if (!request->changes)
            request->file->had_coded_chunks = true;
        break;
    default:
        request->changes = false;
    }
}

/* The reply to any other fop than a write may be cached by its client. */
static void
consult_leases(struct tier_request *request)
{
    const call_stub_t *stub = request->call.stub;

    pthread_mutex_lock(&request->file->base.lock);
    request->lease = __tier_grant_find(request->file, stub->frame);
    if (!request->lease && stub->fop == GF_FOP_WRITE)
        request->is_holders_append = __tier_append_classify(request->file, stub->frame);
    else if (!request->lease)
        __tier_leases_note_observer(request->file);
    pthread_mutex_unlock(&request->file->base.lock);
    tier_gather_write(request->file);
}

int
tier_request_submit(inode_t *inode, call_stub_t *stub)
{
    struct tier *tier = stub->frame->this->private;

    if (stub->fop == GF_FOP_SEEK ? tier_lease_server_take_seek(tier, stub)
                                 : tier_append_take_barrier(tier, stub))
        return 0;

    struct tier_request *request = sw_allocate(tier->xlator, sw_mt_call, sizeof(*request));
    struct tier_file *file = request ? sw_file_of(tier->table, inode, inode->gfid) : NULL;

    if (!file) {
        GF_FREE(request);
        call_unwind_error(stub, -1, ENOMEM);
        return 0;
    }
    request->waiter = (struct sw_lock_waiter){
        .needs_exclusive = choose_route, .begin = dispatch, .queued = on_queued};
    request->file = file;
    sw_held_call_init(&request->call, stub, &file->base, on_answer);
    request->deadline_ns = sw_now_ns() + tier->give_up_ns;
    request->pfs_since_ns = UINT64_MAX;
    classify(request);
    consult_leases(request);
    tier->counters.requests++;

    if (file->error == -ENOENT)
        (void)tier_file_error(file);
    int error = request->changes ? sw_held_call_check_range(&request->call) : 0;
    error = error ?: tier_striping_classify(request);
    if (error)
        tier_request_abandon(request, error);
    else if (!sw_file_lock_enter(&file->base, &request->waiter))
        return 0;
    else if (needs_pfs(request))
        dispatch(&request->waiter);
    else
        run(&request->waiter.work);
    return 0;
}
