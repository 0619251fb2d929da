/*
 * A restarted brick has no file locks. When a client later changes its graph, it asks for those
 * that it had. Gluster's replication takes the answer "none" for an error, and the client then
 * fails all calls on that descriptor. So the answer becomes an empty list.
 */
#ifndef SW_XLATORS_BUFFER_SCHEDULER_LOST_LOCKS_H
#define SW_XLATORS_BUFFER_SCHEDULER_LOST_LOCKS_H

#include "xlators/common/calls.h"

SW_FOP(fgetxattr) lost_locks_fgetxattr;

#endif
