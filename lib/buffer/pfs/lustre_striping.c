#include "lib/buffer/pfs/lustre_striping.h"

#include "lib/common/io.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define PRIVATE (S_IRUSR | S_IWUSR)

/* What Lustre takes in lustre.lov, in the host's byte order. Zeros are its defaults. */
struct lov_user_md {
    uint32_t magic;
    uint32_t pattern;
    uint64_t object[2];
    uint32_t stripe_bytes;
    uint16_t stripes;
    uint16_t first_ost;
};

#define LOV_USER_MAGIC_V1 0x0bd10bd0
#define LOV_PATTERN_RAID0 1
#define ANY_OST UINT16_MAX

unsigned
sw_striping_count(struct sw_striping striping, uint64_t size)
{
    uint64_t stripes = striping.bytes_per_stripe ? size / striping.bytes_per_stripe : 0;

    return stripes < 2 ? 0 : (unsigned)sw_min(stripes, striping.most);
}

/* Lustre fixes the layout when a file is first opened for writing, and mknod does not open it. */
int
sw_striping_create_file(int directory_fd, const char *path, unsigned stripes)
{
    const struct lov_user_md layout = {LOV_USER_MAGIC_V1, LOV_PATTERN_RAID0,
                                       .stripes = (uint16_t)stripes, ANY_OST};
    char whole[PATH_MAX];

    if (stripes == 0 || mknodat(directory_fd, path, S_IFREG | PRIVATE, 0) < 0)
        return sw_check(openat(directory_fd, path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE));
    if (sw_format(whole, sizeof(whole), "/proc/self/fd/%d/%s", directory_fd, path) == 0)
        (void)lsetxattr(whole, "lustre.lov", &layout, sizeof(layout), 0);

    int fd = sw_check(openat(directory_fd, path, O_RDWR | O_NOFOLLOW | O_CLOEXEC));
    if (fd < 0)
        (void)unlinkat(directory_fd, path, 0);
    return fd;
}
