/*
 * The protocol between spillwayd and the scheduler translator: one exchange, repeated many times a
 * second, over a socket in the brick. Raise the version whenever a structure changes.
 */
#ifndef SW_BUFFER_SCHEDULER_PROTOCOL_H
#define SW_BUFFER_SCHEDULER_PROTOCOL_H

#include "lib/buffer/job.h"
#include "lib/buffer/policy/host_count.h"

#include <stddef.h>

#define SW_SCHEDULE_VERSION 3
#define SW_SCHEDULE_SOCKET "scheduler"
#define SW_MAX_BURSTS 256 /* jobs writing to one brick at once; any more go unscheduled */

/* What a job's first queued write waits for. */
enum sw_wait {
    SW_WAIT_NONE,
    SW_WAIT_TURN,
    SW_WAIT_DEVICE,
    SW_WAIT_PACE,
    SW_WAIT_COUNT
};

/* Times are Unix times. */
struct sw_burst {
    struct sw_job_key job;
    uint64_t began_ns; /* on this brick */
    uint64_t ticket_ns;
    uint64_t bytes;
    uint64_t spilled_bytes; /* of those */
    bool writing;           /* it has writes here, or had a moment ago */
    bool spilling;          /* and they go to the PFS */
    enum sw_wait wait;
    struct sw_hosts hosts;
};

struct sw_ticket {
    uint64_t job;
    uint64_t began_ns; /* identifies the burst */
    uint64_t ticket_ns;
    uint64_t level; /* see struct sw_turn */
};

struct sw_schedule_request {
    uint8_t version;
    uint64_t write_bytes_per_second; /* 0 is unlimited. It lapses unless it is repeated */
    uint64_t bypassing_job; /* its writes go to the PFS, and need not wait for the device; or 0 */
    uint32_t count;
    struct sw_ticket tickets[SW_MAX_BURSTS];
};

/* The totals run from the start of the brick process. */
struct sw_queue_stats {
    uint64_t queued_writes;
    uint64_t queued_bytes;
    uint64_t device_bytes;         /* let through, and not yet on the device */
    uint64_t total_overdue_writes; /* let through by max-wait or max-memory */
    uint64_t total_wait_ns;        /* that jobs have spent queued behind another */
    uint64_t total_bytes;          /* that have reached the device */
};

struct sw_schedule_reply {
    uint8_t version;
    struct sw_queue_stats stats;
    uint32_t count;
    struct sw_burst bursts[SW_MAX_BURSTS]; /* in the order of their turns */
};

/* Only the used part of each array is sent. */
static inline size_t
sw_schedule_request_size(const struct sw_schedule_request *request)
{
    return offsetof(struct sw_schedule_request, tickets) +
           request->count * sizeof(struct sw_ticket);
}

static inline size_t
sw_schedule_reply_size(const struct sw_schedule_reply *reply)
{
    return offsetof(struct sw_schedule_reply, bursts) + reply->count * sizeof(struct sw_burst);
}

#endif
