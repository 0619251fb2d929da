/* Moving one directory's contents into another by renames. */
#ifndef SW_CLI_COPY_MERGE_H
#define SW_CLI_COPY_MERGE_H

#include "lib/program/error.h"

/*
 * Each entry replaces the one of its name, but a subdirectory that both have is merged in turn.
 * Nothing is moved if a directory with entries is in the way, or if a writable file would replace a
 * write-protected one. The caller syncs the directories.
 */
bool merge_directory(const char *from, const char *to, GError **error);

#endif
