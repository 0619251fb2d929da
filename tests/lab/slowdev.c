/*
 * slowdev IMAGE MOUNT-POINT BYTES-PER-SECOND IOPS LATENCY
 *
 * Serves one file over FUSE as a device with a single budget, which all reads and writes share in
 * order of arrival; 0 is unlimited. Each request then takes LATENCY more, during which others go
 * on. The lab puts a loop device on top. blkio cannot model this, as it limits each cgroup and each
 * direction separately. qemu-storage-daemon's throttled FUSE export could, but in version 7.2 it
 * corrupts concurrent writes.
 */
#define FUSE_USE_VERSION 312

#include "lib/common/io.h"
#include "lib/common/units.h"

#include <fcntl.h>
#include <fuse.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

/* Unused budget that may be made up for, so that late wake-ups do not lower the rate. */
#define CREDIT_NS (10 * SW_MILLISECOND_NS)
#define MAX_REQUESTS 128 /* in flight */

static int image_fd;
static uint64_t bytes_per_second;
static uint64_t operations_per_second;
static uint64_t latency_ns;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t busy_until_ns;

static void
take_turn(size_t bytes)
{
    uint64_t cost_ns = sw_max(bytes_per_second ? bytes * SW_SECOND_NS / bytes_per_second : 0,
                              operations_per_second ? SW_SECOND_NS / operations_per_second : 0);

    uint64_t now_ns = sw_now_ns();

    pthread_mutex_lock(&lock);
    busy_until_ns = sw_max(busy_until_ns, now_ns - CREDIT_NS) + cost_ns;
    uint64_t done_ns = sw_max(busy_until_ns, now_ns) + latency_ns;
    pthread_mutex_unlock(&lock);

    struct timespec done = {(time_t)(done_ns / SW_SECOND_NS), (long)(done_ns % SW_SECOND_NS)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &done, NULL) == EINTR)
        continue;
}

static int
get_attributes(const char *path, struct stat *status, struct fuse_file_info *file)
{
    return sw_check(fstat(image_fd, status));
}

static int
read_image(const char *path, char *buffer, size_t size, off_t offset, struct fuse_file_info *file)
{
    int count = sw_check((int)pread(image_fd, buffer, size, offset));

    take_turn(size);
    return count;
}

static int
write_image(const char *path, const char *buffer, size_t size, off_t offset,
            struct fuse_file_info *file)
{
    int count = sw_check((int)pwrite(image_fd, buffer, size, offset));

    take_turn(size);
    return count;
}

/* A discard counts as one operation and no bytes. */
static int
allocate(const char *path, int mode, off_t offset, off_t length, struct fuse_file_info *file)
{
    take_turn(0);
    return sw_check(fallocate(image_fd, mode, offset, length));
}

static void *
allow_overlap(struct fuse_conn_info *connection, struct fuse_config *config)
{
    if (latency_ns > 0)
        connection->max_background = connection->congestion_threshold = MAX_REQUESTS;
    return NULL;
}

int
main(int argc, char **argv)
{
    static const struct fuse_operations operations = {.init = allow_overlap,
                                                      .getattr = get_attributes,
                                                      .read = read_image,
                                                      .write = write_image,
                                                      .fallocate = allocate};

    if (argc != 6 || sw_parse_rate(argv[3], &bytes_per_second) < 0 ||
        sw_parse_count(argv[4], &operations_per_second) < 0 ||
        sw_parse_duration(argv[5], &latency_ns) < 0) {
        (void)fputs("Usage: slowdev IMAGE MOUNT-POINT BYTES-PER-SECOND IOPS LATENCY\n", stderr);
        return 2;
    }
    image_fd = open(argv[1], O_RDWR | O_CLOEXEC);
    if (image_fd < 0) {
        perror(argv[1]);
        return 1;
    }
    char *arguments[] = {argv[0], "-f", "-o", "max_threads=128", argv[2], NULL};
    return fuse_main(SW_COUNT(arguments) - 1, arguments, &operations, NULL);
}
