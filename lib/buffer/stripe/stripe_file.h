/* What a brick knows of a file in Gluster's shard directory. The PFS tree shows none of those. */
#ifndef SW_BUFFER_STRIPE_STRIPE_FILE_H
#define SW_BUFFER_STRIPE_STRIPE_FILE_H

#include "lib/buffer/stripe/protocol.h"

struct sw_stripe_id {
    struct sw_gfid file;
    uint64_t number; /* 0 for one of Gluster's own files there */
};

/* Whether the file is in that directory. */
bool sw_stripe_file_identify(const char *brick, struct sw_gfid gfid, struct sw_stripe_id *id);

/* -ENODATA for one that Gluster's sharding has made, until its file is first demoted. */
int sw_stripe_file_label(const char *brick, struct sw_gfid gfid, struct sw_stripe_label *label);

#endif
