/*
 * The start and end of a translator, which are the same for all of Spillway's. A module defines
 * `sw_translator`, and translator.c makes the xlator_api that Gluster loads from it.
 */
#ifndef SW_XLATORS_COMMON_TRANSLATOR_H
#define SW_XLATORS_COMMON_TRANSLATOR_H

#include "lib/common/brick.h"
#include "xlators/common/options.h"

/* The brick that a translator serves. It lasts as long as the translator's state. */
struct sw_brick_identity {
    char volume[SW_VOLUME_NAME_MAX + 1];
    char path[SW_BRICK_PATH_MAX];
    uint64_t id;
};

enum sw_placement {
    SW_IN_CLIENT,
    SW_ON_BRICK,
    SW_ON_BRICK_WITH_STATE, /* does not start on a copy of a brick that has holes */
    SW_ON_BRICK_WITH_HOLES, /* also refuses snapshots, and marks the brick as needing it */
};

struct sw_translator {
    const char *name;
    enum sw_placement placement;
    const char *registry; /* where the brick is announced to spillwayd once started; or NULL */
    const struct sw_option *options; /* ends with a row that has no key; or NULL */
    struct xlator_fops *fops;
    struct xlator_cbks *cbks;
    event_notify_fn_t notify; /* or NULL */

    /* Of this->private, which is zeroed and has its options' values when `start` is called. */
    size_t state_bytes;

    /* Returns a negative errno, which is logged. `brick` is NULL in a client. */
    int (*start)(xlator_t *this, const struct sw_brick_identity *brick);

    /* Undoes `start`, even one that failed part-way. It may clear this->private early. */
    void (*stop)(xlator_t *this);

    /* After the options have been changed on a running translator; or NULL. */
    void (*reconfigured)(xlator_t *this, dict_t *options);

    /* Writes the lines of the translator's section in a statedump. */
    void (*dump)(xlator_t *this);
};

extern const struct sw_translator sw_translator;
extern xlator_api_t xlator_api;

/* The text of one of this translator's options, or else its default, or else "". */
const char *sw_translator_option(dict_t *options, const char *key);

#endif
