#include "lib/resilience/shard.h"

#include "lib/common/hex.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SHARD_VERSION 1

struct header {
    uint8_t version;
    uint8_t index;
    struct sw_code code;
    uint32_t length; /* of the chunk */
    uint64_t hash;
    uint32_t sums[(SW_PAGE_BYTES - 16) / sizeof(uint32_t)];
};

_Static_assert(sizeof(struct header) == SW_PAGE_BYTES, "the data must start on a page");

struct name_text {
    char text[SW_GFID_TEXT_LENGTH + 40];
};

static struct name_text
text_of(struct sw_shard_name name)
{
    struct name_text result;

    (void)sw_format(result.text, sizeof(result.text), "%s.%08" PRIx32 "%08" PRIx32 ".%016" PRIx64,
                    sw_gfid_text(name.gfid).text, name.chunk, name.owner, name.group_id);
    return result;
}

int
sw_shard_name_parse(const char *text, struct sw_shard_name *name)
{
    uint64_t both = 0;

    text = sw_gfid_parse(text, &name->gfid);
    text = text && *text == '.' ? sw_id_parse(text + 1, &both) : NULL;
    text = text && *text == '.' ? sw_id_parse(text + 1, &name->group_id) : NULL;
    name->chunk = (uint32_t)(both >> 32);
    name->owner = (uint32_t)both;
    return text && !*text ? 0 : -EINVAL;
}

static struct header
header_of(const struct sw_shard *shard)
{
    const struct sw_parity_group *group = shard->group;

    return (struct header){SHARD_VERSION, (uint8_t)shard->index, group->code, group->length,
                           group->hash};
}

static uint32_t
length_of(const struct sw_shard *shard)
{
    return sw_shard_bytes(shard->group->code, shard->group->length);
}

static uint32_t
sum_of(const struct sw_shard *shard, const char *page)
{
    return sw_crc((uint32_t)shard->group->hash + shard->index, page, SW_PAGE_BYTES);
}

int
sw_shard_write(const struct sw_shard *shard, const void *bytes)
{
    struct header header = header_of(shard);
    SW_AUTO_FD fd = sw_check(openat(shard->directory_fd, text_of(shard->name).text,
                                    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR));
    if (fd < 0)
        return fd;

    for (size_t i = 0; i < length_of(shard) / SW_PAGE_BYTES; i++)
        header.sums[i] = sum_of(shard, (const char *)bytes + i * SW_PAGE_BYTES);
    /* At its full size first, or XFS would set space aside for it to grow. */
    int rc = sw_check(ftruncate(fd, (off_t)(sizeof(header) + length_of(shard))));
    rc = rc < 0 ? rc : sw_write_all(fd, &header, sizeof(header), 0);
    rc = rc < 0 ? rc : sw_write_all(fd, bytes, length_of(shard), sizeof(header));
    rc = rc < 0 ? rc : sw_check(fsync(fd));
    if (rc < 0)
        (void)sw_shard_remove(shard->directory_fd, shard->name);
    return rc;
}

int
sw_shard_link(const struct sw_shard *shard, struct sw_shard_name new_name)
{
    return sw_check(linkat(shard->directory_fd, text_of(shard->name).text, shard->directory_fd,
                           text_of(new_name).text, 0));
}

static int
read_pages(const struct sw_shard *shard, char *buffer, uint32_t length, uint32_t offset,
           bool uncached)
{
    struct header expected = header_of(shard);
    struct header header;
    SW_AUTO_FD fd = sw_check(
        openat(shard->directory_fd, text_of(shard->name).text, O_RDONLY | O_NOATIME | O_CLOEXEC));
    if (fd < 0)
        return fd;

    if (uncached)
        (void)posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    int rc = sw_read_padded(fd, &header, sizeof(header), 0);
    if (rc == 0 && memcmp(&header, &expected, offsetof(struct header, sums)) != 0)
        rc = -EBADMSG;
    if (rc == 0 && length > 0)
        rc = sw_read_padded(fd, buffer, length, sizeof(header) + offset);
    for (size_t at = 0; rc == 0 && at < length; at += SW_PAGE_BYTES) {
        if (sum_of(shard, buffer + at) != header.sums[(offset + at) / SW_PAGE_BYTES])
            rc = -EBADMSG;
    }
    return rc;
}

int
sw_shard_describe(int directory_fd, struct sw_shard_name name,
                  struct sw_shard_description *description)
{
    SW_AUTO_FD fd =
        sw_check(openat(directory_fd, text_of(name).text, O_RDONLY | O_NOATIME | O_CLOEXEC));
    struct header header = {0};
    int rc = fd < 0 ? fd : sw_read_padded(fd, &header, sizeof(header), 0);
    if (rc < 0)
        return rc;

    *description =
        (struct sw_shard_description){header.hash, header.length, header.code, header.index};
    return header.version == SHARD_VERSION && sw_code_is_valid(header.code) &&
                   header.index < header.code.n
               ? 0
               : -EBADMSG;
}

int
sw_shard_read(const struct sw_shard *shard, void *buffer, uint32_t length, uint32_t offset)
{
    if ((offset | length) % SW_PAGE_BYTES != 0 || (uint64_t)offset + length > length_of(shard))
        return -EINVAL;
    return read_pages(shard, buffer, length, offset, false);
}

int
sw_shard_verify(const struct sw_shard *shard, bool deep)
{
    char *buffer = malloc(deep ? length_of(shard) : 1);
    int rc = buffer ? read_pages(shard, buffer, deep ? length_of(shard) : 0, 0, deep) : -ENOMEM;

    free(buffer);
    return rc;
}

int
sw_shard_remove(int directory_fd, struct sw_shard_name name)
{
    return sw_check(unlinkat(directory_fd, text_of(name).text, 0));
}
