/* The checksum file beside a copy. */
#ifndef SW_BUFFER_PFS_CHECKSUMS_H
#define SW_BUFFER_PFS_CHECKSUMS_H

#include "lib/buffer/pfs/copy.h"

#include <isa-l/crc.h>

/* Both return the descriptor. */
int sw_checksums_create(int hidden_fd, const char *path, uint32_t first_sum);
int sw_checksums_open(int hidden_fd, const char *path, bool writable);

static inline uint32_t
sw_checksums_of_block(const void *block)
{
    return crc32_iscsi((unsigned char *)block, SW_BLOCK_BYTES, 0);
}

/* Here every offset and length is in the copy's bytes, and a multiple of the block size. */
int sw_checksums_get(const struct sw_copy *copy, uint32_t *sums, size_t count, uint64_t offset);
int sw_checksums_check(const struct sw_copy *copy, const void *blocks, size_t length,
                       uint64_t offset);
int sw_checksums_update(struct sw_copy *copy, const void *blocks, size_t length, uint64_t offset);
int sw_checksums_clear(struct sw_copy *copy, uint64_t offset, uint64_t length);
int sw_checksums_truncate(struct sw_copy *copy, uint64_t size);

/* The first block in [offset, limit) whose checksum may be other than zero, else limit. */
int64_t sw_checksums_next(const struct sw_copy *copy, uint64_t offset, uint64_t limit);

/* Gives the copy all of the source's checksums, as those of its bytes from `offset` on. */
int sw_checksums_copy(struct sw_copy *copy, uint64_t offset, const struct sw_copy *source);

#endif
