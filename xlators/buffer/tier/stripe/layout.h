/*
 * A striped file's layout, which its base file's brick keeps for all clients. A client's note about
 * the stripes is a request that changes the base file, so that file is dirty whenever they may
 * differ from the whole file's copy. See docs/design/stripes.md.
 */
#ifndef SW_XLATORS_BUFFER_TIER_STRIPE_LAYOUT_H
#define SW_XLATORS_BUFFER_TIER_STRIPE_LAYOUT_H

#include "lib/buffer/tier_protocol.h"
#include "xlators/common/gluster.h"

/* Guarded by the file's mutex. */
struct tier_striping {
    struct sw_stripe_layout layout;
    bool is_stored;          /* the xattrs are of this activation */
    uint64_t revision_bytes; /* the whole file's size when it began to change */
    uint64_t pause_began_ns; /* these two belong to pause.c */
    _Atomic uint64_t paused_until_ns;

    bool is_stripe; /* the rest are for stripe files */
    struct sw_stripe_id id;
    uint64_t wanted_assembly;
    int request_error; /* why the last copy into a wanted assembly has failed */
};

struct tier;
struct tier_file;
struct tier_request;

/* Reads it, and makes it agree with a base file that a crash or Gluster's sharding has left. */
int __tier_striping_load(struct tier_file *file);

struct sw_stripe_layout tier_striping_layout(struct tier_file *file);
bool tier_striping_has_stripes(struct tier_file *file);

/* Whether the gfid is that of a file in Gluster's shard directory. */
bool tier_striping_identify(struct tier *tier, struct sw_gfid gfid, struct sw_stripe_id *id);

/* Fills in the members that are about stripes, and the pin of a stripe file. */
void tier_striping_describe(struct tier *tier, struct sw_file_info *info);

/* Reads a request's note. Returns an errno for one that cannot be understood, or 0. */
int tier_striping_classify(struct tier_request *request);

enum tier_striping_verdict {
    TIER_STRIPING_PROCEED,
    TIER_STRIPING_REFUSE, /* with `refusal` set */
    TIER_STRIPING_VOID,   /* a truncation has overtaken the note, so only the layout is sent back */
};

/* For a request that is first in line for the file lock. Sets its first_byte, if it has a note. */
enum tier_striping_verdict __tier_striping_admit(struct tier_request *request);

/* Whether the request must be alone on the file. */
bool tier_striping_is_exclusive(const struct tier_request *request);

/* After a request has succeeded, and with its file lock. `reply` may get the xdata to send. */
int tier_striping_finish(struct tier_request *request, dict_t **reply);

/* With the file lock exclusively, once a mover has found a file for each of its stripes. */
int tier_striping_confirm_all(struct tier_file *file);

/* With the file lock: the whole file is at least that long. */
int tier_striping_grow(struct tier_file *file, uint64_t size);

#endif
