/* A stripe, through the bricks that hold its shards. */
#ifndef SW_RESILIENCE_RPC_SHARD_IO_H
#define SW_RESILIENCE_RPC_SHARD_IO_H

#include "lib/resilience/rpc/peers.h"

/* One replica's hold on one chunk's stripe. */
struct sw_remote {
    struct sw_peers *peers;
    uint32_t owner;
    struct sw_gfid gfid;
    uint32_t chunk;
    struct sw_slot slot;
    bool degraded; /* set by a read that had to decode */
};

/* A call to the holder of a shard. */
struct sw_call sw_remote_call(const struct sw_remote *remote, enum sw_message_op op,
                              unsigned index);

/*
 * The buffer stands for the chunk's pages [first, end). Fills in those that are coded, and leaves
 * the others alone. -ENODATA if too few shards are to be had.
 */
int sw_remote_read(struct sw_remote *remote, void *buffer, unsigned first, unsigned end);

/* Returns the shards that are missing or, if `deep`, damaged: a bit for each. */
uint32_t sw_remote_verify(const struct sw_remote *remote, bool deep);

/* What this leaves behind, the holders' sweeps find. */
void sw_remote_drop(const struct sw_remote *remote);

#endif
