/* Gluster's headers, in an order that compiles, and what every translator checks about them. */
#ifndef SW_XLATORS_COMMON_GLUSTER_H
#define SW_XLATORS_COMMON_GLUSTER_H

#include "lib/common/lock.h"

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

/* What a statedump tells apart in a translator's memory. */
enum sw_memory_type {
    sw_mt_state = gf_common_mt_end + 1, /* lasts as long as the translator */
    sw_mt_file,                         /* belongs to an inode or a descriptor */
    sw_mt_call,                         /* belongs to a call or to background work */
    sw_mt_buffer,
    sw_mt_end,
};

/* GF_CALLOC, accounted to the translator whichever one is current. Release it with GF_FREE. */
void *sw_allocate(xlator_t *this, enum sw_memory_type type, size_t bytes);

/*
 * Log messages' ids. Each translator numbers its own from its base, above all of Gluster's. Admins
 * match on them, so add new ones at the end, and never reuse one.
 */
enum {
    SW_LOG_COMMON_BASE = 200000,
    SW_LOG_WRONG_BUILD,
    SW_LOG_START_FAILED,
    SW_LOG_BAD_OPTION,
    SW_LOG_SNAPSHOT_REFUSED,
    SW_LOG_BRICK_IS_COPY,

    SW_LOG_OFFLOAD_BASE = 201000,
    SW_LOG_TIER_BASE = 202000,
    SW_LOG_RESILIENCE_BASE = 203000,
    SW_LOG_RECOVERY_BASE = 204000,
    SW_LOG_LAYOUT_BASE = 205000,
    SW_LOG_STRIPE_BASE = 206000,
    SW_LOG_WATCHDOG_BASE = 207000,
};

#define sw_log(this, level, id, ...) gf_msg((this)->name, GF_LOG_##level, 0, id, __VA_ARGS__)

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

/* In a reply's xdata: the write went straight to the PFS, so there is no need to queue more. */
#define SW_BYPASSED_SSD_KEY "spillway.elsewhere"

/* In a discard's or write's xdata: a layer above moves those bytes, and the file is unchanged. */
#define SW_CONTENT_KEPT_KEY "spillway.vacate"

#endif
