/* A replica's part in sharing one copy with the others. See lib/buffer/pfs/shared_copy.h. */
#ifndef SW_DAEMONS_BUFFER_SHARE_H
#define SW_DAEMONS_BUFFER_SHARE_H

#include "daemons/buffer/mover.h"
#include "lib/buffer/pfs/shared_copy.h"

/* A result: the caller has to write a copy, or to extend the one that the file has. */
#define SHARE_MUST_WRITE 1

/*
 * Takes the claimed file's turn among its replicas, and returns a descriptor that holds it.
 * -EINPROGRESS if another has it.
 */
int share_take_turn(const struct mover *mover);

/* With the turn: commits the replicas' newest copy of a dirty file, if that has the same bytes. */
int share_existing_copy(struct mover *mover);

/* With the turn, before this replica writes: MOVE_IS_STALE if it must not. */
int share_check_replica(struct mover *mover);

/* Links a copy that the index names into the brick's directory, for the claim to commit. */
int share_link(struct mover *mover, int hidden_fd, uint64_t copy_id, uint64_t holder);

/* Commits a copy that is durable. On a replicated volume, it becomes the newest in the index. */
int share_commit(const struct mover *mover, struct sw_request commit);

/* With the turn, before a commit that the index will not hear of. */
void share_forget_newest(const struct mover *mover);

#endif
