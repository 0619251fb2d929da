#include "lib/buffer/policy/fair_share.h"

#include "lib/common/io.h"

#define HEADROOM 4 /* a burst may be a quarter larger than usual */

static size_t
count_in_project(const struct sw_share_claim *claims, size_t count, uint32_t project)
{
    size_t found = 0;

    for (size_t i = 0; i < count; i++)
        found += claims[i].project == project;
    return found;
}

static uint64_t
reserved_bytes(const struct sw_share_claim *claim)
{
    uint64_t expected = claim->expected_bytes + claim->expected_bytes / HEADROOM;

    return sw_min(claim->share_bytes, sw_max(claim->dirty_bytes, expected));
}

/*
 * Half of the brick is level 1, and each further level takes twice as much. So ordinary checkpoints
 * share a level and go one after another, and only a flood falls behind.
 */
static uint32_t
level_of(double bytes, uint64_t capacity_bytes)
{
    uint64_t halves = (uint64_t)(2 * bytes / (double)sw_max(capacity_bytes, 1));

    return halves == 0 ? 0 : 64 - (uint32_t)__builtin_clzll(halves);
}

void
sw_share_fairly(struct sw_share_claim *claims, size_t count, uint64_t capacity_bytes)
{
    size_t projects = 0;
    uint64_t all_reserved = 0;

    for (size_t i = 0; i < count; i++)
        projects += count_in_project(claims, i, claims[i].project) == 0;
    for (size_t i = 0; i < count; i++) {
        size_t users = count_in_project(claims, count, claims[i].project);

        claims[i].share_bytes = capacity_bytes / sw_max(projects * users, 1);
        claims[i].level = level_of(
            claims[i].recent_bytes * (double)(projects * users) / (double)count, capacity_bytes);
        all_reserved += reserved_bytes(&claims[i]);
    }
    for (size_t i = 0; i < count; i++)
        claims[i].limit_bytes =
            count == 1 ? UINT64_MAX : capacity_bytes - (all_reserved - reserved_bytes(&claims[i]));
}

/* Close to an exponential decay, for the short steps that it is used with. */
double
sw_share_decay(double bytes, double half_lives)
{
    static const double ln_2 = 0.693;

    return bytes / (1 + ln_2 * half_lives);
}
