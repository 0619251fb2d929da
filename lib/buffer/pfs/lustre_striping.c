#include "lib/buffer/pfs/lustre_striping.h"

#include "lib/buffer/pfs/calls.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>

#define LAYOUT_XATTR "lustre.lov"
#define PLAIN_MAGIC 0x0bd10bd0
#define POOL_MAGIC 0x0bd30bd0
#define COMPOSITE_MAGIC 0x0bd60bd0
#define RAID0 1
#define ANY_OST UINT16_MAX
#define USUAL_STRIPE_BYTES (4 * SW_MIB)
#define COMPONENTS 3
#define MIDDLE_STRIPES 4 /* of a growing file, until it is worth twice as many */

/* What Lustre takes in that xattr, in the host's byte order. Zeros are its defaults. */
struct plain {
    uint32_t magic;
    uint32_t pattern;
    uint64_t object[2];
    uint32_t stripe_bytes;
    uint16_t stripes;
    uint16_t first_ost;
    char pool[16]; /* only with POOL_MAGIC */
};

struct composite {
    uint32_t magic;
    uint32_t bytes;
    uint32_t generation;
    uint16_t flags;
    uint16_t count;
    uint64_t unused[2];
    struct component {
        uint64_t unused_before;
        uint64_t from;
        uint64_t to;
        uint32_t layout_offset;
        uint32_t layout_bytes;
        uint64_t unused_after[2];
    } components[COMPONENTS];
};

_Static_assert(sizeof(struct composite) + COMPONENTS * sizeof(struct plain) <=
                   SW_LAYOUT_MIN_BUFFER_BYTES,
               "a progressive layout must fit");

static size_t
length_of(const struct plain *plain)
{
    return plain->magic == POOL_MAGIC ? sizeof(*plain) : offsetof(struct plain, pool);
}

static size_t
make_progressive(char *layout, struct plain plain, struct sw_striping striping)
{
    plain.stripe_bytes = plain.stripe_bytes ?: USUAL_STRIPE_BYTES;
    uint64_t step =
        sw_round_up(sw_min(striping.bytes_per_stripe, SW_GIB << 20), plain.stripe_bytes);
    const uint64_t ends[COMPONENTS] = {step, step * 2 * MIDDLE_STRIPES, UINT64_MAX};
    const uint64_t stripes[COMPONENTS] = {1, sw_min(MIDDLE_STRIPES, striping.most), striping.most};
    struct composite composite = {COMPOSITE_MAGIC, sizeof(composite), .count = COMPONENTS};

    for (size_t i = 0; i < COMPONENTS; i++) {
        composite.components[i] = (struct component){.from = i > 0 ? ends[i - 1] : 0,
                                                     .to = ends[i],
                                                     .layout_offset = composite.bytes,
                                                     .layout_bytes = (uint32_t)length_of(&plain)};
        plain.stripes = (uint16_t)stripes[i];
        memcpy(layout + composite.bytes, &plain, length_of(&plain));
        composite.bytes += (uint32_t)length_of(&plain);
    }
    memcpy(layout, &composite, sizeof(composite));
    return composite.bytes;
}

size_t
sw_striping_adapt(void *layout, size_t length, struct sw_striping striping, uint64_t size)
{
    struct plain plain = {PLAIN_MAGIC, .first_ost = ANY_OST};

    memcpy(&plain, layout, sw_min(length, sizeof(plain)));
    if ((plain.magic != PLAIN_MAGIC && plain.magic != POOL_MAGIC) || plain.pattern > RAID0 ||
        plain.stripes > 1 || striping.bytes_per_stripe == 0 || striping.most < 2 ||
        size / striping.bytes_per_stripe < 2)
        return length;

    plain.pattern = RAID0;
    if (size == SW_GROWING)
        return make_progressive(layout, plain, striping);
    plain.stripes = (uint16_t)sw_min(size / striping.bytes_per_stripe, striping.most);
    memcpy(layout, &plain, length_of(&plain));
    return length_of(&plain);
}

/*
 * Lustre fixes the layout when a file is first opened for writing, and mknod does not open it. If
 * it refuses the layout, as for a pool that is gone, the file gets the default.
 */
static int
create_with(int hidden_fd, const char *path, const void *layout, size_t length)
{
    int rc = sw_check(mknodat(hidden_fd, path, S_IFREG | S_IRUSR | S_IWUSR, 0));
    if (rc < 0)
        return rc;

    if (length > 0)
        (void)lsetxattr(sw_fd_path(hidden_fd, path).text, LAYOUT_XATTR, layout, length, 0);
    int fd = sw_pfs_open_name(hidden_fd, path, O_RDWR);
    if (fd < 0)
        (void)sw_pfs_unlink(hidden_fd, path, 0);
    return fd;
}

int
sw_striping_create_file(int hidden_fd, const char *path, int directory_fd,
                        struct sw_striping striping, uint64_t size)
{
    char *layout = malloc(XATTR_SIZE_MAX);
    if (!layout)
        return -ENOMEM;

    int length = directory_fd < 0
                     ? -EOPNOTSUPP
                     : sw_check((int)fgetxattr(directory_fd, LAYOUT_XATTR, layout, XATTR_SIZE_MAX));
    int fd = length == -ENODATA ? 0 : length;
    if (fd >= 0)
        fd = create_with(hidden_fd, path, layout,
                         sw_striping_adapt(layout, (size_t)fd, striping, size));
    free(layout);
    return fd;
}
