/* The files in the hidden directory by which two servers try each other's locks and lookups. */
#ifndef SW_PFS_TRIAL_H
#define SW_PFS_TRIAL_H

#include "lib/pfs/layout.h"

#define SW_TRIAL_TARGET_SIZE 32

enum sw_trial_link {
    SW_TRIAL_QUESTION,
    SW_TRIAL_ANSWER
};

/* Returns the descriptor of the file to lock. */
int sw_trial_open(int home_fd, uint64_t id, bool create);

/* Does nothing for an empty target. */
int sw_trial_put(int home_fd, uint64_t id, enum sw_trial_link link, const char *target);

/* The target is empty if the link cannot be read. */
void sw_trial_get(int home_fd, uint64_t id, enum sw_trial_link link,
                  char target[SW_TRIAL_TARGET_SIZE]);

void sw_trial_remove(int home_fd, uint64_t id);

#endif
