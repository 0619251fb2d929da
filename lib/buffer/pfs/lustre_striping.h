/* Gives a copy on Lustre the layout that the site has chosen, or stripes it if the site has not. */
#ifndef SW_BUFFER_PFS_LUSTRE_STRIPING_H
#define SW_BUFFER_PFS_LUSTRE_STRIPING_H

#include <stddef.h>
#include <stdint.h>

#define SW_GROWING UINT64_MAX /* as a size: not yet known */
#define SW_LAYOUT_MIN_BUFFER_BYTES 512

struct sw_striping {
    uint64_t bytes_per_stripe; /* 0 leaves every file to the PFS */
    uint64_t most;
};

/*
 * Changes a directory's default, as lustre.lov gives it, into the layout for a file of that size,
 * and returns the new length. Only a plain layout of one stripe changes, and it keeps its pool.
 */
size_t sw_striping_adapt(void *layout, size_t length, struct sw_striping striping, uint64_t size);

/*
 * Creates a file for root alone, as if in that directory, and opens it for reading and writing.
 * -EOPNOTSUPP if the directory is not on Lustre.
 */
int sw_striping_create_file(int hidden_fd, const char *path, int directory_fd,
                            struct sw_striping striping, uint64_t size);

#endif
