/* Tells a base file's brick what the client does to the stripes. See enum sw_note_kind. */
#ifndef SW_XLATORS_BUFFER_STRIPE_NOTES_H
#define SW_XLATORS_BUFFER_STRIPE_NOTES_H

#include "xlators/buffer/stripe/task.h"

struct note_result {
    struct sw_stripe_layout layout;
    struct iatt before; /* of the whole file */
    struct iatt after;
};

/* The stripe size is the file's, unless the note has one. */
int notes_send(struct task *task, struct sw_stripe_note note, struct note_result *result);

/*
 * Before stripes are changed from that offset on. Gives the count of truncations for notes_end.
 * -EINPROGRESS if a truncation has to end first.
 */
int notes_begin(struct task *task, uint64_t offset, uint64_t *truncations);

/*
 * Afterwards; tasks that wait at the same time share a note. Sets the attributes in the task's
 * reply. -EINPROGRESS if a truncation has overtaken the change, which must then be made again.
 */
int notes_end(struct task *task, struct sw_stripe_note note);

#endif
