#include "lib/resilience/membership.h"

const struct sw_member *
sw_membership_find(const struct sw_membership *membership, uint32_t id)
{
    for (unsigned i = 0; id != 0 && i < membership->count; i++) {
        if (membership->members[i].status.id == id)
            return &membership->members[i];
    }
    return NULL;
}

bool
sw_membership_is_up(const struct sw_membership *membership, uint32_t id)
{
    const struct sw_member *member = sw_membership_find(membership, id);

    return member && member->up;
}

unsigned
sw_membership_up(const struct sw_membership *membership)
{
    unsigned up = 0;

    for (unsigned i = 0; i < membership->count; i++)
        up += membership->members[i].up;
    return up;
}

const struct sw_member *
sw_membership_set_of(const struct sw_membership *membership, uint32_t id)
{
    const struct sw_member *member = sw_membership_find(membership, id);

    return member ? member - (member - membership->members) % membership->replicas : NULL;
}

bool
sw_membership_is_complete(const struct sw_membership *membership)
{
    for (unsigned i = 0; i < membership->count; i++) {
        if (!membership->members[i].up ||
            membership->members[i].status.membership_digest != membership->digest)
            return false;
    }
    return membership->count > 0;
}

bool
sw_membership_expects_more(const struct sw_membership *membership)
{
    unsigned up = sw_membership_up(membership);

    for (unsigned i = 0; i < membership->count; i++) {
        if (membership->members[i].up && membership->members[i].status.peers_heard > up)
            return true;
    }
    return up == 0;
}

int
sw_membership_quorum_margin(const struct sw_membership *membership, const struct sw_member *set)
{
    int replicas = (int)membership->replicas;
    int up = 0;

    for (int i = 0; i < replicas; i++)
        up += set[i].up;

    int needed = membership->quorum == SW_QUORUM_AUTO    ? replicas / 2 + 1
                 : membership->quorum == SW_QUORUM_FIXED ? (int)sw_max(membership->quorum_count, 1)
                                                         : 1;
    if (membership->quorum == SW_QUORUM_AUTO && 2 * up == replicas && set[0].up)
        return 0;
    return up >= needed ? up - needed : -1;
}
