/*
 * Measuring what demotion costs writes on a brick's device, in three phases of direct I/O:
 * demotion alone, writes alone, and both. The last gives the slope of the line between them.
 */
#include "daemons/buffer/mover.h"
#include "lib/buffer/calibration.h"

#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define THREADS 4 /* of each kind */
#define WARM_UP_US (G_USEC_PER_SEC / 4)
#define PHASE_US (3 * G_USEC_PER_SEC / 2)
#define MAX_FILE_BYTES (64 * SW_MIB)
#define MIN_FILE_BYTES (2 * SW_MIB)
#define LEAST_DEMOTION 0.05 /* of the most: enough to keep going, at little cost to writes */
#define LEAST_WRITING                                                                              \
    0.25 /* of the most: demotion never takes more of the device than this leaves */

/* Writes its target round and round, from its source if it has one. */
struct stream {
    int source_fd;
    int target_fd;
    uint64_t size;
    uint64_t offset;
    _Atomic uint64_t bytes;
    atomic_bool running;
    int error;
    GThread *thread;
};

static int
move_chunk(struct stream *stream, char *chunk)
{
    int rc = stream->source_fd < 0
                 ? 0
                 : sw_read_padded(stream->source_fd, chunk, SW_TRANSFER_BYTES, stream->offset);

    rc = rc < 0 ? rc : sw_write_all(stream->target_fd, chunk, SW_TRANSFER_BYTES, stream->offset);
    stream->offset = (stream->offset + SW_TRANSFER_BYTES) % stream->size;
    stream->bytes += SW_TRANSFER_BYTES;
    return rc;
}

/* Makes at least one whole round, so that the demoting streams never read a hole. */
static gpointer
flow(gpointer argument)
{
    struct stream *stream = argument;
    guint32 *chunk = g_aligned_alloc(1, SW_TRANSFER_BYTES, SW_PAGE_BYTES);

    for (size_t i = 0; i < SW_TRANSFER_BYTES / sizeof(*chunk); i++)
        chunk[i] = g_random_int(); /* some devices compress */
    while (stream->error == 0 &&
           (stream->running || (stream->source_fd < 0 && stream->bytes < stream->size)))
        stream->error = move_chunk(stream, (char *)chunk);
    g_aligned_free(chunk);
    return NULL;
}

/* Runs streams [from, to), and gives the rates of the writing and the demoting ones. */
static int
run_phase(struct stream *streams, size_t from, size_t to, double rates[2])
{
    uint64_t before[2 * THREADS];
    int rc = 0;

    for (size_t i = from; i < to; i++) {
        streams[i].running = true;
        streams[i].thread = g_thread_new("calibrate", flow, &streams[i]);
    }
    g_usleep(WARM_UP_US);
    uint64_t start_ns = sw_now_ns();
    for (size_t i = from; i < to; i++)
        before[i] = streams[i].bytes;
    g_usleep(PHASE_US);

    double seconds = sw_seconds(sw_now_ns() - start_ns);
    rates[0] = rates[1] = 0;
    for (size_t i = from; i < to; i++) {
        rates[i / THREADS] += (double)(streams[i].bytes - before[i]) / seconds;
        streams[i].running = false;
    }
    for (size_t i = from; i < to; i++) {
        g_thread_join(streams[i].thread);
        rc = rc < 0 ? rc : streams[i].error;
    }
    return rc;
}

static struct sw_device
fit_line(double writing, double demotion, const double together[2])
{
    double slope = together[1] > 0 ? MAX(writing - together[0], 0) / together[1] : 0;
    double most = slope > 0 ? MIN(demotion, (1 - LEAST_WRITING) * writing / slope) : demotion;

    return (struct sw_device){.write_max = (uint64_t)(writing - slope * LEAST_DEMOTION * most),
                              .write_min = (uint64_t)(writing - slope * most),
                              .demote_max = (uint64_t)most,
                              .demote_min = (uint64_t)(LEAST_DEMOTION * most)};
}

/* Unlinked at once, so that nothing is left however this ends. */
static int
open_scratch(int directory_fd)
{
    g_autofree char *name = g_strdup_printf("calibration-%016" PRIx64, sw_random_id());
    int fd = sw_check(
        openat(directory_fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));

    if (fd >= 0) {
        (void)unlinkat(directory_fd, name, 0);
        sw_set_direct(fd, true);
    }
    return fd;
}

/* Each demoting stream reads a file of its own: one that is being written would be locked. */
static int
measure(struct stream *streams, struct stream *sources, struct sw_device *device)
{
    double writing[2];
    double demotion[2];
    double together[2];
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < THREADS; i++) {
        flow(&sources[i]);
        rc = sources[i].error;
    }
    rc = rc < 0 ? rc : run_phase(streams, 0, THREADS, writing);
    rc = rc < 0 ? rc : run_phase(streams, THREADS, 2 * (size_t)THREADS, demotion);
    rc = rc < 0 ? rc : run_phase(streams, 0, 2 * (size_t)THREADS, together);
    if (rc < 0)
        return rc;
    *device = fit_line(writing[0], demotion[1], together);
    return sw_device_is_valid(device) ? 0 : -ETIMEDOUT;
}

int
worker_calibrate(const struct worker *worker)
{
    struct stream streams[3 * THREADS]; /* writing, demoting, and the sources of those */
    struct stream *sources = streams + 2 * (size_t)THREADS;
    struct sw_device device;
    struct statvfs fs;
    SW_AUTO_FD home_fd = sw_brick_open_home(worker->self.brick);
    SW_AUTO_FD pfs_fd = home_fd < 0 ? home_fd : sw_pfs_open(&worker->pfs);
    int rc = pfs_fd < 0 ? pfs_fd : sw_check(fstatvfs(home_fd, &fs));
    if (rc < 0)
        return rc;

    /* Half of what is free, at most. */
    uint64_t size =
        sw_round_down(sw_min((uint64_t)fs.f_bavail * fs.f_frsize / 4 / THREADS, MAX_FILE_BYTES),
                      SW_TRANSFER_BYTES);
    if (size < MIN_FILE_BYTES)
        return -ENOBUFS;
    for (size_t i = SW_COUNT(streams); i-- > 0;) {
        bool demotes = i / THREADS == 1;

        streams[i] = (struct stream){.source_fd = demotes ? sources[i % THREADS].target_fd : -1,
                                     .target_fd = open_scratch(demotes ? pfs_fd : home_fd),
                                     .size = size};
        rc = MIN(rc, streams[i].target_fd);
    }
    rc = rc < 0 ? rc : measure(streams, sources, &device);
    for (size_t i = 0; i < SW_COUNT(streams); i++)
        sw_close(&streams[i].target_fd);
    return rc < 0 ? rc : sw_calibration_write(home_fd, &device);
}
