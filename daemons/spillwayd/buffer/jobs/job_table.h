/*
 * The jobs that one brick knows of. All of it is rebuilt from the brick and from Redis, except
 * what was learned of their rhythm. The brick's lock guards it.
 *
 *   roster.c     jobs, users and other bricks
 *   catalog.c    puts each file with its job and version
 *   review.c     joins all bricks' digests of a job, and gives its files their heat
 *   exchange.c   digests and tickets, through Redis
 *   answers.c    users' questions
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_JOB_TABLE_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_JOB_TABLE_H

#include "daemons/spillwayd/buffer/index.h"
#include "daemons/spillwayd/buffer/jobs/digest.h"
#include "lib/buffer/scheduler_protocol.h"
#include "lib/program/config.h"

#define NEVER_NS ((uint64_t)INT64_MAX)

/* Files of one version on this brick. A version may be in several. */
struct piece {
    struct sw_piece shown; /* first, for sorting */
    struct sw_verdict verdict;
    struct job *job;
    GSequenceIter *place;
    GQueue entries;
};

/* Times are Unix times. */
struct job {
    uint64_t id; /* first, for hashing */
    struct sw_job_key key;
    struct sw_job *record; /* NULL unless it is registered */
    uint32_t owner;        /* of its directory if so, else of its files */

    /* On this brick. */
    GSequence *pieces;
    uint64_t ssd_bytes;
    uint64_t dirty_bytes;
    uint64_t open_files;
    uint64_t active_ns;
    struct sw_rhythm past;
    struct sw_burst burst; /* the one under way, if its began_ns is not 0 */
    struct sw_hosts hosts; /* of the one before */
    enum cause diverted;   /* why this burst is going to the PFS, if it is */

    bool changed;       /* since its review */
    uint64_t review_ns; /* when the next is due, changed or not */
    uint64_t rest_ns;   /* none before then: a large job's take long */
    uint64_t reviewed_ns;
    uint64_t known_ns; /* its digest holds every change up to then */
    char *digest;      /* as last made, or NULL if there is nothing to say */
    uint64_t revision; /* of that */

    /* What the review made of all bricks' digests. */
    struct sw_rhythm rhythm; /* the bytes are this brick's */
    uint64_t nodes;
    uint64_t period_ns;
    uint64_t all_ssd_bytes;
    uint64_t all_dirty_bytes;
    double failures_per_second;
    bool ended;
};

struct user {
    uint64_t uid; /* first, for hashing */
    uint64_t pinned_bytes;
    uint64_t dirty_bytes;
    uint64_t pinned_limit;
    uint64_t dirty_limit;
};

/* Whether the user has as much undrained as they may. */
static inline bool
user_is_capped(const struct user *user)
{
    return user->dirty_bytes >= user->dirty_limit;
}

/* Another brick of the volume. */
struct peer {
    uint64_t id; /* first, for hashing */
    uint64_t revision;
    GHashTable *revisions; /* job id -> its digest's, as uint64_t */
    GHashTable *digests;   /* job id -> struct digest */
};

struct roster {
    struct sw_config config;
    GHashTable *jobs;
    GHashTable *users;
    GHashTable *peers;
    uint64_t pinned_bytes;
    GQueue wishes; /* prefetched files, about in the order in which their time ends */
    GQueue doomed; /* gfids that retention has let go */

    uint64_t known_ns;       /* our digests hold every change up to then */
    uint64_t peers_known_ns; /* and so do all other bricks', as we have them */
    uint64_t ranked_by;      /* the placement policy */

    GHashTable *published; /* these four belong to exchange.c */
    uint64_t revision;
    uint64_t exchanged_ns;
    uint64_t renewed_ns;
};

/* A table whose keys are uint64_t. With `free_key` NULL, each key is the start of its value. */
GHashTable *id_table_new(GDestroyNotify free_key, GDestroyNotify free_value);

void roster_init(struct roster *roster);
void roster_clear(struct roster *roster);

/* Takes new settings. */
void roster_configure(struct roster *roster, const struct sw_config *config);

struct job *roster_find(const struct roster *roster, uint64_t id);

/* Adds the job if it is new, and then reads its record from the brick. */
struct job *roster_job(struct roster *roster, const char *brick, struct sw_job_key key);

/* Reads a directory's record again. Returns whether only the job's figures changed. */
bool roster_reread(struct roster *roster, const char *brick, struct sw_gfid directory);

/* Asks for a review. */
void job_touch(struct job *job);

const char *job_pattern(const struct job *job);

/* The pause that separates its versions. */
uint64_t job_gap_ns(const struct roster *roster, const struct job *job);

struct user *roster_user(struct roster *roster, uint32_t uid);
struct peer *roster_peer(struct roster *roster, uint64_t id);

/* Learns from the bursts that the scheduler has now. */
void roster_observe(struct roster *roster, const char *brick,
                    const struct sw_schedule_reply *queues);

#endif
