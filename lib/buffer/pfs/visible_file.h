/* Reads a stub's bytes through its visible name: if it was imported, or a purge took its hidden
 * link. */
#ifndef SW_BUFFER_PFS_VISIBLE_FILE_H
#define SW_BUFFER_PFS_VISIBLE_FILE_H

#include "lib/buffer/pfs/copy.h"

/* Whether a file on the PFS has the size and time of the brick's file. */
bool sw_visible_file_matches(const char *brick, struct sw_gfid gfid, const struct stat *found);

/*
 * Like sw_copy_open, for a stub. If the hidden link or the checksums are gone, it opens the file
 * that has the stub's path, owner, size and time. That is linked again if it is this brick's own.
 */
int sw_stub_open(struct sw_copy *copy, const struct sw_pfs *pfs, const char *brick,
                 struct sw_gfid gfid, const struct sw_record *record, bool writable);

#endif
