/*
 * Fair shares of one brick. Projects get equal parts, and each divides its own equally between its
 * users. What a user is not expected to need is left to the others.
 */
#ifndef SW_BUFFER_POLICY_FAIR_SHARE_H
#define SW_BUFFER_POLICY_FAIR_SHARE_H

#include <stddef.h>
#include <stdint.h>

/* A user who has undrained data on the brick, or a job that is running. */
struct sw_share_claim {
    uint32_t project;
    uint64_t dirty_bytes;
    uint64_t expected_bytes; /* of one burst of each of the user's jobs */
    double recent_bytes;     /* that the user has written, with older ones counting for less */

    /* The results. A user who is alone has no limit. */
    uint64_t share_bytes;
    uint64_t limit_bytes; /* of undrained data */
    uint64_t level;       /* the scheduler serves lower levels first */
};

void sw_share_fairly(struct sw_share_claim *claims, size_t count, uint64_t capacity_bytes);

double sw_share_decay(double bytes, double half_lives);

#endif
