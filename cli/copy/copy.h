/*
 * The copier behind stage-in and stage-out. It keeps what `rsync -aHAXS` keeps.
 *
 *   copy.c         walks the source, and makes all but regular files
 *   files.c        copies those, on several threads
 *   attributes.c   owners, modes, times, ACLs and user attributes
 *   partial.c      where an input is written until it is whole, and how it is resumed
 *   merge.c        puts an output in place
 *   pfs_files.c    takes an output's bytes from the PFS without moving them
 *
 * Input goes into place file by file, and each file gets a record of its source. Output is copied
 * into a hidden work directory and synced, and only then takes its names, by renames. So a copy
 * that fails or is killed leaves the earlier result as it was, and one that succeeds leaves that
 * result's other hard links alone.
 */
#ifndef SW_CLI_COPY_COPY_H
#define SW_CLI_COPY_COPY_H

#include "cli/recovery/input.h"

#define COPY_WORK_PREFIX ".spillway-stage-out."

struct copy_plan {
    const struct origin *origin;
    /* The paths of local sources, or NULL for the origin's one URI. */
    char **sources;
    bool goes_into; /* the destination is a directory for the sources, not the copy of the one */
    const char *destination;
    bool is_output;
    const char *work_name; /* of an output's work directory; the same for each attempt */
    const struct pfs_files *pfs_files; /* or NULL */
    unsigned streams;
    bool shows_progress;
};

struct copy_totals {
    uint64_t listed_files;
    uint64_t files; /* finished, whether or not they had to be copied */
    uint64_t bytes; /* of all the files that have been looked at */
    uint64_t present_bytes;
    uint64_t copied_bytes;
};

/* Appends the paths of the copied and the current regular files to `files`, unless that is NULL. */
bool copy_run(const struct copy_plan *plan, struct copy_totals *totals, GPtrArray *files,
              GError **error);

/* The name of the work directory for a command's two arguments. The caller frees it. */
char *copy_work_name(uid_t user, const char *source, const char *destination);

/* Removes a work directory, whatever the modes in it. */
bool copy_remove_work(const char *path, GError **error);

#endif
