/* Times the brick's device. The layout builder cannot, because its reads are throttled. */
#include "lib/common/hash.h"
#include "xlators/layout/layout.h"

#define FILE_BYTES (32 * SW_MIB)
#define MAX_SEEKS 1000
#define SEEKING_NS (SW_SECOND_NS / 2)

static int
time_reads(int fd, void *buffer, struct sw_device_speed *device)
{
    uint64_t start_ns = sw_now_ns();
    uint64_t seeks = 0;
    int rc = 0;

    for (uint64_t offset = 0; rc == 0 && offset < FILE_BYTES; offset += SW_REPLICA_WINDOW_BYTES)
        rc = sw_read_padded(fd, buffer, SW_REPLICA_WINDOW_BYTES, offset);
    device->bytes_per_second = FILE_BYTES * SW_SECOND_NS / (sw_now_ns() - start_ns + 1);

    start_ns = sw_now_ns();
    do {
        uint64_t page = sw_hash(0, &seeks, sizeof(seeks)) % (FILE_BYTES / SW_PAGE_BYTES);
        rc = rc < 0 ? rc : sw_read_padded(fd, buffer, SW_PAGE_BYTES, page * SW_PAGE_BYTES);
    } while (++seeks < MAX_SEEKS && sw_now_ns() - start_ns < SEEKING_NS);
    device->latency_ns = (sw_now_ns() - start_ns) / seeks;
    return rc;
}

int
calibration_time_device(const struct layout *layout, struct sw_device_speed *device)
{
    SW_AUTO_FD fd =
        sw_check(openat(layout->directory_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRUSR));
    uint64_t *buffer = aligned_alloc(SW_PAGE_BYTES, SW_REPLICA_WINDOW_BYTES);
    int rc = buffer ? 0 : -ENOMEM;

    rc = fd < 0 ? fd : rc;
    if (rc == 0)
        sw_set_direct(fd, true);
    for (uint64_t i = 0; rc == 0 && i < SW_REPLICA_WINDOW_BYTES / sizeof(*buffer); i++)
        buffer[i] = sw_hash(0, &i, sizeof(i)); /* nothing that a device could compress */
    for (uint64_t offset = 0; rc == 0 && offset < FILE_BYTES; offset += SW_REPLICA_WINDOW_BYTES)
        rc = sw_write_all(fd, buffer, SW_REPLICA_WINDOW_BYTES, offset);
    rc = rc < 0 ? rc : sw_check(fsync(fd));
    rc = rc < 0 ? rc : time_reads(fd, buffer, device);
    free(buffer);
    return rc;
}
