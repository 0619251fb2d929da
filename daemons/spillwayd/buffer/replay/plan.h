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

int plan_build(struct plan *plan, uint64_t deadline_ns);

/* The first phase that has steps left, or PHASE_DONE. */
enum phase plan_next_phase(const struct plan *plan);

/* Carries out that phase. It fails only for a step that later ones must not be shown without. */
int plan_apply(struct plan *plan, uint64_t deadline_ns);

/* Retires the changes that the PFS now shows. */
void plan_finish(struct plan *plan);

/*
 * Shows an object as it is now, ahead of its job's other changes, if all that it has is a new copy
 * or is a new directory. Returns TREE_NOT_IN_PLACE if it has to wait for a point.
 */
int plan_show_early(struct tree *tree, struct sw_gfid gfid, enum action how);

/* Shows an object that has no changes in the backlog, under all its names. */
int plan_show_again(struct tree *tree, struct sw_gfid gfid);

/*
 * After a point has failed: lets go of the job's removed files that the PFS never showed; or if
 * there are none, of up to `count` that it does, oldest first. Those are for a PFS that is full.
 */
void plan_free_space(struct tree *tree, uint64_t job, uint64_t count);

#endif
