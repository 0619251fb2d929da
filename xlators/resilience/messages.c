#include "xlators/resilience/messages.h"

#include "lib/resilience/rpc/ipc_codec.h"
#include "xlators/common/queries.h"
#include "xlators/offload/file_lock.h"
#include "xlators/resilience/chunk_state.h"
#include "xlators/resilience/events.h"
#include "xlators/resilience/fops.h"
#include "xlators/resilience/map_repair.h"
#include "xlators/resilience/membership.h"
#include "xlators/resilience/migration.h"
#include "xlators/resilience/read.h"
#include "xlators/resilience/shard_store.h"

/* With the gate, or the chunk could be coded and freed between a look at its slot and the read. */
static int
read_file(struct res_file *file, fd_t *fd, struct sw_message *message, void *payload)
{
    struct iobref *iobref = iobref_new();
    struct iovec bytes;
    struct iatt status;
    int rc = iobref ? sw_file_lock(&file->base) : -ENOMEM;

    if (rc == 0) {
        rc = res_view_read(file, fd, message->offset, message->length, iobref, &bytes, &status);
        sw_file_unlock(&file->base);
    }
    if (rc == 0) {
        memcpy(payload, bytes.iov_base, bytes.iov_len);
        message->length = (uint32_t)bytes.iov_len;
    }
    if (iobref)
        iobref_unref(iobref);
    return rc;
}

static int
work_on_file(struct resilience *res, struct sw_message *message, void *payload)
{
    static res_form_change *const changes[SW_MSG_COUNT] = {
        [SW_MSG_DESCRIBE] = res_describe, [SW_MSG_CLAIM] = res_claim,
        [SW_MSG_COMMIT] = res_commit,     [SW_MSG_VACATE] = res_vacate,
        [SW_MSG_THAW] = res_thaw,         [SW_MSG_USES] = res_uses,
        [SW_MSG_TIDY] = res_tidy,         [SW_MSG_RESTORE] = res_restore};
    struct res_file *file = sw_file_get(res->files, message->gfid);
    fd_t *fd = file ? res_file_open(file, NULL) : NULL;
    int rc = -EAGAIN;

    if (fd) {
        rc = changes[message->op] ? changes[message->op](file, fd, message)
                                  : read_file(file, fd, message, payload);
        fd_unref(fd);
    }
    sw_file_put(file);
    return rc;
}

static int
tell_news(struct resilience *res, struct sw_message *message, struct sw_news *news)
{
    if (message->length < sizeof(*news))
        return -EPROTO;
    res->polled_ns = sw_now_ns();
    memcpy(news->volume, res->volume, sizeof(news->volume));
    news->id = res->id;
    pthread_mutex_lock(&res->settings_lock);
    news->settings = res->settings;
    pthread_mutex_unlock(&res->settings_lock);
    news->degraded_reads = res->degraded_reads;
    news->failed_reads = res->failed_reads;
    news->query_count = sw_queries_collect(res->queries, news->queries);
    res_events_collect(res, news);
    message->length =
        (uint32_t)(offsetof(struct sw_news, events) + news->count * sizeof(news->events[0]));
    return 0;
}

static int
carry_out(struct resilience *res, struct sw_message *message, void *payload)
{
    if (message->version != SW_MESSAGE_VERSION || message->op >= SW_MSG_COUNT ||
        message->chunk >= SW_MAX_CODED_CHUNKS)
        return -EPROTO;
    if (message->addressee != 0 && message->addressee != res->id)
        return -ENOTCONN;
    switch (message->op) {
    case SW_MSG_HELLO:
        return res_hello(res, message);
    case SW_MSG_TOKEN:
        return res_token(res, message);
    case SW_MSG_EVACUATED:
        message->flag = res_is_evacuated(res);
        return 0;
    case SW_MSG_NEWS:
        return tell_news(res, message, payload);
    case SW_MSG_ANSWER:
        sw_query_answer(res->queries, message->offset, payload, message->length);
        return 0;
    default:
        return message->op <= SW_MSG_DROP ? res_store(res, message, payload)
                                          : work_on_file(res, message, payload);
    }
}

void
res_handle(void *res, struct sw_message *message, void *payload)
{
    message->error = carry_out(res, message, payload);
    message->version = SW_MESSAGE_VERSION;
}

struct session {
    struct resilience *polled;
};

static size_t
answer_socket(xlator_t *this, void *session, const void *request, size_t length, void *buffer)
{
    struct sw_message *message = buffer;

    memcpy(message, request, length);
    if (length < sizeof(*message) || message->length > SW_SOCKET_PAYLOAD_BYTES)
        *message = (struct sw_message){0};
    res_handle(this->private, message, message + 1);
    if (message->op == SW_MSG_NEWS)
        ((struct session *)session)->polled = this->private;
    return sizeof(*message) + (sw_reply_has_payload(message) ? message->length : 0);
}

static void
end_session(void *argument)
{
    struct resilience *res = ((struct session *)argument)->polled;

    if (res) {
        res->polled_ns = 0;
        sw_queries_close(res->queries);
    }
}

const struct sw_protocol res_protocol = {
    .socket = SW_RESILIENCE_SOCKET,
    .session_size = sizeof(struct session),
    .request_size = sizeof(struct sw_message) + SW_ANSWER_MAX_BYTES,
    .reply_size = sizeof(struct sw_message) + SW_SOCKET_PAYLOAD_BYTES,
    .answer = answer_socket,
    .end = end_session,
};

struct visit {
    struct sw_work work;
    call_frame_t *frame;
    struct sw_message message;
    data_t *payload;
};

/* The reply is turned into bytes for the network before the unwinding returns. */
static void
answer_ipc(struct sw_work *work)
{
    struct visit *visit = caa_container_of(work, struct visit, work);
    struct sw_message *message = &visit->message;
    bool fetches = message->op == SW_MSG_GET || message->op == SW_MSG_READ;
    void *fetched = malloc((fetches ? message->length : 0) + 1);
    dict_t *xdata = NULL;

    if (fetched) {
        res_handle(visit->frame->this->private, message,
                   visit->payload ? visit->payload->data : fetched);
        xdata = sw_xdata_pack(message, sw_reply_has_payload(message) ? fetched : NULL);
    }
    STACK_UNWIND_STRICT(ipc, visit->frame, xdata ? 0 : -1, xdata ? 0 : ENOMEM, xdata);
    if (xdata)
        dict_unref(xdata);
    if (visit->payload)
        data_unref(visit->payload);
    free(fetched);
    free(visit);
}

static bool
unpack(dict_t *xdata, struct visit *visit)
{
    data_t *payload;

    if (!sw_xdata_unpack(xdata, &visit->message, &payload))
        return false;
    if (visit->message.op != SW_MSG_PUT)
        return visit->message.op != SW_MSG_NEWS && visit->message.op != SW_MSG_ANSWER &&
               visit->message.length <= SW_CODING_CHUNK_BYTES;
    visit->payload = payload ? data_ref(payload) : NULL;
    return visit->payload != NULL;
}

/* Only the volume's servers have its password, and the server keeps a name only if that matched. */
int
res_ipc(call_frame_t *frame, xlator_t *this, int32_t target, dict_t *xdata)
{
    const struct resilience *res = this->private;
    const client_t *client = frame->root->client;

    if (target != SW_MESSAGE_IPC)
        return default_ipc(frame, this, target, xdata);

    struct visit *visit = calloc(1, sizeof(*visit));
    int error = !client || !client->auth.username ? EPERM
                : !visit                          ? ENOMEM
                : !unpack(xdata, visit)           ? EPROTO
                                                  : 0;
    if (error) {
        free(visit);
        STACK_UNWIND_STRICT(ipc, frame, -1, error, NULL);
        return 0;
    }
    visit->frame = frame;
    sw_pool_submit(visit->message.op <= SW_MSG_DROP ? res->store_pool : res->command_pool,
                   &visit->work, answer_ipc);
    return 0;
}
