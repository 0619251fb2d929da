/* Moving one directory's contents into another by renames. */
#ifndef SW_CLI_SLURM_MERGE_H
#define SW_CLI_SLURM_MERGE_H

#include "lib/program/error.h"

/*
 * A file replaces the one of its name. A subdirectory that both have is merged in turn, and gets
 * the mode and times of the one in `from`. Nothing is moved if a write-protected file or an entry
 * of another type is in the way. The renames are durable when it returns.
 */
bool merge_directory(const char *from, const char *to, GError **error);

#endif
