#include "xlators/buffer/tier/timeouts.h"

#define GRACE_NS SW_SECOND_NS /* in which a request that is not stuck fails by itself */

struct tier_watch {
    pthread_mutex_t lock; /* also guards each watched request's `caller` */
    struct list_head waiting;
    struct list_head overdue;
};

struct tier_watch *
tier_watch_create(void)
{
    struct tier_watch *watch = malloc(sizeof(*watch));

    if (watch) {
        pthread_mutex_init(&watch->lock, NULL);
        INIT_LIST_HEAD(&watch->waiting);
        INIT_LIST_HEAD(&watch->overdue);
    }
    return watch;
}

void
tier_watch_begin(struct tier_request *request)
{
    struct tier_watch *watch = request->file->tier->watch;
    call_stub_t *stub = request->relay.stub;

    /* The bytes of a write without an iobref are its caller's, and end with the answer. */
    if (request->own_frame || (stub->fop == GF_FOP_WRITE && !stub->args.iobref) ||
        !(request->own_frame = copy_frame(stub->frame)))
        return;
    request->own_frame->root->client = stub->frame->root->client; /* only ever compared */
    request->caller = stub->frame;
    stub->frame = request->own_frame;
    pthread_mutex_lock(&watch->lock);
    list_add_tail(&request->watched, &watch->waiting);
    pthread_mutex_unlock(&watch->lock);
}

bool
tier_watch_end(struct tier_request *request)
{
    struct tier_watch *watch = request->file->tier->watch;

    if (!request->own_frame)
        return true;
    pthread_mutex_lock(&watch->lock);
    list_del(&request->watched);
    call_frame_t *caller = request->caller;
    pthread_mutex_unlock(&watch->lock);
    if (caller)
        request->relay.stub->frame = caller;
    return caller;
}

/* Returns a reference, and moves the request's caller into the answer. */
static struct tier_request *
take_overdue(struct tier_watch *watch, uint64_t now_ns, call_stub_t *answer)
{
    struct tier_request *request;
    struct tier_request *found = NULL;

    pthread_mutex_lock(&watch->lock);
    list_for_each_entry (request, &watch->waiting, watched) {
        if (request->deadline_ns + GRACE_NS < now_ns) {
            *answer = (call_stub_t){.frame = request->caller, .fop = request->relay.stub->fop};
            INIT_LIST_HEAD(&answer->list);
            request->caller = NULL;
            request->relay.references++;
            list_move_tail(&request->watched, &watch->overdue);
            found = request;
            break;
        }
    }
    pthread_mutex_unlock(&watch->lock);
    return found;
}

void
tier_watch_expire(struct tier *tier, uint64_t now_ns)
{
    struct tier_request *request;
    call_stub_t answer;

    while ((request = take_overdue(tier->watch, now_ns, &answer))) {
        tier_log(tier, ERROR, "%s of %s failed: the PFS did not answer within give-up-time",
                 gf_fop_list[answer.fop], sw_gfid_text(request->file->base.gfid).text);
        call_unwind_error_keep_stub(&answer, -1, EIO);
        tier_request_withdraw(request);
    }
}

uint64_t
tier_watch_longest_ns(struct tier *tier)
{
    struct list_head *lists[] = {&tier->watch->waiting, &tier->watch->overdue};
    const struct tier_request *request;
    uint64_t earliest_ns = UINT64_MAX;

    pthread_mutex_lock(&tier->watch->lock);
    for (size_t i = 0; i < SW_COUNT(lists); i++) {
        list_for_each_entry (request, lists[i], watched)
            earliest_ns = sw_min(earliest_ns, request->remote_since_ns);
    }
    pthread_mutex_unlock(&tier->watch->lock);
    return sw_sub_sat(sw_now_ns(), earliest_ns);
}
