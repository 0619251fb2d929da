/* Who a thread is to the PFS. Where root is squashed, Spillway acts as each file's owner. */
#ifndef SW_BUFFER_PFS_IDENTITY_H
#define SW_BUFFER_PFS_IDENTITY_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* Only root could give a file to another user, and it is squashed. */
#define SW_PFS_OTHER_OWNER (-EIDRM)

/* Who the thread was before. */
struct sw_identity {
    bool has_changed;
    uid_t user;
    gid_t group;
};

/* The thread keeps its capabilities, so only the PFS's server judges it by the new ids. */
struct sw_identity sw_identity_assume(uid_t user, gid_t group);

/* Does nothing unless the file is on a PFS that squashes root. */
struct sw_identity sw_identity_assume_owner(int fd);
void sw_identity_restore(const struct sw_identity *before);

/* Each holds until the end of the enclosing block. */
#define SW_IDENTITY_SCOPE __attribute__((cleanup(sw_identity_restore), unused)) struct sw_identity
#define SW_ACT_AS(user, group) SW_IDENTITY_SCOPE identity = sw_identity_assume(user, group)
#define SW_ACT_AS_OWNER(fd) SW_IDENTITY_SCOPE identity = sw_identity_assume_owner(fd)

/* Drops the calling thread's CAP_SYS_RESOURCE, with which Lustre and ext4 would ignore quotas. */
int sw_pfs_obey_quotas(void);

/* fchown and futimens. The descriptor may be a symbolic link's, opened with O_PATH. */
int sw_pfs_set_owner(int fd, uid_t owner, gid_t group);
int sw_pfs_set_times(int fd, const struct timespec times[2]);

/* ftruncate, after which the file still counts against its owner's quota. It must not be O_DIRECT.
 */
int sw_pfs_truncate(int fd, uint64_t size);

/* sw_next_data, sw_next_hole and sw_zero. NFS sends these as the caller, not as who opened the
 * file. */
int64_t sw_pfs_next_data(int fd, uint64_t offset, uint64_t limit);
int64_t sw_pfs_next_hole(int fd, uint64_t offset, uint64_t limit);
int sw_pfs_zero(int fd, uint64_t offset, uint64_t length);

#endif
