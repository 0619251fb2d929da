#include "lib/resilience/chunk_map.h"

#include <fcntl.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define CHECKED_FROM (2 * sizeof(uint32_t)) /* the version and the checksum come first */

bool
sw_parity_group_is_valid(const struct sw_parity_group *group)
{
    return group->id != 0 && sw_code_is_valid(group->code) && group->length > 0 &&
           group->length <= SW_CODING_CHUNK_BYTES;
}

/* Whether the page must be read from the parity group, not from the replica. */
static bool
is_coded(const struct sw_slot *slot, unsigned page)
{
    return slot->group.id != 0 && page * SW_PAGE_BYTES < slot->group.length &&
           !(slot->local[page / 8] >> page % 8 & 1);
}

bool
sw_slot_next_run(const struct sw_slot *slot, unsigned *first, unsigned *end, unsigned limit)
{
    if (slot->group.id == 0)
        return false;
    while (*first < limit && !is_coded(slot, *first))
        ++*first;
    for (*end = *first; *end < limit && is_coded(slot, *end);)
        ++*end;
    return *first < limit;
}

bool
sw_slot_is_fully_coded(const struct sw_slot *slot, uint32_t length)
{
    static const uint8_t none[sizeof(slot->local)];

    return slot->group.id != 0 && slot->group.length == length &&
           memcmp(slot->local, none, sizeof(none)) == 0;
}

void
sw_slot_localize(struct sw_slot *slot, unsigned first, unsigned end)
{
    unsigned page = end;

    for (unsigned i = first; i < end; i++)
        slot->local[i / 8] |= (uint8_t)(1U << i % 8);
    for (unsigned i = 0; i < SW_CHUNK_PAGES; i++, page++) {
        if (is_coded(slot, page % SW_CHUNK_PAGES))
            return;
    }
    *slot = (struct sw_slot){0};
}

/* Covers the gfid and the chunk's number, so that a misplaced record counts as damaged. */
static uint32_t
check_of(const void *record, size_t size, struct sw_gfid gfid, uint64_t position)
{
    return sw_crc(sw_crc(~(uint32_t)position, gfid.bytes, sizeof(gfid.bytes)),
                  (const char *)record + CHECKED_FROM, size - CHECKED_FROM);
}

static int
validate(uint32_t version, bool intact)
{
    if (version > SW_MAP_VERSION)
        return -EPROTONOSUPPORT;
    return version == SW_MAP_VERSION && intact ? 0 : -EBADMSG;
}

int
sw_map_header_read(const char *brick, struct sw_gfid gfid, struct sw_map_header *header)
{
    struct sw_map_header found = {0};
    int rc = sw_check((int)lgetxattr(sw_brick_handle(brick, gfid).path, SW_MAP_HEADER_XATTR, &found,
                                     sizeof(found)));

    *header = (struct sw_map_header){0};
    if (rc < 0)
        return rc == -ENODATA ? 0 : rc == -ERANGE ? -EPROTONOSUPPORT : rc;
    rc = validate(found.version, rc == sizeof(found) && found.slots <= SW_MAX_CODED_CHUNKS &&
                                     found.check == check_of(&found, sizeof(found), gfid, 0));
    if (rc == 0)
        *header = found;
    return rc;
}

int
sw_map_header_write(const char *brick, struct sw_gfid gfid, struct sw_map_header header)
{
    struct sw_handle handle = sw_brick_handle(brick, gfid);

    header.version = SW_MAP_VERSION;
    header.check = check_of(&header, sizeof(header), gfid, 0);
    int rc = sw_check(header.slots
                          ? lsetxattr(handle.path, SW_MAP_HEADER_XATTR, &header, sizeof(header), 0)
                          : lremovexattr(handle.path, SW_MAP_HEADER_XATTR));
    return rc == -ENODATA ? 0 : rc;
}

struct sw_class_text
sw_class_text(struct sw_code code)
{
    struct sw_class_text class;

    (void)sw_format(class.text, sizeof(class.text), "1 %s", sw_code_text(code).text);
    return class;
}

int
sw_class_read(const char *path, struct sw_code *code)
{
    struct sw_class_text class = {""};
    int rc = sw_check((int)getxattr(path, SW_CLASS_XATTR, class.text, sizeof(class.text) - 1));

    if (rc < 0 && rc != -ERANGE)
        return rc;
    return strncmp(class.text, "1 ", 2) == 0 && sw_code_parse(class.text + 2, code) == 0 ? 0
                                                                                         : -EBADMSG;
}

struct sw_handle
sw_map_path(const char *brick, struct sw_gfid gfid)
{
    struct sw_handle map;

    (void)sw_format(map.path, sizeof(map.path), "%s/" SW_BRICK_MAPS "/%s", brick,
                    sw_gfid_text(gfid).text);
    return map;
}

int
sw_slot_read(int map_fd, struct sw_gfid gfid, uint64_t chunk, struct sw_slot *slot)
{
    int rc = sw_read_padded(map_fd, slot, sizeof(*slot), chunk * sizeof(*slot));

    if (rc == 0)
        rc = validate(slot->version,
                      slot->check == check_of(slot, sizeof(*slot), gfid, chunk) &&
                          (slot->group.id == 0 || sw_parity_group_is_valid(&slot->group)));
    if (rc < 0)
        *slot = (struct sw_slot){0};
    return rc;
}

int
sw_slot_write(int map_fd, struct sw_gfid gfid, uint64_t chunk, struct sw_slot slot)
{
    slot.version = SW_MAP_VERSION;
    slot.check = check_of(&slot, sizeof(slot), gfid, chunk);
    return sw_write_all(map_fd, &slot, sizeof(slot), chunk * sizeof(slot));
}

int
sw_slot_load(const char *brick, struct sw_gfid gfid, const struct sw_map_header *header,
             uint64_t chunk, struct sw_slot *slot)
{
    *slot = (struct sw_slot){0};
    if (chunk >= header->slots)
        return 0;

    SW_AUTO_FD fd = sw_check(open(sw_map_path(brick, gfid).path, O_RDONLY | O_CLOEXEC));
    if (fd < 0)
        return fd == -ENOENT ? -EBADMSG : fd;
    return sw_slot_read(fd, gfid, chunk, slot);
}
