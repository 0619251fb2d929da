/*
 * Blocking calls on a volume's distribute translator, for the recovery translator and for
 * spillway-recoverd. They are below Gluster's sharding, so they see pieces: a file's first block
 * under its own name, and block N as /.shard/GFID.N. An unsharded file is one piece.
 */
#ifndef SW_RECOVERY_GLUSTER_SYNC_CALLS_H
#define SW_RECOVERY_GLUSTER_SYNC_CALLS_H

#include <glusterfs/xlator.h>

#include <glusterfs/syncop.h>

#include "lib/common/gfid.h"

#define SW_SHARD_BLOCK_XATTR "trusted.glusterfs.shard.block-size"
#define SW_EPOCH_XATTR "trusted.spillway.epoch"   /* in which a file was created, unless 0 */
#define SW_INPUTS_XATTR "trusted.spillway.inputs" /* on a directory that has had inputs */
#define SW_UNFINISHED_XATTR "trusted.spillway.unfinished" /* on a piece that is being put back */
#define SW_UNFINISHED_MODE S_ISGID                        /* and this, which every reply shows */

#define SW_AUTO_DICT __attribute__((cleanup(sw_dict_put))) dict_t
#define SW_AUTO_INODE __attribute__((cleanup(sw_inode_put))) inode_t
#define SW_AUTO_LOC __attribute__((cleanup(loc_wipe))) loc_t
#define SW_AUTO_FOUND __attribute__((cleanup(sw_found_clear))) struct sw_found

extern const struct sw_gfid sw_shard_directory;

struct sw_volume {
    xlator_t *dht;
    inode_table_t *table;
};

struct sw_found {
    inode_t *inode;
    struct iatt stat;
    dict_t *xattrs; /* those that sw_want_xattrs asks for, and the shard translator's */
};

void sw_dict_put(dict_t **dict);
void sw_inode_put(inode_t **inode);
void sw_found_clear(struct sw_found *found);

/* Copies the bytes. */
int sw_dict_set(dict_t *dict, const char *key, const void *bytes, size_t length);
bool sw_dict_has(dict_t *dict, const char *key);

/* Asks a lookup for Spillway's attributes. */
int sw_want_xattrs(dict_t *request);

/* Whether those say that the file has a source, and has not been modified. */
bool sw_is_input(dict_t *xattrs);
uint64_t sw_epoch_of(dict_t *xattrs);

/* From the first piece. */
uint64_t sw_file_size(const struct sw_found *found);
uint64_t sw_piece_bytes(const struct sw_found *found);

static inline bool
sw_looks_unfinished(const struct iatt *stat)
{
    return stat && st_mode_from_ia(stat->ia_prot, stat->ia_type) == (S_IFREG | SW_UNFINISHED_MODE);
}

static inline bool
sw_is_dot_entry(const gf_dirent_t *entry)
{
    return strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
}

/* Whether a call failed because the file, or its brick, is not there. */
bool sw_is_absence(int rc);

/* For calls on one brick's client, which needs no more of an inode than its gfid. */
inode_t *sw_bare_inode(const struct sw_volume *volume, struct sw_gfid gfid);

void sw_loc_of(inode_t *inode, loc_t *loc);
int sw_loc_in(const struct sw_volume *volume, inode_t *parent, const char *name, loc_t *loc);
void sw_piece_place(struct sw_gfid file, uint64_t piece, struct sw_dentry *place);

/* Each replaces what `found` held, and leaves an inode that is ready for other calls. */
int sw_find(const struct sw_volume *volume, struct sw_gfid gfid, struct sw_found *found);
int sw_find_in(const struct sw_volume *volume, inode_t *parent, const char *name,
               struct sw_found *found);
int sw_find_place(const struct sw_volume *volume, const struct sw_dentry *place,
                  struct sw_found *found);

/* Also finds a file that has no name but is open on this client. That one is no input any more. */
int sw_find_even_unlinked(const struct sw_volume *volume, struct sw_gfid gfid,
                          struct sw_found *found);

/* Makes a file or directory with that gfid. The attributes are set in the same step. */
int sw_create(const struct sw_volume *volume, inode_t *parent, const char *name, mode_t mode,
              struct sw_gfid gfid, dict_t *xattrs);

/* Unlinks the name, if it is that of the gfid. */
int sw_remove(const struct sw_volume *volume, const struct sw_dentry *place, struct sw_gfid gfid);

/* On one brick's client, or on the whole volume. The text is cut to fit. */
int sw_get_text(xlator_t *on, inode_t *inode, const char *key, char *text, size_t size);
int sw_set_text(xlator_t *on, inode_t *inode, const char *key, const char *text);

/* On every brick that is up and has the directory. Succeeds if one does. */
int sw_mark_directory(const struct sw_volume *volume, inode_t *inode, const char *key);

/* Returns the number of bytes, which is short only at the end. */
int sw_read(const struct sw_volume *volume, inode_t *inode, void *bytes, size_t length,
            uint64_t offset);

/* Durably. */
int sw_write(const struct sw_volume *volume, inode_t *inode, const void *bytes, size_t length,
             uint64_t offset);

#endif
