/*
 * Blocking calls on a volume's distribute translator, for the recovery translator and for
 * spillway-recoverd. They are below Gluster's sharding, so they see stripe files: the base file
 * under the file's own name, and stripe N as /.shard/GFID.N. An unsharded file has only its base
 * file.
 */
#ifndef SW_RECOVERY_GLUSTER_SYNC_CALLS_H
#define SW_RECOVERY_GLUSTER_SYNC_CALLS_H

#include <glusterfs/xlator.h>

#include <glusterfs/syncop.h>

#include "lib/common/gfid.h"
#include "lib/common/gluster_objects.h"
#include "lib/common/shard.h"
#include "lib/recovery/protocol.h"

#define SW_EPOCH_XATTR "trusted.spillway.epoch"   /* of a file's creation, unless 0 */
#define SW_INPUTS_XATTR "trusted.spillway.inputs" /* on a directory that has had inputs */
#define SW_UNFINISHED_MODE S_ISGID                /* its mode, which any reply shows */

#define SW_AUTO_LOOKUP __attribute__((cleanup(sw_lookup_result_clear))) struct sw_lookup_result

struct sw_volume {
    xlator_t *dht;
    inode_table_t *table;
};

struct sw_lookup_result {
    inode_t *inode;
    struct iatt stat;
    dict_t *xattrs; /* those that sw_request_xattrs asks for, and the shard translator's */
};

void sw_lookup_result_clear(struct sw_lookup_result *found);

/* Asks a lookup for Spillway's attributes. */
int sw_request_xattrs(dict_t *request);

/* Whether the xattrs say that the file has a source, and has not been modified. */
bool sw_is_input(dict_t *xattrs);
uint64_t sw_epoch_of(dict_t *xattrs);

/* The whole file's size and its stripe size, from a lookup of its base file. */
uint64_t sw_file_size(const struct sw_lookup_result *found);
uint64_t sw_stripe_bytes(const struct sw_lookup_result *found);

static inline bool
sw_looks_unfinished(const struct iatt *stat)
{
    return stat && st_mode_from_ia(stat->ia_prot, stat->ia_type) == (S_IFREG | SW_UNFINISHED_MODE);
}

/* Whether a call failed because the file, or its brick, is not there. */
bool sw_is_missing_error(int rc);

/* An inode outside the table, for calls straight to a brick's client, which needs only the gfid. */
inode_t *sw_bare_inode(const struct sw_volume *volume, struct sw_gfid gfid);

void sw_loc_of(inode_t *inode, loc_t *loc);
int sw_loc_in(const struct sw_volume *volume, inode_t *parent, const char *name, loc_t *loc);

/* Each replaces what `found` held, and links the inode, so that distribute accepts calls on it. */
int sw_sync_lookup(const struct sw_volume *volume, struct sw_gfid gfid,
                   struct sw_lookup_result *found);
int sw_sync_lookup_name(const struct sw_volume *volume, inode_t *parent, const char *name,
                        struct sw_lookup_result *found);
int sw_sync_lookup_dentry(const struct sw_volume *volume, const struct sw_dentry *dentry,
                          struct sw_lookup_result *found);

/* Also finds a file that is unlinked but open on this client, and then hides its source. */
int sw_sync_lookup_even_unlinked(const struct sw_volume *volume, struct sw_gfid gfid,
                                 struct sw_lookup_result *found);

/* Makes a file or directory with that gfid. The attributes are set in the same step. */
int sw_sync_create(const struct sw_volume *volume, inode_t *parent, const char *name, mode_t mode,
                   struct sw_gfid gfid, dict_t *xattrs);

/* Unlinks the name, if it is that of the gfid. */
int sw_sync_unlink(const struct sw_volume *volume, const struct sw_dentry *dentry,
                   struct sw_gfid gfid);

/* Text xattrs, on one brick's client or on the whole volume. A long text is truncated. */
int sw_sync_get_text(xlator_t *on, inode_t *inode, const char *key, char *text, size_t size);
int sw_sync_set_text(xlator_t *on, inode_t *inode, const char *key, const char *text);

/* Sets the xattr to "1" on every brick that is up and has the directory. Succeeds if one does. */
int sw_sync_mark_directory(const struct sw_volume *volume, inode_t *inode, const char *key);

/* Returns the number of bytes, which is short only at the end. */
int sw_sync_read(const struct sw_volume *volume, inode_t *inode, void *bytes, size_t length,
                 uint64_t offset);
int sw_sync_read_with(const struct sw_volume *volume, inode_t *inode, void *bytes, size_t length,
                      uint64_t offset, dict_t *xdata);

/* Returns once the bytes are synced. */
int sw_sync_write(const struct sw_volume *volume, inode_t *inode, const void *bytes, size_t length,
                  uint64_t offset);

#endif
