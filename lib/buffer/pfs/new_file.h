/* A hidden file gets the owner, project and layout that it would have got under its visible name.
 */
#ifndef SW_BUFFER_PFS_NEW_FILE_H
#define SW_BUFFER_PFS_NEW_FILE_H

#include "lib/buffer/pfs/hidden_directory.h"
#include "lib/buffer/pfs/lustre_striping.h"

struct sw_new_file {
    const char *brick; /* with `gfid`, the file or one of its stripes; NULL if it has no name */
    struct sw_gfid gfid;
    uid_t owner;
    gid_t group;
    struct sw_striping striping;
    uint64_t size; /* or SW_GROWING */
};

/* Opens it for reading and writing. Quotas apply from its first byte. */
int sw_new_file_create(int hidden_fd, const char *path, const struct sw_new_file *file);

/*
 * Creates or replaces a symbolic link in the project of that directory. It takes a new link, since
 * none can change its project.
 */
int sw_new_link_create(int hidden_fd, const char *path, const char *target, uid_t owner,
                       int directory_fd);

#endif
