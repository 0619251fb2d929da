/* Gluster's headers, in an order that compiles, and what every translator checks about them. */
#ifndef SW_XLATORS_COMMON_GLUSTER_H
#define SW_XLATORS_COMMON_GLUSTER_H

#include <glusterfs/xlator.h>

#include <glusterfs/call-stub.h>
#include <glusterfs/checksum.h>
#include <glusterfs/defaults.h>
#include <glusterfs/glusterfs-acl.h>
#include <glusterfs/statedump.h>

/*
 * Gluster's structures change with its version and build options, and a mismatch corrupts memory
 * silently. Call this first in init: it logs the cause and returns -1 on any that it can see.
 */
int sw_check_gluster_build(xlator_t *this);

/* For mem_acct_init: Gluster's own allocations on our behalf are accounted to us. */
int sw_init_accounting(xlator_t *this);

/* What fd_ctx_get or a relative finds, or 0. Gluster 11 returns that, and brought the macro. */
#ifdef fd_ctx_get_ptr
#define SW_FD_CONTEXT(call, fd, xlator) call(fd, xlator)
#else
#define SW_FD_CONTEXT(call, fd, xlator)                                                            \
    ({                                                                                             \
        uint64_t found_context = 0;                                                                \
        call(fd, xlator, &found_context) == 0 ? found_context : 0;                                 \
    })
#endif

/* The pid of calls that a translator makes for itself. Gluster's own internal ones are above it. */
#define SW_OWN_PID (-64)

/* In a reply's xdata: the write went past the brick's device, so there is no need to queue more. */
#define SW_ELSEWHERE_KEY "spillway.elsewhere"

/* In a discard's xdata: a layer above keeps those bytes now, so the file has not changed. */
#define SW_VACATE_KEY "spillway.vacate"

#endif
