#include "lib/resilience/membership.h"

const struct sw_member *
sw_membership_find(const struct sw_membership *roster, uint32_t id)
{
    for (unsigned i = 0; id != 0 && i < roster->count; i++) {
        if (roster->members[i].standing.id == id)
            return &roster->members[i];
    }
    return NULL;
}

bool
sw_membership_is_up(const struct sw_membership *roster, uint32_t id)
{
    const struct sw_member *member = sw_membership_find(roster, id);

    return member && member->up;
}

unsigned
sw_membership_up(const struct sw_membership *roster)
{
    unsigned up = 0;

    for (unsigned i = 0; i < roster->count; i++)
        up += roster->members[i].up;
    return up;
}

const struct sw_member *
sw_membership_set_of(const struct sw_membership *roster, uint32_t id)
{
    const struct sw_member *member = sw_membership_find(roster, id);

    return member ? member - (member - roster->members) % roster->replicas : NULL;
}

bool
sw_membership_is_complete(const struct sw_membership *roster)
{
    for (unsigned i = 0; i < roster->count; i++) {
        if (!roster->members[i].up || roster->members[i].standing.roster_digest != roster->digest)
            return false;
    }
    return roster->count > 0;
}

bool
sw_membership_expects_more(const struct sw_membership *roster)
{
    unsigned up = sw_membership_up(roster);

    for (unsigned i = 0; i < roster->count; i++) {
        if (roster->members[i].up && roster->members[i].standing.heard > up)
            return true;
    }
    return up == 0;
}

int
sw_membership_quorum_margin(const struct sw_membership *roster, const struct sw_member *set)
{
    int replicas = (int)roster->replicas;
    int up = 0;

    for (int i = 0; i < replicas; i++)
        up += set[i].up;

    int needed = roster->quorum == SW_QUORUM_AUTO    ? replicas / 2 + 1
                 : roster->quorum == SW_QUORUM_FIXED ? (int)sw_max(roster->quorum_count, 1)
                                                     : 1;
    if (roster->quorum == SW_QUORUM_AUTO && 2 * up == replicas && set[0].up)
        return 0;
    return up >= needed ? up - needed : -1;
}
