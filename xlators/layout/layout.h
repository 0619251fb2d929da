/*
 * The layout translator records how files are read, and serves reads from partial replicas. The
 * brick's layout builder (daemons/layout) decides which replicas there should be. A replica is only
 * a copy: it is durably removed before any change to its file is passed down. The design and the
 * lock order are in docs/design/layout.md.
 *
 *   reads.c          reads, clients' hints and users' queries
 *   invalidation.c   the fops that change a file
 *   read_leases.c    the clients that read parts without asking each time
 *   trace.c          who read what, in bounded memory
 *   store.c          the table of replicas; replica.c reads one
 *   space.c          the budget, and eviction for writes
 *   commands.c       the builder's requests, which build.c and calibration.c carry out
 */
#ifndef SW_XLATORS_LAYOUT_LAYOUT_H
#define SW_XLATORS_LAYOUT_LAYOUT_H

#include "lib/common/io.h"
#include "xlators/common/calls.h"
#include "xlators/common/endpoint.h"
#include "xlators/common/translator.h"
#include "xlators/layout/read_leases.h"
#include "xlators/layout/store.h"

struct layout {
    xlator_t *xlator;
    const struct sw_brick_identity *brick;
    int directory_fd;
    inode_table_t *_Atomic inodes; /* the server's table, known from the first read or hint */

    struct store *store;
    struct read_leases *leases;
    struct trace *trace;
    struct sw_queries *queries;
    struct sw_endpoint endpoint;

    /* Options. */
    _Atomic uint64_t activation;
    _Atomic uint64_t automatic;
    _Atomic uint64_t unused_ns;
    _Atomic uint64_t budget; /* as space_parse_budget gives it */

    _Atomic uint64_t free_percent;    /* of the brick that should stay free, as the builder says */
    _Atomic uint64_t unchecked_bytes; /* written since the free space was last measured */
    _Atomic uint64_t shortages;       /* how often that was too little */
    _Atomic uint64_t served_bytes;
};

/* clang-format off */
#define LAYOUT_EACH_FOP(X) \
    X(readv) X(getxattr) X(fgetxattr) X(writev) X(truncate) X(ftruncate) X(fallocate) X(discard) \
    X(zerofill) X(open) X(create) X(unlink) X(rename)
/* clang-format on */

#define LAYOUT_DECLARE_FOP(fop) SW_FOP(fop) layout_##fop;
LAYOUT_EACH_FOP(LAYOUT_DECLARE_FOP)
int layout_release(xlator_t *this, fd_t *fd);

extern const struct sw_protocol commands_protocol;

int space_parse_budget(const char *text, uint64_t *budget);
struct store_limits space_limits(const struct layout *layout);

/* Call before a write. If the brick is short of space, drops the least recently used replicas. */
void space_evict_for_write(struct layout *layout, uint64_t bytes);

int calibration_time_device(const struct layout *layout, struct sw_device_speed *device);

#endif
