#include "lib/resilience/rpc/pending_call.h"

#include "lib/common/lock.h"
#include "lib/resilience/rpc/ipc_codec.h"

struct sw_pending_call {
    _Atomic unsigned references; /* the caller's and the reply's */
    pthread_mutex_t lock;        /* guards the rest */
    pthread_cond_t changed;
    struct sw_call *call; /* NULL once it is detached */
    bool ended;
};

void
sw_pending_call_release(struct sw_pending_call *pending)
{
    if (pending && --pending->references == 0) {
        pthread_cond_destroy(&pending->changed);
        pthread_mutex_destroy(&pending->lock);
        free(pending);
    }
}

static int
take_reply(struct sw_call *call, dict_t *xdata)
{
    uint32_t length = call->message.length;
    data_t *payload;

    if (!sw_ipc_codec_unpack(xdata, &call->message, &payload))
        return -EPROTO;
    if (sw_reply_has_payload(&call->message)) {
        if (!payload || payload->len != length)
            return -EPROTO;
        memcpy(call->payload, payload->data, length);
    }
    return call->message.error;
}

static int
on_reply(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, dict_t *xdata)
{
    struct sw_pending_call *pending = cookie;

    pthread_mutex_lock(&pending->lock);
    if (pending->call)
        pending->call->message.error = result < 0 ? -ENOTCONN : take_reply(pending->call, xdata);
    pending->ended = true;
    pthread_cond_broadcast(&pending->changed);
    pthread_mutex_unlock(&pending->lock);
    sw_pending_call_release(pending);
    STACK_DESTROY(frame->root);
    return 0;
}

/* The client copies the message and the payload before the wind returns. */
struct sw_pending_call *
sw_pending_call_start(xlator_t *this, xlator_t *client, struct sw_call *call)
{
    dict_t *xdata = sw_ipc_codec_pack(&call->message,
                                      sw_op_sends_payload(call->message.op) ? call->payload : NULL);
    if (!xdata)
        return NULL;

    struct sw_pending_call *pending = malloc(sizeof(*pending));
    call_frame_t *frame = pending ? create_frame(this, client->ctx->pool) : NULL;
    if (frame) {
        *pending = (struct sw_pending_call){.references = 2, .call = call};
        pthread_mutex_init(&pending->lock, NULL);
        pthread_cond_init(&pending->changed, NULL);
        STACK_WIND_COOKIE(frame, on_reply, pending, client, client->fops->ipc, SW_MESSAGE_IPC,
                          xdata);
    } else {
        free(pending);
        pending = NULL;
    }
    dict_unref(xdata);
    return pending;
}

bool
sw_pending_call_await(struct sw_pending_call *pending, uint64_t deadline_ns)
{
    struct timespec until = {(time_t)(deadline_ns / SW_SECOND_NS),
                             (long)(deadline_ns % SW_SECOND_NS)};

    SW_LOCK_SCOPE(&pending->lock);
    while (!pending->ended && pthread_cond_clockwait(&pending->changed, &pending->lock,
                                                     CLOCK_MONOTONIC, &until) != ETIMEDOUT)
        continue;
    return pending->ended;
}

bool
sw_pending_call_detach(struct sw_pending_call *pending)
{
    SW_LOCK_SCOPE(&pending->lock);
    pending->call = NULL;
    return pending->ended;
}
