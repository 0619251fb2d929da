/*
 * Every change of a file's state. Each needs the file's gate, exclusively.
 *
 *             commit            evict
 *    dirty ----------> clean ----------> stub
 *     | ^ <----------        <----------  | ^
 *     | |    dirty              recall    | |
 *     | +--------- dirty (emptied) -------+ |
 *     |                    |      overlay | | commit
 *     +----- spill ----> direct <---------+ |
 *                        |  ^ +-------------+
 *                        +--+ shift, fill
 *
 * The rule for all: copy, sync, record, and only then free.
 */
#ifndef SW_XLATORS_BUFFER_TIER_STATE_H
#define SW_XLATORS_BUFFER_TIER_STATE_H

#include "lib/buffer/pfs/overlay.h"
#include "xlators/buffer/tier/file.h"

/* A clean file is about to change; any other is about to be truncated to nothing. */
int tier_state_dirty(struct tier_file *file, uint64_t first_byte);

/* A clean file's copy is no longer its own. */
int tier_state_disown(struct tier_file *file);

/* The whole file is durable: a dirty one or a stub in a new copy, a direct one in its backing. */
int tier_state_commit(struct tier_file *file, uint64_t copy_id, uint32_t inline_sum);

/* A dirty file that has grown since is durable up to that size. It stays dirty. */
int tier_state_commit_prefix(struct tier_file *file, uint64_t copy_id, uint64_t size);

/* A revision that the file no longer has is durable. The file may be gone. */
int tier_state_commit_earlier(struct tier_file *file, uint64_t copy_id, uint64_t job,
                              uint64_t revision_ns);

/*
 * Brings a direct file's bytes into its backing copy, a step at a time, and then commits that.
 * Returns 1 while there is more to do.
 */
int tier_state_expose_step(struct tier_file *file);

/* A file without data becomes direct, in a copy whose checksums are yet to be made. */
int tier_state_adopt(struct tier_file *file, uint64_t copy_id, uint64_t blocks);

/* A stub takes the bytes that someone has given its copy on the PFS, under a new id. */
int tier_state_follow(struct tier_file *file, uint64_t copy_id, uint64_t size);

int tier_state_evict(struct tier_file *file);

/* Brings back a stub's bytes from *offset on, a step at a time. The last step makes it clean. */
int tier_state_recall(struct tier_file *file, uint64_t *offset);
#define TIER_RECALL_STEP_BYTES (8 * SW_MIB)

/* From now on, all that lies past a dirty file's last data goes to the PFS. Copies nothing. */
int tier_state_spill(struct tier_file *file, uint64_t incoming_bytes);

/* From now on, changes to a file that is all in its last complete copy go to an overlay. */
int tier_state_overlay(struct tier_file *file);

/* Copies the first of the blocks that an overlay lacks, from its base or a stand-in for that. */
int tier_state_fill(struct tier_file *file, struct sw_overlay *backing,
                    const struct sw_copy *source);

/* Before the backing copy is cut to that size: an overlay inherits nothing past it. */
int tier_state_limit_inherited(struct tier_file *file, struct sw_overlay *backing, uint64_t size);

/* Moves the last of a direct file's local bytes to the PFS. -EBUSY while the daemon copies them. */
int tier_state_shift(struct tier_file *file, struct sw_overlay *backing);

/* Durably widens a direct file's unsynced span, before [from, to) of its copy is changed. */
int tier_state_intend(struct tier_file *file, uint64_t from, uint64_t to);

/* Syncs the copy, which empties that span. Needs the gate only shared. */
int tier_state_sync_copy(struct tier_file *file, struct sw_overlay *backing);

/* A failed change may have left a direct file's checksums behind its data. */
void tier_state_distrust(struct tier_file *file, struct sw_overlay *backing);

int tier_state_release(struct tier_file *file, bool released);

#endif
