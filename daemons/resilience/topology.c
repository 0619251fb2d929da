#include "daemons/resilience/encoder.h"

#include "lib/common/hash.h"

#define LEAST_FREE_BYTES (16 * SW_MIB)
#define LEAST_FREE_SHARE 50 /* a brick takes no shard into its last fiftieth */

struct scene *
scene_now(void)
{
    struct scene *scene = g_new0(struct scene, 1);

    g_mutex_lock(&coder.lock);
    scene->settings = coder.settings;
    g_mutex_unlock(&coder.lock);
    sw_peers_roster(coder.peers, &scene->roster);
    scene->set = sw_membership_set_of(&scene->roster, coder.id);
    for (unsigned i = 0; i < scene->roster.count; i++) {
        const struct sw_member *member = &scene->roster.members[i];
        bool stays = member->up && !member->leaving;
        uint64_t least =
            sw_max(LEAST_FREE_BYTES, member->standing.capacity_bytes / LEAST_FREE_SHARE);

        scene->sites[i] = (struct sw_site){member->host, member->path, member->standing.id, stays,
                                           stays && member->standing.free_bytes > least};
    }
    sw_sites_locate(scene->sites, scene->roster.count, scene->settings.domains);
    return scene;
}

uint64_t
scene_digest(const struct scene *scene)
{
    uint64_t digest =
        sw_hash(scene->settings.decoding + 2 * (uint64_t)sw_membership_is_complete(&scene->roster),
                &scene->settings.code, sizeof(scene->settings.code));

    for (unsigned i = 0; i < scene->roster.count; i++) {
        const struct sw_site *site = &scene->sites[i];

        digest = sw_hash(digest + site->may_keep + 2 * (uint64_t)scene->roster.members[i].up,
                         &site->id, sizeof(site->id));
        digest = sw_hash(digest, &site->domain, sizeof(site->domain));
    }
    return digest;
}
