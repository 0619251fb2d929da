/* The requests about a chunk of this replica. lib/resilience/protocol.h says what each does. */
#ifndef SW_XLATORS_RESILIENCE_CHUNK_OPS_H
#define SW_XLATORS_RESILIENCE_CHUNK_OPS_H

#include "xlators/resilience/chunk_state.h"

/* Fills in the message's results, and returns its error. May block. */
typedef int res_chunk_op(struct res_file *file, fd_t *fd, struct sw_message *message);

res_chunk_op res_op_describe;
res_chunk_op res_op_claim;
res_chunk_op res_op_commit;
res_chunk_op res_op_free_blocks;
res_chunk_op res_op_decode;
res_chunk_op res_op_is_used;
res_chunk_op res_op_clean_map;
res_chunk_op res_map_repair; /* -EBADMSG if no replica can be trusted to have the bytes */

/* The file's state in the burst buffer, which is dirty on a volume that has none. */
enum sw_state res_file_tier_state(const struct res_file *file);

/* Runs the step under the exclusive file lock, and keeps the file's times as they were. */
typedef int res_block_step(struct res_file *file, fd_t *fd, uint64_t chunk, uint64_t size,
                           void *context);
int res_op_change_blocks(struct res_file *file, fd_t *fd, uint64_t chunk, const char *purpose,
                         res_block_step *step, void *context);

#endif
