/* The translator's options, start, periodic work and end. */
#include "lib/common/units.h"
#include "xlators/buffer/tier/backing.h"
#include "xlators/buffer/tier/changes.h"
#include "xlators/buffer/tier/clones.h"
#include "xlators/buffer/tier/fops.h"
#include "xlators/buffer/tier/import/check.h"
#include "xlators/buffer/tier/import/create.h"
#include "xlators/buffer/tier/import/drop.h"
#include "xlators/buffer/tier/import/fops.h"
#include "xlators/buffer/tier/import/inode.h"
#include "xlators/buffer/tier/journal.h"
#include "xlators/buffer/tier/lease/server.h"
#include "xlators/buffer/tier/pending.h"
#include "xlators/buffer/tier/space.h"
#include "xlators/buffer/tier/stripe/fops.h"
#include "xlators/buffer/tier/stripe/pause.h"
#include "xlators/buffer/tier/timeouts.h"
#include "xlators/common/queries.h"
#include "xlators/common/translator.h"

#define LOCAL_THREADS 8
#define PFS_THREADS 16
#define BUSY_TICK_NS (20 * SW_MILLISECOND_NS) /* while a write is held */
#define IDLE_TICK_NS (250 * SW_MILLISECOND_NS)
#define BACKING_IDLE_NS SW_SECOND_NS
#define QUERY_TIMEOUT_NS (10 * SW_SECOND_NS)
#define FIELD(member) SW_FIELD(struct tier, member)

/* Clients give up on a call after 1800 s, so no call may be held that long and then take effect. */
static const struct sw_option options[] = {
    {"pfs", NULL, "The directory that mirrors the volume's root.", .at_start_only = true},
    {"epoch", NULL, "Identifies the activation: each `spillway enable` chooses a new one.",
     .at_start_only = true},
    {"bricks", "1", "How many bricks share the PFS, for df, until spillwayd has counted them.",
     sw_parse_count, FIELD(brick_count), "1", "1000000"},
    {"hold-time", "10s", "How long a write waits for space before its file spills to the PFS.",
     sw_parse_duration, FIELD(hold_ns), "1ms", "1200s"},
    {"give-up-time", "300s", "How long a request may wait in all before it fails with EIO.",
     sw_parse_duration, FIELD(give_up_ns), "1s", "1200s"},
    {"revalidate-time", "30s",
     "How long lookups and listings may show what others have since changed on the PFS.",
     sw_parse_duration, FIELD(revalidate_ns), "1ms", "1d"},
    {"own-brick", "off",
     "With on, a new file goes to a brick on the host that creates it, if there is one.",
     sw_parse_switch, FIELD(own_brick)},
    {NULL},
};

static int
identify(xlator_t *this, const struct sw_brick_identity *brick, struct sw_hello *self)
{
    const char *pfs = sw_translator_option(this->options, "pfs");
    uint64_t activation = 0;

    if (strcmp(FIRST_CHILD(this)->type, "storage/posix") != 0 || pfs[0] != '/' ||
        sw_format(self->volume, sizeof(self->volume), "%s", brick->volume) < 0 ||
        sw_format(self->brick, sizeof(self->brick), "%s", brick->path) < 0 ||
        sw_format(self->pfs, sizeof(self->pfs), "%s", pfs) < 0 ||
        !sw_gfid_parse(sw_posix_option(this, "volume-id"), &self->volume_id) ||
        sw_parse_count(sw_translator_option(this->options, "epoch"), &activation) < 0) {
        sw_log(this, CRITICAL, TIER_MSG_NOT_ENABLED,
               "the translator needs the position posix and the options pfs and epoch: "
               "load it with `spillway enable`");
        return -EINVAL;
    }
    self->brick_id = brick->id;
    self->activation = (uint32_t)activation;
    return 0;
}

static void
tick(void *context)
{
    struct tier *tier = context;
    uint64_t now_ns = sw_now_ns();

    tier_timeouts_expire(tier, now_ns);
    tier_checks_expire(tier, now_ns);
    tier_pause_expire(tier, now_ns);
    tier_pending_prune(tier->pending);
    sw_queries_expire(tier->queries, sw_sub_sat(now_ns, QUERY_TIMEOUT_NS));
    tier_backing_expire(tier, sw_sub_sat(now_ns, BACKING_IDLE_NS));
    bool has_held_writes = tier_space_tick(tier, now_ns);
    sw_timer_arm(tier->timer, now_ns + (has_held_writes ? BUSY_TICK_NS : IDLE_TICK_NS));
}

static int
start(xlator_t *this, const struct sw_brick_identity *brick)
{
    struct tier *tier = this->private;

    tier->xlator = this;
    tier->read_cache.floor_bytes = UINT64_MAX;
    pthread_mutex_init(&tier->backings_lock, NULL);
    INIT_LIST_HEAD(&tier->backings);
    pthread_mutex_init(&tier->timeouts_lock, NULL);
    INIT_LIST_HEAD(&tier->timeouts);
    pthread_mutex_init(&tier->paused_lock, NULL);
    INIT_LIST_HEAD(&tier->paused);
    tier_barrier_init(tier);
    int rc = identify(this, brick, &tier->self);
    if (rc < 0)
        return rc;

    tier->pfs = sw_pfs_of(&tier->self);
    tier->session = (uint32_t)sw_random_id();
    tier->has_shard_directory =
        access(sw_brick_handle(brick->path, sw_shard_directory).path, F_OK) == 0;
    tier->counters.removed_striped_files = tier->has_shard_directory;
    if (!(tier->table = sw_files_create(this)) ||
        !(tier->queries = sw_queries_create(SW_ASK_PREFIX)) ||
        !(tier->changes = tier_changes_create(this)) || !(tier->space = tier_space_create(tier)) ||
        !(tier->local_pool = sw_pool_create(this, "swlocal", LOCAL_THREADS)) ||
        !(tier->pfs_pool = sw_pool_create(this, "swremote", PFS_THREADS)) ||
        !(tier->timer = sw_timer_create(this, "swtick", tick, tier)))
        return -ENOMEM;
    rc = tier_journal_start(tier);
    rc = rc < 0 ? rc : tier_clones_start(tier);
    rc = rc < 0 ? rc : tier_checks_start(tier);
    rc = rc < 0 ? rc : tier_create_clean_up(tier);
    rc = rc < 0 ? rc : tier_drop_clean_up(tier);
    rc = rc < 0 ? rc : tier_lease_server_start(tier);
    if (rc < 0)
        return rc;
    sw_timer_arm(tier->timer, 0);
    return sw_endpoint_start(this, brick->path, &tier_protocol, &tier->endpoint);
}

static void
stop(xlator_t *this)
{
    struct tier *tier = this->private;

    tier_lease_server_stop(tier);
    sw_endpoint_stop(&tier->endpoint);
    sw_timer_stop(tier->timer);
    tier_checks_stop(tier);
    tier_pause_expire(tier, UINT64_MAX);
    if (tier->space)
        tier_space_stop(tier);
    /* Work on either pool can submit more to the other. */
    for (bool busy = true; busy;) {
        tier_backing_expire(tier, UINT64_MAX);
        busy = sw_pool_wait_idle(tier->local_pool);
        busy = sw_pool_wait_idle(tier->pfs_pool) || busy;
    }
    this->private = NULL;
    sw_pool_destroy(tier->local_pool);
    sw_pool_destroy(tier->pfs_pool);
    sw_timer_destroy(tier->timer);
    tier_clones_stop(tier);
    tier_journal_stop(tier);
    sw_files_destroy(tier->table);
    GF_FREE(tier->changes);
    GF_FREE(tier->space);
    free(tier->queries);
}

static void
dump(xlator_t *this)
{
    struct tier *tier = this->private;
    struct sw_poll poll = {0};

    tier_space_describe(tier, &poll);
    gf_proc_dump_write("pfs", "%s", tier->self.pfs);
    gf_proc_dump_write("capacity_bytes", "%" PRIu64, poll.stats.capacity_bytes);
    gf_proc_dump_write("room_bytes", "%" PRIu64, poll.stats.available_bytes);
    gf_proc_dump_write("held_writes", "%" PRIu64, poll.stats.held_writes);
    gf_proc_dump_write("held_bytes", "%" PRIu64, poll.stats.held_bytes);
    sw_files_dump(tier->table, "tier");
    tier_checks_dump(tier);
    tier_pause_dump(tier);
    sw_queries_dump(tier->queries);
}

static const char *
brick_of(const xlator_t *this)
{
    return ((const struct tier *)this->private)->self.brick;
}

const struct sw_offload_ops sw_offload_ops = {
    .xattr = SW_RECORD_XATTR,
    .brick = brick_of,
    .file_size = sizeof(struct tier_file),
    .load = tier_file_load,
    .unload = tier_file_unload,
    .submit = tier_request_submit,
    .add_blocks = tier_offload_add_blocks,
    .correct_status = tier_offload_correct_status,
    .complete_xattrs = tier_stripe_complete_xattrs,
    .is_whole = tier_offload_is_whole,
    .answer = tier_offload_answer,
};

#define FOP_ENTRY(fop) .fop = tier_import_##fop,

static struct xlator_fops fops = {.create = tier_create,
                                  .flush = tier_flush,
                                  .rmdir = tier_rmdir,
                                  .statfs = tier_statfs,
                                  .fsetxattr = tier_stripe_fsetxattr,
                                  .setxattr = tier_stripe_setxattr,
                                  .removexattr = tier_stripe_removexattr,
                                  .mknod = tier_stripe_mknod,
                                  .fstat = tier_stripe_fstat,
                                  SW_OFFLOAD_FOPS TIER_EACH_IMPORT_FOP(FOP_ENTRY)};

static struct xlator_cbks cbks = {
    .forget = tier_inode_forget,
    .releasedir = tier_import_releasedir,
    .release = tier_file_release,
    .client_disconnect = tier_space_disconnect,
};

const struct sw_translator sw_translator = {
    .name = "tier",
    .placement = SW_ON_BRICK_WITH_HOLES,
    .registry = SW_RUN_BRICKS,
    .options = options,
    .fops = &fops,
    .cbks = &cbks,
    .state_bytes = sizeof(struct tier),
    .start = start,
    .stop = stop,
    .dump = dump,
};
