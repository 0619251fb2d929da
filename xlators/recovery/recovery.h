/*
 * The recovery translator runs in clients, directly above distribute and so below shard. There a
 * lost stripe and a lost unsharded file are the same thing: a stripe file that cannot be found.
 *
 * Calls go straight down while all is well. One that fails, or needs a decision first, is held as a
 * task, on a thread that may block:
 *
 *   lost_files.c  answers for a lost stripe file, from what the coordinator knows and has fetched
 *   listing.c     adds lost inputs to their directory
 *   hole_check.c  keeps shard from taking a lost stripe file for a hole
 *   changes.c     tells the coordinator when an input changes
 *   silence.c     lets reads of inputs give up on a silent brick, while other calls wait for it
 *   queries.c     passes the `spillway` command's queries to the coordinator
 *
 * It has no options. The bricks' labels say where the coordinator is.
 */
#ifndef SW_XLATORS_RECOVERY_RECOVERY_H
#define SW_XLATORS_RECOVERY_RECOVERY_H

#include "lib/recovery/gluster/labels.h"
#include "lib/recovery/protocol.h"
#include "xlators/common/thread_pool.h"
#include "xlators/common/timer.h"

#define RECOVERY_IDLE_CHANNELS 16
#define WAITS_FOR_BRICKS "a reply from the bricks"

enum {
    MSG_MISPLACED = SW_LOG_RECOVERY_BASE + 1,
    MSG_BAD_LABEL,
    MSG_COORDINATOR_SILENT,
    MSG_NOT_RECOVERED,
    MSG_STRIPE_LOST,
    MSG_CHANGE_UNREPORTED,
};

struct recovery {
    xlator_t *xlator;
    struct sw_pool *pool;
    _Atomic bool stopping;
    _Atomic uint64_t brick_events; /* how often a brick came or went, plus one */

    struct sw_timer *timer; /* of the watchdogs */
    _Atomic bool is_ticking;
    bool should_probe_all;
    _Atomic unsigned silent_bricks;
    _Atomic uint64_t fast_failures; /* calls that the watchdogs have failed */

    pthread_mutex_t refresh_lock; /* held while the labels are read */
    pthread_mutex_t lock;         /* guards the rest */
    struct list_head tasks;
    struct sw_health health;
    uint64_t health_events; /* brick_events when that was read */
    uint64_t health_ns;

    struct {
        struct sw_channel channel;
        uint64_t since_ns;
    } idle[RECOVERY_IDLE_CHANNELS];
    unsigned idle_count;
    uint64_t silent_since_ns; /* the first and last of a run of unanswered requests */
    uint64_t silent_until_ns;
};

struct task {
    struct sw_work work;
    struct recovery *recovery;
    struct sw_volume volume;
    call_stub_t *stub; /* resuming it sends the call down, and its reply starts no second task */
    void (*run)(struct task *task);
    bool fails_fast;

    struct list_head link; /* the rest is for statedumps, since `run` frees the stub */
    glusterfs_fop_t fop;
    struct sw_gfid gfid; /* zero in a first lookup, and for a reply that is held */
    uint64_t since_ns;
    const char *_Atomic waits_for;
};

/* `run` must dispose of the stub, and the task is then freed. */
int task_start(call_stub_t *stub, inode_t *inode, void (*run)(struct task *task));

/* From now on, the task takes a silent brick for one that is down. Otherwise it waits for it. */
void task_fail_fast(struct task *task);

/* Adds a section for each task to a statedump. The caller has the translator's lock. */
void task_dump_all(struct recovery *recovery);

static inline inode_t *
stub_inode(const call_stub_t *stub)
{
    return stub->args.fd ? stub->args.fd->inode : stub->args.loc.inode;
}

static inline inode_t *
task_inode(struct task *task)
{
    return stub_inode(task->stub);
}

/* Sends the call down, or fails it with a negative errno. */
static inline void
task_resume_or_fail(struct task *task, int rc)
{
    if (rc < 0)
        call_unwind_error(task->stub, -1, -rc);
    else
        call_resume(task->stub);
}

/* Replies to the task's call. */
#define TASK_UNWIND(task, fop, ...)                                                                \
    do {                                                                                           \
        STACK_UNWIND_STRICT(fop, (task)->stub->frame, __VA_ARGS__);                                \
        call_stub_destroy((task)->stub);                                                           \
    } while (0)

/* The labels as last read, and whether no brick has come or gone since. */
bool health_get_cached(struct recovery *recovery, struct sw_health *health);
bool health_is_intact(struct recovery *recovery);

/* Reads them again if a brick has come or gone, or they were last read before `since_ns`. */
struct sw_health health_refresh(struct task *task, uint64_t since_ns);

/* An intact volume's labels are cached until a brick comes or goes, and others for 0.5 s. */
struct sw_health health_get(struct task *task);

#endif
