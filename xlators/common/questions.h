/*
 * Users' questions to the daemon. They cannot reach a server, but they can read an attribute
 * through their mount, and the brick then knows who asks. The call waits here for the daemon's next
 * poll and its answer.
 */
#ifndef SW_QUESTIONS_H
#define SW_QUESTIONS_H

#include "lib/format/control.h"
#include "xlators/common/gluster.h"

/* The caller frees the result, once it has been closed. */
struct sw_questions *sw_questions_create(const char *prefix);

/*
 * Returns whether the name has the prefix. If so it always replies in the end: with ESRCH if there
 * is no daemon, or no answer in time.
 */
bool sw_question_ask(struct sw_questions *questions, call_frame_t *frame, const inode_t *inode,
                     const char *name);

/* Hands over those that the daemon has not seen, and returns their number. */
uint32_t sw_questions_collect(struct sw_questions *questions,
                              struct sw_question taken[SW_POLL_QUESTIONS]);

void sw_question_answer(struct sw_questions *questions, uint64_t id, const char *text,
                        size_t length);

/* Fails those that were asked before the time. */
void sw_questions_expire(struct sw_questions *questions, uint64_t before_ns);

/* With no daemon polling, questions are refused at once. */
void sw_questions_close(struct sw_questions *questions);

#endif
