/* Stripes a large copy over several Lustre OSTs. This has no effect on other file systems. */
#ifndef SW_BUFFER_PFS_LUSTRE_STRIPING_H
#define SW_BUFFER_PFS_LUSTRE_STRIPING_H

#include <stdint.h>

struct sw_striping {
    uint64_t bytes_per_stripe; /* 0 leaves every file to the PFS */
    uint64_t most;
};

/* 0 for a file that is to have the PFS's default layout. */
unsigned sw_striping_count(struct sw_striping striping, uint64_t size);

/* Creates a file that does not exist, for root alone, and opens it for reading and writing. */
int sw_striping_create_file(int directory_fd, const char *path, unsigned stripes);

#endif
