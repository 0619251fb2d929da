/*
 * Fingerprints tell Spillway's files on the PFS from those that others have made or changed.
 *
 * Before a copy gets a visible name, its brick stores the copy's identity, size and mtime under its
 * inode number. Any brick can then recognise it, under any name. Spillway replaces or removes a
 * file only while it matches its fingerprint, and only under a name that Spillway gave it.
 *
 * An adopted file may have names that the volume has never seen, or that belong to other gfids. So
 * it has one fingerprint for each of its names in the volume instead.
 */
#ifndef SW_BUFFER_PFS_FINGERPRINT_H
#define SW_BUFFER_PFS_FINGERPRINT_H

#include "lib/buffer/pfs/hidden_directory.h"

#define SW_FINGERPRINT_TEXT_SIZE 176

/* As a fingerprint's size: Spillway itself is changing the copy, so any size and mtime match. */
#define SW_BEING_CHANGED UINT64_MAX

#define SW_ANY_NAME UINT64_MAX

struct sw_fingerprint {
    uint64_t brick_id;
    struct sw_gfid gfid;
    uint64_t copy_id;
    uint64_t size;
    uint64_t mtimes_ns[2]; /* either one, so that a crash while the time is set leaves a match */
    uint64_t names;        /* a Bloom filter: sw_fingerprint_name of each, or SW_ANY_NAME */
};

void sw_fingerprint_format(const struct sw_fingerprint *fingerprint,
                           char text[SW_FINGERPRINT_TEXT_SIZE]);

/* -EPROTONOSUPPORT for an unknown version, -EBADMSG for damage. */
int sw_fingerprint_parse(const char *text, struct sw_fingerprint *fingerprint);

/* Whether a time on the PFS is the one that was set. Lustre keeps whole seconds. */
bool sw_fingerprint_is_time(struct timespec found, uint64_t expected_ns);

/* An mtime as a fingerprint stores it. Unlike sw_timespec_ns, this does not clamp it. */
uint64_t sw_fingerprint_time(struct timespec time);

/* The fingerprint of one of this brick's copies with that status. */
struct sw_fingerprint sw_fingerprint_of(const struct sw_pfs *pfs, struct sw_gfid gfid,
                                        uint64_t copy_id, const struct stat *status);

bool sw_fingerprint_matches(const struct sw_fingerprint *fingerprint, const struct stat *status);

uint64_t sw_fingerprint_name(const struct sw_dentry *dentry);

/*
 * Looks for a fingerprint that covers the file with that status under that name, or with NULL under
 * any, which is slow. Returns 1 if there is one and it matches; 0 if it does not match; else
 * -ENOENT.
 */
int sw_fingerprint_find(int hidden_fd, const struct sw_dentry *dentry, const struct stat *status,
                        struct sw_fingerprint *fingerprint);

/* Like sw_fingerprint_put and sw_fingerprint_remove, for one name of an adopted file. */
int sw_fingerprint_put_named(int hidden_fd, ino_t inode, const struct sw_dentry *dentry,
                             const struct sw_fingerprint *fingerprint);
void sw_fingerprint_remove_named(int hidden_fd, ino_t inode, const struct sw_dentry *dentry,
                                 struct sw_gfid gfid);

/*
 * Inode numbers are reused, so a stored fingerprint may be that of an earlier file. One that
 * another replica has stored counts, if the two share the copy.
 */
bool sw_fingerprint_is_of(const struct sw_fingerprint *fingerprint, const struct sw_pfs *pfs,
                          struct sw_gfid gfid, uint64_t copy_id);

/* -ENOENT if there is none that can be read. */
int sw_fingerprint_get(int hidden_fd, ino_t inode, struct sw_fingerprint *fingerprint);

/* Returns a descriptor, as sw_pfs_put_link does. */
int sw_fingerprint_put(int hidden_fd, ino_t inode, const struct sw_fingerprint *fingerprint);

void sw_fingerprint_remove(int hidden_fd, ino_t inode);

/*
 * Keeps a brick's translator and daemon from changing the fingerprints of one file at the same
 * time. The lock ends when the descriptor that this returns is closed.
 */
int sw_fingerprint_lock(const char *brick, struct sw_gfid gfid);

/* The PFS keeps the brick's copy as a foreign file, under the names that it has. */
void sw_fingerprint_drop(const struct sw_pfs *pfs, int hidden_fd, struct sw_gfid gfid,
                         uint64_t copy_id, const struct sw_dentry *dentry);

/* Whether someone else has changed the open copy; or an error. */
int sw_fingerprint_was_edited(const struct sw_pfs *pfs, struct sw_gfid gfid, uint64_t copy_id,
                              int fd);

/* The same for an assembly of the file, whichever of its copies that has become. */
int sw_fingerprint_assembly_was_edited(const struct sw_pfs *pfs, struct sw_gfid file, int fd);

/*
 * With the lock: durably marks the open copy as being changed by Spillway, or records how it was
 * left. The first fails with -ESTALE if someone else has changed it.
 */
int sw_fingerprint_begin_change(const struct sw_pfs *pfs, struct sw_gfid gfid, uint64_t copy_id,
                                int fd);
int sw_fingerprint_end_change(const struct sw_pfs *pfs, struct sw_gfid gfid, uint64_t copy_id,
                              const struct stat *left);

#endif
