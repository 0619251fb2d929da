/*
 * A coder: the process that decides the form of one brick's chunks, and makes their stripes. It
 * runs in the workers' cgroup, keeps no state, and can be killed at any moment.
 *
 *   main.c       listens to the translator, and to spillwayd
 *   ledger.c     the brick's chunks: their heat, and what they take
 *   classes.c    a file's code
 *   scene.c      the bricks and their failure domains
 *   plan.c       what to do next
 *   labour.c     the thread that does it
 *   shift.c      the token
 *   recode.c     coding one chunk for all its replicas; repair is the same
 *   patrol.c     scrubbing, and sweeping up shards that nobody uses
 *   answers.c    `spillway protect` and `spillway scrub` on one file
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

struct coder {
    const char *brick; /* these do not change */
    uint32_t id;
    struct sw_peers *peers;

    GMutex working; /* held with the token */

    GMutex lock; /* guards the rest */
    GCond changed;
    struct sw_coding_settings settings;
    GArray *events; /* of struct timed_event */
    bool overflowed;
    uint64_t degraded_reads;
    uint64_t failed_reads;
    uint64_t encoded_bytes; /* by this coder, since it started */
    uint64_t repaired_chunks;
    json_t *figures;         /* from the last plan */
    uint64_t figures_digest; /* of the scene that they are for */
    json_t *scrub;           /* from the last scrub of the whole brick */
    uint64_t scrubs_wanted;
    uint64_t scrubs_begun;
};

extern struct coder coder;

/* The volume at one moment. */
struct scene {
    struct sw_coding_settings settings;
    struct sw_membership roster;
    struct sw_site sites[SW_MAX_BRICKS];
    const struct sw_member *set; /* ours; NULL until our own brick has answered */
};

/* The caller frees it. */
struct scene *scene_now(void);

/* Differs whenever a brick comes, goes or begins to leave, and with the settings. */
uint64_t scene_digest(const struct scene *scene);

#endif
