/* Compares an object of the volume with what the PFS has in its place. See docs/design/import.md.
 */
#ifndef SW_BUFFER_PFS_COMPARISON_H
#define SW_BUFFER_PFS_COMPARISON_H

#include "lib/buffer/pfs/attributes.h"
#include "lib/buffer/pfs/hidden_directory.h"

struct sw_volume_object {
    struct sw_gfid gfid;
    struct stat status; /* as clients see it */
    struct sw_xattr_digest digest;
    bool is_imported; /* a file or link that has not been adopted */
    bool is_settled; /* the PFS tree has followed all its changes, so any difference is others' work
                      */
};

/* In order of weight. */
enum sw_difference {
    SW_NO_DIFFERENCE, /* or none that the volume may follow now */
    SW_OTHER_DETAILS, /* user xattrs, the mtime, or a directory's inode */
    SW_OTHER_RIGHTS,
    SW_OTHER_OBJECT, /* it is gone, replaced or edited */
};

/* Each returns an enum sw_difference, or an error. */
int sw_compare_attributes(int pfs_fd, const struct sw_volume_object *object);

/* For a file or link. `parent_fd` is the result of sw_directory_map_find, and so may be an error.
 */
int sw_compare_file(const struct sw_pfs *pfs, int hidden_fd, int parent_fd,
                    const struct sw_dentry *dentry, const struct sw_volume_object *object);

/* -ENODATA if the directory map does not know it. */
int sw_compare_directory(int hidden_fd, const struct sw_volume_object *object);

/* Whether the volume is to take the PFS's mtime. */
bool sw_compare_follows_time(const struct stat *found, const struct sw_volume_object *object);

/* Changes whenever a directory on the PFS gains or loses a name. Never 0. */
uint64_t sw_directory_stamp(const struct stat *status);

#endif
