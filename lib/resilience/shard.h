/*
 * The shards that a brick holds. Each is one file, with a hard link for each replica that relies on
 * it, so replicas let go of a stripe one by one and need no agreement. See
 * docs/reference/formats.md.
 */
#ifndef SW_RESILIENCE_SHARD_H
#define SW_RESILIENCE_SHARD_H

#include "lib/resilience/chunk_map.h"

#define SW_BRICK_SHARDS SW_BRICK_HOME "/shards"

/* Never used twice, so a request to drop one is right however late it comes. */
struct sw_shard_name {
    uint32_t owner; /* the replica's brick */
    uint32_t chunk;
    struct sw_gfid gfid;
    uint64_t stripe_id;
};

int sw_shard_name_parse(const char *text, struct sw_shard_name *name);

/* A shard in a directory, and what it must turn out to be. */
struct sw_shard {
    int directory_fd;
    struct sw_shard_name name;
    const struct sw_stripe *stripe;
    unsigned index;
};

/* Durable once the directory has been synced. */
int sw_shard_write(const struct sw_shard *shard, const void *bytes);
int sw_shard_link(const struct sw_shard *shard, struct sw_shard_name new_name);

/* Whole pages only. -EBADMSG if they are damaged, or another shard's. */
int sw_shard_read(const struct sw_shard *shard, void *buffer, uint32_t length, uint32_t offset);

/* Reads all of it from the device; or if not `deep`, only what says which shard it is. */
int sw_shard_verify(const struct sw_shard *shard, bool deep);

int sw_shard_remove(int directory_fd, struct sw_shard_name name);

#endif
