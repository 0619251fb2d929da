/* liblustreapi, loaded at run time so that Spillway builds without Lustre. */
#ifndef SW_DAEMONS_RECOVERY_LUSTRE_API_H
#define SW_DAEMONS_RECOVERY_LUSTRE_API_H

#include "lib/program/error.h"
#include "lib/recovery/lustre/fid.h"

#include <sys/stat.h>

/* Values of Lustre's interface. */
enum {
    LUSTRE_FIRST_COMPONENT = 1,
    LUSTRE_NEXT_COMPONENT = 3,
    LUSTRE_ON_MDT = 2,
    LUSTRE_FOREIGN = 8,
    LUSTRE_STATFS_MDT = 1,
    LUSTRE_STATFS_OST = 2,
    LUSTRE_STATFS_NO_DELAY = 4,
    LUSTRE_READ_LEASE = 1,
    LUSTRE_SWAP_AND_END_LEASE = 1 << 4,
    LUSTRE_LOCK_AHEAD = 4,
    LUSTRE_READ_LOCK = 1,
};

struct lustre_advice {
    uint16_t advice;
    uint16_t mode;
    uint32_t flags;
    uint64_t first;
    uint64_t last;
    uint32_t unused[2];
};

/* Each is llapi_NAME. */
struct lustre_api {
    int (*get_fsname_instance)(const char *path, char *name, size_t name_size, char *instance,
                               size_t instance_size);
    int (*obd_fstatfs)(int fd, uint32_t type, uint32_t index, void *space, void *uuid);
    int (*open_by_fid_at)(int root_fd, const struct sw_fid *fid, int flags);
    int (*fd2parent)(int fd, unsigned link, struct sw_fid *parent, char *name, size_t size);
    int (*file_fget_mdtidx)(int fd, int *index);
    int (*get_lum_file_fd)(int directory_fd, const char *name, uint64_t *valid,
                           struct statx *status, void *layout, size_t size);
    int (*ladvise)(int fd, unsigned long long flags, int count, struct lustre_advice *advice);
    int (*lease_acquire)(int fd, int mode);
    int (*fswap_layouts_grouplock)(int fd, int other_fd, uint64_t version, uint64_t other_version,
                                   int group, uint64_t flags);

    void *(*layout_get_by_xattr)(void *xattr, ssize_t size, int flags);
    void (*layout_free)(void *layout);
    bool (*layout_is_composite)(void *layout);
    int (*layout_mirror_count_get)(void *layout, uint16_t *count);
    int (*layout_comp_use)(void *layout, int which);
    int (*layout_comp_extent_get)(const void *layout, uint64_t *start, uint64_t *end);
    int (*layout_pattern_get)(const void *layout, uint64_t *pattern);
    int (*layout_stripe_size_get)(const void *layout, uint64_t *size);
    int (*layout_stripe_count_get)(const void *layout, uint64_t *count);
    int (*layout_ost_index_get)(const void *layout, uint64_t slot, uint64_t *index);

    /* From lustre-patches/. Without them these are all NULL. */
    int (*renew_supported)(int fd);
    int (*writers_watch)(int fd);
    int (*writers_absent)(int fd);
    int (*object_renew)(int fd, unsigned slot, uint64_t file_size, int ost, const char *directory,
                        const char *keep);
    int (*object_revert)(int fd, unsigned slot, int kept_fd);
    int (*patch_missing)(int fd, uint64_t offset, uint64_t count);
    ssize_t (*patch_write)(int fd, const void *bytes, size_t count, uint64_t offset);
};

extern struct lustre_api llapi;

bool lustre_api_load(GError **error);

#endif
