/*
 * The simulator. Data moves as a fluid, at rates that hold from one event to the next. Every
 * decision is made by lib/buffer/policy, from the same inputs that spillwayd gives it.
 *
 *   simulation.c  jobs, their checkpoints and failures, and the queue of events
 *   server.c      one buffer with its device and its share of the PFS
 */
#ifndef SW_CLI_SIMULATOR_SIMULATION_H
#define SW_CLI_SIMULATOR_SIMULATION_H

#include "cli/simulator/scenario.h"

/* Sums over the measured periods. Latency is queue wait, stall for free space and transfer. */
struct outcome {
    uint64_t checkpoints;
    uint64_t stalled_checkpoints;
    double latency_seconds;
    double wait_seconds;
    double stall_seconds;
    double worst_seconds; /* not a sum */
    double written_bytes;
    double direct_bytes;
    uint64_t restarts;
    uint64_t hits; /* restarts that found the whole checkpoint on SSD */

    /* Bounds on those: see docs/reference/simulator.md. */
    uint64_t hits_knowing_rates;
    uint64_t hits_knowing_failures;
};

/* Adds one run's results to the outcome. */
void simulation_run(const struct scenario *scenario, uint64_t seed, struct outcome *outcome);

/* The rest is for simulation.c and server.c. Times are in seconds. */

struct event {
    double time;
    GSequenceIter *position; /* NULL unless it is scheduled */
    void (*handle)(struct event *event);
};

struct simulation {
    const struct scenario *scenario;
    struct outcome *outcome;
    GRand *random;
    GSequence *events;
    double now;
    double measured_from;
    double end; /* no checkpoint begins after it */
    struct belady *belady;
};

/* Moves the event, or with INFINITY cancels it. */
void simulation_schedule(struct simulation *sim, struct event *event, double time);
uint64_t simulation_ns(const struct simulation *sim);

/* A job's share of one of the servers that it is striped over. */
struct share {
    struct job *job;
    struct server *server;
    struct file *current; /* its part of the newest whole checkpoint, while that is on SSD */
    struct file *next;    /* likewise, of the one being written */
    double dirty_bytes;

    double ssd_left; /* bytes of `next` that are still to be written to the SSD, */
    double pfs_left; /* and to the PFS */
    double wait_seconds;
    double stall_seconds;
};

struct job {
    struct event checkpoint;
    struct event failure;
    struct simulation *sim;
    uint64_t number;
    double interval;
    double due; /* of its last checkpoint */
    double began;
    double failures_per_second;
    bool is_among_riskiest; /* as many jobs are as the servers hold checkpoints */
    bool can_restart;
    double used; /* when its newest checkpoint was completed, or last read */
    uint64_t unfinished_shares;
    struct sw_burst_history burst_history; /* the bytes are one share's */
    uint64_t period_ns;                    /* as learned */
    struct share *shares;
};

/* The share has been written. */
void simulation_share_done(struct share *share);

struct server *server_create(struct simulation *sim);
void server_destroy(struct server *server);
void server_add(struct server *server, struct share *share);
void server_write(struct share *share, double bytes);

/* The job's checkpoint is whole: `next` supersedes `current`. */
void server_promote(struct share *share);

/* A restart reads the share. Returns whether it is on SSD. */
bool server_read(struct share *share);

#endif
