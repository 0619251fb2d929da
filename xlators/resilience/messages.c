#include "xlators/resilience/messages.h"

#include "lib/resilience/rpc/ipc_codec.h"
#include "xlators/common/queries.h"
#include "xlators/offload/file_lock.h"
#include "xlators/resilience/chunk_ops.h"
#include "xlators/resilience/fops.h"
#include "xlators/resilience/io.h"
#include "xlators/resilience/manifest_store.h"
#include "xlators/resilience/migration.h"
#include "xlators/resilience/shard_store.h"

#include <sys/statvfs.h>

#define ENCODER_ALIVE_NS (2 * SW_SECOND_NS) /* after its last poll */

/* Takes the file lock: otherwise the blocks could be freed after the slot has been read. */
static int
read_file(struct res_file *file, fd_t *fd, struct sw_message *message, void *payload)
{
    RES_AUTO_BUFFER buffer = {0};
    struct iatt status;
    int rc = res_file_lock(file, "a read by a mover or replica");
    if (rc < 0)
        return rc;

    rc = res_io_read(file, fd, message->offset, message->length, &buffer, &status);
    sw_file_unlock(&file->base);
    if (rc == 0) {
        memcpy(payload, buffer.bytes.iov_base, buffer.bytes.iov_len);
        message->length = (uint32_t)buffer.bytes.iov_len;
    }
    return rc;
}

static int
work_on_file(struct resilience *res, struct sw_message *message, void *payload)
{
    static res_chunk_op *const ops[SW_MSG_COUNT] = {
        [SW_MSG_DESCRIBE] = res_op_describe,   [SW_MSG_CLAIM] = res_op_claim,
        [SW_MSG_COMMIT] = res_op_commit,       [SW_MSG_FREE_BLOCKS] = res_op_free_blocks,
        [SW_MSG_DECODE] = res_op_decode,       [SW_MSG_IS_USED] = res_op_is_used,
        [SW_MSG_CLEAN_MAP] = res_op_clean_map, [SW_MSG_REPAIR_SLOT] = res_map_repair};
    struct res_file *file = sw_file_get(res->files, message->gfid);
    fd_t *fd = file ? res_file_open(file, NULL) : NULL;
    int rc = -EAGAIN;

    if (fd) {
        rc = ops[message->op] ? ops[message->op](file, fd, message)
                              : read_file(file, fd, message, payload);
        fd_unref(fd);
    }
    sw_file_put(file);
    return rc;
}

static int
answer_heartbeat(struct resilience *res, struct sw_message *message)
{
    struct sw_membership membership;
    struct statvfs fs;
    int rc = sw_check(fstatvfs(res->shards_fd, &fs));

    sw_peers_membership(res->peers, &membership);
    if (rc == 0)
        message->status = (struct sw_brick_status){
            .id = res->id,
            .peers_heard = res_leases_heartbeat(&res->leases, message->sender, sw_now_ns()),
            .membership_digest = membership.digest,
            .requests_per_second = res->requests_per_second,
            .free_bytes = (uint64_t)fs.f_bavail * fs.f_frsize,
            .capacity_bytes = (uint64_t)fs.f_blocks * fs.f_frsize,
            .has_encoder = res->polled_ns != 0 && res->polled_ns + ENCODER_ALIVE_NS > sw_now_ns()};
    return rc;
}

static int
answer_poll(struct resilience *res, struct sw_message *message, struct sw_encoder_poll *polled)
{
    if (message->length < sizeof(*polled))
        return -EPROTO;
    res->polled_ns = sw_now_ns();
    (void)sw_format(polled->volume, sizeof(polled->volume), "%s", res->volume);
    polled->id = res->id;
    uint64_t code = res->code;
    polled->settings.code = (struct sw_code){(uint8_t)(code >> 8), (uint8_t)code};
    polled->settings.eager = res->eager;
    polled->settings.decoding = res->decoding;
    polled->settings.bound_percent = res->bound_percent;
    polled->settings.cold_after_ns = res->cold_after_ns;
    polled->settings.mtbf_ns = res->mtbf_ns;
    pthread_mutex_lock(&res->domains_lock);
    memcpy(polled->settings.domains, res->domains, sizeof(res->domains));
    pthread_mutex_unlock(&res->domains_lock);
    polled->degraded_reads = res->degraded_reads;
    polled->failed_reads = res->failed_reads;
    polled->query_count = sw_queries_collect(res->queries, polled->queries);
    res_events_collect(&res->events, polled);
    message->length = (uint32_t)(offsetof(struct sw_encoder_poll, events) +
                                 polled->count * sizeof(polled->events[0]));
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
    case SW_MSG_HEARTBEAT:
        return answer_heartbeat(res, message);
    case SW_MSG_LEASE:
        return res_leases_request(&res->leases, message->sender, message->flag, sw_now_ns());
    case SW_MSG_EVACUATED:
        message->flag = res_migration_is_evacuated(res);
        return 0;
    case SW_MSG_POLL:
        return answer_poll(res, message, payload);
    case SW_MSG_ANSWER:
        sw_query_answer(res->queries, message->offset, payload, message->length);
        return 0;
    default:
        if (message->op >= SW_MSG_MANIFEST_PUT)
            return res_manifest_store_handle(res, message, payload);
        return message->op <= SW_MSG_DROP ? res_shard_store_handle(res, message, payload)
                                          : work_on_file(res, message, payload);
    }
}

void
res_messages_handle(void *res, struct sw_message *message, void *payload)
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
    res_messages_handle(this->private, message, message + 1);
    if (message->op == SW_MSG_POLL)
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

struct ipc_call {
    struct sw_work work;
    call_frame_t *frame;
    struct sw_message message;
    data_t *payload;
};

/* The reply is serialized before the unwind returns, so its buffers can be freed afterwards. */
static void
answer_ipc(struct sw_work *work)
{
    struct ipc_call *ipc_call = caa_container_of(work, struct ipc_call, work);
    struct sw_message *message = &ipc_call->message;
    bool fetches = sw_op_fetches_payload(message->op);
    void *fetched = GF_MALLOC((fetches ? message->length : 0) + 1, sw_mt_buffer);
    dict_t *xdata = NULL;

    if (fetched) {
        res_messages_handle(ipc_call->frame->this->private, message,
                            ipc_call->payload ? ipc_call->payload->data : fetched);
        xdata = sw_ipc_codec_pack(message, sw_reply_has_payload(message) ? fetched : NULL);
    }
    STACK_UNWIND_STRICT(ipc, ipc_call->frame, xdata ? 0 : -1, xdata ? 0 : ENOMEM, xdata);
    if (xdata)
        dict_unref(xdata);
    if (ipc_call->payload)
        data_unref(ipc_call->payload);
    GF_FREE(fetched);
    GF_FREE(ipc_call);
}

static bool
unpack(dict_t *xdata, struct ipc_call *ipc_call)
{
    data_t *payload;

    if (!sw_ipc_codec_unpack(xdata, &ipc_call->message, &payload))
        return false;
    if (!sw_op_sends_payload(ipc_call->message.op))
        return ipc_call->message.op != SW_MSG_POLL && ipc_call->message.op != SW_MSG_ANSWER &&
               ipc_call->message.length <= SW_CODING_CHUNK_BYTES;
    ipc_call->payload = payload ? data_ref(payload) : NULL;
    return ipc_call->payload != NULL;
}

/*
 * Accepts only the volume's servers. They alone have its password, and protocol/server records a
 * client's user name only if the password matched.
 */
int
res_ipc(call_frame_t *frame, xlator_t *this, int32_t target, dict_t *xdata)
{
    const struct resilience *res = this->private;
    const client_t *client = frame->root->client;

    if (target != SW_MESSAGE_IPC)
        return default_ipc(frame, this, target, xdata);

    struct ipc_call *ipc_call = sw_allocate(this, sw_mt_call, sizeof(*ipc_call));
    int error = !client || !client->auth.username ? EPERM
                : !ipc_call                       ? ENOMEM
                : !unpack(xdata, ipc_call)        ? EPROTO
                                                  : 0;
    if (error) {
        GF_FREE(ipc_call);
        STACK_UNWIND_STRICT(ipc, frame, -1, error, NULL);
        return 0;
    }
    ipc_call->frame = frame;
    sw_pool_submit(ipc_call->message.op <= SW_MSG_DROP ? res->store_pool : res->command_pool,
                   &ipc_call->work, answer_ipc);
    return 0;
}
