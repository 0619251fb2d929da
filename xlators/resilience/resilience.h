/*
 * The resilience translator, on a replica whose cold chunks are Reed-Solomon parity groups spread
 * over the volume's bricks. It always presents the whole file, so replication and self-heal above
 * it work unchanged. The brick's encoder decides what to code, and makes the groups.
 *
 *   fops.c, request.c    the fops, beside those in xlators/offload
 *   io.c                 a file's bytes, put together from the replica and the shards
 *   read_ahead.c         whole coded chunks, fetched ahead of sequential readers
 *   chunk_state.c        a chunk's states, and the table of legal transitions
 *   map.c, map_store.c   a file's chunk map: in memory, and on disk
 *   messages.c           requests from encoders and other bricks
 *   chunk_ops.c          those about a chunk of this replica
 *   shard_store.c        those about a shard that this brick holds
 *   manifest_store.c     those about a manifest, and those of a salvage
 *   map_repair.c         repairing a damaged map from another replica
 *   migration.c          holding up remove-brick until the shards have moved
 *   leases.c, events.c   the encoders' lease and claims, and the changes that they poll for
 *   cleanup.c            saving maps that no client syncs, and dropping unused groups
 *
 * Gluster's threads do local I/O only. Locks are taken in the order: a file's lock, its save_lock,
 * the table of files, the file's mutex. docs/design/resilience.md has the design and every lock.
 */
#ifndef SW_XLATORS_RESILIENCE_RESILIENCE_H
#define SW_XLATORS_RESILIENCE_RESILIENCE_H

#include "lib/buffer/record.h"
#include "lib/resilience/rpc/shard_io.h"
#include "xlators/common/endpoint.h"
#include "xlators/offload/offload_ops.h"
#include "xlators/resilience/events.h"
#include "xlators/resilience/leases.h"

#include <glusterfs/syncop.h>
#include <stdatomic.h>

/* Log messages' ids. Add new ones at the end. */
enum {
    RES_MSG_FOP_FAILED = SW_LOG_RESILIENCE_BASE + 1,
    RES_MSG_ILLEGAL_TRANSITION,
    RES_MSG_BAD_MAP_HEADER,
    RES_MSG_SAVE_FAILED,
    RES_MSG_MIGRATION_WAITS,
    RES_MSG_MIGRATION_FAILED,
};

struct resilience {
    xlator_t *xlator;
    const char *volume;
    const char *brick;
    uint32_t id; /* slots, shard names and messages have the low half of a brick's id */
    int maps_fd;
    int shards_fd;
    int manifests_fd;
    pthread_mutex_t manifests_lock; /* for changing one. Nothing is taken under it */

    _Atomic uint64_t code; /* n << 8 | k */
    _Atomic uint64_t bound_percent;
    _Atomic uint64_t cold_after_ns;
    _Atomic uint64_t eager;
    _Atomic uint64_t mtbf_ns;
    _Atomic uint64_t decoding;
    pthread_mutex_t domains_lock;
    char domains[SW_MAX_DOMAINS_TEXT + 1];

    _Atomic bool stopping;
    _Atomic uint64_t requests;
    _Atomic uint64_t requests_per_second;
    _Atomic uint64_t degraded_reads;
    _Atomic uint64_t failed_reads;
    _Atomic uint64_t polled_ns; /* by the encoder */

    /* The first two wait for shards, which other bricks serve from the third: so no deadlock. */
    struct sw_pool *command_pool;
    struct sw_pool *request_pool;
    struct sw_pool *store_pool;

    struct sw_pool *save_pool; /* never waits for another brick */
    struct sw_pool *migration_pool;

    struct sw_files *files;
    struct sw_peers *peers;
    struct sw_queries *queries;
    struct sw_endpoint endpoint;
    struct res_cleanup *cleanup;
    struct res_read_ahead *read_ahead;
    struct res_leases leases;
    struct res_events events;
};

#endif
