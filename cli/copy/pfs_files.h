/* The drained files of a volume, for an output whose destination is on the same PFS. */
#ifndef SW_CLI_COPY_PFS_FILES_H
#define SW_CLI_COPY_PFS_FILES_H

#include "cli/cli.h"
#include "cli/copy/item.h"

typedef struct pfs_files pfs_files_t;

/*
 * Drains the sources. NULL if they are in no burst buffer, or the directory is not on its PFS, or
 * the drain fails: they are then copied like any others.
 */
struct pfs_files *pfs_files_find(struct invocation *call, char **sources, const char *directory,
                                 bool may_link);
void pfs_files_free(struct pfs_files *files);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pfs_files_t, pfs_files_free)

/* Whether the item's destination is the PFS's own name for its source. */
bool pfs_files_is_destination(const struct pfs_files *files, const struct item *item);

/* Makes the empty file share the blocks of the item's file on the PFS, if it can. */
bool pfs_files_clone(const struct pfs_files *files, const struct item *item, int fd);

/* Makes the item's path a hard link to that file, if it can and may. */
bool pfs_files_link(const struct pfs_files *files, const struct item *item);

#endif
