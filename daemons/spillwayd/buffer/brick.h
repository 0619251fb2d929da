/* One attached brick. It lives as long as the connection to the translator does. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_BRICK_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_BRICK_H

#include "daemons/spillwayd/buffer/catalog.h"
#include "daemons/spillwayd/buffer/history.h"
#include "daemons/spillwayd/buffer/jobs/job_table.h"
#include "daemons/spillwayd/buffer/topology.h"
#include "daemons/spillwayd/daemon.h"
#include "lib/buffer/mover_protocol.h"
#include "lib/buffer/pfs/hidden_directory.h"
#include "lib/common/io.h"

/* Bytes since the brick was attached. */
struct totals {
    uint64_t written;
    uint64_t direct;
    uint64_t demoted;
    uint64_t freed;
    uint64_t trimmed;
    uint64_t demoting_ns; /* during which a file was being demoted */
};

/* Files that a command such as `drain` wants worked on, ahead of those that policy chooses. */
struct work_queue {
    enum goal goal;
    GQueue waiting; /* of struct sw_gfid */
    unsigned running;
    uint64_t finished;
    uint64_t being_written;
    uint64_t failed;
    int first_error;
    struct sw_gfid first_failure;
    struct sw_gfid first_open;
    const _Atomic bool *cancelled;
    GHashTable *errors; /* gfid -> the positive errno of each file that has failed; or NULL */
};

/* Counts a thread's passes, so that others can wait for one that began after they asked. */
struct passes {
    uint64_t begun;
    uint64_t finished;
};

/* What the aggregator has last said of the volume's consistency points. */
struct remote_reports {
    GArray *sums;            /* a report for each of this brick's jobs; NULL if nothing was heard */
    GArray *members;         /* the running bricks' ids, by position */
    uint64_t heard_ns;       /* monotonic */
    int64_t clock_offset_ns; /* of Redis's clock from this server's */
};

static inline void
remote_reports_clear(struct remote_reports *remote)
{
    g_clear_pointer(&remote->sums, g_array_unref);
    g_clear_pointer(&remote->members, g_array_unref);
}

struct brick {
    struct sw_hello self; /* the members before `lock` do not change */
    struct sw_pfs pfs;
    int control_fd;
    int wake_fd;
    GThread *poller;

    GMutex lock; /* guards the rest */
    GCond changed;
    bool alive;
    struct index index;
    struct catalog *catalog; /* the stubs that the index lacks; or NULL */
    GQueue suspect_stubs;    /* gfids of those whose copies cannot serve */
    struct job_table job_table;
    struct sw_brick_stats stats;
    struct totals totals;
    struct history history;
    GQueue work_queues;
    /* gfids that commands have drained, kept for the GOAL_PUBLISH task that follows */
    GHashTable *to_publish;
    struct passes polls;       /* a pass finishes only when the index is complete */
    uint64_t indexed_ns;       /* the index has every change up to this Unix time */
    int work_error;            /* of the last failed demotion or eviction, until work succeeds */
    int recall_error;          /* likewise, for pinned and prefetched files */
    int remove_error;          /* likewise, for retention */
    unsigned demoting;         /* demoters that are busy */
    uint64_t silence_ns;       /* the longest that a demoting mover has gone without reporting */
    struct sw_gfid over_quota; /* the last file that its owner's quota kept off the PFS */
    uint64_t reaped; /* stats.removed_striped_files, when their stripes were last removed */
    bool probing;    /* status.c is waiting for the PFS to open */
    int probe_error;
    uint64_t fsck_due_ns; /* used only by the maintenance thread, without the lock */
    uint64_t lost_files;  /* as of the last fsck */

    struct sw_device device; /* zero until it is calibrated */
    struct sw_load load;     /* controller.c sets this and the next five */
    struct sw_buffer buffer;
    struct sw_pace pace;
    uint64_t cache_floor_bytes;
    uint64_t used_ns; /* when jobs last read or wrote */
    struct sw_schedule_reply scheduler;
    /* what the scheduler is told next; tickets.c sets the tickets */
    struct sw_schedule_request schedule;

    /* For the replayer. */
    bool is_replayer_woken;
    bool sweep_wanted;        /* a mover has died, perhaps in the middle of a copy */
    GArray *overwriting_jobs; /* ids of jobs that have just destroyed undrained revisions */
    GQueue drain_barriers; /* commands that wait for the PFS tree, until the replayer takes them */
    struct remote_reports remote;

    /* From the replayer. */
    struct volume_topology topology;
    GArray *reports;           /* of struct point_report; NULL until its first pass */
    uint64_t reported_ns;      /* the Unix time as of which those leave out no job */
    uint64_t next_question_ns; /* the replayer's: before this, its importer counts as unreachable */
    GHashTable *conflicts;     /* gfid -> its dentry, which someone else's file has on the PFS */
    /* id of a job with changes that the PFS tree has yet to show -> when the oldest was read */
    GHashTable *waiting_jobs;
    uint64_t replayed;       /* journal entries below this number have been read */
    uint64_t freed_copies;   /* copies that the replayer has removed from the PFS */
    uint64_t backlog_length; /* entries that have been read but not yet applied */
    int replay_error;        /* why an entry, or the whole journal, cannot be applied */
    struct sw_gfid replay_failed_gfid;
    /* When it last ended a step or a pass; 0 while it starts. It needs no lock. */
    _Atomic uint64_t replayer_active_ns;

    /* Each is used only by the Redis thread of that name, without the lock. */
    struct exchange *exchange;
    struct report_exchange *report_exchange;
    uint64_t tickets_ns;

    GMutex redis_index_lock; /* taken before `lock`; it guards the next two */
    struct totals redis_totals;
    uint64_t redis_index_token;
};

/* NULL if the brick is not running. */
struct brick *brick_attach(const char *path);

/* Stops the brick's threads and movers, and drops the reference that attaching gave. */
void brick_detach(struct brick *brick);

struct brick *brick_ref(struct brick *brick);
void brick_unref(struct brick *brick);

/* Without the lock: reads the brick's calibration into `device`. */
void brick_load_device(struct brick *brick);

bool brick_is_alive(struct brick *brick);
void brick_wake(const struct brick *brick);
void brick_wake_replayer(struct brick *brick);

/* With the lock: waits for a change, for at most a quarter of a second. */
void brick_wait(struct brick *brick);

/* With the lock: waits until the index holds every change made before the call. */
bool brick_await_index(struct brick *brick, uint64_t timeout_ns);

#endif
