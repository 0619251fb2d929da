#include "lib/buffer/pfs/checksums.h"

#include <endian.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BATCH_BLOCKS 64
#define SUM_BYTES sizeof(uint32_t)

/* Version, a name, and the binary logarithm of the block size. */
static const unsigned char header[8] = {1, 's', 'w', 's', 'u', 'm', 's', 16};

static uint64_t
position(uint64_t offset)
{
    return sizeof(header) + offset / SW_BLOCK_BYTES * SUM_BYTES;
}

static uint32_t
block_sum(const void *blocks, size_t index)
{
    return sw_checksums_of_block((const char *)blocks + index * SW_BLOCK_BYTES);
}

int
sw_checksums_create(int hidden_fd, const char *path, uint32_t first_sum)
{
    unsigned char start[sizeof(header) + SUM_BYTES];
    uint32_t stored = htole32(first_sum);
    SW_AUTO_FD fd = sw_pfs_open_name(hidden_fd, path, O_RDWR | O_CREAT | O_TRUNC);
    if (fd < 0)
        return fd;

    memcpy(start, header, sizeof(header));
    memcpy(start + sizeof(header), &stored, SUM_BYTES);
    int rc = sw_write_all(fd, start, sizeof(start), 0);
    return rc < 0 ? rc : sw_steal(&fd);
}

int
sw_checksums_open(int hidden_fd, const char *path, bool writable)
{
    unsigned char found[sizeof(header)];
    SW_AUTO_FD fd = sw_pfs_open_name(hidden_fd, path, (writable ? O_RDWR : O_RDONLY));
    int rc = fd < 0 ? fd : sw_read_padded(fd, found, sizeof(found), 0);

    if (rc < 0)
        return rc;
    if (found[0] > header[0] && memcmp(found + 1, header + 1, strlen("swsums")) == 0)
        return -EPROTONOSUPPORT;
    if (memcmp(found, header, sizeof(header)) != 0)
        return -EBADMSG;
    return sw_steal(&fd);
}

int
sw_checksums_get(const struct sw_copy *copy, uint32_t *sums, size_t count, uint64_t offset)
{
    int rc = copy->sums_fd < 0
                 ? 0
                 : sw_read_padded(copy->sums_fd, sums, count * SUM_BYTES, position(offset));

    for (size_t i = 0; rc == 0 && i < count; i++)
        sums[i] = copy->sums_fd >= 0 ? le32toh(sums[i]) : offset + i == 0 ? copy->inline_sum : 0;
    return rc;
}

int
sw_checksums_check(const struct sw_copy *copy, const void *blocks, size_t length, uint64_t offset)
{
    size_t total = length / SW_BLOCK_BYTES;

    for (size_t first = 0; first < total; first += BATCH_BLOCKS) {
        uint32_t sums[BATCH_BLOCKS];
        size_t count = sw_min(total - first, BATCH_BLOCKS);
        int rc = sw_checksums_get(copy, sums, count, offset + first * SW_BLOCK_BYTES);
        if (rc < 0)
            return rc;

        for (size_t i = 0; i < count; i++) {
            uint64_t start = offset + (first + i) * SW_BLOCK_BYTES;

            if (sums[i] != block_sum(blocks, first + i) &&
                (start < copy->unverified.from || start >= copy->unverified.to))
                return -EBADMSG;
        }
    }
    return 0;
}

int
sw_checksums_update(struct sw_copy *copy, const void *blocks, size_t length, uint64_t offset)
{
    size_t total = length / SW_BLOCK_BYTES;
    int rc = 0;

    if (copy->sums_fd < 0) {
        if (offset != 0 || total != 1)
            return -EFBIG;
        copy->inline_sum = block_sum(blocks, 0);
        return 0;
    }
    for (size_t first = 0; rc == 0 && first < total; first += BATCH_BLOCKS) {
        uint32_t sums[BATCH_BLOCKS];
        size_t count = sw_min(total - first, BATCH_BLOCKS);

        for (size_t i = 0; i < count; i++)
            sums[i] = htole32(block_sum(blocks, first + i));
        rc = sw_write_all(copy->sums_fd, sums, count * SUM_BYTES,
                          position(offset) + first * SUM_BYTES);
    }
    return rc;
}

int
sw_checksums_copy(struct sw_copy *copy, uint64_t offset, const struct sw_copy *source)
{
    int rc = 0;

    if (copy->sums_fd < 0)
        return offset > 0 || source->size > SW_BLOCK_BYTES
                   ? -EFBIG
                   : sw_checksums_get(source, &copy->inline_sum, 1, 0);
    for (uint64_t at = 0; rc == 0 && at < source->size; at += BATCH_BLOCKS * SW_BLOCK_BYTES) {
        uint32_t sums[BATCH_BLOCKS];
        size_t count =
            sw_min(sw_round_up(source->size - at, SW_BLOCK_BYTES) / SW_BLOCK_BYTES, BATCH_BLOCKS);

        rc = sw_checksums_get(source, sums, count, at);
        for (size_t i = 0; rc == 0 && i < count; i++)
            sums[i] = htole32(sums[i]);
        rc = rc < 0 ? rc
                    : sw_write_all(copy->sums_fd, sums, count * SUM_BYTES, position(offset + at));
    }
    return rc;
}

int
sw_checksums_clear(struct sw_copy *copy, uint64_t offset, uint64_t length)
{
    if (copy->sums_fd >= 0)
        return sw_zero(copy->sums_fd, position(offset), length / SW_BLOCK_BYTES * SUM_BYTES);
    if (offset == 0 && length > 0)
        copy->inline_sum = 0;
    return 0;
}

int
sw_checksums_truncate(struct sw_copy *copy, uint64_t size)
{
    if (copy->sums_fd >= 0)
        return sw_check(ftruncate(copy->sums_fd, (off_t)position(size)));
    return sw_checksums_clear(copy, size, SW_BLOCK_BYTES);
}

int64_t
sw_checksums_next(const struct sw_copy *copy, uint64_t offset, uint64_t limit)
{
    if (copy->sums_fd < 0)
        return offset == 0 ? 0 : (int64_t)limit;

    while (offset < limit) {
        uint32_t sums[BATCH_BLOCKS];
        int64_t found = sw_next_data(copy->sums_fd, position(offset), position(limit));
        if (found < 0)
            return found;
        offset = ((uint64_t)found - sizeof(header)) / SUM_BYTES * SW_BLOCK_BYTES;

        int rc = sw_read_padded(copy->sums_fd, sums, sizeof(sums), position(offset));
        if (rc < 0)
            return rc;
        for (size_t i = 0; i < BATCH_BLOCKS && offset < limit; i++, offset += SW_BLOCK_BYTES) {
            if (sums[i] != 0)
                return (int64_t)offset;
        }
    }
    return (int64_t)limit;
}
