/*
 * The tier translator: mechanism for a brick whose files' bytes may live on a PFS.
 *
 * It sits directly above storage/posix. spillwayd decides what to demote and evict and does the
 * copying; the translator tells it what changed, commits each change of state with the file's
 * I/O drained, and serves every state by itself, so that I/O goes on without the daemon.
 *
 *   opening.c, names.c, inspect.c,  the file operations, beside those in xlators/offload
 *   attributes.c
 *   request.c, space.c              a data operation's way: its turn on the file, then room
 *   watch.c                         and its answer, should the PFS hang
 *   state.c                         every change of state
 *   remote.c, direct.c, backing.c   reading and changing bytes that are on the PFS
 *   file.c, changes.c               per-file state, and what the daemon sees of it
 *   revision.c, snapshots.c, jobs.c which of a file's states the PFS is to show, and for which job
 *   commands.c                      the daemon's requests
 *
 * Gluster's threads do local I/O only. Whatever touches the PFS runs on the remote pool.
 * Lock order: a file's gate, its fingerprint lock, its attributes lock, the names lock, the file's
 * snapshot lock, the lock of all snapshots, the table lock, the file's lock.
 */
#ifndef SW_XLATORS_BUFFER_TIER_TIER_H
#define SW_XLATORS_BUFFER_TIER_TIER_H

#include "lib/buffer/pfs/copy.h"
#include "lib/buffer/tier_protocol.h"
#include "xlators/common/endpoint.h"
#include "xlators/common/thread_pool.h"

#include <stdatomic.h>

#define tier_log(tier, level, ...) gf_log((tier)->xlator->name, GF_LOG_##level, __VA_ARGS__)

struct tier_counters {
    _Atomic uint64_t requests;
    _Atomic uint64_t written_bytes;
    _Atomic uint64_t direct_bytes;
    _Atomic uint64_t read_errors;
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

    _Atomic bool frozen;      /* no file may stop being resident */
    _Atomic unsigned leaving; /* files that passed that check and have not finished */
    struct tier_counters counters;

    /* Users with too much undrained. Read without a lock: a torn list only misplaces a file. */
    _Atomic unsigned capped_count;
    _Atomic uint32_t capped[SW_MAX_CAPPED_OWNERS];

    struct sw_pool *local_pool;
    struct sw_pool *remote_pool;
    struct sw_files *table;
    struct tier_changes *changes;
    struct tier_snapshots *snapshots;
    struct tier_space *space;
    struct tier_backings *backings;
    struct tier_watch *watch;
    struct sw_queries *queries;
    struct sw_endpoint endpoint;
};

#endif
