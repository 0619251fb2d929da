/* What Gluster's self-heal needs on a replica that has missed changes. */
#ifndef SW_XLATORS_BUFFER_TIER_SELF_HEAL_H
#define SW_XLATORS_BUFFER_TIER_SELF_HEAL_H

#include "xlators/buffer/tier/tier.h"

/* Removes one name from the brick. Unless `is_final`, the other replicas may still have the object.
 */
typedef void tier_remover(call_frame_t *frame, loc_t *loc, bool is_final);

/*
 * Self-heal removes a whole tree by one call. storage/posix would move it aside and empty it later,
 * unseen by any translator, and its files' copies would stay on the PFS. So this first calls
 * `remove` for each name below the directory. It leaves what is nested very deeply.
 */
void tier_empty_directory(call_frame_t *frame, const loc_t *loc, tier_remover *remove);

/*
 * Self-heal makes an object without the attribute that has its times. A client that looks it up
 * takes it for one from before Gluster had that attribute, and sets it. If that client reaches no
 * other replica, as the mover of a server that was cut off, each replica then blames the other.
 * Returns whether the call is of that kind, which shows in the object being new.
 */
bool tier_is_premature_time(const call_frame_t *frame, const inode_t *inode);

#endif
