#include "lib/resilience/rpc/pending_call.h"

#include "lib/resilience/rpc/ipc_codec.h"

struct sw_pending_call {
    _Atomic unsigned references; /* the caller's and the reply's */
    pthread_mutex_t lock;        /* guards the rest */
    pthread_cond_t changed;
    struct sw_call *call; /* NULL once it is detached */
    bool ended;
};

void
sw_pending_call_release(struct sw_pending_call *flight)
{
    if (flight && --flight->references == 0) {
        pthread_cond_destroy(&flight->changed);
        pthread_mutex_destroy(&flight->lock);
        free(flight);
    }
}

static int
take_reply(struct sw_call *call, dict_t *xdata)
{
    uint32_t length = call->message.length;
    data_t *payload;

    if (!sw_xdata_unpack(xdata, &call->message, &payload))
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
    struct sw_pending_call *flight = cookie;

    pthread_mutex_lock(&flight->lock);
    if (flight->call)
        flight->call->message.error = result < 0 ? -ENOTCONN : take_reply(flight->call, xdata);
    flight->ended = true;
    pthread_cond_broadcast(&flight->changed);
    pthread_mutex_unlock(&flight->lock);
    sw_pending_call_release(flight);
    STACK_DESTROY(frame->root);
    return 0;
}

/* The client copies the message and the payload before the wind returns. */
struct sw_pending_call *
sw_pending_call_start(xlator_t *this, xlator_t *client, struct sw_call *call)
{
    dict_t *xdata =
        sw_xdata_pack(&call->message, call->message.op == SW_MSG_PUT ? call->payload : NULL);
    if (!xdata)
        return NULL;

    struct sw_pending_call *flight = malloc(sizeof(*flight));
    call_frame_t *frame = flight ? create_frame(this, client->ctx->pool) : NULL;
    if (frame) {
        *flight = (struct sw_pending_call){.references = 2, .call = call};
        pthread_mutex_init(&flight->lock, NULL);
        pthread_cond_init(&flight->changed, NULL);
        STACK_WIND_COOKIE(frame, on_reply, flight, client, client->fops->ipc, SW_MESSAGE_IPC,
                          xdata);
    } else {
        free(flight);
        flight = NULL;
    }
    dict_unref(xdata);
    return flight;
}

bool
sw_pending_call_await(struct sw_pending_call *flight, uint64_t deadline_ns)
{
    struct timespec until = {(time_t)(deadline_ns / SW_SECOND_NS),
                             (long)(deadline_ns % SW_SECOND_NS)};

    pthread_mutex_lock(&flight->lock);
    while (!flight->ended && pthread_cond_clockwait(&flight->changed, &flight->lock,
                                                    CLOCK_MONOTONIC, &until) != ETIMEDOUT)
        continue;
    bool ended = flight->ended;
    pthread_mutex_unlock(&flight->lock);
    return ended;
}

bool
sw_pending_call_detach(struct sw_pending_call *flight)
{
    pthread_mutex_lock(&flight->lock);
    flight->call = NULL;
    bool ended = flight->ended;
    pthread_mutex_unlock(&flight->lock);
    return ended;
}
