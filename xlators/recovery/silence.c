/* What the recovery translator does about silent bricks. The watchdogs find them. */
#include "lib/recovery/gluster/fail_fast.h"
#include "xlators/recovery/tasks.h"
#include "xlators/recovery/watchdog/events.h"

static void
arm(struct recovery *recovery)
{
    if (!recovery->is_ticking && !atomic_exchange(&recovery->is_ticking, true))
        sw_timer_arm(recovery->timer, sw_now_ns() + WATCHDOG_TICK_NS);
}

void
silence_tick(void *context)
{
    struct recovery *recovery = context;
    struct watchdog_tick tick = {.probes_all = recovery->should_probe_all};

    recovery->is_ticking = false;
    for (xlator_t *each = recovery->xlator->graph->first; each; each = each->next) {
        if (strcmp(each->type, WATCHDOG_TYPE) == 0)
            xlator_notify(each, WATCHDOG_TICK, &tick);
    }
    recovery->should_probe_all = tick.should_probe_all;
}

bool
silence_handle_event(struct recovery *recovery, int event, void *data)
{
    switch (event) {
    case WATCHDOG_NEEDS_TICKS:
        arm(recovery);
        return true;
    case WATCHDOG_SILENT:
        recovery->silent_bricks++;
        recovery->brick_events++;
        return true;
    case WATCHDOG_ANSWERING:
        recovery->brick_events++;
        recovery->silent_bricks--;
        return true;
    case WATCHDOG_CALL_FAILED:
        recovery->fast_failures++;
        if (data)
            inode_state_set_partial_layout(data, true);
        return true;
    default:
        return false;
    }
}

/* The flag goes on a copy, since shard makes several calls at once on one stack. */
call_frame_t *
silence_begin_attempt(call_frame_t *frame, bool fails_fast)
{
    const struct recovery *recovery = frame->this->private;
    call_frame_t *copy = fails_fast ? copy_frame(frame) : NULL;

    if (!copy)
        return frame;
    copy->root->flags |= SW_FAIL_FAST_FLAG;
    copy->cookie = frame;
    copy->local = (void *)(uintptr_t)recovery->fast_failures;
    return copy;
}

struct attempt
silence_take_attempt(call_frame_t *frame)
{
    const struct recovery *recovery = frame->this->private;

    if (!(frame->root->flags & SW_FAIL_FAST_FLAG))
        return (struct attempt){frame};
    struct attempt attempt = {frame->cookie, frame,
                              (uintptr_t)frame->local != recovery->fast_failures};
    frame->local = NULL;
    return attempt;
}

void
silence_end_attempt(struct attempt *attempt)
{
    if (attempt->copy)
        STACK_DESTROY(attempt->copy->root);
}

bool
silence_has_partial_layout(const struct recovery *recovery, inode_t *directory)
{
    return recovery->fast_failures > 0 && directory && inode_state_has_partial_layout(directory);
}

static void
complete_layout(struct task *task, inode_t *directory)
{
    while (silence_has_partial_layout(task->recovery, directory)) {
        uint64_t failures = task->recovery->fast_failures;
        SW_AUTO_LOOKUP found = {0};

        (void)sw_sync_lookup(&task->volume, sw_gfid_from(directory->gfid), &found);
        if (failures == task->recovery->fast_failures)
            inode_state_set_partial_layout(directory, false);
    }
}

void
silence_complete_layouts(struct task *task)
{
    complete_layout(task, task->stub->args.loc.parent);
    complete_layout(task, task->stub->args.loc2.parent);
    call_resume(task->stub);
}
