/* Having every node do something, and hearing that it has. Called without staged.lock. */
#ifndef SW_DAEMONS_STAGING_BARRIER_H
#define SW_DAEMONS_STAGING_BARRIER_H

#include "daemons/staging/session.h"

/*
 * Nodes publish their puts a moment late. This returns once the index has all that came before it,
 * or after two seconds; so nothing is called missing that an application knows has been put. It
 * returns whether all nodes have answered.
 */
bool roll_call_sync(const struct session *session);

/* Returns once all nodes have written their memory to the volume. */
bool roll_call_backup(const struct session *session, uint64_t *nodes, uint64_t *pieces,
                      GError **error);

/* Answers another node's call, in the background. */
void roll_call_answer(const char *event);

#endif
