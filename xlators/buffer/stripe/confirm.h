/*
 * A new stripe file enters the map at once, so that other clients find it. But a power failure can
 * undo its creation, so it counts as lost only once it has been confirmed as durable. That happens
 * in the background: a writer would otherwise wait, at each stripe, for all that its brick has to
 * flush.
 */
#ifndef SW_XLATORS_BUFFER_STRIPE_CONFIRM_H
#define SW_XLATORS_BUFFER_STRIPE_CONFIRM_H

#include "xlators/buffer/stripe/task.h"

int confirm_later(struct task *task, uint64_t stripe);

/* Whether confirm_await has anything to wait for, or to report. */
bool confirm_is_pending(struct file *file);

/* For a close or an fsync. A failure is reported once. */
int confirm_await(struct file *file);

#endif
