#include "xlators/buffer/tier/timeouts.h"

#define GRACE_NS SW_SECOND_NS /* past the deadline, for one that is not stuck to fail itself */

void
tier_timeouts_begin(struct tier_request *request)
{
    struct tier *tier = request->file->tier;
    call_stub_t *stub = request->call.stub;

    /* The bytes of a write without an iobref are its caller's, and are freed after the answer. */
    if (request->own_frame || (stub->fop == GF_FOP_WRITE && !stub->args.iobref) ||
        !(request->own_frame = copy_frame(stub->frame)))
        return;
    request->own_frame->root->client = stub->frame->root->client; /* only ever compared */
    request->caller = stub->frame;
    stub->frame = request->own_frame;
    SW_LOCK_SCOPE(&tier->timeouts_lock);
    list_add_tail(&request->timeout_link, &tier->timeouts);
}

bool
tier_timeouts_end(struct tier_request *request)
{
    struct tier *tier = request->file->tier;

    if (!request->own_frame)
        return true;
    pthread_mutex_lock(&tier->timeouts_lock);
    list_del(&request->timeout_link);
    call_frame_t *caller = request->caller;
    pthread_mutex_unlock(&tier->timeouts_lock);
    if (caller)
        request->call.stub->frame = caller;
    return caller;
}

/* Returns a new reference to an overdue request, and moves its caller's frame into `answer`. */
static struct tier_request *
take_overdue(struct tier *tier, uint64_t now_ns, call_stub_t *answer)
{
    struct tier_request *request;

    SW_LOCK_SCOPE(&tier->timeouts_lock);
    list_for_each_entry (request, &tier->timeouts, timeout_link) {
        if (request->caller && request->deadline_ns + GRACE_NS < now_ns) {
            *answer = (call_stub_t){.frame = request->caller, .fop = request->call.stub->fop};
            INIT_LIST_HEAD(&answer->list);
            request->caller = NULL;
            request->call.references++;
            return request;
        }
    }
    return NULL;
}

void
tier_timeouts_expire(struct tier *tier, uint64_t now_ns)
{
    struct tier_request *request;
    call_stub_t answer;

    while ((request = take_overdue(tier, now_ns, &answer))) {
        tier_log(tier, ERROR, FOP_TIMED_OUT,
                 "%s of %s failed: the PFS did not answer within give-up-time",
                 gf_fop_list[answer.fop], sw_gfid_text(request->file->base.gfid).text);
        call_unwind_error_keep_stub(&answer, -1, EIO);
        tier_request_withdraw(request);
    }
}

uint64_t
tier_timeouts_longest_ns(struct tier *tier)
{
    const struct tier_request *request;
    uint64_t earliest_ns = UINT64_MAX;

    SW_LOCK_SCOPE(&tier->timeouts_lock);
    list_for_each_entry (request, &tier->timeouts, timeout_link)
        earliest_ns = sw_min(earliest_ns, request->pfs_since_ns);
    return sw_sub_sat(sw_now_ns(), earliest_ns);
}
