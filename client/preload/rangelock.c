#include "client/preload/rangelock.h"

#include "lib/common/io.h"

#include <fcntl.h>
#include <unistd.h>

#define REGION_BYTES (UINT64_C(1) << 44)
#define REGIONS (INT64_MAX / REGION_BYTES - 1)
#define WAIT_NS (5 * SW_SECOND_NS)
#define POLL_NS 200000

int
rangelock_take(const struct statx *status, uint64_t offset, uint64_t length)
{
    static _Atomic bool timed_out; /* last time: a stopped holder then delays only one call */
    uint64_t start = status->stx_ino % REGIONS * REGION_BYTES + offset % REGION_BYTES;
    struct flock range = {.l_type = F_WRLCK, .l_start = (off_t)start, .l_len = (off_t)length};
    uint64_t deadline_ns = timed_out ? 0 : sw_now_ns() + WAIT_NS;
    SW_AUTO_FD fd = open("/dev/full", O_WRONLY | O_CLOEXEC);

    while (fd >= 0 && fcntl(fd, F_OFD_SETLK, &range) < 0) {
        if (errno != EAGAIN || sw_now_ns() >= deadline_ns) {
            timed_out = true;
            return -1;
        }
        (void)nanosleep(&(struct timespec){0, POLL_NS}, NULL);
    }
    timed_out = false;
    return sw_steal(&fd);
}

void
rangelock_release(int lock)
{
    int error = errno;

    /* Closing is not enough if another thread has forked meanwhile. */
    if (lock >= 0)
        (void)fcntl(lock, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    sw_close(&lock);
    errno = error;
}
