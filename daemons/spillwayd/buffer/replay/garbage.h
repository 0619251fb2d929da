/* Removes the hidden copies that neither their file nor the backlog needs. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_GARBAGE_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_REPLAY_GARBAGE_H

#include "daemons/spillwayd/buffer/replay/backlog.h"
#include "daemons/spillwayd/buffer/replay/point.h"

/*
 * Returns TREE_DEFERRED if the copy is needed for now. `is_synced` says whether the brick has
 * been synced since the entry was read, and is set once it has.
 */
int garbage_collect(struct tree *tree, const struct points *points, const struct change *change,
                    bool *is_synced);

/* From now on, a visible name of the copy counts as someone else's file. */
void garbage_forget_fingerprint(const struct tree *tree, struct sw_gfid gfid, uint64_t copy_id);

/*
 * Scans all of the brick's copies. Journals as garbage those that a crash has left behind, and adds
 * the fingerprints that an older Spillway did not make. Returns TREE_DEFERRED if there are too many
 * copies to wait for; the caller then looks for garbage by the first byte of the gfid.
 */
int garbage_sweep(struct tree *tree);
int garbage_sweep_part(struct tree *tree, unsigned first_byte);

/* Removes all of a stopped brick's hidden links, so that the visible files are plain ones. */
int garbage_remove_all(const struct sw_pfs *pfs);

#endif
