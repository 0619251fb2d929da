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
#ifndef RES_FORMS_H
#define RES_FORMS_H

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

#endif
