/*
 * The recovery translator runs in clients, directly above distribute and so below shard. There a
 * lost stripe and a lost unsharded file are the same thing: a piece that cannot be found.
 *
 * Calls go straight down while all is well. One that fails, or needs a decision first, becomes a
 * task on a thread that may block:
 *
 *   lost.c      answers for a lost piece, from what the coordinator knows and has fetched
 *   listing.c   adds lost inputs to their directory
 *   guard.c     keeps shard from taking a lost piece for a hole
 *   changes.c   tells the coordinator when an input changes
 *   questions.c passes users' questions on to it
 *
 * It has no options. The bricks' stamps say where the coordinator is.
 */
#ifndef SW_XLATORS_RECOVERY_RECOVERY_H
#define SW_XLATORS_RECOVERY_RECOVERY_H

#include "lib/recovery/gluster/labels.h"
#include "lib/recovery/protocol.h"
#include "xlators/common/thread_pool.h"

#define RECOVERY_IDLE_CHANNELS 16

struct recovery {
    xlator_t *xlator;
    struct sw_pool *pool;
    _Atomic bool stopping;
    _Atomic uint64_t events; /* bricks that came or went, plus one */

    pthread_mutex_t counting; /* held while the stamps are read */
    pthread_mutex_t lock;     /* guards the rest */
    struct sw_census census;
    uint64_t counted_events;
    uint64_t counted_ns;

    struct {
        struct sw_channel channel;
        uint64_t since_ns;
    } idle[RECOVERY_IDLE_CHANNELS];
    unsigned idle_count;
    uint64_t silent_since_ns; /* the coordinator has not answered from then */
    uint64_t silent_until_ns; /* to then */
};

struct task {
    struct sw_work work;
    struct recovery *recovery;
    struct sw_volume volume;
    call_stub_t *stub; /* resuming it sends the call down, with no further trap */
    void (*run)(struct task *task);
};

/* `run` must dispose of the stub, and the task is then freed. */
int task_start(call_stub_t *stub, inode_t *inode, void (*run)(struct task *task));

static inline inode_t *
stub_inode(const call_stub_t *stub)
{
    return stub->args.fd ? stub->args.fd->inode : stub->args.loc.inode;
}

static inline inode_t *
task_inode(const struct task *task)
{
    return stub_inode(task->stub);
}

/* Sends the call down, or fails it with a negative errno. */
static inline void
task_conclude(struct task *task, int rc)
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

/* The stamps as last read, and whether no brick has come or gone since. */
bool census_peek(struct recovery *recovery, struct sw_census *census);
bool census_is_settled(struct recovery *recovery);

/* Reads them again if a brick has come or gone, or they were last read before `since_ns`. */
struct sw_census census_get(const struct task *task, uint64_t since_ns);

/* Settled stamps are trusted until a brick comes or goes, and others for a moment. */
struct sw_census census_recent(const struct task *task);

#endif
