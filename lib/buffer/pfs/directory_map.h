/*
 * The directory map, which gives each directory's current path on the PFS by its gfid. It is made
 * of symbolic links in the hidden directory. Its writers hold byte 0 of the lock file exclusively.
 */
#ifndef SW_BUFFER_PFS_DIRECTORY_MAP_H
#define SW_BUFFER_PFS_DIRECTORY_MAP_H

#include "lib/buffer/pfs/hidden_directory.h"

#define SW_DIRECTORY_MAP_TEXT_SIZE (2 + SW_GFID_TEXT_LENGTH + 18 + SW_DENTRY_TEXT_SIZE)

/* The intents of a rename and of an exchange. While one exists, the map may be out of date. */
#define SW_DIRECTORY_MAP_MOVING "moving"
#define SW_DIRECTORY_MAP_EXCHANGING "exchanging"
#define SW_DIRECTORY_MAP_INODES "inodes"

struct sw_pfs_path sw_directory_map_path(struct sw_gfid directory);

/* Reads one of the map's links, and leaves what follows its version in `text`. */
int sw_directory_map_read(int hidden_fd, const char *path, char text[SW_DIRECTORY_MAP_TEXT_SIZE]);

/*
 * Opens the directory without following any link, or fails with -ENOENT. If it has been merged into
 * a successor, that is opened. With `own`, a merged one counts as absent, and `own` gets the
 * directory's parent and name.
 */
int sw_directory_map_open(int hidden_fd, struct sw_gfid directory, struct sw_dentry *own);

/*
 * Opens the directory, for a caller that does not have the lock and must not be misled by a rename
 * that is under way. -ENOENT only if someone else has removed or moved it; -ENODATA if the map does
 * not say where it is; -EAGAIN if a replayer has died in a rename. Sets *is_remade, unless that is
 * NULL, if someone has put another directory in its place.
 */
int sw_directory_map_find(int hidden_fd, struct sw_gfid directory, bool *is_remade);

/* Takes the lock, and fails with -EAGAIN if the map is out of date. Returns what sw_pfs_lock does.
 */
int sw_directory_map_lock(int hidden_fd, short type);

/* Which directory has that inode number, or -ENOENT. */
int sw_directory_map_gfid_of(int hidden_fd, ino_t inode, struct sw_gfid *directory);

/* Each of the three returns a descriptor, as sw_pfs_put_link does. */
int sw_directory_map_put_inode(int hidden_fd, struct sw_gfid directory, ino_t inode);
int sw_directory_map_put_dentry(int hidden_fd, struct sw_gfid directory,
                                const struct sw_dentry *dentry);
int sw_directory_map_put_alias(int hidden_fd, struct sw_gfid removed, struct sw_gfid successor);

/* Also drops the inode number's entry, if that is the directory's. */
int sw_directory_map_forget(int hidden_fd, struct sw_gfid directory, ino_t inode);

#endif
