/*
 * The label on every brick. It tells clients where the coordinator is and gives them its key, so
 * that only those whom the bricks admit can reach it. A brick that comes back without its label has
 * lost its data, and that begins a new epoch.
 */
#ifndef SW_RECOVERY_LABEL_H
#define SW_RECOVERY_LABEL_H

#include "lib/channel/channel.h"

#define SW_LABEL_TEXT_SIZE 400

struct sw_label {
    uint64_t epoch;
    uint64_t bricks;  /* how many the volume had when this was written */
    uint64_t pending; /* 1 while inputs may be missing from bricks that are up */
    uint64_t patience_ns;
    uint64_t port;
    struct sw_key_bytes key;
    char host[256];
};

int sw_label_parse(const char *text, struct sw_label *label);
void sw_label_format(const struct sw_label *label, char text[SW_LABEL_TEXT_SIZE]);

/* The state of a volume's bricks, according to their labels. */
struct sw_health {
    struct sw_label label; /* the latest, if any brick has one */
    unsigned bricks;
    unsigned down;
    unsigned labelled;
    unsigned outdated; /* labelled differently from the others */
};

/* Counts a brick that has that label. */
void sw_health_add(struct sw_health *health, const struct sw_label *label);

/* Returns whether all bricks are up and need a new label, which is then health->label. */
bool sw_health_revise(struct sw_health *health);

/*
 * Whether all bricks are up and no input waits to be restored. A stripe file that cannot be found
 * then does not exist, unless its file is of an earlier epoch.
 */
static inline bool
sw_health_is_intact(struct sw_health health)
{
    return health.bricks > 0 && health.labelled == health.bricks && !health.label.pending;
}

#endif
