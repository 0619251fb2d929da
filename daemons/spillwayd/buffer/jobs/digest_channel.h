/*
 * Carries a set of digests one way through Redis, with a heartbeat that vouches for the whole set.
 * Each brick has a channel to the aggregator and one back. Only what has changed is sent and read.
 * Everything is signed, and a receiver that finds something missing or forged asks for it all
 * again.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_DIGEST_CHANNEL_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_DIGEST_CHANNEL_H

#include "daemons/spillwayd/buffer/jobs/digest.h"
#include "daemons/spillwayd/buffer/jobs/heartbeat.h"
#include "lib/buffer/tier_protocol.h"
#include "lib/program/redis.h"
#include "lib/program/secret.h"

/* An idle sender's heartbeats come this often. */
#define DIGEST_HEARTBEAT_NS (400 * SW_MILLISECOND_NS)

enum digest_direction {
    DIGESTS_FROM_BRICK,
    DIGESTS_TO_BRICK,
};

struct digest_channel {
    const struct sw_hello *volume; /* of any of its bricks */
    uint64_t brick_id;
    enum digest_direction direction;
};

struct digest_sender {
    struct digest_channel channel;
    GHashTable *revisions; /* job id -> its digest's */
    GHashTable *unsent;    /* job id -> the text, or NULL to remove it */
    bool starts_over;
    struct heartbeat last;
    uint64_t sent_ns; /* monotonic, like the next */
    uint64_t renewed_ns;
    uint64_t honoured_ns; /* `sent_ns` of the last heartbeat that asked for all again */
};

void digest_sender_init(struct digest_sender *sender, struct digest_channel channel);
void digest_sender_clear(struct digest_sender *sender);

/* Forgets what was sent. The caller then puts every digest again. */
void digest_sender_start_over(struct digest_sender *sender);

/* Starts over, and returns true, if the other side's heartbeat newly asks for that. */
bool digest_sender_honour(struct digest_sender *sender, const struct heartbeat *theirs);

/* Does nothing if that revision has been put already. */
void digest_sender_put(struct digest_sender *sender, uint64_t job, uint64_t revision,
                       const char *text);
void digest_sender_remove(struct digest_sender *sender, uint64_t job);

/*
 * Adds the changes and the heartbeat to the batch, if there is news or the heartbeat is due, and
 * returns whether there was news. It fills in the heartbeat's `sent_ns` and `digests`.
 */
bool digest_sender_queue(struct digest_sender *sender, struct sw_redis_batch *batch,
                         const struct sw_secret *secret, struct heartbeat heartbeat);

struct digest_receiver {
    struct digest_channel channel;
    struct heartbeat heartbeat; /* the last that was genuine */
    bool is_whole;              /* it has what that heartbeat vouches for */
    struct digest_list_hash hash;
    GHashTable *revisions; /* job id -> its digest's */
    GHashTable *digests;   /* job id -> struct digest */
    GHashTable *changed;   /* ids of digests that have come, changed or gone; for the caller */
};

void digest_receiver_init(struct digest_receiver *receiver, struct digest_channel channel);
void digest_receiver_clear(struct digest_receiver *receiver);

/* The key of the hash that has the heartbeats of one direction. The caller frees it. */
char *digest_heartbeats_key(const struct sw_hello *volume, enum digest_direction direction);

/* Takes a value of that hash. Returns false, and changes nothing, unless it is genuine. */
bool digest_receiver_hear(struct digest_receiver *receiver, const char *value);

/* Brings the digests up to the heartbeat, or to a later one. Returns false if Redis failed. */
bool digest_receiver_follow(struct digest_receiver *receiver, redisContext *redis);

#endif
