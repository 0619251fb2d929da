/*
 * What the daemon answers users, who ask through their mounts. Each answer is a JSON object, with
 * an "error" member if the request is refused.
 *
 *   where         of a file: why it is where it is, and how much its owner may still pin
 *   prefetch      of a file: the same, after starting to bring it back
 *   jobs.AFTER    of any directory: the user's jobs whose ids follow AFTER, as many as fit
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_QUERIES_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_JOBS_QUERIES_H

#include "daemons/spillwayd/buffer/brick.h"

json_t *queries_answer(struct brick *brick, const struct sw_query *query);

/* Why a file's bytes went to the PFS, as users are told. */
const char *cause_text(enum cause cause);

/* A registered job's name, or else its owner's uid and its top directory. */
json_t *job_name(const struct brick *brick, const struct job *job);

/* False while the answer needs word from other bricks, which this asks for. Without the lock. */
bool queries_can_answer(struct brick *brick, const struct sw_query *query);

#endif
