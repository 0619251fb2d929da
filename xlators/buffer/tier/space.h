/*
 * Admission for space. A write reserves its length before it may reach the brick. One that cannot
 * is held in its call stub until there is room; when none is coming, or not soon enough, it is
 * resumed with leave to spill to the PFS.
 */
#ifndef SW_XLATORS_BUFFER_TIER_SPACE_H
#define SW_XLATORS_BUFFER_TIER_SPACE_H

#include "lib/buffer/policy/tiering.h"
#include "xlators/buffer/tier/request.h"

int tier_space_start(struct tier *tier);

/* Fails the held requests and stops resuming. tier->space stays valid until it is freed. */
void tier_space_stop(struct tier *tier);

bool tier_space_reserve(struct tier *tier, uint64_t bytes);

/* Ends a reservation, whether or not it was used, and sets it to zero. */
void tier_space_return(struct tier *tier, uint64_t *bytes);

/* Whether the request may write this range of the brick's file: it has room, or needs none. */
bool tier_space_admit(struct tier_request *request, uint64_t offset, uint64_t length);

void tier_space_hold(struct tier_request *request);

/* Blocks were freed: look at the held requests now. */
void tier_space_freed(struct tier *tier);

/* The daemon's word on whether it can make room, and on how much it has yet to drain. */
void tier_space_advise(struct tier *tier, bool room_is_coming, uint64_t dirty_bytes);
bool tier_space_is_coming(struct tier *tier);

void tier_space_stats(struct tier *tier, struct sw_brick_stats *stats);

/* Turns the brick's statfs into what a job can use through this brick. */
void tier_space_report(struct tier *tier, struct statvfs *space);

int tier_disconnect(xlator_t *this, client_t *client);

#endif
