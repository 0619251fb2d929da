/*
 * How Gluster's sharding stores a file: the first stripe in the base file, under the file's own
 * name, and stripe N in /.shard/GFID.N. The base file's xattrs have the stripe size and the size.
 */
#ifndef SW_COMMON_SHARD_H
#define SW_COMMON_SHARD_H

#include "lib/common/gfid.h"

#define SW_SHARD_DIRECTORY_NAME ".shard"
#define SW_SHARD_BLOCK_XATTR "trusted.glusterfs.shard.block-size" /* one big-endian number */
#define SW_SHARD_SIZE_XATTR "trusted.glusterfs.shard.file-size"   /* four: bytes, 0, blocks, 0 */

extern const struct sw_gfid sw_shard_directory;

/* That directory, or the one in it where Gluster lists the files whose stripes it is removing. */
bool sw_is_shard_directory(struct sw_gfid gfid);

void sw_stripe_file_dentry(struct sw_gfid file, uint64_t stripe, struct sw_dentry *dentry);

/* The number in a stripe file's name, or 0 if it is not such a name. */
uint64_t sw_stripe_file_parse(const char *name, struct sw_gfid *file);

#endif
