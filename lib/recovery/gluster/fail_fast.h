/*
 * Fail-fast calls. The watchdog translator above each brick's connection fails these with ENOTCONN
 * while its brick is silent. All other calls wait for as long as Gluster lets them.
 */
#ifndef SW_RECOVERY_GLUSTER_FAIL_FAST_H
#define SW_RECOVERY_GLUSTER_FAIL_FAST_H

#include <glusterfs/xlator.h>

#include <glusterfs/syncop.h>

/* A call stack is marked by this flag, or by the lock owner: a syncop can be given no flags. */
#define SW_FAIL_FAST_FLAG (UINT32_C(1) << 31)
#define SW_FAIL_FAST_OWNER "spillway fail-fast"

static inline bool
sw_fails_fast(const call_stack_t *stack)
{
    return (stack->flags & SW_FAIL_FAST_FLAG) ||
           (stack->lk_owner.len == sizeof(SW_FAIL_FAST_OWNER) &&
            memcmp(stack->lk_owner.data, SW_FAIL_FAST_OWNER, sizeof(SW_FAIL_FAST_OWNER)) == 0);
}

/* Applies to this thread's blocking calls from now on. */
static inline void
sw_sync_fail_fast(bool fails_fast)
{
    gf_lkowner_t owner = {fails_fast ? sizeof(SW_FAIL_FAST_OWNER) : 0, SW_FAIL_FAST_OWNER};

    (void)syncopctx_setfslkowner(&owner);
}

#endif
