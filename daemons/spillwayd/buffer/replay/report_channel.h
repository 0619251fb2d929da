/* How reports of consistency points pass through Redis. See docs/reference/formats.md. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_REPORT_CHANNEL_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_REPORT_CHANNEL_H

#include "daemons/spillwayd/buffer/replay/point_report.h"
#include "lib/buffer/tier_protocol.h"
#include "lib/program/redis.h"
#include "lib/program/secret.h"

/* The last words of the volume's keys. The first two are hashes by a brick's position. */
#define REPORTS_FROM_BRICKS "points"
#define REPORTS_TO_BRICKS "merged-points"
#define REPORTS_CHANGED "changed-points" /* the set of positions that have reported anew */
#define REPORTS_MEMBERS "members"

#define REPORTS_LIFE_SECONDS 86400
#define REPORTS_HEARTBEAT_NS SW_SECOND_NS
#define REPORTS_TIMEOUT_NS (5 * SW_SECOND_NS) /* after which their sender counts as down */

struct report_channel {
    const struct sw_hello *volume; /* of any of its bricks */
    const char *name;
    unsigned position;
};

void report_channel_send(struct report_channel channel, struct sw_redis_batch *batch,
                         const struct sw_secret *secret, const struct point_message *message);

/* Returns false unless the value, which may be NULL, is a genuine message of that channel. */
bool report_channel_read(struct report_channel channel, const char *value,
                         struct point_message *message);

/* The members are the running bricks' ids by position, with 0 for one that is down. */
uint64_t report_members_id(const GArray *members);
void report_members_send(const struct sw_hello *volume, struct sw_redis_batch *batch,
                         const struct sw_secret *secret, const GArray *members);
GArray *report_members_read(const struct sw_hello *volume, redisContext *redis); /* or NULL */

#endif
