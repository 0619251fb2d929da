/* Spillway's hidden directory at the top of a PFS tree. See docs/reference/formats.md. */
#ifndef SW_BUFFER_PFS_HIDDEN_DIRECTORY_H
#define SW_BUFFER_PFS_HIDDEN_DIRECTORY_H

#include "lib/buffer/tier_protocol.h"

#define SW_PFS_HOME ".spillway"
#define SW_PFS_INCOMING "incoming"
#define SW_PFS_LOST "lost"
#define SW_PFS_CONFLICT SW_PFS_HOME "-conflict-" /* between a name and the start of its gfid */
#define SW_PFS_CONFLICT_DIGITS 8
#define SW_SUMS_SUFFIX ".sums"
#define SW_MAP_SUFFIX ".map"

/* In the lock file, byte 0 guards directories, so many guard names, and the next is for a restore.
 */
#define SW_PFS_NAME_LOCKS 4096
#define SW_PFS_RESTORE_LOCK (1 + SW_PFS_NAME_LOCKS)

/* The copy id of a symbolic link, whose content never changes. */
#define SW_SYMLINK_COPY_ID 0

/* One brick's view of the PFS. Every brick owns its copies, and touches no other's. */
struct sw_pfs {
    const char *root;
    struct sw_gfid volume_id;
    uint64_t brick_id;
};

/* Borrows the path from `brick`, which must outlive the result. */
static inline struct sw_pfs
sw_pfs_of(const struct sw_hello *brick)
{
    return (struct sw_pfs){brick->pfs, brick->volume_id, brick->brick_id};
}

/* A path relative to the hidden directory. */
struct sw_pfs_path {
    char text[128];
};

/*
 * Opens the hidden directory, after checking its marker. Nobody keeps it open for long, so that
 * the PFS can be unmounted. Fails with -ENOMEDIUM when there is no marker (an empty mount point,
 * say) and with -EMEDIUMTYPE when it is another volume's, of another version, or not root's.
 */
int sw_pfs_open(const struct sw_pfs *pfs);

/* Creates the hidden directory. Only `spillway enable` does: it alone knows the PFS is mounted. */
int sw_pfs_create(const struct sw_pfs *pfs);

/* The volume that the marker names. */
int sw_pfs_owner(const char *root, struct sw_gfid *volume_id);

/* Puts this volume in its place. */
int sw_pfs_take_over(const struct sw_pfs *pfs);

/* Lustre, ext4 and others let a thread with CAP_SYS_RESOURCE exceed quotas. The caller drops it. */
int sw_pfs_obey_quotas(void);

int sw_pfs_open_lock(int home_fd);

/* Undoes a create that nothing has used yet. */
void sw_pfs_uncreate(const struct sw_pfs *pfs);

/* strerror, with words for the errors that have a meaning of their own here. */
const char *sw_pfs_strerror(int rc);

/* What an admin can do about it. */
const char *sw_pfs_remedy(int rc);

/* Whether the PFS tree carries an extended attribute: users' own, and POSIX ACLs. */
bool sw_xattr_is_mirrored(const char *name);

struct sw_pfs_path sw_pfs_brick_directory(const struct sw_pfs *pfs);
struct sw_pfs_path sw_pfs_bucket(const struct sw_pfs *pfs, struct sw_gfid gfid);
struct sw_pfs_path sw_pfs_copy_path(const struct sw_pfs *pfs, struct sw_gfid gfid, uint64_t copy_id,
                                    const char *suffix);

/* Where `spillway restore` puts a link to the file that is to become the copy. */
struct sw_pfs_path sw_pfs_incoming_path(struct sw_gfid gfid);

/* Durably creates the directory that holds the file's copies. */
int sw_pfs_make_bucket(const struct sw_pfs *pfs, int home_fd, struct sw_gfid gfid);

/* Reads the name of a copy or of its checksum file. */
int sw_pfs_parse_copy_name(const char *name, struct sw_gfid *gfid, uint64_t *copy_id);

/* Visits the brick's copies, and checksum files that have none, until a call returns other than
 * zero. */
typedef int sw_copy_visitor(struct sw_gfid gfid, uint64_t copy_id, void *context);
int sw_pfs_each_copy(const struct sw_pfs *pfs, int home_fd, sw_copy_visitor *visit, void *context);

/* Like lstat, but past the client's cache of attributes. An empty name stands for the descriptor.
 */
int sw_pfs_stat(int parent_fd, const char *name, struct stat *status);

#endif
