/*
 * A striped file cannot be cloned. So while a revision of it is needed on the PFS, its clients'
 * notes wait for a few seconds, and with them its writers.
 */
#ifndef SW_XLATORS_BUFFER_TIER_STRIPE_PAUSE_H
#define SW_XLATORS_BUFFER_TIER_STRIPE_PAUSE_H

#include "xlators/buffer/tier/file.h"

/* Does nothing during a pause, or for as long after it as it may last. */
void __tier_pause_begin(struct tier_file *file);
void tier_pause_end(struct tier_file *file);

/* Resumes a note's call, now or after the pause. */
void tier_pause_resume_after(struct tier_file *file, call_stub_t *stub);

/* Resumes those whose pause is over at that time. */
void tier_pause_expire(struct tier *tier, uint64_t now_ns);

void tier_pause_dump(struct tier *tier);

#endif
