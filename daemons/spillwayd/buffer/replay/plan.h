/* The steps that take one job's part of the PFS tree to a consistency point, on one brick. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_PLAN_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_PLAN_H

#include "daemons/spillwayd/buffer/replay/backlog.h"
#include "daemons/spillwayd/buffer/replay/reports.h"

/* The functions that take a deadline (monotonic) return this if there is more to do. */
#define PLAN_UNFINISHED 1

struct plan;

struct plan *plan_create(struct tree *tree, uint64_t job, uint64_t time_ns);
void plan_free(struct plan *plan);

/* Works out the steps. */
int plan_build(struct plan *plan, uint64_t deadline_ns);

/* The first phase that has steps left, or PHASE_DONE. */
enum phase plan_next_phase(const struct plan *plan);

/* Applies that phase. It fails only if a step fails that later phases depend on. */
int plan_apply(struct plan *plan, uint64_t deadline_ns);

/* Retires the changes that the PFS now shows. */
void plan_finish(struct plan *plan);

#endif
