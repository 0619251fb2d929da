#include "daemons/recovery/target_monitor.h"

#include "daemons/recovery/changes.h"
#include "daemons/recovery/fetcher.h"
#include "daemons/recovery/inputs.h"
#include "daemons/recovery/recovery.h"

#include <sys/random.h>

#define ROUND_NS (500 * SW_MILLISECOND_NS)
#define SWEEP_NS (2 * SW_SECOND_NS)
#define AT_ONCE 32 /* recoveries that nobody has asked for */

static GThread *thread;
static bool coordinates;

static GMutex key_lock;
static struct sw_key_bytes key;

static GMutex lock; /* held while looking, and guards the next three */
static struct sw_label own;
static struct sw_census last;
static int last_error;

/* The patrol thread's own. */
static GArray *unseen; /* inputs that may have lost pieces in this epoch */
static uint64_t unseen_epoch;
static uint64_t swept_ns;

struct sw_key_bytes
patrol_key(void)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&key_lock);
    return key;
}

static int
announce(struct sw_census *census)
{
    const struct sw_label *found = &census->stamp;

    own.epoch = sw_max(own.epoch, found->epoch);
    own.pending = found->pending;
    own.bricks = census->stamped ? found->bricks : census->bricks;
    own.key = patrol_key();
    if (census->stamped > 0 && memcmp(&own, found, sizeof(own)) == 0)
        return 0;
    /* A blank brick must be counted as a loss before it is stamped, which takes all the others. */
    if (census->stamped > 0 && census->stamped + census->down < census->bricks)
        return 0;
    int rc = recoverd.backend->announce(&own);
    return rc < 0 ? rc : recoverd.backend->count(&last);
}

struct sw_census
patrol_look(void)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    const struct sw_census before = last;
    const struct sw_census *now = &last;
    int rc = recoverd.backend->count(&last);

    g_mutex_lock(&key_lock);
    key = rc == 0 && now->stamped > 0 ? now->stamp.key : key;
    g_mutex_unlock(&key_lock);
    if (!coordinates)
        return last;

    rc = rc < 0 ? rc : announce(&last);
    if (rc < 0 && rc != last_error)
        g_warning("cannot stamp the %s: %s", recoverd.backend->targets, g_strerror(-rc));
    last_error = rc;
    if (before.bricks > 0 && now->stamp.epoch != before.stamp.epoch && before.stamped > 0)
        g_message("a brick has lost its data");
    if (now->down != before.down)
        g_message("%u of %u %s are down", now->down, now->bricks, recoverd.backend->targets);

    bool may_settle = now->down == 0 || recoverd.backend->take_over;
    g_mutex_lock(&board.lock);
    bool stale = board.may_settle != may_settle;
    g_mutex_unlock(&board.lock);
    if (stale || now->down != before.down || now->stamp.epoch != before.stamp.epoch) {
        board_reconsider(may_settle);
        if (now->down == 0)
            inputs_check_all();
    }
    return last;
}

static void
sweep(void)
{
    g_autoptr(GArray) pairs = g_array_new(FALSE, FALSE, sizeof(struct sw_gfid));

    (void)recoverd.backend->list_stand_ins(pairs);
    for (guint i = 0; i < pairs->len; i += 2) {
        const struct sw_gfid *pair = &g_array_index(pairs, struct sw_gfid, i);

        if (!recovery_adopt(pair[0], pair[1]))
            (void)recoverd.backend->discard(pair[0], pair[1]);
    }
}

/* Returns whether it began a recovery. */
static bool
examine(struct sw_gfid file)
{
    g_autoptr(input_t) input = catalog_get(file);
    if (input && recoverd.backend->restore_path(input) < 0)
        (void)recoverd.backend->restore_path(input); /* a directory was being renamed */
    if (!input || recoverd.backend->is_lost(input, (struct extent){0, input->size}) == 0)
        return false;

    g_autoptr(recovery_t) recovery = recovery_get(file);
    LOCK_BOARD();
    if (recovery)
        recovery_activate(recovery);
    return recovery != NULL;
}

/* Returns whether there is more to do at once. */
static bool
restore_all(const struct sw_census *census, unsigned working, unsigned failed)
{
    uint64_t deadline_ns = sw_now_ns() + ROUND_NS;

    if (!unseen || unseen_epoch != census->stamp.epoch) {
        g_clear_pointer(&unseen, g_array_unref);
        unseen = catalog_files(false);
        unseen_epoch = census->stamp.epoch;
    }
    for (; unseen->len > 0 && working < AT_ONCE && sw_now_ns() < deadline_ns;
         g_array_set_size(unseen, unseen->len - 1))
        working += examine(g_array_index(unseen, struct sw_gfid, unseen->len - 1));
    if (unseen->len > 0 || working + failed > 0)
        return unseen->len > 0;

    struct sw_census now = patrol_look();
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    now.stamp.pending = 0;
    if (now.down == 0 && now.stamp.epoch == unseen_epoch &&
        recoverd.backend->announce(&now.stamp) == 0)
        g_message("every input is on its bricks");
    g_clear_pointer(&unseen, g_array_unref);
    return false;
}

static bool
make_round(void)
{
    struct sw_census census = patrol_look();
    unsigned working;
    unsigned failed;

    fetchers_tend();
    if (!coordinates)
        return false;
    changes_tend();
    inputs_tend(census.down == 0);
    if (!swept_ns || sw_now_ns() - swept_ns > SWEEP_NS) {
        swept_ns = sw_now_ns();
        sweep();
    }
    board_tend(&working, &failed);
    return census.down == 0 && census.stamp.pending && recoverd.backend->restore_path &&
           restore_all(&census, working, failed);
}

static gpointer
patrol(gpointer unused)
{
    while (recoverd_pause(make_round() ? ROUND_NS / 25 : ROUND_NS))
        continue;
    return NULL;
}

void
patrol_start(const struct sw_label *stamp)
{
    coordinates = stamp != NULL;
    own = stamp ? *stamp : own;
    if (getrandom(&key, sizeof(key), 0) != sizeof(key))
        g_error("no random numbers: %s", g_strerror(errno));
    make_round();
    thread = g_thread_new("patrol", patrol, NULL);
}

void
patrol_stop(void)
{
    g_thread_join(thread);
    changes_stop();
    g_clear_pointer(&unseen, g_array_unref);
}
