/*
 * The tier translator: the mechanism for a brick whose files' bytes may be on a PFS.
 *
 * It sits directly above storage/posix. spillwayd decides what to demote and evict, and its movers
 * copy. The translator tells it what has changed, commits each change of state, and serves files in
 * every state by itself, so that I/O goes on without spillwayd. Gluster's threads do local I/O
 * only: whatever touches the PFS runs on the PFS pool, or on a connection from spillwayd.
 *
 * docs/design/tier.md has a map of the files here, and the lock order.
 */
#ifndef SW_XLATORS_BUFFER_TIER_TIER_H
#define SW_XLATORS_BUFFER_TIER_TIER_H

#include "lib/buffer/pfs/copy.h"
#include "lib/buffer/tier_protocol.h"
#include "xlators/buffer/tier/stripe/barrier.h"
#include "xlators/common/endpoint.h"
#include "xlators/common/thread_pool.h"
#include "xlators/common/timer.h"

#include <stdatomic.h>

enum {
    TIER_MSG_NOT_ENABLED = SW_LOG_TIER_BASE + 1,
    TIER_MSG_BAD_RECORD,
    TIER_MSG_ILLEGAL_TRANSITION,
    TIER_MSG_FOP_FAILED,
    TIER_MSG_FOP_TIMED_OUT,
    TIER_MSG_JOURNAL_FAILED,
    TIER_MSG_HANDLE_MISSING,
    TIER_MSG_CHECK_FAILED,
    TIER_MSG_NO_CHANNEL,
};

#define tier_log(tier, level, id, ...) sw_log((tier)->xlator, level, TIER_MSG_##id, __VA_ARGS__)

struct tier_counters {
    _Atomic uint64_t requests;
    _Atomic uint64_t written_bytes;
    _Atomic uint64_t direct_bytes;
    _Atomic uint64_t read_errors;
    _Atomic uint64_t removed_striped_files;
};

struct tier {
    xlator_t *xlator;
    struct sw_hello self;
    struct sw_pfs pfs;
    uint32_t session; /* random, for this run of the brick */

    /* Options that change at run time. */
    _Atomic uint64_t brick_count;
    _Atomic uint64_t hold_ns;
    _Atomic uint64_t give_up_ns;
    _Atomic uint64_t revalidate_ns;
    _Atomic uint64_t own_brick;

    /* spillwayd's settings, for the layout of a spill. */
    _Atomic uint64_t pfs_bytes_per_stripe;
    _Atomic uint64_t pfs_max_stripes;

    /* What was compared with the PFS before this time of sw_now_ns must be compared again. */
    _Atomic uint64_t refreshed_ns;
    _Atomic bool is_mirrored; /* the PFS tree has all that is older than this activation */
    _Atomic uint64_t remembered_names;
    _Atomic uint64_t import_began_ns[1024]; /* by a hash of the name: see tier_import_begin */

    _Atomic bool frozen;         /* for `spillway disable`: no file may stop being resident */
    _Atomic unsigned offloading; /* transitions that passed that check and have not ended */
    _Atomic unsigned lease_count;
    _Atomic bool has_shard_directory; /* without it, no file is a stripe file */
    struct tier_counters counters;
    struct {
        _Atomic uint64_t bytes;
        _Atomic uint64_t files;
        _Atomic uint64_t floor_bytes; /* from spillwayd. Without it, nothing new is cached */
    } read_cache;

    /* Users with too much undrained. Read without a lock: a torn list only misplaces a file. */
    _Atomic unsigned capped_count;
    _Atomic uint32_t capped[SW_MAX_CAPPED_OWNERS];

    pthread_mutex_t backings_lock; /* also guards each file's `backing` */
    struct list_head backings;     /* least recently used first */
    pthread_mutex_t timeouts_lock; /* also guards each listed request's `caller` */
    struct list_head timeouts;
    struct tier_barrier barrier;
    pthread_mutex_t paused_lock;
    struct list_head paused; /* belongs to stripe/pause.c */

    struct sw_pool *local_pool;
    struct sw_pool *pfs_pool;
    struct sw_timer *timer;
    struct sw_files *table;
    struct tier_changes *changes;
    struct tier_journal *journal;
    struct tier_pending *pending;
    struct tier_checks *checks;
    struct tier_clones *clones;
    struct tier_space *space;
    struct tier_lease_server *lease_server;
    struct sw_queries *queries;
    struct sw_endpoint endpoint;
};

/* spillwayd's requests: see commands.c. */
extern const struct sw_protocol tier_protocol;

#endif
