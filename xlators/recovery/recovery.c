/* The translator's start and end. */
#include "xlators/common/translator.h"
#include "xlators/recovery/tasks.h"

#define MAX_TASKS 256

static int
notify_event(xlator_t *this, int event, void *data, ...)
{
    struct recovery *recovery = this->private;

    if (event > GF_EVENT_MAXVAL && (!recovery || silence_handle_event(recovery, event, data)))
        return 0;
    if (recovery && event == GF_EVENT_PARENT_DOWN)
        recovery->stopping = true;
    else if (recovery && event != GF_EVENT_UPCALL && event != GF_EVENT_CHILD_PING &&
             event != GF_EVENT_CHILD_CONNECTING)
        recovery->brick_events++;
    return default_notify(this, event, data);
}

static int
start(xlator_t *this, const struct sw_brick_identity *brick)
{
    struct recovery *recovery = this->private;

    if (this->children->next || strcmp(FIRST_CHILD(this)->type, "cluster/distribute") != 0) {
        sw_log(this, CRITICAL, MSG_MISPLACED, "this must be directly above cluster/distribute");
        return -EINVAL;
    }
    recovery->xlator = this;
    recovery->brick_events = 1;
    INIT_LIST_HEAD(&recovery->tasks);
    pthread_mutex_init(&recovery->refresh_lock, NULL);
    pthread_mutex_init(&recovery->lock, NULL);
    recovery->pool = sw_pool_create_growing(this, "swrecover", MAX_TASKS);
    recovery->timer = sw_timer_create(this, "swwatchdog", silence_tick, recovery);
    return recovery->pool && recovery->timer ? 0 : -ENOMEM;
}

static void
stop(xlator_t *this)
{
    struct recovery *recovery = this->private;

    recovery->stopping = true;
    sw_pool_destroy(recovery->pool);
    sw_timer_destroy(recovery->timer);
    while (recovery->idle_count > 0)
        sw_close(&recovery->idle[--recovery->idle_count].channel.fd);
}

static void
dump(xlator_t *this)
{
    struct recovery *recovery = this->private;

    SW_LOCK_SCOPE(&recovery->lock);
    gf_proc_dump_write("brick_events", "%" PRIu64, recovery->brick_events - 1);
    gf_proc_dump_write("silent_bricks", "%u", recovery->silent_bricks);
    gf_proc_dump_write("fast_failures", "%" PRIu64, recovery->fast_failures);
    gf_proc_dump_write("idle_channels", "%u", recovery->idle_count);
    gf_proc_dump_write("coordinator_silent_ns", "%" PRIu64,
                       sw_sub_sat(recovery->silent_until_ns, recovery->silent_since_ns));
    task_dump_all(recovery);
}

const struct sw_translator sw_translator = {
    .name = "recovery",
    .placement = SW_IN_CLIENT,
    .fops = &recovery_fops,
    .cbks = &recovery_cbks,
    .notify = notify_event,
    .state_bytes = sizeof(struct recovery),
    .start = start,
    .stop = stop,
    .dump = dump,
};
