/* libgfapi, loaded at run time and connected to the volume of a mount. */
#ifndef SW_CLIENT_PRELOAD_GFAPI_H
#define SW_CLIENT_PRELOAD_GFAPI_H

#include <glusterfs/api/glfs-handles.h>
#include <stdbool.h>

#define GFAPI_CALLS(each)                                                                          \
    each(glfs_new) each(glfs_set_volfile_server) each(glfs_set_logging)                            \
        each(glfs_set_xlator_option) each(glfs_init) each(glfs_h_create_from_handle)               \
            each(glfs_h_open) each(glfs_h_close) each(glfs_close) each(glfs_pread)                 \
                each(glfs_pwrite)

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a declaration */
#define GFAPI_MEMBER(name) __typeof__(name) *name;

struct gfapi {
    glfs_t *volume;
    GFAPI_CALLS(GFAPI_MEMBER)
};

/* The client's caches are turned off, since writes through the mount would not invalidate them. */
bool gfapi_connect(struct gfapi *gfapi, dev_t device);

#endif
