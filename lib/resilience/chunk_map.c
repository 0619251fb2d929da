#include "lib/resilience/chunk_map.h"

#include <fcntl.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define VERSION_1 1
#define SEALED_FROM (2 * sizeof(uint32_t)) /* marks and slots begin with a version and a check */

bool
sw_stripe_is_valid(const struct sw_stripe *stripe)
{
    return stripe->id != 0 && sw_code_is_valid(stripe->code) && stripe->length > 0 &&
           stripe->length <= SW_CODING_CHUNK_BYTES;
}

bool
sw_slot_codes(const struct sw_slot *slot, unsigned page)
{
    return slot->stripe.id != 0 && page * SW_PAGE_BYTES < slot->stripe.length &&
           !(slot->local[page / 8] >> page % 8 & 1);
}

bool
sw_slot_next_run(const struct sw_slot *slot, unsigned *first, unsigned *end, unsigned limit)
{
    if (slot->stripe.id == 0)
        return false;
    while (*first < limit && !sw_slot_codes(slot, *first))
        ++*first;
    for (*end = *first; *end < limit && sw_slot_codes(slot, *end);)
        ++*end;
    return *first < limit;
}

bool
sw_slot_is_pure(const struct sw_slot *slot, uint32_t length)
{
    static const uint8_t none[sizeof(slot->local)];

    return slot->stripe.id != 0 && slot->stripe.length == length &&
           memcmp(slot->local, none, sizeof(none)) == 0;
}

void
sw_slot_localize(struct sw_slot *slot, unsigned first, unsigned end)
{
    unsigned page = end;

    for (unsigned i = first; i < end; i++)
        slot->local[i / 8] |= (uint8_t)(1U << i % 8);
    for (unsigned i = 0; i < SW_CHUNK_PAGES; i++, page++) {
        if (sw_slot_codes(slot, page % SW_CHUNK_PAGES))
            return;
    }
    *slot = (struct sw_slot){0};
}

/* The gfid and the place are part of it, so that a record in the wrong place counts as damage. */
static uint32_t
check_of(const void *record, size_t size, struct sw_gfid gfid, uint64_t place)
{
    return sw_crc(sw_crc(~(uint32_t)place, gfid.bytes, sizeof(gfid.bytes)),
                  (const char *)record + SEALED_FROM, size - SEALED_FROM);
}

static int
judge(uint32_t version, bool intact)
{
    if (version > VERSION_1)
        return -EPROTONOSUPPORT;
    return version == VERSION_1 && intact ? 0 : -EBADMSG;
}

int
sw_mark_read(const char *brick, struct sw_gfid gfid, struct sw_mark *mark)
{
    struct sw_mark found = {0};
    int rc = sw_check(
        (int)lgetxattr(sw_brick_handle(brick, gfid).path, SW_MARK_XATTR, &found, sizeof(found)));

    *mark = (struct sw_mark){0};
    if (rc < 0)
        return rc == -ENODATA ? 0 : rc == -ERANGE ? -EPROTONOSUPPORT : rc;
    rc = judge(found.version, rc == sizeof(found) && found.slots <= SW_MAX_CODED_CHUNKS &&
                                  found.check == check_of(&found, sizeof(found), gfid, 0));
    if (rc == 0)
        *mark = found;
    return rc;
}

int
sw_mark_write(const char *brick, struct sw_gfid gfid, struct sw_mark mark)
{
    struct sw_handle handle = sw_brick_handle(brick, gfid);

    mark.version = VERSION_1;
    mark.check = check_of(&mark, sizeof(mark), gfid, 0);
    int rc = sw_check(mark.slots ? lsetxattr(handle.path, SW_MARK_XATTR, &mark, sizeof(mark), 0)
                                 : lremovexattr(handle.path, SW_MARK_XATTR));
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
sw_slots_path(const char *brick, struct sw_gfid gfid)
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
        rc = judge(slot->version, slot->check == check_of(slot, sizeof(*slot), gfid, chunk) &&
                                      (slot->stripe.id == 0 || sw_stripe_is_valid(&slot->stripe)));
    if (rc < 0)
        *slot = (struct sw_slot){0};
    return rc;
}

int
sw_slot_write(int map_fd, struct sw_gfid gfid, uint64_t chunk, struct sw_slot slot)
{
    slot.version = VERSION_1;
    slot.check = check_of(&slot, sizeof(slot), gfid, chunk);
    return sw_write_all(map_fd, &slot, sizeof(slot), chunk * sizeof(slot));
}

int
sw_slot_load(const char *brick, struct sw_gfid gfid, const struct sw_mark *mark, uint64_t chunk,
             struct sw_slot *slot)
{
    *slot = (struct sw_slot){0};
    if (chunk >= mark->slots)
        return 0;

    SW_AUTO_FD fd = sw_check(open(sw_slots_path(brick, gfid).path, O_RDONLY | O_CLOEXEC));
    if (fd < 0)
        return fd == -ENOENT ? -EBADMSG : fd;
    return sw_slot_read(fd, gfid, chunk, slot);
}
