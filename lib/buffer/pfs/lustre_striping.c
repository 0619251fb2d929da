#include "lib/buffer/pfs/lustre_striping.h"

#include "lib/common/io.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define PRIVATE (S_IRUSR | S_IWUSR)

/* What Lustre takes in lustre.lov, in the host's byte order. Zeros are its defaults. */
struct wish {
    uint32_t magic;
    uint32_t pattern;
    uint64_t object[2];
    uint32_t stripe_bytes;
    uint16_t stripes;
    uint16_t first_ost;
};

#define PLAIN_LAYOUT 0x0bd10bd0
#define ROUND_ROBIN 1
#define ANY_OST UINT16_MAX

unsigned
sw_stripes_for(struct sw_striping striping, uint64_t size)
{
    uint64_t stripes = striping.bytes_per_stripe ? size / striping.bytes_per_stripe : 0;

    return stripes < 2 ? 0 : (unsigned)sw_min(stripes, striping.most);
}

/* Lustre fixes the layout when a file is first opened for writing, and mknod does not open it. */
int
sw_create_striped(int directory_fd, const char *path, unsigned stripes)
{
    const struct wish wish = {PLAIN_LAYOUT, ROUND_ROBIN, .stripes = (uint16_t)stripes, ANY_OST};
    char whole[PATH_MAX];

    if (stripes == 0 || mknodat(directory_fd, path, S_IFREG | PRIVATE, 0) < 0)
        return sw_check(openat(directory_fd, path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE));
    if (sw_format(whole, sizeof(whole), "/proc/self/fd/%d/%s", directory_fd, path) == 0)
        (void)lsetxattr(whole, "lustre.lov", &wish, sizeof(wish), 0);

    int fd = sw_check(openat(directory_fd, path, O_RDWR | O_NOFOLLOW | O_CLOEXEC));
    if (fd < 0)
        (void)unlinkat(directory_fd, path, 0);
    return fd;
}
