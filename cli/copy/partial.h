/*
 * A file that is being copied has a hidden name, and an attribute that says how many of its
 * segments have been synced. A later attempt goes on from there.
 */
#ifndef SW_CLI_COPY_PARTIAL_H
#define SW_CLI_COPY_PARTIAL_H

#include "lib/recovery/source/record.h"

#include <sys/types.h>

#define PARTIAL_NAMES ".*.spillway" /* as a shell's pattern */

/* The hidden name beside an input's destination. The caller frees it. */
char *partial_name(const char *destination);

/* Creates or opens the file, and locks it. It grants no more than `mode`. -EBUSY if it is in use.
 */
int partial_open(const char *path, mode_t mode);

/* Removes the file, unless it is in use. */
void partial_remove(const char *path);

/* How many segments it has of that source, as that is now. */
uint64_t partial_segments(int fd, const struct sw_source *source);

/* With 0 segments, removes the attribute. */
void partial_set_segments(int fd, const struct sw_source *source, uint64_t segments);

#endif
