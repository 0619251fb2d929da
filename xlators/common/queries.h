/*
 * Users' queries to the daemon. They cannot reach a server, but they can read an attribute
 * through their mount, and the brick then knows who asks. The call waits here for the daemon's next
 * poll and its answer.
 */
#ifndef SW_XLATORS_COMMON_QUERIES_H
#define SW_XLATORS_COMMON_QUERIES_H

#include "lib/common/brick.h"
#include "lib/common/query.h"
#include "xlators/common/gluster.h"

/* The caller frees the result, once it has been closed. */
struct sw_queries *sw_queries_create(const char *prefix);

/*
 * Returns whether the name has the prefix. If so it always replies in the end: with ESRCH if there
 * is no daemon, or EINPROGRESS if that has not answered in time, as while it scans the brick.
 */
bool sw_query_ask(struct sw_queries *queries, call_frame_t *frame, const inode_t *inode,
                  const char *name);

/* Hands over those that the daemon has not seen, and returns their number. */
uint32_t sw_queries_collect(struct sw_queries *queries, struct sw_query taken[SW_POLL_QUERIES]);

void sw_query_answer(struct sw_queries *queries, uint64_t id, const char *text, size_t length);

/* Fails those that were asked before the time. */
void sw_queries_expire(struct sw_queries *queries, uint64_t before_ns);

/* For a statedump: one line for each query that waits. */
void sw_queries_dump(struct sw_queries *queries);

/* With no daemon polling, queries are refused at once. */
void sw_queries_close(struct sw_queries *queries);

#endif
