/* Finding out where a box is. Called without staged.lock. */
#ifndef SW_DAEMONS_STAGING_LOOKUP_H
#define SW_DAEMONS_STAGING_LOOKUP_H

#include "daemons/staging/catalog.h"
#include "daemons/staging/store.h"

typedef struct finding {
    GArray *fragments; /* of struct sw_fragment: what is in this node's memory, or in files */
    GPtrArray *held;   /* the pieces in memory, with a reference each */
    GArray *files;     /* of struct record */
    GArray *elsewhere; /* of struct record: what only another node's memory has */
    struct spillway_box missing; /* around all that nobody has; of no dimensions if there is none */
    uint64_t missing_elements;
    bool lacks_index; /* Redis is unreachable, so other nodes' memory was not considered */
} finding_t;

void finding_clear(struct finding *finding);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(finding_t, finding_clear)

void find_box(const struct shelf *shelf, const struct spillway_box *box, struct finding *finding);

/* Asks the nodes that have these records in memory to write them to the volume. */
void request_storing(const struct shelf *shelf, const GArray *records);

/* A variable's traits, from the catalog or else the volume. */
bool find_variable(const struct key *key, struct traits *traits);

/* The same from the volume, for the catalog too. Returns 0 or a negative errno. */
int reload_variable(const struct key *key, struct traits *traits);

/* As traits_claim, for the catalog too. */
bool claim_variable(const struct key *key, const struct traits *offered, bool sets_keep,
                    struct traits *traits, GError **error);

/* From all nodes: a version's records; and the numbers, in order, of a variable's versions in a
 * range. */
GArray *find_records(const struct shelf *shelf);
GArray *find_versions(const struct key *key, uint64_t first, uint64_t last);

#endif
