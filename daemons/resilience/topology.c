#include "daemons/resilience/encoder.h"

#include "lib/common/hash.h"

#define LEAST_FREE_BYTES (16 * SW_MIB)
#define LEAST_FREE_SHARE 50 /* a brick takes no shard into its last fiftieth */
#define LOAD_MARGIN 20 /* loads count as equal within a quarter, plus these requests a second */

struct topology *
topology_now(void)
{
    struct topology *topology = g_new0(struct topology, 1);

    g_mutex_lock(&encoder.lock);
    topology->settings = encoder.settings;
    g_mutex_unlock(&encoder.lock);
    sw_peers_membership(encoder.peers, &topology->membership);
    topology->set = sw_membership_set_of(&topology->membership, encoder.id);
    for (unsigned i = 0; i < topology->membership.count; i++) {
        const struct sw_member *member = &topology->membership.members[i];
        bool stays = member->up && !member->leaving;
        uint64_t least = sw_max(LEAST_FREE_BYTES, member->status.capacity_bytes / LEAST_FREE_SHARE);

        topology->sites[i] =
            (struct sw_brick_location){member->host, member->path, member->status.id, stays,
                                       stays && member->status.free_bytes > least};
    }
    sw_domains_assign(topology->sites, topology->membership.count, topology->settings.domains);
    return topology;
}

uint64_t
topology_digest(const struct topology *topology)
{
    uint64_t digest = sw_hash(topology->settings.decoding +
                                  2 * (uint64_t)sw_membership_is_complete(&topology->membership),
                              &topology->settings.code, sizeof(topology->settings.code));

    for (unsigned i = 0; i < topology->membership.count; i++) {
        const struct sw_brick_location *site = &topology->sites[i];

        digest = sw_hash(digest + site->may_keep + 2 * (uint64_t)topology->membership.members[i].up,
                         &site->id, sizeof(site->id));
        digest = sw_hash(digest, &site->domain, sizeof(site->domain));
    }
    return digest;
}

bool
topology_is_least_loaded(const struct topology *topology)
{
    const struct sw_member *own = sw_membership_find(&topology->membership, encoder.id);

    for (unsigned i = 0; own && i < topology->membership.replicas; i++) {
        const struct sw_member *other = &topology->set[i];
        uint64_t load = other->status.requests_per_second;

        if (other->up && other->status.has_encoder &&
            load + load / 4 + LOAD_MARGIN < own->status.requests_per_second)
            return false;
    }
    return true;
}

unsigned
topology_ask_replicas(const struct topology *topology, const struct sw_message *message,
                      struct sw_call calls[SW_MAX_REPLICAS])
{
    unsigned count = 1;

    calls[0] = (struct sw_call){encoder.id, *message};
    for (unsigned i = 0; topology->set && i < topology->membership.replicas; i++) {
        if (topology->set[i].up && topology->set[i].status.id != encoder.id)
            calls[count++] = (struct sw_call){topology->set[i].status.id, *message};
    }
    sw_peers_call(encoder.peers, calls, count);
    return count;
}
