/*
 * The encoder: the process that decides which of one brick's chunks are coded, and codes them. It
 * runs in the movers' cgroup, and can be killed at any moment. See docs/design/resilience.md.
 *
 *   main.c          polls the translator, and reports to spillwayd
 *   encode_loop.c   the thread that plans, and carries out the plan
 *   chunk_table.c   the brick's chunks: their heat, and the space that they take
 *   classes.c       which code applies to a file
 *   topology.c      the bricks and their failure domains
 *   plan.c          which chunks to change next
 *   lease_batch.c   the replica set's lease
 *   recode.c        encoding, decoding or repairing one chunk
 *   manifests.c     the thread that stores and withdraws manifests; manifest_body.c makes one
 *   scrub.c         scrubbing
 *   sweep.c         removing what nothing uses
 *   queries.c       `spillway protect` and `spillway scrub` on one file
 */
#ifndef SW_DAEMONS_RESILIENCE_ENCODER_H
#define SW_DAEMONS_RESILIENCE_ENCODER_H

#include "lib/program/process.h"
#include "lib/program/rpc.h"
#include "lib/resilience/failure_domains.h"
#include "lib/resilience/rpc/shard_io.h"

struct timed_event {
    struct sw_event event;
    uint64_t when_ns;
};

struct encoder {
    const char *brick; /* these do not change */
    uint32_t id;
    int manifests_fd;
    struct sw_peers *peers;

    GMutex batch_lock; /* held during a lease batch; taken before `lock` */

    GMutex lock; /* guards the rest */
    GCond changed;
    struct sw_coding_settings settings;
    GArray *events; /* of struct timed_event */
    bool overflowed;
    uint64_t degraded_reads;
    uint64_t failed_reads;
    uint64_t encoded_bytes; /* since this encoder started */
    uint64_t repaired_chunks;
    json_t *stats;         /* from the last plan */
    uint64_t stats_digest; /* of the topology that they are for */
    json_t *scrub;         /* from the last scrub of the whole brick */
    uint64_t scrubs_wanted;
    uint64_t scrubs_begun;
};

extern struct encoder encoder;

gpointer encode_loop_main(gpointer unused);

/* A Unix time that survives restarts, in a link in Spillway's directory on the brick. 0 is none. */
uint64_t encoder_load_time(const char *link);
void encoder_store_time(const char *link, uint64_t unix_ns);

/* sw_each_name, for a directory that is given by its path in the brick. */
int encoder_each_name(const char *directory, sw_name_visitor *visit, void *context);

/* The volume's bricks and settings at one moment. */
struct topology {
    struct sw_coding_settings settings;
    struct sw_membership membership;
    struct sw_brick_location sites[SW_MAX_BRICKS];
    const struct sw_member *set; /* our replica set; NULL until our own brick has answered */
};

/* The caller frees it. */
struct topology *topology_now(void);

/* Changes whenever a brick comes, goes or begins to leave, and with the settings. */
uint64_t topology_digest(const struct topology *topology);

/* Whether no other replica with an encoder is clearly less busy than ours. */
bool topology_is_least_loaded(const struct topology *topology);

/* Sends the message to each replica that is up, ours first. Returns how many calls there are. */
unsigned topology_ask_replicas(const struct topology *topology, const struct sw_message *message,
                               struct sw_call calls[SW_MAX_REPLICAS]);

#endif
