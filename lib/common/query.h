/*
 * A user's query to a daemon. Users cannot reach a server, but they can read a virtual attribute
 * through their mount. A translator holds that call until the daemon has answered it, in JSON.
 */
#ifndef SW_COMMON_QUERY_H
#define SW_COMMON_QUERY_H

#include "lib/common/gfid.h"

#define SW_POLL_QUERIES 16 /* the most that a daemon collects at a time */
#define SW_ANSWER_MAX_BYTES 60000

struct sw_query {
    uint64_t id;
    struct sw_gfid gfid;
    uint32_t uid;
    char text[232]; /* what follows the feature's prefix in the attribute's name */
};

#endif
