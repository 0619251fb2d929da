/*
 * An assembly is a hidden file on the PFS into which all bricks write the stripes of one file, each
 * at its own offset. Once it has them all it is sealed, never changes again, and becomes the file's
 * copy. A file has at most one assembly that is open.
 *
 * A stripe's copy is then a window onto an assembly: a symbolic link under the copy's usual name,
 * beside the usual checksums. An assembly is removed with its last window.
 */
#ifndef SW_BUFFER_PFS_ASSEMBLY_H
#define SW_BUFFER_PFS_ASSEMBLY_H

#include "lib/buffer/pfs/new_file.h"

struct sw_assembly {
    struct sw_gfid file;
    uint64_t id;
};

struct sw_window {
    struct sw_assembly assembly;
    uint64_t origin;
    uint64_t length;
};

#define SW_WINDOW_TEXT_SIZE 96

void sw_window_format(const struct sw_window *window, char text[SW_WINDOW_TEXT_SIZE]);

/* -EPROTONOSUPPORT for an unknown version, -EBADMSG for damage. */
int sw_window_parse(const char *text, struct sw_window *window);

/* -EINVAL if the copy is no window. */
int sw_window_read(const struct sw_pfs *pfs, int hidden_fd, struct sw_gfid gfid, uint64_t copy_id,
                   struct sw_window *window);

/* Makes the copy a window, which keeps the assembly. -ENOENT if that is gone. */
int sw_window_create(const struct sw_pfs *pfs, int hidden_fd, struct sw_gfid gfid, uint64_t copy_id,
                     const struct sw_window *window);

/* The window is durable after this and sw_copy_sync_name. */
int sw_window_sync_name(int hidden_fd, const struct sw_window *window);

/* If the copy is a window: lets go of its assembly. The caller then removes the copy. */
int sw_window_release(const struct sw_pfs *pfs, int hidden_fd, struct sw_gfid gfid,
                      uint64_t copy_id);

enum sw_assembly_state {
    SW_ASSEMBLY_OPEN,
    SW_ASSEMBLY_SEALED, /* the last that was */
};

/* Sets the id to that of the file's assembly in that state. -ENOENT if it has none. */
int sw_assembly_find(int hidden_fd, enum sw_assembly_state state, struct sw_assembly *assembly);

/* Finds the open one, or makes it for that owner, on that many of Lustre's targets. */
int sw_assembly_find_or_create(int hidden_fd, struct sw_assembly *assembly,
                               const struct sw_new_file *file);

/* Returns a descriptor. */
int sw_assembly_open(int hidden_fd, const struct sw_assembly *assembly, int flags);

int sw_assembly_link(int hidden_fd, const struct sw_assembly *assembly, const char *path);

/*
 * Whoever writes a stripe holds its lock, and checks after taking it that the assembly is open.
 * Stripe 0 stands for all stripes, and is for sealing. -EAGAIN if another has it; closing the
 * descriptor unlocks it.
 */
int sw_assembly_try_lock(int fd, uint64_t stripe);

/* With a stripe's lock: makes the assembly at least that long. */
int sw_assembly_extend(int fd, uint64_t size);

/* These two need the lock of all stripes. The second is for one that has not become a copy. */
int sw_assembly_seal(int hidden_fd, const struct sw_assembly *assembly);
void sw_assembly_reopen(int hidden_fd, const struct sw_assembly *assembly);

/* Removes the file's assemblies that have no window. */
int sw_assembly_remove_unused(int hidden_fd, struct sw_gfid file);

#endif
