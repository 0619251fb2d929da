/* The files with which two servers test that each sees the other's locks and new names at once. */
#ifndef SW_BUFFER_PFS_COHERENCE_PROBE_H
#define SW_BUFFER_PFS_COHERENCE_PROBE_H

#include "lib/buffer/pfs/hidden_directory.h"

#define SW_PROBE_TARGET_SIZE 32

enum sw_probe_link {
    SW_PROBE_QUERY,
    SW_PROBE_ANSWER
};

/* Returns the descriptor of the file to lock. */
int sw_probe_open(int hidden_fd, uint64_t id, bool create);

/* Does nothing for an empty target. */
int sw_probe_put(int hidden_fd, uint64_t id, enum sw_probe_link link, const char *target);

/* The target is empty if the link cannot be read. */
void sw_probe_get(int hidden_fd, uint64_t id, enum sw_probe_link link,
                  char target[SW_PROBE_TARGET_SIZE]);

void sw_probe_remove(int hidden_fd, uint64_t id);

#endif
