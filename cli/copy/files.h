/* Copies regular files in parallel, and large ones in parallel batches of segments. */
#ifndef SW_CLI_COPY_FILES_H
#define SW_CLI_COPY_FILES_H

#include "cli/copy/copy.h"
#include "cli/copy/item.h"

struct copier *copier_create(const struct copy_plan *plan);
void copier_add(struct copier *copier, struct item *item);

/* Returns whether work remains. */
bool copier_wait(struct copier *copier, uint64_t timeout_ns, struct copy_totals *totals);

/* Fails with the error of the first copy that failed. */
bool copier_destroy(struct copier *copier, GError **error);

#endif
