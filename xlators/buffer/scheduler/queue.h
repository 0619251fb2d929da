/*
 * The jobs' queues.
 *
 *   submit -> queued --- its turn, or overdue ---> under way -> finish -> cached -> landed
 *               |                                      |                              ^
 *               +-- client gone --> ENOTCONN           +------- direct I/O -----------+
 *
 * Bytes count against the device's window from when they are under way until they have landed.
 */
#ifndef SW_XLATORS_BUFFER_SCHEDULER_QUEUE_H
#define SW_XLATORS_BUFFER_SCHEDULER_QUEUE_H

#include "xlators/buffer/scheduler/scheduler.h"

struct request {
    struct list_head in_burst;
    struct list_head by_age; /* among the queued, or among those under way */
    call_stub_t *stub;
    struct file *file;
    struct burst *burst;
    uint64_t host; /* a hash of the client's host name */
    uint64_t offset;
    uint64_t bytes;    /* 0 for an operation that only keeps its place behind its file's writes */
    uint64_t since_ns; /* when it was queued, and then when it got under way */
    bool stalled;      /* so long under way that it must be waiting for something else */
    bool alone;        /* it began with no other job writing, and no pace */
};

int queue_start(struct scheduler *scheduler);

/* Fails what is queued. Writeback may still report to the queue until it is destroyed. */
void queue_stop(struct scheduler *scheduler);
void queue_destroy(struct scheduler *scheduler);

/* For a statedump: the bursts, and each queued call with the reason why it waits. */
void queue_dump(struct scheduler *scheduler);

/*
 * Takes a request from sw_allocate, and resumes its stub sooner or later. If it had bytes and was
 * scheduled, frame->local is then the request, which must be finished; otherwise NULL.
 */
void queue_submit(struct scheduler *scheduler, struct request *request);

/* Frees the request. `cached_bytes` of it are still to land. */
void queue_finish(struct scheduler *scheduler, struct request *request, uint64_t cached_bytes);
void queue_landed(struct scheduler *scheduler, uint64_t bytes);

/*
 * Until its fsync has ended, a job keeps others from filling the device's own queue, where each of
 * the fsync's steps would wait behind all that they wrote. NULL if there is nothing to end.
 */
struct burst *queue_begin_sync(struct scheduler *scheduler, const struct file *file);
void queue_end_sync(struct scheduler *scheduler, struct burst *burst);

/* Fails the queued requests of one client, or of all. */
void queue_abandon(struct scheduler *scheduler, const client_t *client);

/* Takes the daemon's word, unless that is NULL, and describes the queues. */
void queue_exchange(struct scheduler *scheduler, const struct sw_schedule_request *word,
                    struct sw_schedule_reply *reply);

#endif
