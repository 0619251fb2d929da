/* The demotion controller: how a device's time is split between checkpoints and demotion. */
#ifndef SW_BUFFER_POLICY_DEMOTION_RATE_H
#define SW_BUFFER_POLICY_DEMOTION_RATE_H

#include "lib/buffer/policy/capacity.h"
#include "lib/buffer/policy/forecast.h"
#include "lib/buffer/policy/tiering.h"

/* While no job writes, every policy demotes at full speed. They differ while jobs write. */
enum sw_demotion_policy {
    SW_ADAPTIVE,  /* by each job's next checkpoint, where those are known; else by the load */
    SW_PATTERNS,  /* by the predicted load and the plan for it */
    SW_STATIC,    /* fully, once nine tenths of the buffer are undrained */
    SW_MAX_BW,    /* only while writes are stalled for room */
    SW_MAX_EFF,   /* fully, always */
    SW_DEDICATED, /* as SW_MAX_BW, and each job has a fixed share of the buffer: see placement.h */
};

/* The settings' names for those, in the same order. */
#define SW_DEMOTION_POLICIES "|adaptive|patterns|static|maxbw|maxeff|dedicated|"
#define SW_DEMOTION_POLICY_HELP "adaptive, patterns, static, maxbw, maxeff or dedicated"

struct sw_controller_input {
    const struct sw_device *device; /* NULL until it has been measured */
    struct sw_buffer buffer;
    uint64_t fixed_bytes; /* of the buffer, which neither demotion nor eviction frees */
    struct sw_load load;
    bool writing;                      /* jobs are using much of the device */
    bool writing_direct;               /* a job is writing straight to the PFS */
    bool can_demote;                   /* there is a closed, undrained file */
    const struct sw_arrival *arrivals; /* sorted */
    size_t arrival_count;
};

enum sw_urgency {
    SW_DEMOTE_WHEN_QUIET, /* as sw_should_demote says */
    SW_DEMOTE_NOW,
    SW_DEMOTE_LATER,
};

struct sw_pace {
    enum sw_urgency urgency;
    int pattern; /* of the predicted load; 0 if that or the device is unknown */
    uint64_t demote_bytes_per_second; /* 0 is unlimited */
    uint64_t write_bytes_per_second;
};

struct sw_pace sw_pace(enum sw_demotion_policy policy, const struct sw_tiering *tiering,
                       const struct sw_controller_input *input);

/* A job that is writing, or queued to. */
struct sw_bypass_candidate {
    double bytes; /* that it has left, or 0 if that is not known */
    double failures_per_second;
};

/*
 * Chooses a job to write straight to the PFS. If the buffer is going to overflow, the PFS must take
 * that many bytes anyway, and taking them from a queued job costs the device nothing. `candidates`
 * are in the scheduler's order. Returns the index of the one least likely to fail among those that
 * would finish sooner on the PFS, or `count`.
 */
size_t sw_choose_bypass(enum sw_demotion_policy policy, const struct sw_controller_input *input,
                        const struct sw_bypass_candidate *candidates, size_t count);

/* The free space that imminent checkpoints will need before eviction could catch up. */
uint64_t sw_bytes_due(enum sw_demotion_policy policy, const struct sw_controller_input *input);

#endif
