/*
 * Reads the directory map, which gives each directory's current path on the PFS by its gfid. The
 * map is made of symbolic links in the hidden directory. spillwayd's replayer writes it.
 */
#ifndef SW_BUFFER_PFS_DIRECTORY_MAP_H
#define SW_BUFFER_PFS_DIRECTORY_MAP_H

#include "lib/buffer/pfs/hidden_directory.h"

#define SW_DIRECTORY_MAP_TEXT_SIZE (2 + SW_GFID_TEXT_LENGTH + 18 + SW_DENTRY_TEXT_SIZE)

struct sw_pfs_path sw_directory_map_path(struct sw_gfid directory);

/* Reads one of the map's links, and leaves what follows its version in `text`. */
int sw_directory_map_read(int hidden_fd, const char *path, char text[SW_DIRECTORY_MAP_TEXT_SIZE]);

/*
 * Opens the directory without following any link, or fails with -ENOENT. If it has been merged into
 * a successor, that is opened. With `own`, a merged one counts as absent, and `own` gets the
 * directory's parent and name.
 */
int sw_directory_map_open(int hidden_fd, struct sw_gfid directory, struct sw_dentry *own);

#endif
