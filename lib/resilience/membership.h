/* The bricks of a replicated volume, as one of them sees them. */
#ifndef SW_RESILIENCE_MEMBERSHIP_H
#define SW_RESILIENCE_MEMBERSHIP_H

#include "lib/resilience/protocol.h"

#define SW_MAX_BRICKS 256

struct sw_member {
    const char *host;
    const char *path;
    bool leaving; /* remove-brick has been started on it */
    bool up;
    struct sw_greeting standing; /* as it last was; all zeros if it has never answered */
};

enum sw_quorum {
    SW_QUORUM_NONE,
    SW_QUORUM_AUTO, /* more than half, or half with the first */
    SW_QUORUM_FIXED,
};

/* Each run of `replicas` members is a replica set. */
struct sw_membership {
    unsigned count;
    unsigned replicas;
    enum sw_quorum quorum;
    unsigned quorum_count;
    uint64_t digest; /* of the members' names */
    struct sw_member members[SW_MAX_BRICKS];
};

/* The member that has the id, or last had it; or NULL. */
const struct sw_member *sw_membership_find(const struct sw_membership *roster, uint32_t id);
bool sw_membership_is_up(const struct sw_membership *roster, uint32_t id);
unsigned sw_membership_up(const struct sw_membership *roster);

/* The first of the replica set that the brick is in, or NULL. */
const struct sw_member *sw_membership_set_of(const struct sw_membership *roster, uint32_t id);

/* Whether all are up, and all know the same bricks. Then an id that none has is gone for good. */
bool sw_membership_is_complete(const struct sw_membership *roster);

/* Whether others are in touch with a brick that is not up here: connections take time to return. */
bool sw_membership_expects_more(const struct sw_membership *roster);

/* How many more of a set's bricks can fail, at worst, with clients still served. -1 if they are
 * not. */
int sw_membership_quorum_margin(const struct sw_membership *roster, const struct sw_member *set);

#endif
