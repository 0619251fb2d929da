/* The translator's options, start and end. tier.h explains the rest. */
#include "lib/common/units.h"
#include "xlators/buffer/tier/attribute_replies.h"
#include "xlators/buffer/tier/backing.h"
#include "xlators/buffer/tier/changes.h"
#include "xlators/buffer/tier/clones.h"
#include "xlators/buffer/tier/commands.h"
#include "xlators/buffer/tier/fops.h"
#include "xlators/buffer/tier/space.h"
#include "xlators/buffer/tier/timeouts.h"
#include "xlators/common/options.h"
#include "xlators/common/queries.h"
#include "xlators/common/volume_snapshots.h"

#define LOCAL_THREADS 8
#define REMOTE_THREADS 16

/* glusterd passes these through unchecked, and reconfigure keeps the old value of a bad one. */
static struct volume_options options[] = {
    {.key = {"pfs"},
     .type = GF_OPTION_TYPE_STR,
     .description = "The directory that mirrors the volume's root. Read when the brick starts."},
    {.key = {"epoch"},
     .type = GF_OPTION_TYPE_STR,
     .description = "Chosen afresh by each `spillway enable`. Read when the brick starts."},
    {.key = {"bricks"},
     .type = GF_OPTION_TYPE_STR,
     .default_value = "1",
     .description = "How many bricks share the PFS, for df."},
    {.key = {"hold-time"},
     .type = GF_OPTION_TYPE_STR,
     .default_value = "10s",
     .description = "How long a write waits for room before its file spills to the PFS."},
    {.key = {"give-up-time"},
     .type = GF_OPTION_TYPE_STR,
     .default_value = "300s",
     .description = "How long a request may wait in all before it fails with EIO."},
    {.key = {NULL}},
};

static void
configure(xlator_t *this, dict_t *dict, bool starting)
{
    struct tier *tier = this->private;
    /* Clients give up on a call after 1800 s, and must not be overtaken by it later. */
    const struct sw_setting settings[] = {
        {"bricks", sw_parse_count, 1, 1000000, &tier->brick_count},
        {"hold-time", sw_parse_duration, 1, 1200 * SW_SECOND_NS, &tier->hold_ns},
        {"give-up-time", sw_parse_duration, SW_SECOND_NS, 1200 * SW_SECOND_NS, &tier->give_up_ns},
    };

    sw_options_apply(this, options, dict, settings, SW_COUNT(settings), starting);
}

static int
reconfigure_tier(xlator_t *this, dict_t *dict)
{
    configure(this, dict, false);
    return 0;
}

static int
read_identity(struct tier *tier)
{
    struct sw_hello *self = &tier->self;
    xlator_t *this = tier->xlator;
    uint64_t epoch = 0;
    int name_length = (int)sw_sub_sat(strlen(this->name), strlen("-tier"));

    if (strcmp(FIRST_CHILD(this)->type, "storage/posix") != 0 ||
        sw_format(self->volume, sizeof(self->volume), "%.*s", name_length, this->name) < 0 ||
        sw_format(self->brick, sizeof(self->brick), "%s", sw_posix_option(this, "directory")) < 0 ||
        sw_format(self->pfs, sizeof(self->pfs), "%s",
                  sw_option_text(options, this->options, "pfs")) < 0 ||
        !sw_gfid_parse(sw_posix_option(this, "volume-id"), &self->volume_id) ||
        self->pfs[0] != '/' ||
        sw_parse_count(sw_option_text(options, this->options, "epoch"), &epoch) < 0)
        return -EINVAL;
    self->epoch = (uint32_t)epoch;
    return 0;
}

static int
start(struct tier *tier)
{
    int rc = sw_brick_id(tier->self.brick, &tier->self.brick_id);

    rc = rc < 0 ? rc : sw_brick_require(tier->self.brick, "tier", true);
    if (rc < 0)
        return rc;

    tier->pfs = sw_pfs_of(&tier->self);
    tier->session = (uint32_t)sw_random_id();
    tier->table = sw_files_create(tier->xlator);
    tier->queries = sw_queries_create(SW_ASK_PREFIX);
    tier->backings = tier_backings_create();
    tier->watch = tier_watch_create();
    tier->local_pool = sw_pool_create(tier->xlator, "swlocal", LOCAL_THREADS);
    tier->remote_pool = sw_pool_create(tier->xlator, "swremote", REMOTE_THREADS);
    if (!tier->table || !tier->queries || !tier->backings || !tier->watch || !tier->local_pool ||
        !tier->remote_pool)
        return -ENOMEM;
    rc = tier_changes_start(tier);
    rc = rc < 0 ? rc : tier_snapshots_start(tier);
    rc = rc < 0 ? rc : tier_space_start(tier);
    rc = rc < 0
             ? rc
             : sw_endpoint_start(tier->xlator, tier->self.brick, &tier_protocol, &tier->endpoint);
    return rc < 0 ? rc : sw_brick_register(tier->self.brick, tier->self.brick_id, SW_RUN_BRICKS);
}

static void
fini_tier(xlator_t *this)
{
    struct tier *tier = this->private;

    if (!tier)
        return;
    sw_endpoint_stop(&tier->endpoint);
    tier_space_stop(tier);
    /* Each pool hands work to the other. */
    for (bool busy = true; busy;) {
        if (tier->backings)
            tier_backings_expire(tier, UINT64_MAX);
        busy = sw_pool_settle(tier->local_pool);
        busy = sw_pool_settle(tier->remote_pool) || busy;
    }
    this->private = NULL;
    sw_pool_destroy(tier->local_pool);
    sw_pool_destroy(tier->remote_pool);
    tier_snapshots_stop(tier);
    tier_changes_stop(tier);
    sw_files_destroy(tier->table);
    free(tier->backings);
    free(tier->watch);
    free(tier->space);
    free(tier->queries);
    free(tier);
}

static int
init_tier(xlator_t *this)
{
    if (sw_check_gluster_build(this) < 0 || sw_check_brick_origin(this) < 0)
        return -1;
    sw_refuse_snapshots(this);
    struct tier *tier = calloc(1, sizeof(*tier));
    if (!tier)
        return -1;

    tier->xlator = this;
    this->private = tier;
    configure(this, this->options, true);
    int rc = read_identity(tier);
    if (rc < 0)
        tier_log(tier, CRITICAL,
                 "the translator needs the position posix and the options pfs and epoch: "
                 "load it with `spillway enable`");
    else if ((rc = start(tier)) < 0)
        tier_log(tier, CRITICAL, "cannot start in %s/" SW_BRICK_HOME " or " SW_RUN_DIRECTORY ": %s",
                 tier->self.brick, sw_pfs_strerror(rc));
    if (rc < 0)
        fini_tier(this);
    return rc < 0 ? -1 : 0;
}

static int
dump_state(xlator_t *this)
{
    struct tier *tier = this->private;
    struct sw_brick_stats stats;

    if (!tier)
        return 0;
    tier_space_stats(tier, &stats);
    gf_proc_dump_add_section("xlator.user.tier.priv");
    gf_proc_dump_write("pfs", "%s", tier->self.pfs);
    gf_proc_dump_write("capacity_bytes", "%" PRIu64, stats.capacity_bytes);
    gf_proc_dump_write("room_bytes", "%" PRIu64, stats.room_bytes);
    gf_proc_dump_write("held_writes", "%" PRIu64, stats.held_writes);
    gf_proc_dump_write("held_bytes", "%" PRIu64, stats.held_bytes);
    sw_files_dump(tier->table, "tier");
    return 0;
}

const struct sw_offload_ops sw_offload_ops = {
    .xattr = SW_RECORD_XATTR,
    .file_size = sizeof(struct tier_file),
    .load = tier_file_load,
    .unload = tier_file_unload,
    .submit = tier_submit,
    .add_blocks = tier_add_blocks,
    .is_whole = tier_is_whole,
    .answer = tier_answer,
};

#define FOP_ENTRY(fop) .fop = tier_##fop,

static struct xlator_fops fops = {SW_OFFLOAD_FOPS TIER_EACH_FOP(FOP_ENTRY)};

static struct xlator_cbks cbks = {
    .forget = sw_file_forget,
    .release = tier_release,
    .client_disconnect = tier_disconnect,
};

static struct xlator_dumpops dumpops = {.priv = dump_state};

xlator_api_t xlator_api = {
    .init = init_tier,
    .fini = fini_tier,
    .reconfigure = reconfigure_tier,
    .mem_acct_init = sw_init_accounting,
    .op_version = {1},
    .fops = &fops,
    .cbks = &cbks,
    .dumpops = &dumpops,
    .options = options,
    .identifier = "tier",
    .category = GF_EXPERIMENTAL,
};
