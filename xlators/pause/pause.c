/*
 * Keeps a client waiting while all bricks restart. A client's first call in a new graph is a lookup
 * of the root, and it makes no other until that is answered. So this holds lookups, until the
 * client has loaded the next graph, which lacks this translator. See docs/design/restarts.md.
 */
#include "lib/common/io.h"
#include "lib/common/lock.h"
#include "xlators/common/calls.h"
#include "xlators/common/timer.h"
#include "xlators/common/translator.h"

#define LONGEST_PAUSE_NS (600 * SW_SECOND_NS) /* in case the command has died */
#define TICK_NS (50 * SW_MILLISECOND_NS)

struct pause {
    xlator_t *xlator;
    struct sw_timer *timer;
    uint64_t began_ns;
    _Atomic uint64_t is_exempt;
    pthread_mutex_t lock; /* guards the rest */
    bool has_ended;
    struct list_head held;
};

static const struct sw_option options[] = {
    {"exempt", "off", "With on, this client goes on working, since the bricks' calls wait for it.",
     sw_parse_switch, SW_FIELD(struct pause, is_exempt)},
    {NULL},
};

static bool
hold(struct pause *pause, call_stub_t *stub)
{
    SW_LOCK_SCOPE(&pause->lock);
    if (!pause->has_ended)
        list_add_tail(&stub->list, &pause->held);
    return !pause->has_ended;
}

static int
pause_lookup(call_frame_t *frame, xlator_t *this, loc_t *loc, dict_t *xdata)
{
    call_stub_t *stub = fop_lookup_stub(frame, default_lookup, loc, xdata);

    if (!stub)
        default_lookup_failure_cbk(frame, ENOMEM);
    else if (!hold(this->private, stub))
        call_resume(stub);
    return 0;
}

static void
end(struct pause *pause)
{
    call_stub_t *stub;
    call_stub_t *next;

    pthread_mutex_lock(&pause->lock);
    pause->has_ended = true;
    pthread_mutex_unlock(&pause->lock);
    list_for_each_entry_safe (stub, next, &pause->held, list)
        call_resume(stub);
}

static void
tick(void *context)
{
    struct pause *pause = context;
    const glusterfs_graph_t *newest = pause->xlator->ctx->active;

    if ((newest && newest->id > pause->xlator->graph->id) ||
        sw_now_ns() - pause->began_ns > LONGEST_PAUSE_NS)
        end(pause);
    else
        sw_timer_arm(pause->timer, sw_now_ns() + TICK_NS);
}

static int
start(xlator_t *this, const struct sw_brick_identity *brick)
{
    struct pause *pause = this->private;

    pause->xlator = this;
    pause->began_ns = sw_now_ns();
    pause->has_ended = pause->is_exempt;
    pthread_mutex_init(&pause->lock, NULL);
    INIT_LIST_HEAD(&pause->held);
    if (!(pause->timer = sw_timer_create(this, "swpause", tick, pause)))
        return -ENOMEM;
    sw_timer_arm(pause->timer, 0);
    return 0;
}

static void
stop(xlator_t *this)
{
    struct pause *pause = this->private;

    sw_timer_destroy(pause->timer);
    end(pause);
}

static void
dump(xlator_t *this)
{
    struct pause *pause = this->private;

    SW_LOCK_SCOPE(&pause->lock);
    gf_proc_dump_write("has_ended", "%d", pause->has_ended);
}

static struct xlator_fops fops = {.lookup = pause_lookup};
static struct xlator_cbks cbks;

const struct sw_translator sw_translator = {
    .name = "pause",
    .placement = SW_IN_CLIENT,
    .options = options,
    .fops = &fops,
    .cbks = &cbks,
    .state_bytes = sizeof(struct pause),
    .start = start,
    .stop = stop,
    .dump = dump,
};
