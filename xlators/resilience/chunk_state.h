/*
 * A chunk's changes of form. Each takes a request's message and returns its error.
 *
 *            commit, vacate             write
 *     plain ---------------> coded <-------------> mixed
 *       ^                      |    commit, vacate   |
 *       +--------- thaw -------+---- thaw, or a write to the last coded page
 *
 * No change alters what clients read, so replicas need not change together. A commit is accepted
 * only if the stripe has this replica's own bytes, and blocks are freed only once it is durable.
 */
#ifndef SW_XLATORS_RESILIENCE_CHUNK_STATE_H
#define SW_XLATORS_RESILIENCE_CHUNK_STATE_H

#include "xlators/resilience/map.h"

struct res_claims *res_claims_create(void);

typedef int res_form_change(struct res_file *file, fd_t *fd, struct sw_message *message);

res_form_change res_describe;
res_form_change res_claim;
res_form_change res_commit;
res_form_change res_vacate;
res_form_change res_thaw;
res_form_change res_uses;
res_form_change res_tidy;

/* The burst buffer's state, which is dirty on a volume that has none. */
enum sw_state res_tier_state(const struct res_file *file);

/* Runs the step with the gate, and hides from the burst buffer that it has touched the file. */
typedef int res_block_step(struct res_file *file, fd_t *fd, uint64_t chunk, uint64_t size,
                           void *context);
int res_move_blocks(struct res_file *file, fd_t *fd, uint64_t chunk, res_block_step *step,
                    void *context);

#endif
