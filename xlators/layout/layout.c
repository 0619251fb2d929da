/* The translator's options, start and end. layout.h explains the rest. */
#include "xlators/layout/layout.h"

#include "lib/common/units.h"
#include "xlators/common/queries.h"
#include "xlators/layout/trace.h"

#define FIELD(member) SW_FIELD(struct layout, member)

static const struct sw_option options[] = {
    {"epoch", "0",
     "The activation. A starting brick removes the replicas of any other. 0 is a new one each "
     "time.",
     sw_parse_count, FIELD(activation), NULL, "4294967295", .at_start_only = true},
    {"budget", "10%",
     "The most that a brick's replicas may take: a size, or a percentage of the brick.",
     space_parse_budget, FIELD(budget)},
    {"automatic", "on", "Whether replicas are built without a command.", sw_parse_switch,
     FIELD(automatic)},
    {"unused-after", "7d", "A replica that has not been read for this long is removed.",
     sw_parse_duration, FIELD(unused_ns), "1s"},
    {NULL},
};

static int
start(xlator_t *this, const struct sw_brick_identity *brick)
{
    struct layout *layout = this->private;

    layout->xlator = this;
    layout->brick = brick;
    if (layout->activation == 0)
        layout->activation = (uint32_t)sw_random_id();
    layout->leases = read_leases_create();
    layout->trace = trace_create();
    layout->queries = sw_queries_create(SW_LAYOUT_PREFIX);
    int rc = layout->directory_fd = sw_brick_open_directory(brick->path, SW_BRICK_LAYOUTS);
    rc = rc < 0 ? rc : store_open(layout->directory_fd, layout->activation, &layout->store);
    if (rc == 0 && (!layout->leases || !layout->trace || !layout->queries))
        rc = -ENOMEM;
    return rc < 0 ? rc
                  : sw_endpoint_start(this, brick->path, &commands_protocol, &layout->endpoint);
}

static void
stop(xlator_t *this)
{
    struct layout *layout = this->private;

    sw_endpoint_stop(&layout->endpoint);
    this->private = NULL;
    store_close(layout->store);
    trace_destroy(layout->trace);
    sw_close(&layout->directory_fd);
    free(layout->leases);
    free(layout->queries);
}

static void
dump(xlator_t *this)
{
    const struct layout *layout = this->private;
    const struct store_totals *totals = store_totals(layout->store);

    gf_proc_dump_write("used_bytes", "%" PRIu64, totals->used_bytes);
    gf_proc_dump_write("served_bytes", "%" PRIu64, layout->served_bytes);
    gf_proc_dump_write("changes_waiting_for_replicas_to_be_dropped", "%" PRIu64,
                       totals->waiting_changes);
    gf_proc_dump_write("builds_waiting_for_changes_to_end", "%" PRIu64, totals->waiting_builds);
    sw_queries_dump(layout->queries);
}

#define FOP_ENTRY(fop) .fop = layout_##fop,

static struct xlator_fops fops = {
    .put = sw_fop_put, .copy_file_range = sw_fop_copy_file_range, LAYOUT_EACH_FOP(FOP_ENTRY)};
static struct xlator_cbks cbks = {.release = layout_release};

const struct sw_translator sw_translator = {
    .name = "layout",
    .placement = SW_ON_BRICK_WITH_STATE,
    .registry = SW_RUN_LAYOUT_BUILDERS,
    .options = options,
    .fops = &fops,
    .cbks = &cbks,
    .state_bytes = sizeof(struct layout),
    .start = start,
    .stop = stop,
    .dump = dump,
};
