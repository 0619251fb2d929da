/*
 * Measures how much demotion slows writes on a brick's device. Three phases of direct I/O give the
 * rate of writes alone, that of demotion alone, and the slope of the line between them.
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
#define MIN_DEMOTION_SHARE 0.05 /* of the highest rate: progress at little cost to writes */
#define MIN_WRITING_SHARE 0.25  /* of the highest rate: demotion always leaves writes this much */

/* A thread that overwrites its target in a loop, from its source if it has one. */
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
transfer_once(struct stream *stream, char *buffer)
{
    int rc = stream->source_fd < 0
                 ? 0
                 : sw_read_padded(stream->source_fd, buffer, SW_TRANSFER_BYTES, stream->offset);

    rc = rc < 0 ? rc : sw_write_all(stream->target_fd, buffer, SW_TRANSFER_BYTES, stream->offset);
    stream->offset = (stream->offset + SW_TRANSFER_BYTES) % stream->size;
    stream->bytes += SW_TRANSFER_BYTES;
    return rc;
}

/* A stream without a source writes its whole target, so that demoting streams never read a hole. */
static gpointer
run_stream(gpointer argument)
{
    struct stream *stream = argument;
    guint32 *buffer = aligned_alloc(SW_MAX_PAGE_BYTES, SW_TRANSFER_BYTES);

    if (!buffer)
        g_error("out of memory");

    for (size_t i = 0; i < SW_TRANSFER_BYTES / sizeof(*buffer); i++)
        buffer[i] = g_random_int(); /* some devices compress */
    while (stream->error == 0 &&
           (stream->running || (stream->source_fd < 0 && stream->bytes < stream->size)))
        stream->error = transfer_once(stream, (char *)buffer);
    free(buffer);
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
        streams[i].thread = g_thread_new("calibrate", run_stream, &streams[i]);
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
    double most = slope > 0 ? MIN(demotion, (1 - MIN_WRITING_SHARE) * writing / slope) : demotion;

    return (struct sw_device){.write_max = (uint64_t)(writing - slope * MIN_DEMOTION_SHARE * most),
                              .write_min = (uint64_t)(writing - slope * most),
                              .demote_max = (uint64_t)most,
                              .demote_min = (uint64_t)(MIN_DEMOTION_SHARE * most)};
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
        run_stream(&sources[i]);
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
mover_calibrate(const struct mover *mover)
{
    struct stream streams[3 * THREADS]; /* writing, demoting, and the sources of those */
    struct stream *sources = streams + 2 * (size_t)THREADS;
    struct sw_device device;
    struct statvfs fs;
    SW_AUTO_FD hidden_fd = sw_brick_open_state(mover->self.brick);
    SW_AUTO_FD pfs_fd = hidden_fd < 0 ? hidden_fd : sw_pfs_open(&mover->pfs);
    int rc = pfs_fd < 0 ? pfs_fd : sw_check(fstatvfs(hidden_fd, &fs));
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
                                     .target_fd = open_scratch(demotes ? pfs_fd : hidden_fd),
                                     .size = size};
        rc = MIN(rc, streams[i].target_fd);
    }
    rc = rc < 0 ? rc : measure(streams, sources, &device);
    for (size_t i = 0; i < SW_COUNT(streams); i++)
        sw_close(&streams[i].target_fd);
    return rc < 0 ? rc : sw_calibration_write(hidden_fd, &device);
}
