/* The translator's options, start and end. layout.h explains the rest. */
#include "xlators/layout/layout.h"
#include "lib/common/units.h"
#include "xlators/common/options.h"
#include "xlators/common/queries.h"
#include "xlators/common/volume_snapshots.h"
#include "xlators/layout/trace.h"

static struct volume_options options[] = {
    {.key = {"epoch"},
     .type = GF_OPTION_TYPE_STR,
     .default_value = "0",
     .description =
         "Replicas of another epoch are removed at the start. 0 stands for a new one each time."},
    {.key = {"budget"},
     .type = GF_OPTION_TYPE_STR,
     .default_value = "10%",
     .description = "The most that a brick's replicas may take: a size, or a share of the brick."},
    {.key = {"automatic"},
     .type = GF_OPTION_TYPE_STR,
     .default_value = "on",
     .description = "Whether replicas are built without a command."},
    {.key = {"unused-after"},
     .type = GF_OPTION_TYPE_STR,
     .default_value = "7d",
     .description = "A replica that has not been read for this long is removed."},
    {.key = {NULL}},
};

static void
configure(xlator_t *this, dict_t *dict, bool starting)
{
    struct layout *layout = this->private;
    bool is_share = strchr(sw_option_text(options, dict, "budget"), '%');
    const struct sw_setting settings[] = {
        is_share
            ? (struct sw_setting){"budget", sw_parse_percent, 0, 100, &layout->budget_percent}
            : (struct sw_setting){"budget", sw_parse_size, 1, INT64_MAX, &layout->budget_bytes},
        {"automatic", sw_parse_switch, 0, 1, &layout->automatic},
        {"unused-after", sw_parse_duration, SW_SECOND_NS, INT64_MAX, &layout->unused_ns},
        {"epoch", sw_parse_count, 0, UINT32_MAX, &layout->activation},
    };

    uint64_t percent;

    /* A budget that is not valid changes nothing, whichever of its two forms it has. */
    if (starting && sw_parse_percent(sw_option_text(options, NULL, "budget"), &percent) == 0)
        layout->budget_percent = percent;
    if (is_share && sw_parse_percent(sw_option_text(options, dict, "budget"), &percent) == 0 &&
        percent <= 100)
        layout->budget_bytes = 0;
    sw_options_apply(this, options, dict, settings, SW_COUNT(settings) - !starting, starting);
    if (layout->activation == 0)
        layout->activation = (uint32_t)sw_random_id();
}

static int
reconfigure_layout(xlator_t *this, dict_t *dict)
{
    configure(this, dict, false);
    return 0;
}

static int
start(struct layout *layout)
{
    xlator_t *this = layout->xlator;
    int rc = sw_format(layout->volume, sizeof(layout->volume), "%.*s",
                       (int)sw_sub_sat(strlen(this->name), strlen("-layout")), this->name);

    rc = rc < 0 ? rc
                : sw_format(layout->brick, sizeof(layout->brick), "%s",
                            sw_posix_option(this, "directory"));
    rc =
        rc < 0 || layout->brick[0] != '/' ? -EINVAL : sw_brick_id(layout->brick, &layout->brick_id);
    rc = rc < 0 ? rc
                : (layout->directory_fd = sw_brick_open_directory(layout->brick, SW_BRICK_LAYOUTS));
    rc = rc < 0 ? rc : store_open(layout->directory_fd, layout->activation, &layout->store);
    if (rc < 0)
        return rc;

    layout->trace = trace_create();
    layout->queries = sw_queries_create(SW_LAYOUT_PREFIX);
    rc = layout->trace && layout->queries
             ? sw_endpoint_start(this, layout->brick, &commands_protocol, &layout->endpoint)
             : -ENOMEM;
    return rc < 0 ? rc : sw_brick_register(layout->brick, layout->brick_id, SW_RUN_ARRANGERS);
}

static void
fini_layout(xlator_t *this)
{
    struct layout *layout = this->private;

    if (!layout)
        return;
    sw_endpoint_stop(&layout->endpoint);
    this->private = NULL;
    store_close(layout->store);
    trace_destroy(layout->trace);
    sw_close(&layout->directory_fd);
    free(layout->queries);
    free(layout);
}

static int
init_layout(xlator_t *this)
{
    struct layout *layout = sw_check_gluster_build(this) < 0 || sw_check_brick_origin(this) < 0
                                ? NULL
                                : calloc(1, sizeof(*layout));
    if (!layout)
        return -1;

    layout->xlator = this;
    layout->directory_fd = -1;
    this->private = layout;
    configure(this, this->options, true);
    int rc = start(layout);
    if (rc < 0) {
        gf_log(this->name, GF_LOG_CRITICAL,
               "cannot start in the brick's " SW_BRICK_HOME " or in " SW_RUN_DIRECTORY ": %s",
               strerror(-rc));
        fini_layout(this);
    }
    return rc < 0 ? -1 : 0;
}

static int
dump_state(xlator_t *this)
{
    struct layout *layout = this->private;

    if (!layout)
        return 0;
    struct store_totals totals = store_totals(layout->store);
    gf_proc_dump_add_section("xlator.user.layout.priv");
    gf_proc_dump_write("used_bytes", "%" PRIu64, totals.used_bytes);
    gf_proc_dump_write("changes_waiting_for_replicas_to_be_dropped", "%" PRIu64,
                       totals.waiting_changes);
    gf_proc_dump_write("builds_waiting_for_changes_to_end", "%" PRIu64, totals.waiting_builds);
    gf_proc_dump_write("served_bytes", "%" PRIu64, layout->served_bytes);
    return 0;
}

#define FOP_ENTRY(fop) .fop = layout_##fop,

static struct xlator_fops fops = {
    .put = sw_fop_put, .copy_file_range = sw_fop_copy_file_range, LAYOUT_EACH_FOP(FOP_ENTRY)};
static struct xlator_cbks cbks;
static struct xlator_dumpops dumpops = {.priv = dump_state};

xlator_api_t xlator_api = {
    .init = init_layout,
    .fini = fini_layout,
    .reconfigure = reconfigure_layout,
    .mem_acct_init = sw_init_accounting,
    .op_version = {1},
    .fops = &fops,
    .cbks = &cbks,
    .dumpops = &dumpops,
    .options = options,
    .identifier = "layout",
    .category = GF_EXPERIMENTAL,
};
