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

/* What one process read, or one pattern that it told in a hint. */
struct reader {
    struct sw_access origin; /* who read, and when; its pattern is not used */
    GArray *patterns;        /* all that it read, of struct sw_pattern */
    unsigned set;            /* readers of one set ran at the same time */

    enum verdict verdict;
    struct sw_replica replica; /* the proposed one, if any */
    unsigned first_server;     /* of its parts */
};

struct analysis_input {
    struct sw_costs costs;
    unsigned servers;
    uint64_t file_bytes;
    struct sw_replica_index *existing; /* the file's replicas */
    GHashTable *unpaid; /* replicas that did not pay: key -> ns per byte, as a double */
};

/* The predicted nanoseconds saved, for each byte that the replica takes. */
double analysis_saving_per_byte(const struct sw_replica_header *header, uint64_t footprint_bytes);

/* Returns struct reader items: the advised first, by their saving for each byte. */
GPtrArray *analysis_run(const struct sw_access *accesses, size_t count,
                        const struct analysis_input *input);

#endif
