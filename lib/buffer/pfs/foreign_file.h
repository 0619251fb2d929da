/*
 * Files and symbolic links that others have put on the PFS, and that the volume has imported.
 *
 * Importing writes nothing to the PFS. The gfid is a hash of the file's inode number, size and
 * times, so it names one version. Any change on the PFS makes it a different file to the volume,
 * and a reader can never get parts of two.
 */
#ifndef SW_BUFFER_PFS_FOREIGN_FILE_H
#define SW_BUFFER_PFS_FOREIGN_FILE_H

#include "lib/buffer/pfs/copy.h"

#include <fcntl.h>

/* Whether it began as an import. Those are UUIDs of version 5, and Gluster's own of version 4. */
static inline bool
sw_is_imported_gfid(struct sw_gfid gfid)
{
    return gfid.bytes[6] >> 4 == 5;
}

/* Whether the brick has that file or link as an import, and has not adopted it. */
bool sw_foreign_file_is_imported(const char *brick, struct sw_gfid gfid);

/* The same for all hard links to a file. */
struct sw_gfid sw_foreign_file_gfid(const struct sw_pfs *pfs, const struct sw_dentry *dentry,
                                    const struct stat *status);
struct sw_gfid sw_foreign_directory_gfid(void);

/* Held while a hard link or a replicated name is imported, or a directory is listed, forgotten or
 * brought back. */
static inline int
sw_import_lock(int hidden_fd, uint32_t hash)
{
    return sw_pfs_lock(hidden_fd, F_WRLCK, SW_PFS_IMPORT_LOCKS_START + (off_t)hash);
}

/* Whether a name must stay out of the volume, because Gluster or Spillway needs it. */
bool sw_foreign_name_is_reserved(const struct sw_dentry *dentry);

/*
 * Whether a file or link on the PFS is foreign, and so is to be imported if the volume lacks its
 * name. Otherwise a brick put it there, and has yet to remove it.
 */
int sw_foreign_file_is(const struct sw_pfs *pfs, int hidden_fd, const struct sw_dentry *dentry,
                       const struct stat *status);

/*
 * Whether the name is one that a brick has yet to remove, or is a directory with such a name below.
 * Those must stay in their directory, since in any other they would count as foreign.
 */
int sw_awaits_removal(const struct sw_pfs *pfs, int hidden_fd, int parent_fd,
                      const struct sw_dentry *dentry);

/* Opens the version that was imported, by any of its names. -ESTALE if the PFS no longer has it. */
int sw_foreign_file_open(const struct sw_pfs *pfs, const char *brick, struct sw_gfid gfid,
                         struct sw_copy *copy);

/* Whether one of an adopted file's names has a fingerprint that matches the status. */
bool sw_foreign_file_has_fingerprint(const struct sw_pfs *pfs, const char *brick,
                                     struct sw_gfid gfid, const struct stat *status);

/* Gives it a hidden link and fingerprints, so that the replayer may change it. They are synced,
 * unless they are `for_removal` of its only name: without them, its gfid still identifies it. */
int sw_foreign_file_adopt(const struct sw_pfs *pfs, const char *brick, struct sw_gfid gfid,
                          bool for_removal, struct stat *status);

#endif
