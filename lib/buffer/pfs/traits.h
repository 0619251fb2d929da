/* What a mounted PFS does differently from a local file system. */
#ifndef SW_BUFFER_PFS_TRAITS_H
#define SW_BUFFER_PFS_TRAITS_H

#include <stdbool.h>
#include <sys/stat.h>

#define SW_NOBODY 65534 /* the user and group that a squashed root becomes */

struct sw_pfs_traits {
    bool caches_names; /* until their directory's attributes are fetched again, as NFS does */
    bool squashes_root;
    bool
        charges_truncator; /* Lustre gives the objects that have no data yet to whoever truncates */
};

/* Learns the traits from the hidden directory. They then hold for all files on its device. */
struct sw_pfs_traits sw_pfs_traits_learn(int hidden_fd, const struct stat *status);

struct sw_pfs_traits sw_pfs_traits_of_device(dev_t device);

/* Asks no server, and makes no system call unless some PFS has a trait. */
struct sw_pfs_traits sw_pfs_traits_of(int fd);

/* Whether a file on the PFS has the owner, or the group, that one in the volume would get there. */
bool sw_pfs_has_owner(const struct stat *found, uid_t owner);
bool sw_pfs_has_group(const struct stat *found, gid_t group);

#endif
