/*
 * Accounts for the SSD's space. A write reserves its length before it may reach the brick. One that
 * cannot is held in its call stub until there is space. If none is coming, or not within hold-time,
 * it is resumed with `spill` set.
 */
#ifndef SW_XLATORS_BUFFER_TIER_SPACE_H
#define SW_XLATORS_BUFFER_TIER_SPACE_H

#include "lib/buffer/policy/tiering.h"
#include "xlators/buffer/tier/request.h"

/* The caller frees the result with GF_FREE. */
struct tier_space *tier_space_create(struct tier *tier);

/* Fails the held requests, and any that would be held from now on. */
void tier_space_stop(struct tier *tier);

bool tier_space_reserve(struct tier *tier, uint64_t bytes);

/* Likewise, but only if no write is held, and `floor_bytes` stay free. */
bool tier_space_reserve_spare(struct tier *tier, uint64_t bytes, uint64_t floor_bytes);

/* Ends a reservation and sets it to zero. Unused bytes are available after the next measurement. */
void tier_space_unreserve(struct tier *tier, uint64_t *bytes);

/* Whether the request may write this range of the brick's file: it has space, or needs none. */
bool tier_space_admit(struct tier_request *request, uint64_t offset, uint64_t length);

void tier_space_hold(struct tier_request *request);

/* Measures the space, and resumes requests that can go on. Returns whether any is still held. */
bool tier_space_tick(struct tier *tier, uint64_t now_ns);

/* Brings the next tick forward to now, for instance because blocks were freed. */
void tier_space_wake(struct tier *tier);

/* From spillwayd: whether it can free space, and how much it has yet to drain. */
void tier_space_advise(struct tier *tier, bool is_coming, uint64_t dirty_bytes);
bool tier_space_is_coming(struct tier *tier);

/* Sets the members that are about space and held writes. */
void tier_space_describe(struct tier *tier, struct sw_poll *poll);

/* Turns the brick's statfs into what a job can use through this brick. */
void tier_space_report(struct tier *tier, struct statvfs *space);

/* Fails the client's held requests, so that they do not take effect after it has gone. */
int tier_space_disconnect(xlator_t *this, client_t *client);

#endif
