/* Failure domains: which bricks fail together, and where a stripe's shards may therefore go. */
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

/* Whether every NAME in a valid text is that of some site. If not, copies out one that is not. */
struct sw_site;
bool sw_domains_are_known(const char *text, const struct sw_site *sites, unsigned count,
                          char *unknown, size_t size);

/* A brick. */
struct sw_site {
    const char *host;
    const char *path;
    uint32_t id;
    bool may_keep;   /* a shard that it has */
    bool may_take;   /* a new one */
    uint64_t domain; /* these two are set by sw_sites_locate */
    uint64_t machine;
};

void sw_sites_locate(struct sw_site *sites, unsigned count, const char *domains);

/* How many shards the sites can hold with no more in one domain than the code can lose. */
unsigned sw_sites_room(const struct sw_site *sites, unsigned count, struct sw_code code);

/* Returns false, with the reason, if a volume of these sites cannot use the code. */
#define SW_REASON_SIZE 240
bool sw_code_suits(const struct sw_site *sites, unsigned count, unsigned replicas,
                   struct sw_code code, char reason[SW_REASON_SIZE]);

/* Whether a replica set would outlive any one domain. */
bool sw_sites_are_apart(const struct sw_site *set, unsigned replicas);

/* Sets to 0 the holders that may not keep their shards. Returns those, a bit for each. */
uint32_t sw_holders_prune(const struct sw_site *sites, unsigned count, struct sw_code code,
                          uint32_t *holders);

/* Prunes, and chooses a holder for each that is 0: on hosts that have the fewest, and by the seed.
 */
bool sw_holders_choose(const struct sw_site *sites, unsigned count, struct sw_code code,
                       uint64_t seed, uint32_t *holders);

#endif
