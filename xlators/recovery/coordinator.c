#include "xlators/recovery/tasks.h"

#define REPLY_NS (5 * SW_REPLY_NS)
#define IDLE_NS (10 * SW_SECOND_NS)
#define RETRY_NS (50 * SW_MILLISECOND_NS)

json_t *
coordinator_request(const char *op, struct sw_gfid file)
{
    return json_pack("{ss ss}", "op", op, "file", sw_gfid_text(file).text);
}

static bool
take_idle(struct recovery *recovery, struct sw_channel *channel)
{
    pthread_mutex_lock(&recovery->lock);
    *channel = (struct sw_channel){.fd = -1};
    while (channel->fd < 0 && recovery->idle_count > 0) {
        *channel = recovery->idle[--recovery->idle_count].channel;
        if (sw_now_ns() - recovery->idle[recovery->idle_count].since_ns > IDLE_NS)
            sw_close(&channel->fd);
    }
    pthread_mutex_unlock(&recovery->lock);
    return channel->fd >= 0;
}

static void
put_idle(struct recovery *recovery, struct sw_channel *channel)
{
    SW_LOCK_SCOPE(&recovery->lock);
    recovery->silent_since_ns = 0;
    if (recovery->idle_count < RECOVERY_IDLE_CHANNELS) {
        recovery->idle[recovery->idle_count].channel = *channel;
        recovery->idle[recovery->idle_count++].since_ns = sw_now_ns();
        channel->fd = -1;
    }
}

static int
exchange(struct recovery *recovery, const struct sw_label *label, const json_t *request,
         json_t **reply)
{
    struct sw_channel channel;
    bool reused;
    int rc;

    do {
        reused = take_idle(recovery, &channel);
        rc = reused ? 0 : sw_channel_connect(&channel, label->host, label->port, &label->key);
        rc = rc < 0 ? rc : sw_channel_send(&channel, request);
        rc = rc < 0 ? rc : sw_channel_receive(&channel, REPLY_NS, reply);
        if (rc == 0)
            put_idle(recovery, &channel);
        sw_close(&channel.fd);
    } while (rc < 0 && rc != -ETIMEDOUT && reused);
    return rc;
}

/* Returns how long the coordinator has been silent. Tasks share this, so none waits anew. */
static uint64_t
note_silence(struct recovery *recovery, const struct sw_label *label, uint64_t asked_ns, int rc)
{
    pthread_mutex_lock(&recovery->lock);
    bool is_new = !recovery->silent_since_ns || asked_ns > recovery->silent_until_ns + SW_SECOND_NS;
    recovery->silent_since_ns = is_new ? asked_ns : recovery->silent_since_ns;
    recovery->silent_until_ns = sw_now_ns();
    uint64_t silence_ns = recovery->silent_until_ns - recovery->silent_since_ns;
    pthread_mutex_unlock(&recovery->lock);
    if (is_new)
        sw_log(recovery->xlator, WARNING, MSG_COORDINATOR_SILENT,
               "spillway-recoverd at %s:%" PRIu64 " does not answer: %s", label->host, label->port,
               strerror(-rc));
    return silence_ns;
}

static int
send_until_answered(struct task *task, const json_t *request, bool waits, json_t **reply)
{
    struct recovery *recovery = task->recovery;
    struct sw_label label = health_get(task).label;

    task->waits_for = "a reply from spillway-recoverd";
    while (label.port > 0 && !recovery->stopping) {
        uint64_t asked_ns = sw_now_ns();

        json_decref(*reply);
        *reply = NULL;
        int rc = exchange(recovery, &label, request, reply);
        if (rc == 0 && !json_object_get(*reply, "again"))
            return -(int)sw_json_count(*reply, "error");
        task->waits_for = rc == 0 ? "spillway-recoverd to fetch lost segments"
                                  : "spillway-recoverd, which does not answer";
        if (rc == 0)
            continue;

        uint64_t silence_ns = note_silence(recovery, &label, asked_ns, rc);
        struct sw_label now = health_refresh(task, sw_sub_sat(asked_ns, SW_SECOND_NS)).label;
        bool moved = now.port != label.port || strcmp(now.host, label.host) != 0;
        if (!moved && (!waits || silence_ns >= label.patience_ns))
            return waits ? -EIO : -ESRCH;
        label = now;
        (void)nanosleep(&(struct timespec){.tv_nsec = RETRY_NS}, NULL);
    }
    return waits ? -ENOENT : -ESRCH;
}

int
coordinator_call(struct task *task, json_t *request, enum if_down if_down, json_t **reply)
{
    SW_AUTO_JSON *unwanted = NULL;
    json_t **answer = reply ? reply : &unwanted;
    int rc =
        request ? send_until_answered(task, request, if_down == WAIT_IF_DOWN, answer) : -ENOMEM;

    task->waits_for = WAITS_FOR_BRICKS;
    if (rc == -EIO)
        sw_log(task->recovery->xlator, ERROR, MSG_NOT_RECOVERED, "cannot recover %s: %s",
               sw_json_text(request, "file"),
               *answer ? sw_json_text(*answer, "message") : "spillway-recoverd is not running");
    json_decref(request);
    return rc;
}
