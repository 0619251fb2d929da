/* Reading, verifying and dropping a parity group, by calls to the bricks that hold its shards. */
#ifndef SW_RESILIENCE_RPC_SHARD_IO_H
#define SW_RESILIENCE_RPC_SHARD_IO_H

#include "lib/resilience/rpc/peers.h"

/* One replica's reference to one chunk's parity group. */
struct sw_shard_io {
    struct sw_peers *peers;
    uint32_t owner;
    struct sw_gfid gfid;
    uint32_t chunk;
    struct sw_slot slot;
    bool degraded; /* set by a read that had to decode */
};

/* A call to the holder of a shard. */
struct sw_call sw_shard_io_call(const struct sw_shard_io *io, enum sw_message_op op,
                                unsigned index);

/*
 * The buffer corresponds to the chunk's pages [first, end). Fills in those that are coded, and
 * leaves the others alone. -ENODATA if fewer than k shards can be read.
 */
int sw_shard_io_read(struct sw_shard_io *io, void *buffer, unsigned first, unsigned end);

/* Reads the whole group's data, into sw_parity_group_buffer_bytes. Makes only one attempt. */
int sw_shard_io_read_all(struct sw_shard_io *io, void *buffer);

/* Returns the shards that are missing or, if `deep`, damaged: a bit for each. */
uint32_t sw_shard_io_verify(const struct sw_shard_io *io, bool deep);

/* Ignores failures: each holder's sweep removes the unused shards that are left. */
void sw_shard_io_drop(const struct sw_shard_io *io);

#endif
