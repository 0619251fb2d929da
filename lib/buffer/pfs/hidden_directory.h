/* Spillway's hidden directory at the top of a PFS tree. See docs/reference/formats.md. */
#ifndef SW_BUFFER_PFS_HIDDEN_DIRECTORY_H
#define SW_BUFFER_PFS_HIDDEN_DIRECTORY_H

#include "lib/buffer/pfs/calls.h"
#include "lib/buffer/tier_protocol.h"

#define SW_PFS_HIDDEN_DIRECTORY ".spillway"
#define SW_PFS_LOST "lost"
#define SW_PFS_CONFLICT                                                                            \
    SW_PFS_HIDDEN_DIRECTORY "-conflict-" /* between a name and the start of its gfid */
#define SW_PFS_CONFLICT_DIGITS 8
#define SW_CHECKSUMS_SUFFIX ".sums"
#define SW_MAP_SUFFIX ".map"

/* Bytes of the lock file: 0 guards directories, the next ones names, and the rest imports. */
#define SW_PFS_NAME_LOCKS 4096
#define SW_PFS_IMPORT_LOCKS_START 8192

/* Further bytes of it, far above those: one of each kind for each hash of a file's gfid. */
enum sw_pfs_file_lock {
    SW_PFS_LOCK_DEMOTION = 1, /* the replicas of a file take turns to demote it */
    SW_PFS_LOCK_SHARED_COPY,
    SW_PFS_LOCK_ASSEMBLIES,
};

static inline off_t
sw_pfs_file_lock_byte(enum sw_pfs_file_lock kind, struct sw_gfid gfid)
{
    return (off_t)((uint64_t)kind << 40 | sw_gfid_hash(gfid));
}

/* The copy id of a symbolic link, whose content never changes. */
#define SW_SYMLINK_COPY_ID 0

/* One brick's view of the PFS. Every brick has its own names for its copies. */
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
 * Opens the hidden directory, after checking its marker. Callers close it soon, so that the PFS can
 * be unmounted. Fails with -ENOMEDIUM when there is no marker (an empty mount point, say) and with
 * -EMEDIUMTYPE when it is another volume's, of another version, or not root's.
 */
int sw_pfs_open(const struct sw_pfs *pfs);

/* Creates the hidden directory. Only `spillway enable` does: it alone knows the PFS is mounted. */
int sw_pfs_create(const struct sw_pfs *pfs);

/* The volume that the marker names. */
int sw_pfs_owner(const char *root, struct sw_gfid *volume_id);

/* Rewrites the marker to name this volume. */
int sw_pfs_take_over(const struct sw_pfs *pfs);

int sw_pfs_open_lock(int hidden_fd);

/* Waits for one byte of the lock file, as F_RDLCK or F_WRLCK. Closing the result unlocks it. */
int sw_pfs_lock(int hidden_fd, short type, off_t byte);

/* Undoes sw_pfs_create, unless something has been stored since. */
void sw_pfs_undo_create(const struct sw_pfs *pfs);

/* strerror, with words for the errors that have a meaning of their own here. */
const char *sw_pfs_strerror(int rc);

/* What an admin can do about it. */
const char *sw_pfs_remedy(int rc);

/* Whether the PFS tree carries an extended attribute: users' own, and POSIX ACLs. */
bool sw_xattr_is_mirrored(const char *name);

struct sw_pfs_path sw_pfs_format_path(const char *format, ...)
    __attribute__((format(printf, 1, 2)));
struct sw_pfs_path sw_pfs_parent_path(const char *path);
struct sw_pfs_path sw_pfs_brick_directory(const struct sw_pfs *pfs);
struct sw_pfs_path sw_pfs_bucket(const struct sw_pfs *pfs, struct sw_gfid gfid);
struct sw_pfs_path sw_pfs_copy_path(const struct sw_pfs *pfs, struct sw_gfid gfid, uint64_t copy_id,
                                    const char *suffix);

/* INDEX/XX/INODE: a link in one of the indexes by inode number. */
struct sw_pfs_path sw_pfs_inode_path(const char *index, ino_t inode);

/*
 * Creates or atomically replaces a symbolic link, and creates up to two missing directories above
 * it. Returns the link's directory, open. The link is durable once that has been synced.
 */
int sw_pfs_put_link(int hidden_fd, const char *path, const char *target);

/* Durably creates the directory that holds the file's copies. */
int sw_pfs_make_bucket(const struct sw_pfs *pfs, int hidden_fd, struct sw_gfid gfid);

/* Reads the name of a copy or of its checksum file. */
int sw_pfs_parse_copy_name(const char *name, struct sw_gfid *gfid, uint64_t *copy_id);

/* Visits the brick's copies, even if only their checksums remain, until a call returns nonzero. */
typedef int sw_copy_visitor(struct sw_gfid gfid, uint64_t copy_id, void *context);
int sw_pfs_each_copy(const struct sw_pfs *pfs, int hidden_fd, sw_copy_visitor *visit,
                     void *context);

/* Only those whose gfids begin with that byte. */
int sw_pfs_each_copy_in(const struct sw_pfs *pfs, int hidden_fd, unsigned first_byte,
                        sw_copy_visitor *visit, void *context);

#endif
