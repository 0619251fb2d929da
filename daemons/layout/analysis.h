/* From a file's trace to its patterns, and from those to the replicas that would pay. No I/O. */
#ifndef SW_DAEMONS_LAYOUT_ANALYSIS_H
#define SW_DAEMONS_LAYOUT_ANALYSIS_H

#include "lib/layout/cost_model.h"
#include "lib/layout/protocol.h"
#include "lib/layout/replica_index.h"

#include <glib.h>

enum verdict {
    VERDICT_ADVISED,
    VERDICT_NO_GAIN,
    VERDICT_IRREGULAR,
    VERDICT_COVERED,
    VERDICT_DID_NOT_PAY,
    VERDICT_TOO_LARGE,
};

/* What one process read, or one MPI-IO call. */
struct reading {
    struct sw_access whole; /* who and when; its pattern means nothing */
    GArray *patterns;       /* all of it, of struct sw_pattern */
    unsigned set;           /* those of one set are concurrent */

    enum verdict verdict;
    struct sw_replica replica; /* the part that is worth replicating, if any */
    unsigned first_server;     /* of its parts */
};

struct outlook {
    struct sw_costs costs;
    unsigned servers;
    uint64_t file_bytes;
    struct sw_lookup *existing;
    GHashTable *failures; /* replicas' keys, to their nanoseconds for each byte, as a double */
};

/* The time that it saves for each byte. */
double replica_worth(const struct sw_replica_header *header, uint64_t footprint_bytes);

/* Of struct reading: the advised first, by their saving for each byte. */
GPtrArray *analyse(const struct sw_access *accesses, size_t count, const struct outlook *outlook);

#endif
