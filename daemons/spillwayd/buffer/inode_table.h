/* Reads the inodes of a brick's XFS in bulk, without a walk through its directories. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_INODE_TABLE_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_INODE_TABLE_H

#include "daemons/spillwayd/buffer/catalog.h"

#define INODE_TABLE_END ((uint64_t)INT64_MAX)

typedef struct inode_table_step {
    GArray *inodes; /* of struct inode_version: the files and directories, in order */
    uint64_t last;  /* the number up to which it has read, or INODE_TABLE_END */
    struct xfs_bulkstat_req *request;
} inode_table_step_t;

/* Returns a descriptor; or an error, if the file system has no such table. */
int inode_table_open(const char *brick);

/* Reads some of the inodes with numbers above `after`. */
int inode_table_read(int fd, uint64_t after, struct inode_table_step **step);
void inode_table_step_free(struct inode_table_step *step);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(inode_table_step_t, inode_table_step_free)

/* For an inode of that step. -ENODATA if it has no gfid, and -ESTALE if it is gone. */
int inode_table_gfid(int fd, const struct inode_table_step *step, uint64_t number,
                     struct sw_gfid *gfid);

#endif
