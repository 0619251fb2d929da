/*
 * The shards that a brick holds. Each is one file, with a hard link for each replica (owner) that
 * relies on it, so each replica drops a parity group by itself. See docs/reference/formats.md.
 */
#ifndef SW_RESILIENCE_SHARD_H
#define SW_RESILIENCE_SHARD_H

#include "lib/resilience/chunk_map.h"

#define SW_BRICK_SHARDS SW_BRICK_STATE "/shards"

/* A name is never used twice, so a request to drop a shard is safe however late it arrives. */
struct sw_shard_name {
    uint32_t owner; /* the replica's brick */
    uint32_t chunk;
    struct sw_gfid gfid;
    uint64_t group_id;
};

int sw_shard_name_parse(const char *text, struct sw_shard_name *name);

/* A shard's file, and the parity group and index that its header must match. */
struct sw_shard {
    int directory_fd;
    struct sw_shard_name name;
    const struct sw_parity_group *group;
    unsigned index;
};

/* What a shard's header says. */
struct sw_shard_description {
    uint64_t hash;
    uint32_t length; /* of the chunk */
    struct sw_code code;
    uint8_t index;
};

int sw_shard_describe(int directory_fd, struct sw_shard_name name,
                      struct sw_shard_description *description);

/* Durable once the directory has been synced. */
int sw_shard_write(const struct sw_shard *shard, const void *bytes);
int sw_shard_link(const struct sw_shard *shard, struct sw_shard_name new_name);

/* Whole pages only. -EBADMSG if they are damaged, or another shard's. */
int sw_shard_read(const struct sw_shard *shard, void *buffer, uint32_t length, uint32_t offset);

/* If `deep`, reads the whole shard from the device. Otherwise checks only its header. */
int sw_shard_verify(const struct sw_shard *shard, bool deep);

int sw_shard_remove(int directory_fd, struct sw_shard_name name);

#endif
