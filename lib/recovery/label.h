/*
 * The stamp on every brick. It tells clients where the coordinator is and gives them its key, so
 * that only those whom the bricks admit can reach it. A brick that comes back without its stamp has
 * lost its data, and that begins a new epoch.
 */
#ifndef SW_RECOVERY_LABEL_H
#define SW_RECOVERY_LABEL_H

#include "lib/recovery/channel.h"

#define SW_STAMP_TEXT_SIZE 400

struct sw_label {
    uint64_t epoch;
    uint64_t bricks;  /* that the volume had when it was written */
    uint64_t pending; /* 1 while inputs may be missing from bricks that are up */
    uint64_t patience_ns;
    uint64_t port;
    struct sw_key_bytes key;
    char host[256];
};

int sw_label_parse(const char *text, struct sw_label *stamp);
void sw_label_format(const struct sw_label *stamp, char text[SW_STAMP_TEXT_SIZE]);

/* What all the bricks say. */
struct sw_census {
    struct sw_label stamp; /* the latest, if any brick has one */
    unsigned bricks;
    unsigned down;
    unsigned stamped;
    unsigned behind; /* stamped, but with something else */
};

/* Counts a brick that is up. Its stamp is NULL if it has none. */
void sw_census_add(struct sw_census *census, const struct sw_label *stamp);

/* With all bricks up: whether stamps must be written, and then census->stamp is the one. */
bool sw_census_revise(struct sw_census *census);

/* Whether a piece that cannot be found does not exist, unless its file is of an earlier epoch. */
static inline bool
sw_census_is_settled(const struct sw_census *census)
{
    return census->bricks > 0 && census->stamped == census->bricks && !census->stamp.pending;
}

#endif
