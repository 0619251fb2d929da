/* Failure domains: which bricks fail together, and so where a parity group's shards may go. */
#ifndef SW_RESILIENCE_FAILURE_DOMAINS_H
#define SW_RESILIENCE_FAILURE_DOMAINS_H

#include "lib/resilience/reed_solomon.h"

/*
 * The admin's text is "host", "brick", or a list of NAME=DOMAIN between commas, where NAME is a
 * host or HOST:/PATH. A host that the list leaves out is a domain by itself. Case does not matter,
 * except in a path.
 */
#define SW_DOMAINS_EXPECTED "host, brick, or a list such as s1=rack1,s2=rack1,s3=rack2"
bool sw_domains_are_valid(const char *text);

/*
 * Whether every NAME in a valid text matches a brick. If not, `unknown` gets the first that fails.
 */
struct sw_brick_location;
bool sw_domains_are_known(const char *text, const struct sw_brick_location *sites, unsigned count,
                          char *unknown, size_t size);

/* A brick, as the placement of shards sees it. */
struct sw_brick_location {
    const char *host;
    const char *path;
    uint32_t id;
    bool may_keep;   /* the shards that it has */
    bool may_take;   /* new shards */
    uint64_t domain; /* hashes of the domain's and the host's names */
    uint64_t machine;
};

void sw_domains_assign(struct sw_brick_location *sites, unsigned count, const char *domains);

/* How many shards of a group the bricks can hold, with no more in a domain than it has parity. */
unsigned sw_domains_capacity(const struct sw_brick_location *sites, unsigned count,
                             struct sw_code code);

/* Returns false, with the reason, if a volume of these bricks cannot use the code. */
#define SW_REASON_SIZE 240
bool sw_domains_allow_code(const struct sw_brick_location *sites, unsigned count, unsigned replicas,
                           struct sw_code code, char reason[SW_REASON_SIZE]);

/* Whether the replica set would survive the failure of any one domain. */
bool sw_domains_separate_replicas(const struct sw_brick_location *set, unsigned replicas);

/* Sets to 0 each holder that may not keep its shard. Returns a bit for each of those shards. */
uint32_t sw_domains_prune_holders(const struct sw_brick_location *sites, unsigned count,
                                  struct sw_code code, uint32_t *holders);

/* Prunes, then fills each gap from the host with the fewest shards. The seed breaks ties. */
bool sw_domains_choose_holders(const struct sw_brick_location *sites, unsigned count,
                               struct sw_code code, uint64_t seed, uint32_t *holders);

#endif
