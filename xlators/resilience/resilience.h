/*
 * The resilience translator: mechanism for a replica whose cold chunks are Reed-Solomon stripes on
 * the volume's bricks. It always presents the whole file, so replication and self-heal above it
 * work as ever. spillwayd's coder decides what to code and makes the stripes.
 *
 *   fops.c, request.c   the file operations, beside those in xlators/offload
 *   view.c              a file's bytes, put together from the replica and the stripes
 *   map.c, save.c       which pages are where: in memory, and on disk
 *   forms.c             coding a chunk, and bringing it back
 *   restore.c           repairing a damaged map from another replica
 *   migration.c         holding up remove-brick until the shards have moved
 *   store.c             the shards that this brick holds, for any replica
 *   messages.c          requests from coders and from other bricks
 *   company.c           greeting those, and the token of the replica set
 *   events.c            what the coder hears of
 *   janitor.c           saving maps that nobody syncs, and dropping dead stripes
 *
 * A write to a coded chunk rebuilds nothing. It goes to the replica, and its pages count as local
 * from then on. That is recorded on disk only after the pages are, so a crash can bring back the
 * stripe's bytes but never a hole. A client's fsync returns once both are durable.
 *
 * Gluster's threads do local I/O only. Lock order: a file's gate, its `saving`, the claims, its
 * lock.
 */
#ifndef SW_XLATORS_RESILIENCE_RESILIENCE_H
#define SW_XLATORS_RESILIENCE_RESILIENCE_H

#include "lib/buffer/record.h"
#include "lib/resilience/rpc/shard_io.h"
#include "xlators/common/endpoint.h"
#include "xlators/offload/offload_ops.h"

#include <glusterfs/syncop.h>
#include <stdatomic.h>

#define res_log(res, level, ...) gf_log((res)->xlator->name, GF_LOG_##level, __VA_ARGS__)

struct resilience {
    xlator_t *xlator;
    char volume[SW_VOLUME_NAME_MAX + 1];
    char *brick;
    uint32_t id;
    int maps_fd;
    int shards_fd;

    pthread_mutex_t settings_lock;
    struct sw_coding_settings settings;
    _Atomic bool decoding;
    _Atomic bool stopping;

    _Atomic uint64_t requests;
    _Atomic uint64_t requests_per_second;
    _Atomic uint64_t degraded_reads;
    _Atomic uint64_t failed_reads;
    _Atomic uint64_t polled_ns; /* by the coder */

    /* Each may wait for the next, and none for an earlier one: so two bricks cannot deadlock. */
    struct sw_pool *command_pool;
    struct sw_pool *request_pool;
    struct sw_pool *store_pool;

    struct sw_pool *save_pool; /* never waits for another brick */
    struct sw_pool *migration_pool;

    struct sw_files *files;
    struct sw_peers *peers;
    struct sw_queries *queries;
    struct sw_endpoint endpoint;
    struct res_events *events;
    struct res_claims *claims;
    struct res_company *company;
    struct res_janitor *janitor;
};

#endif
