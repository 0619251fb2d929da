/* Accepts holders, on an abstract Unix socket and on TCP, and has each prove its descriptor. */
#ifndef SW_XLATORS_BUFFER_TIER_LEASE_SERVER_H
#define SW_XLATORS_BUFFER_TIER_LEASE_SERVER_H

#include "lib/buffer/lease/rdma.h"
#include "xlators/buffer/tier/tier.h"

int tier_lease_server_start(struct tier *tier);
void tier_lease_server_stop(struct tier *tier);

/* Answers a getxattr of SW_LEASE_XATTR. */
void tier_lease_server_give_ticket(call_frame_t *frame, const inode_t *inode, const char *name);

/* Takes the stub, and returns true, if the seek's offset is a ticket's. */
bool tier_lease_server_take_seek(struct tier *tier, call_stub_t *seek);

/* As sw_rdma_start_helper, with the brick's launcher. */
int tier_lease_server_start_helper(struct tier *tier, struct sw_rdma_setup setup, char **memory);

#endif
