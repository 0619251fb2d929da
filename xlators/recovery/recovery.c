/* The translator's start and end, its tasks, and its view of the bricks. */
#include "xlators/recovery/fops.h"

#define MAX_TASKS 256
#define RECOUNT_NS (500 * SW_MILLISECOND_NS)

static void
run_task(struct sw_work *work)
{
    struct task *task = caa_container_of(work, struct task, work);
    uid_t root = 0;

    /* As shard does for its pieces: the caller's rights were checked on the file. */
    (void)syncopctx_setfsuid(&root);
    (void)syncopctx_setfsgid(&root);
    task->run(task);
    free(task);
}

int
task_start(call_stub_t *stub, inode_t *inode, void (*run)(struct task *task))
{
    xlator_t *this = stub->frame->this;
    struct task *task = malloc(sizeof(*task));

    if (!task) {
        call_unwind_error(stub, -1, ENOMEM);
        return 0;
    }
    *task = (struct task){.recovery = this->private,
                          .volume = {FIRST_CHILD(this), inode->table},
                          .stub = stub,
                          .run = run};
    sw_pool_submit(task->recovery->pool, &task->work, run_task);
    return 0;
}

bool
census_peek(struct recovery *recovery, struct sw_census *census)
{
    pthread_mutex_lock(&recovery->lock);
    *census = recovery->census;
    bool current = recovery->counted_events == recovery->events;
    pthread_mutex_unlock(&recovery->lock);
    return current;
}

bool
census_is_settled(struct recovery *recovery)
{
    struct sw_census census;

    return census_peek(recovery, &census) && sw_census_is_settled(&census);
}

/*
 * Shard looks its directory up once. If a brick was down then, no piece could ever be made on that
 * brick, since distribute renews a directory's layout only in a lookup.
 */
static void
renew_layouts(const struct sw_volume *volume)
{
    SW_AUTO_INODE *known = inode_find(volume->table, (unsigned char *)sw_shard_directory.bytes);
    SW_AUTO_FOUND root = {0};
    SW_AUTO_FOUND shards = {0};

    if (sw_find(volume, sw_root_gfid, &root) == 0 && known)
        (void)sw_find_in(volume, root.inode, ".shard", &shards);
}

struct sw_census
census_get(const struct task *task, uint64_t since_ns)
{
    struct recovery *recovery = task->recovery;
    struct sw_census census;

    pthread_mutex_lock(&recovery->counting);
    if (!census_peek(recovery, &census) || recovery->counted_ns < since_ns) {
        uint64_t events = recovery->events;
        uint64_t began_ns = sw_now_ns();
        struct sw_label known = census.stamp;

        if (sw_labels_read(&task->volume, &census) < 0) {
            gf_log(recovery->xlator->name, GF_LOG_ERROR,
                   "a brick's stamp is damaged, or of a newer Spillway");
            census.down = sw_max(census.down, 1);
        }
        if (census.down == 0 && events != recovery->counted_events)
            renew_layouts(&task->volume);
        if (census.stamped == 0)
            census.stamp = known;
        pthread_mutex_lock(&recovery->lock);
        recovery->census = census;
        recovery->counted_events = events;
        recovery->counted_ns = began_ns;
        pthread_mutex_unlock(&recovery->lock);
    }
    pthread_mutex_unlock(&recovery->counting);
    return census;
}

struct sw_census
census_recent(const struct task *task)
{
    return census_get(task,
                      census_is_settled(task->recovery) ? 0 : sw_sub_sat(sw_now_ns(), RECOUNT_NS));
}

static int
notify_recovery(xlator_t *this, int event, void *data, ...)
{
    struct recovery *recovery = this->private;

    if (recovery && event == GF_EVENT_PARENT_DOWN)
        recovery->stopping = true;
    else if (recovery && event != GF_EVENT_UPCALL && event != GF_EVENT_CHILD_PING &&
             event != GF_EVENT_CHILD_CONNECTING)
        recovery->events++;
    return default_notify(this, event, data);
}

static void
fini_recovery(xlator_t *this)
{
    struct recovery *recovery = this->private;

    if (!recovery)
        return;
    recovery->stopping = true;
    sw_pool_destroy(recovery->pool);
    while (recovery->idle_count > 0)
        sw_close(&recovery->idle[--recovery->idle_count].channel.fd);
    this->private = NULL;
    free(recovery);
}

static int
init_recovery(xlator_t *this)
{
    if (sw_check_gluster_build(this) < 0)
        return -1;
    if (this->children->next || strcmp(FIRST_CHILD(this)->type, "cluster/distribute") != 0) {
        gf_log(this->name, GF_LOG_CRITICAL, "this must be directly above cluster/distribute");
        return -1;
    }
    struct recovery *recovery = calloc(1, sizeof(*recovery));
    if (!recovery)
        return -1;

    recovery->xlator = this;
    recovery->events = 1;
    pthread_mutex_init(&recovery->counting, NULL);
    pthread_mutex_init(&recovery->lock, NULL);
    recovery->pool = sw_pool_create_growing(this, "swrecover", MAX_TASKS);
    this->private = recovery;
    if (!recovery->pool)
        fini_recovery(this);
    return this->private ? 0 : -1;
}

static int
dump_state(xlator_t *this)
{
    struct recovery *recovery = this->private;

    if (!recovery)
        return 0;
    pthread_mutex_lock(&recovery->lock);
    gf_proc_dump_add_section("xlator.user.recovery.priv");
    gf_proc_dump_write("brick_events", "%" PRIu64, recovery->events - 1);
    gf_proc_dump_write("idle_channels", "%u", recovery->idle_count);
    gf_proc_dump_write("coordinator_silent_ns", "%" PRIu64,
                       sw_sub_sat(recovery->silent_until_ns, recovery->silent_since_ns));
    pthread_mutex_unlock(&recovery->lock);
    return 0;
}

static struct xlator_dumpops dumpops = {.priv = dump_state};
static struct volume_options options[] = {{.key = {NULL}}};

xlator_api_t xlator_api = {
    .init = init_recovery,
    .fini = fini_recovery,
    .notify = notify_recovery,
    .mem_acct_init = sw_init_accounting,
    .op_version = {1},
    .fops = &recovery_fops,
    .cbks = &recovery_cbks,
    .dumpops = &dumpops,
    .options = options,
    .identifier = "recovery",
    .category = GF_EXPERIMENTAL,
};
