/*
 * The scheduler translator: colliding checkpoints go one after another, instead of all slowly.
 *
 * It sits directly above io-threads and keeps one queue for each job. Only a few milliseconds'
 * worth of writes are at the device at a time, and whenever there is room for more, the job whose
 * turn is earliest fills it. What that job leaves unused goes to the next, so nothing idles.
 *
 *   fops.c        whose write it is, and which operations queue at all
 *   queue.c       which write goes next
 *   writeback.c   sends buffered writes on to the device, where the page cache would hide them
 *
 * spillwayd adds the order that all bricks share, and the pace that leaves room for demotion.
 * Without it each brick serves jobs in the order in which it saw them begin.
 */
#ifndef SW_XLATORS_BUFFER_SCHEDULER_SCHEDULER_H
#define SW_XLATORS_BUFFER_SCHEDULER_SCHEDULER_H

#include "lib/buffer/scheduler_protocol.h"
#include "lib/common/io.h"
#include "xlators/common/endpoint.h"
#include "xlators/common/thread_pool.h"
#include "xlators/common/timer.h"

#include <stdatomic.h>

/* Saves finding the job again for an owner's next new files in the same directory. */
struct cached_job {
    struct sw_job_key parent; /* with the owner */
    struct sw_job_key job;
    uint64_t job_found_ns;
};

struct scheduler {
    xlator_t *xlator;
    const char *brick;

    /* Options, which change at run time. */
    _Atomic uint64_t enabled;
    _Atomic uint64_t small_bytes;
    _Atomic uint64_t max_wait_ns;
    _Atomic uint64_t max_memory_bytes;
    _Atomic uint64_t turn_ns;

    pthread_mutex_t lock; /* guards the queue, the cached jobs and every file; only the timer's is
                             taken inside it */
    struct cached_job cached_jobs[64];
    struct queue *queue;
    struct sw_timer *timer; /* armed while anything is queued */
    struct sw_pool *pool;
    struct sw_endpoint endpoint;
};

/* An inode's context. */
struct file {
    struct sw_job_key job;
    uint64_t job_found_ns; /* 0 until the job is known */
    bool bypassed_ssd;     /* its last write went to the PFS */

    struct burst *burst; /* these two belong to queue.c */
    unsigned queued;

    uint64_t dirty_from; /* the rest belongs to writeback.c */
    uint64_t dirty_to;
    uint64_t dirty_bytes;
    uint64_t deferred_bytes; /* in that range too, but left for a later batch */
    uint64_t flushed_size;   /* these two are for a stripe file: see writeback_note_stripe */
    uint64_t filled_bytes;
    unsigned flushes;
    unsigned writers; /* descriptors that have had a buffered write */
    int fd;           /* the scheduler's own descriptor of the file, or -1 */
    int error;
};

#endif
