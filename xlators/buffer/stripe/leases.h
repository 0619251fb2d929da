/*
 * Leases for the preload library: see docs/design/preload.md. A holder has only a descriptor of the
 * whole file, so its proof is made again here on one of the stripe's file, and vouches for its
 * mode.
 */
#ifndef SW_XLATORS_BUFFER_STRIPE_LEASES_H
#define SW_XLATORS_BUFFER_STRIPE_LEASES_H

#include "xlators/buffer/stripe/task.h"

/* For a task whose reply has a ticket. The first adds the stripe size to that of a whole file. */
int leases_complete_ticket(struct task *task);
int leases_remember_ticket(struct task *task, uint64_t stripe);

/* Whether the offset of a seek is the secret of a stripe's ticket. */
bool leases_has_secret(struct file *file, uint64_t offset);

/* The work of such a seek. The first proves the descriptor, and the second ends the lease. */
int leases_seek(struct task *task);

bool leases_are_held(struct file *file, const fd_t *holder);

/* Ends those of the task's descriptor, and waits until none of their writes can still land. */
void leases_end(struct task *task);

/* When the descriptor is released; or with NULL, the file. */
void leases_forget(struct file *file, const fd_t *holder);

#endif
