/*
 * The jobs, users and projects that one brick has files of. The brick's lock guards it.
 *
 *   accounting.c   assigns each file to its job and version, and keeps the totals
 *   evaluation.c   adds the other bricks' digest of a job to this one's, and gives its files their
 * heat excess.c       keeps a job within its capacity exchange.c     sends and receives digests,
 * through Redis and aggregator.c tickets.c      agrees on the order of bursts learned.c      keeps
 * the history of bursts over a restart shares.c       shares space and time between users and
 * projects queries.c      answers users times.c        records what each job waits for
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_JOB_TABLE_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_JOB_TABLE_H

#include "daemons/spillwayd/buffer/id_table.h"
#include "daemons/spillwayd/buffer/index.h"
#include "daemons/spillwayd/buffer/jobs/digest.h"
#include "lib/buffer/scheduler_protocol.h"
#include "lib/program/config.h"

#define NEVER_NS ((uint64_t)INT64_MAX)

/* Files of one version on this brick. A version may consist of several groups. */
struct file_group {
    struct sw_file_group summary; /* first, for sorting */
    struct sw_version_status status;
    struct job *job;
    GSequenceIter *position;
    GQueue entries;
};

/* Where a job's time has gone on one brick, sampled at each poll. */
struct job_times {
    uint64_t writing_ns; /* in all */
    uint64_t held_ns;
    uint64_t queued_ns[SW_WAIT_COUNT];
    uint64_t spilling_ns;
    uint64_t written_bytes;
    uint64_t spilled_bytes;
    enum cause spill_cause; /* of the last file that spilled */
};

/* Times are Unix times. */
struct job {
    uint64_t id; /* first, for hashing */
    struct sw_job_key key;
    uint32_t owner;        /* of its directory if it is registered, else of its files */
    struct sw_job *record; /* NULL unless it is registered */
    uint64_t retains_ns;   /* when its present rule of retention was read */

    /* On this brick. */
    GSequence *file_groups;
    uint64_t ssd_bytes;
    uint64_t dirty_bytes;
    uint64_t open_files;
    uint64_t active_ns;
    struct sw_burst_history past;
    struct sw_burst burst; /* the one under way, if its began_ns is not 0 */
    struct sw_hosts hosts; /* of the previous burst */
    struct job_times times;

    uint64_t touched_ns;        /* when it last changed, on any brick */
    uint64_t evaluation_due_ns; /* even if it has not changed */
    uint64_t not_before_ns;     /* limits the share of time that evaluating a large job takes */
    uint64_t evaluated_ns;
    uint64_t known_ns; /* its digest includes every change up to this time */
    char *digest;      /* formatted; NULL if there is nothing to publish */
    uint64_t revision; /* of the digest */

    struct digest *others; /* the sum of the other bricks' digests, or NULL */
    bool is_followed;      /* the aggregator keeps that current */

    /* Derived from all bricks' digests. */
    struct sw_burst_history burst_history; /* the bytes are this brick's */
    uint64_t nodes;
    uint64_t period_ns;
    uint64_t all_ssd_bytes;
    uint64_t all_dirty_bytes;
    double failures_per_second;
    bool ended;
    bool has_outgrown_capacity; /* so the files that it has open go to the PFS */

    bool has_learned;    /* something that is not in the catalog yet */
    bool changed;        /* since its last evaluation */
    enum cause diverted; /* why the burst under way on this brick is going to the PFS, if it is */
};

struct user {
    uint64_t uid; /* first, for hashing */
    uint64_t ssd_bytes;
    uint64_t pinned_bytes;
    uint64_t dirty_bytes;
    uint64_t pinned_limit;
    uint64_t dirty_limit;

    uint32_t project;        /* of the last undrained file */
    uint64_t expected_bytes; /* see struct sw_share_claim for the rest */
    double recent_bytes;
    uint64_t share_bytes;
    uint64_t fair_limit;
    uint64_t level;
};

/* The files of one group. */
struct project {
    uint64_t gid; /* first, for hashing */
    uint64_t dirty_bytes;
    uint64_t dirty_limit;
};

struct job_table {
    struct sw_config config;
    GHashTable *jobs;
    GHashTable *users;
    GHashTable *projects;
    uint64_t shared_ns; /* when the users' shares were last set */
    uint64_t ssd_bytes; /* of all users */
    uint64_t pinned_bytes;
    uint64_t sampled_ns; /* when its jobs' times were */
    GQueue prefetches;   /* prefetched files, about in the order in which their time ends */
    GQueue excess;       /* gfids to evict, because their jobs are over their capacity */
    GQueue expired;      /* gfids that retention is to delete */

    uint64_t known_ns;        /* this brick's digests include every change up to this time */
    uint64_t others_known_ns; /* likewise, for the sums of the other bricks' digests */
    uint64_t ranked_by;       /* the placement policy */

    /* To list jobs, the brick hears of all for a while. Times are monotonic. */
    uint64_t wants_all_since_ns;
    uint64_t wants_all_until_ns;
    uint64_t demotes_until_ns; /* for so long, the brick shares in total-demotion-rate */
    uint64_t demoting_bricks;  /* how many do, once the aggregator has counted this one; else 0 */
    bool has_all_jobs;
};

void job_table_init(struct job_table *job_table);
void job_table_clear(struct job_table *job_table);

void job_table_configure(struct job_table *job_table, const struct sw_config *config);

struct job *job_table_find(const struct job_table *job_table, uint64_t id);

/* Adds the job if it is new, and then reads its record from the brick. */
struct job *job_table_job(struct job_table *job_table, const char *brick, struct sw_job_key key);

/*
 * Reads a directory's job record again. Returns true if only a failure was reported, so that its
 * files need not be assigned again.
 */
bool job_table_reread(struct job_table *job_table, const char *brick, struct sw_gfid directory);

/* Marks the job for evaluation. */
void job_touch(struct job *job);

/* Copies the digest. NULL means that the aggregator no longer sends one. */
void job_set_others(struct job *job, const struct digest *others);

/* It was registered, and its directory or record has been removed. So it will write no more. */
static inline bool
job_is_removed(const struct job *job)
{
    return job->owner == SW_ANY_OWNER;
}

const char *job_pattern(const struct job *job);

/* The pause that separates its versions. */
uint64_t job_gap_ns(const struct job_table *job_table, const struct job *job);

struct user *job_table_user(struct job_table *job_table, uint32_t uid);
struct project *job_table_project(struct job_table *job_table, uint32_t gid);

/* Updates each job's current burst and history from the scheduler's reply. */
void job_table_observe_bursts(struct job_table *job_table, const char *brick,
                              const struct sw_schedule_reply *queues);

#endif
