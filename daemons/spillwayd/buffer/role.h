/*
 * Work that one brick does for its whole volume. The brick holds a lease in Redis, and another
 * takes over once that has run out. Two can hold a role for a moment, so its work must be safe to
 * repeat.
 */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_ROLE_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_ROLE_H

#include "lib/buffer/tier_protocol.h"
#include "lib/program/redis.h"

struct role {
    bool is_held;
    uint64_t due_ns; /* of the next look at the lease */
};

/* Takes or renews the lease, if that is due. Returns false if Redis failed. */
bool role_update(struct role *role, redisContext *redis, const struct sw_hello *brick,
                 const char *name);

#endif
