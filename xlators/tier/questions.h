/*
 * Users' questions to the daemon. They cannot reach a server, but they can read an attribute
 * through their mount, and the brick then knows who asks. The call waits here, in a stub, for the
 * daemon's next poll and its answer.
 */
#ifndef TIER_QUESTIONS_H
#define TIER_QUESTIONS_H

#include "xlators/tier/tier.h"

int tier_questions_start(struct tier *tier);

/* Always replies in the end: with ESRCH if there is no daemon, or no answer in time. */
void tier_question_ask(call_frame_t *frame, const inode_t *inode, const char *name);

/* Moves unseen questions into the poll. */
void tier_questions_collect(struct tier *tier, struct sw_poll *poll);

void tier_question_answer(struct tier *tier, uint64_t id, const char *text, size_t length);

/* Fails those that were asked before the time. */
void tier_questions_expire(struct tier *tier, uint64_t before_ns);

/* With no daemon polling, questions are refused at once. */
void tier_questions_close(struct tier *tier);

#endif
