#include "client/preload/own_fd.h"

#include "lib/common/io.h"

/* So that the program's own descriptors get the numbers that they would without us. */
#define FIRST_OWN_FD 512

int
own_fd_take(struct own_fd *owned, int fd)
{
    SW_AUTO_FD original = fd;
    struct statx status;

    owned->number = original < 0 ? -1 : fcntl(original, F_DUPFD_CLOEXEC, FIRST_OWN_FD);
    if (owned->number >= 0 && get_cached_status(owned->number, &status)) {
        owned->id = file_id_of(&status);
        return 0;
    }
    sw_close(&owned->number);
    return fd < 0 ? fd : -EBADF;
}

bool
own_fd_is_intact(const struct own_fd *owned)
{
    return is_open_on(owned->number, owned->id);
}

void
own_fd_close(struct own_fd *owned)
{
    if (own_fd_is_intact(owned))
        sw_close(&owned->number);
    owned->number = -1;
}
