/* The bricks of a replicated volume, as one of them sees them. */
#ifndef SW_RESILIENCE_MEMBERSHIP_H
#define SW_RESILIENCE_MEMBERSHIP_H

#include "lib/resilience/protocol.h"

#define SW_MAX_BRICKS 256
#define SW_RECONNECT_NS (5 * SW_SECOND_NS) /* Gluster's clients try every three seconds */

struct sw_member {
    const char *host;
    const char *path;
    bool leaving; /* remove-brick has been started on it */
    bool up;
    struct sw_brick_status status; /* from its last reply; all zeros if there has been none */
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
const struct sw_member *sw_membership_find(const struct sw_membership *membership, uint32_t id);
bool sw_membership_is_up(const struct sw_membership *membership, uint32_t id);
unsigned sw_membership_up(const struct sw_membership *membership);

/* The first member of the replica set that the brick is in, or NULL. */
const struct sw_member *sw_membership_set_of(const struct sw_membership *membership, uint32_t id);

/* Whether all bricks are up and agree on the members. An id that none has is then gone for good. */
bool sw_membership_is_complete(const struct sw_membership *membership);

/* Whether more bricks should connect soon: none is up yet, or another brick hears more of them. */
bool sw_membership_expects_more(const struct sw_membership *membership);

/* How many more of a set's bricks can fail before it loses client quorum; -1 if it has. */
int sw_membership_quorum_margin(const struct sw_membership *membership,
                                const struct sw_member *set);

#endif
