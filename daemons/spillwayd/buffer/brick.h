/* One attached brick. It lives as long as the connection to the translator does. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_BRICK_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_BRICK_H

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
};

/* Files that a command wants worked on, ahead of all that policy would choose. */
struct order {
    enum goal goal;
    GQueue waiting; /* of struct sw_gfid */
    unsigned running;
    uint64_t finished;
    uint64_t being_written;
    uint64_t failed;
    int first_error;
    struct sw_gfid first_failure;
    struct sw_gfid first_open;
};

/* Counts a thread's passes, so that others can wait for one that began after they asked. */
struct passes {
    uint64_t begun;
    uint64_t finished;
};

struct report_exchange {
    GArray *sent;
    uint64_t sent_ns;
    uint64_t read_ns;
};

struct brick {
    struct sw_hello self; /* these do not change */
    struct sw_pfs pfs;
    int control_fd;
    int wake_fd;
    GThread *watcher;

    GMutex lock; /* guards the rest */
    GCond changed;
    bool alive;
    struct index index;
    struct roster roster;
    struct sw_brick_stats stats;
    struct totals totals;
    struct history history;
    GQueue orders;
    GHashTable *to_publish; /* gfids that commands have drained, until the next asks for the tree */
    struct passes polls;    /* a pass finishes only when the index is complete */
    int work_error;         /* why work on a file last failed, until work succeeds */
    int recall_error;       /* likewise, for pinned and prefetched files */
    int remove_error;       /* likewise, for retention */
    unsigned demoting;      /* workers */
    uint64_t silence_ns;    /* of the one that has not reported for longest */
    struct sw_gfid over_quota; /* the last file that its owner's quota kept off the PFS */
    bool probing;              /* these two belong to status.c */
    int probe_error;
    uint64_t audit_due_ns; /* and this to task.c */
    uint64_t lost_files;   /* by the last audit */

    struct sw_device device; /* zero until it is calibrated */
    struct sw_load load;     /* the next five are set by control.c */
    struct sw_buffer buffer;
    struct sw_pace pace;
    uint64_t used_ns; /* when jobs last read or wrote */
    struct sw_schedule_reply queues;
    struct sw_schedule_request word; /* for the scheduler: the tickets, from exchange.c */

    /* For the replayer, in tree/. */
    bool is_replayer_woken;
    bool sweep_wanted;       /* a worker has died, perhaps in the middle of a copy */
    GArray *outrun_jobs;     /* ids of those that have just destroyed undrained revisions */
    GQueue publications;     /* that it has not seen yet */
    GArray *remote_members;  /* of struct member: other servers' bricks */
    int64_t clock_offset_ns; /* of Redis's clock from this server's */

    /* From the replayer. */
    struct volume_layout layout;
    GArray *reports;          /* of struct point_report; NULL until its first pass */
    GHashTable *conflicts;    /* gfid -> the place that someone else's file has */
    GHashTable *waiting_jobs; /* ids of those with changes that the PFS tree has yet to show */
    uint64_t replayed;        /* the journal before this has been read */
    uint64_t freed_copies;    /* that it has removed from the PFS */
    uint64_t backlog_length;  /* of that, what is still to be followed */
    int replay_error;         /* why part of it, or all, cannot be */
    struct sw_gfid replay_culprit;

    struct report_exchange report_exchange; /* belongs to that file's thread */

    GMutex mirror_lock; /* taken before the other; it and these two belong to mirror.c */
    struct totals mirrored;
    uint64_t mirror_token;
};

/* NULL if the brick is not running. */
struct brick *brick_attach(const char *path);

/* Stops the brick's threads and workers, and drops the reference that attaching gave. */
void brick_detach(struct brick *brick);

struct brick *brick_ref(struct brick *brick);
void brick_put(struct brick *brick);

/* Without the lock. */
void brick_load_device(struct brick *brick);

bool brick_is_alive(struct brick *brick);
void brick_wake(const struct brick *brick);
void brick_wake_replayer(struct brick *brick);

/* With the lock: waits for a change, for at most a quarter of a second. */
void brick_wait(struct brick *brick);

/* With the lock: waits until the index holds every change made before the call. */
bool brick_settle(struct brick *brick, uint64_t patience_ns);

#endif
