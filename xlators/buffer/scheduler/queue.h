/*
 * The jobs' queues.
 *
 *   submit -> queued --- its turn, or overdue ---> in flight -> finish -> cached -> written back
 *               |                                      |                                 ^
 *               +-- client gone --> ENOTCONN           +--------- direct I/O ------------+
 *
 * The window limits the bytes that are in flight or cached, and so not yet on the device. A burst
 * is one job's writes, from the first until a pause.
 */
#ifndef SW_XLATORS_BUFFER_SCHEDULER_QUEUE_H
#define SW_XLATORS_BUFFER_SCHEDULER_QUEUE_H

#include "xlators/buffer/scheduler/scheduler.h"

struct request {
    struct list_head in_burst;
    struct list_head by_age; /* among the queued, or among those in flight */
    call_stub_t *stub;
    struct file *file;
    struct burst *burst;
    uint64_t host; /* a hash of the client's host name */
    uint64_t offset;
    uint64_t bytes; /* 0 for an operation that only keeps its place behind its file's writes */
    uint64_t unwritten_bytes; /* of those, at its end: a lease's grant is seldom used up */
    uint64_t since_ns;        /* when it was queued, and then when it was dispatched */
    bool stalled;             /* in flight for so long that it cannot be waiting for the device */
    bool alone;               /* dispatched with no other job writing, and no rate limit */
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

/* Frees the request. `cached_bytes` of it are not on the device yet. */
void queue_finish(struct scheduler *scheduler, struct request *request, uint64_t cached_bytes);
void queue_written_back(struct scheduler *scheduler, uint64_t bytes);

/*
 * Until its fsync has ended, a job keeps others from filling the device's own queue, where each of
 * the fsync's steps would wait behind all that they wrote. NULL if there is nothing to end.
 */
struct burst *queue_begin_sync(struct scheduler *scheduler, const struct file *file);
void queue_end_sync(struct scheduler *scheduler, struct burst *burst);

/* Fails the queued requests of one client, or of all. */
void queue_fail_requests(struct scheduler *scheduler, const client_t *client);

/* Applies spillwayd's order and rate limit, unless the request is NULL, and reports the queues. */
void queue_exchange(struct scheduler *scheduler, const struct sw_schedule_request *request,
                    struct sw_schedule_reply *reply);

#endif
