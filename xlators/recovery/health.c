/* The translator's cached view of the bricks, from their labels. */
#include "lib/recovery/gluster/fail_fast.h"
#include "xlators/recovery/recovery.h"

#define REFRESH_NS (500 * SW_MILLISECOND_NS)
#define RETRY_NS (50 * SW_MILLISECOND_NS)

bool
health_get_cached(struct recovery *recovery, struct sw_health *health)
{
    SW_LOCK_SCOPE(&recovery->lock);
    *health = recovery->health;
    return recovery->health_events == recovery->brick_events;
}

bool
health_is_intact(struct recovery *recovery)
{
    struct sw_health health;

    return health_get_cached(recovery, &health) && sw_health_is_intact(health);
}

/*
 * Shard looks up /.shard only once. If a brick was down then, no stripe file could ever be made on
 * that brick, since distribute refreshes a directory's layout only in a lookup.
 */
static void
refresh_layouts(const struct sw_volume *volume)
{
    SW_AUTO_INODE *known = inode_find(volume->table, (unsigned char *)sw_shard_directory.bytes);
    SW_AUTO_LOOKUP root = {0};
    SW_AUTO_LOOKUP shards = {0};

    if (sw_sync_lookup(volume, sw_root_gfid, &root) == 0 && known)
        (void)sw_sync_lookup_name(volume, root.inode, ".shard", &shards);
}

/* Always fails fast, since all tasks share the lock and the result. */
static struct sw_health
read_if_outdated(struct task *task, uint64_t since_ns)
{
    struct recovery *recovery = task->recovery;
    struct sw_health health;

    pthread_mutex_lock(&recovery->refresh_lock);
    if (!health_get_cached(recovery, &health) || recovery->health_ns < since_ns) {
        uint64_t brick_events = recovery->brick_events;
        uint64_t began_ns = sw_now_ns();
        struct sw_label known = health.label;

        sw_sync_fail_fast(true);
        if (sw_labels_read(&task->volume, &health) < 0) {
            sw_log(recovery->xlator, ERROR, MSG_BAD_LABEL,
                   "a brick's label is damaged, or of a newer Spillway");
            health.down = sw_max(health.down, 1);
        }
        if (health.down == 0 && brick_events != recovery->health_events)
            refresh_layouts(&task->volume);
        sw_sync_fail_fast(task->fails_fast);
        if (health.labelled == 0)
            health.label = known;
        pthread_mutex_lock(&recovery->lock);
        recovery->health = health;
        recovery->health_events = brick_events;
        recovery->health_ns = began_ns;
        pthread_mutex_unlock(&recovery->lock);
    }
    pthread_mutex_unlock(&recovery->refresh_lock);
    return health;
}

struct sw_health
health_refresh(struct task *task, uint64_t since_ns)
{
    struct recovery *recovery = task->recovery;

    for (;;) {
        uint64_t failures = recovery->fast_failures;
        bool was_silent = recovery->silent_bricks > 0;
        struct sw_health health = read_if_outdated(task, since_ns);

        if (task->fails_fast || recovery->stopping ||
            (!was_silent && failures == recovery->fast_failures))
            return health;
        (void)nanosleep(&(struct timespec){.tv_nsec = RETRY_NS}, NULL);
    }
}

struct sw_health
health_get(struct task *task)
{
    return health_refresh(
        task, health_is_intact(task->recovery) ? 0 : sw_sub_sat(sw_now_ns(), REFRESH_NS));
}
