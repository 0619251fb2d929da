#include "lib/resilience/failure_domains.h"

#include "lib/common/hash.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-+@:/"

enum kind {
    KIND_HOST,
    KIND_BRICK,
    KIND_NAMED
};

struct entry {
    const char *name;
    size_t name_length;
    const char *domain;
    size_t domain_length;
};

/* Returns what follows the entry and its comma, or NULL if there is no entry. */
static const char *
next_entry(const char *text, struct entry *entry)
{
    entry->name = text;
    entry->name_length = strspn(text, NAME_CHARACTERS);
    if (entry->name_length == 0 || text[entry->name_length] != '=')
        return NULL;
    entry->domain = text + entry->name_length + 1;
    entry->domain_length = strspn(entry->domain, NAME_CHARACTERS);

    const char *end = entry->domain + entry->domain_length;
    if (entry->domain_length == 0 || (*end && *end != ','))
        return NULL;
    return end + (*end == ',');
}

bool
sw_domains_are_valid(const char *text)
{
    struct entry entry;

    if (strcasecmp(text, "host") == 0 || strcasecmp(text, "brick") == 0)
        return true;
    do
        text = next_entry(text, &entry);
    while (text && *text);
    return text != NULL;
}

/* How exactly the entry matches: 2 if it names the brick, 1 if its host, or else 0. */
static int
match_quality(const struct entry *entry, const struct sw_brick_location *site)
{
    size_t host = strlen(site->host);

    if (entry->name_length < host || strncasecmp(entry->name, site->host, host) != 0)
        return 0;
    if (entry->name_length == host)
        return 1;
    return entry->name[host] == ':' && entry->name_length == host + 1 + strlen(site->path) &&
                   strncmp(entry->name + host + 1, site->path, strlen(site->path)) == 0
               ? 2
               : 0;
}

bool
sw_domains_are_known(const char *text, const struct sw_brick_location *sites, unsigned count,
                     char *unknown, size_t size)
{
    for (struct entry entry; (text = next_entry(text, &entry));) {
        unsigned i = 0;

        while (i < count && match_quality(&entry, &sites[i]) == 0)
            i++;
        if (i == count) {
            (void)sw_format(unknown, size, "%.*s", (int)entry.name_length, entry.name);
            return false;
        }
    }
    return true;
}

static uint64_t
hash_without_case(enum kind kind, const char *text, size_t length)
{
    uint64_t hash = kind;

    for (size_t i = 0; i < length; i++)
        hash = sw_hash(hash, &(char){(char)tolower((unsigned char)text[i])}, 1);
    return hash;
}

void
sw_domains_assign(struct sw_brick_location *sites, unsigned count, const char *domains)
{
    for (struct sw_brick_location *site = sites; site < sites + count; site++) {
        const char *text = domains;
        int best = 0;

        site->domain = site->machine = hash_without_case(KIND_HOST, site->host, strlen(site->host));
        if (strcasecmp(domains, "brick") == 0)
            site->domain = sw_hash(site->machine + KIND_BRICK, site->path, strlen(site->path));
        for (struct entry entry; (text = next_entry(text, &entry));) {
            if (match_quality(&entry, site) > best) {
                best = match_quality(&entry, site);
                site->domain = hash_without_case(KIND_NAMED, entry.domain, entry.domain_length);
            }
        }
    }
}

unsigned
sw_domains_capacity(const struct sw_brick_location *sites, unsigned count, struct sw_code code)
{
    unsigned capacity = 0;

    for (unsigned i = 0; i < count; i++) {
        unsigned earlier = 0;

        for (unsigned j = 0; j < i; j++)
            earlier += sites[j].may_keep && sites[j].domain == sites[i].domain;
        capacity += sites[i].may_keep && earlier < sw_parity(code);
    }
    return capacity;
}

bool
sw_domains_allow_code(const struct sw_brick_location *sites, unsigned count, unsigned replicas,
                      struct sw_code code, char reason[SW_REASON_SIZE])
{
    struct sw_code_text name = sw_code_text(code);
    unsigned capacity = sw_domains_capacity(sites, count, code);

    if (code.n == 0)
        return true;
    if (code.n >= replicas * code.k)
        (void)sw_format(reason, SW_REASON_SIZE, "%s would save nothing over %u copies", name.text,
                        replicas);
    else if (code.n > count)
        (void)sw_format(reason, SW_REASON_SIZE, "%s needs %u bricks, and the volume has %u",
                        name.text, code.n, count);
    else if (capacity < code.n)
        (void)sw_format(
            reason, SW_REASON_SIZE,
            "%s may have only %u of its %u shards in one failure domain, and the volume's "
            "domains then have room for %u",
            name.text, sw_parity(code), code.n, capacity);
    else
        return true;
    return false;
}

bool
sw_domains_separate_replicas(const struct sw_brick_location *set, unsigned replicas)
{
    for (unsigned i = 1; i < replicas; i++) {
        if (set[i].domain != set[0].domain)
            return true;
    }
    return false;
}

/* The bricks chosen so far for a parity group's shards. */
struct group {
    const struct sw_brick_location *members[SW_MAX_SHARDS];
    unsigned count;
};

/* How many members are on the brick's host, or -1 if the brick may not join the group. */
static int
host_load(const struct group *group, const struct sw_brick_location *site, struct sw_code code)
{
    unsigned in_domain = 0;
    int on_machine = 0;

    for (unsigned i = 0; i < group->count; i++) {
        if (group->members[i] == site)
            return -1;
        in_domain += group->members[i]->domain == site->domain;
        on_machine += group->members[i]->machine == site->machine;
    }
    return in_domain < sw_parity(code) ? on_machine : -1;
}

static uint32_t
prune(const struct sw_brick_location *sites, unsigned count, struct sw_code code, uint32_t *holders,
      struct group *group)
{
    uint32_t pruned = 0;

    for (unsigned shard = 0; shard < code.n; shard++) {
        const struct sw_brick_location *site = sites;

        while (site < sites + count && site->id != holders[shard])
            site++;
        if (holders[shard] != 0 && site < sites + count && site->may_keep &&
            host_load(group, site, code) >= 0) {
            group->members[group->count++] = site;
        } else {
            holders[shard] = 0;
            pruned |= UINT32_C(1) << shard;
        }
    }
    return pruned;
}

uint32_t
sw_domains_prune_holders(const struct sw_brick_location *sites, unsigned count, struct sw_code code,
                         uint32_t *holders)
{
    return prune(sites, count, code, holders, &(struct group){0});
}

bool
sw_domains_choose_holders(const struct sw_brick_location *sites, unsigned count,
                          struct sw_code code, uint64_t seed, uint32_t *holders)
{
    struct group group = {0};
    uint32_t vacant = prune(sites, count, code, holders, &group);

    for (unsigned shard = 0; shard < code.n; shard++) {
        const struct sw_brick_location *best = NULL;
        uint64_t best_rank = UINT64_MAX;

        if (!(vacant >> shard & 1))
            continue;
        for (const struct sw_brick_location *site = sites; site < sites + count; site++) {
            int load = site->may_take ? host_load(&group, site, code) : -1;
            uint64_t rank =
                (uint64_t)load << 32 | (uint32_t)sw_hash(seed, &site->id, sizeof(site->id));

            if (load >= 0 && rank < best_rank) {
                best = site;
                best_rank = rank;
            }
        }
        if (!best)
            return false;
        group.members[group.count++] = best;
        holders[shard] = best->id;
    }
    return true;
}
