/* Bulk reading, writing and checksumming of a copy. Each is the same walk, which skips holes. */
#include "lib/buffer/pfs/checksums.h"
#include "lib/buffer/pfs/copy.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_BUFFERS 32 /* in flight, to hide the latency of a PFS */

struct walk {
    const struct sw_copy *source; /* read from this copy, or else from source_fd */
    int source_fd;
    struct sw_copy *summed; /* update this copy's checksums, if any */
    int target_fd;          /* write the data here, unless it is -1 */
    uint64_t target_origin; /* where in that file the copy begins */
    sw_copy_sink *sink;     /* or else give it to this, if any */
    bool pad;               /* write whole pages of the kernel's */
    bool overlaps;          /* each buffer has a thread */
    uint64_t from;
    uint64_t to;
    sw_copy_progress *progress;
    void *context;
};

/*
 * Writes the source's extents. Erasure coding may have punched a hole since the buffer was read, so
 * holes are zeroed in the buffer too, or its checksums would not match the target.
 */
static int
write_extents(const struct walk *walk, char *buffer, uint64_t start, uint64_t end, bool is_dense)
{
    uint64_t unit = walk->pad ? (uint64_t)getpagesize() : SW_PAGE_BYTES;
    const struct sw_copy *source = walk->source ?: &(struct sw_copy){.data_fd = walk->source_fd};

    for (uint64_t offset = start; offset < end;) {
        int64_t data = is_dense ? (int64_t)offset : sw_copy_seek(source, offset, end, true);
        int64_t hole = is_dense   ? (int64_t)end
                       : data < 0 ? data
                                  : sw_copy_seek(source, (uint64_t)data, end, false);
        if (hole < 0)
            return (int)hole;

        uint64_t first = (uint64_t)data == end ? end : sw_round_down((uint64_t)data, unit);
        memset(buffer + (offset - start), 0, first - offset);
        if (first == end)
            break;
        offset = sw_round_up(sw_max((uint64_t)hole, first + 1), unit);
        uint64_t last = walk->pad ? offset : sw_min(offset, end);
        const char *bytes = buffer + (first - start);
        int rc = walk->sink ? walk->sink(bytes, last - first, first, walk->context)
                            : sw_write_all(walk->target_fd, bytes, last - first,
                                           walk->target_origin + first);
        if (rc < 0)
            return rc;
    }
    return 0;
}

int64_t
sw_copy_next_block(const struct sw_copy *copy, uint64_t offset, uint64_t limit)
{
    int64_t data = sw_copy_seek(copy, offset, limit, true);
    int rc =
        data < 0 ? (int)data : sw_copy_check_stamp(copy); /* a truncation would look like a hole */

    if (rc < 0)
        return rc;
    limit = sw_round_down((uint64_t)data, SW_BLOCK_BYTES);
    return copy->checked && limit > offset ? sw_checksums_next(copy, offset, limit)
                                           : (int64_t)limit;
}

/*
 * Each seek in a copy is a request to the PFS's servers, so a long run of data is found once. A
 * brick's file may gain holes meanwhile, and is asked each time.
 */
static int64_t
next_block(const struct walk *walk, uint64_t offset, uint64_t *dense_end)
{
    const struct sw_copy *source = walk->source ?: &(struct sw_copy){.data_fd = walk->source_fd};
    uint64_t limit = sw_round_up(walk->to, SW_BLOCK_BYTES);

    if (offset < *dense_end)
        return (int64_t)offset;

    int64_t start = sw_copy_next_block(source, offset, limit);
    if (start < 0 || !walk->source)
        return start;
    int64_t hole = sw_copy_seek(source, (uint64_t)start, limit, false);
    *dense_end = hole < 0 ? 0 : (uint64_t)hole;
    return start;
}

struct buffer {
    const struct walk *walk;
    char *memory;
    char *bytes; /* aligned for direct I/O */
    uint64_t start;
    uint64_t end;
    pthread_t thread;
    bool is_dense; /* the source is known to have no hole there */
    bool has_thread;
    int rc;
};

static size_t
padded_length(const struct buffer *buffer)
{
    return sw_round_up(buffer->end - buffer->start, SW_BLOCK_BYTES);
}

static int
load(struct buffer *buffer)
{
    const struct walk *walk = buffer->walk;
    size_t length = padded_length(buffer);
    size_t used = buffer->end - buffer->start;

    /* glibc's aligned_alloc cannot reuse what it freed, so a brick's heap would grow with use. */
    if (!buffer->memory && !(buffer->memory = malloc(SW_TRANSFER_BYTES + SW_MAX_PAGE_BYTES)))
        return -ENOMEM;
    buffer->bytes = buffer->memory + (-(uintptr_t)buffer->memory & (SW_MAX_PAGE_BYTES - 1));

    int rc = walk->source ? sw_copy_read(walk->source, buffer->bytes, length, buffer->start)
                          : sw_read_padded(walk->source_fd, buffer->bytes, length, buffer->start);
    if (walk->summed) /* the source may have grown */
        memset(buffer->bytes + used, 0, length - used);
    return rc;
}

static void *
move(void *argument)
{
    struct buffer *buffer = argument;
    const struct walk *walk = buffer->walk;

    if (walk->source)
        buffer->rc = load(buffer);
    if (buffer->rc == 0 && (walk->target_fd >= 0 || walk->sink))
        buffer->rc =
            write_extents(walk, buffer->bytes, buffer->start, buffer->end, buffer->is_dense);
    if (buffer->rc == 0 && walk->summed)
        buffer->rc =
            sw_checksums_update(walk->summed, buffer->bytes, padded_length(buffer), buffer->start);
    return NULL;
}

/* Takes the first that is free, so that a fast PFS needs few. Otherwise waits for the oldest. */
static struct buffer *
free_buffer(struct buffer buffers[MAX_BUFFERS])
{
    struct buffer *oldest = buffers;

    for (struct buffer *buffer = buffers; buffer < buffers + MAX_BUFFERS; buffer++) {
        if (!buffer->has_thread || pthread_tryjoin_np(buffer->thread, NULL) == 0) {
            buffer->has_thread = false;
            return buffer;
        }
        oldest = buffer->start < oldest->start ? buffer : oldest;
    }
    pthread_join(oldest->thread, NULL);
    oldest->has_thread = false;
    return oldest;
}

static int
process(const struct walk *walk, struct buffer *buffer, uint64_t start, uint64_t end,
        uint64_t dense_end)
{
    buffer->is_dense = end <= dense_end;
    buffer->walk = walk;
    buffer->start = start;
    buffer->end = end;

    /*
     * A brick is read one buffer at a time. A throttled read holds the inode's lock, so a rename or
     * a write of the file would wait for all the reads that are in flight.
     */
    if (buffer->rc == 0 && !walk->source)
        buffer->rc = load(buffer);
    if (buffer->rc < 0)
        return buffer->rc;
    buffer->has_thread = walk->overlaps && pthread_create(&buffer->thread, NULL, move, buffer) == 0;
    if (buffer->has_thread)
        return 0;
    move(buffer);
    return buffer->rc;
}

static int
run(const struct walk *walk)
{
    struct buffer buffers[MAX_BUFFERS] = {0};
    uint64_t offset = sw_round_down(walk->from, SW_BLOCK_BYTES);
    uint64_t copied = 0;
    uint64_t dense_end = 0;
    int rc = 0;

    while (rc == 0 && offset < walk->to) {
        int64_t start = next_block(walk, offset, &dense_end);
        if (start < 0 || (uint64_t)start >= walk->to) {
            rc = start < 0 ? (int)start : 0;
            break;
        }
        offset = sw_min((uint64_t)start + SW_TRANSFER_BYTES, walk->to);
        rc = walk->progress ? walk->progress(copied, walk->context) : 0;
        rc = rc != 0 ? rc : process(walk, free_buffer(buffers), (uint64_t)start, offset, dense_end);
        copied += offset - (uint64_t)start;
    }
    for (struct buffer *buffer = buffers; buffer < buffers + MAX_BUFFERS; buffer++) {
        if (buffer->has_thread)
            pthread_join(buffer->thread, NULL);
        rc = rc != 0 ? rc : buffer->rc;
        free(buffer->memory);
    }
    return rc;
}

int
sw_copy_verify(const struct sw_copy *copy, uint64_t from, uint64_t to)
{
    return from < to ? run(&(struct walk){.source = copy,
                                          .source_fd = copy->data_fd,
                                          .target_fd = -1,
                                          .from = from,
                                          .to = to})
                     : 0;
}

int
sw_copy_export(const struct sw_copy *copy, uint64_t from, uint64_t to, sw_copy_sink *sink,
               void *context)
{
    bool is_large = to - from > SW_TRANSFER_BYTES;

    sw_set_direct(copy->data_fd, is_large);
    int rc = run(&(struct walk){.source = copy,
                                .source_fd = copy->data_fd,
                                .target_fd = -1,
                                .sink = sink,
                                .overlaps = is_large,
                                .from = from,
                                .to = to,
                                .context = context});
    sw_set_direct(copy->data_fd, false);
    return rc;
}

int
sw_copy_transfer(struct sw_copy *copy, const struct sw_copy *source, uint64_t from, uint64_t to)
{
    return run(&(struct walk){.source = source,
                              .source_fd = source->data_fd,
                              .summed = copy,
                              .target_fd = copy->data_fd,
                              .target_origin = copy->origin,
                              .from = from,
                              .to = to});
}

int
sw_copy_import(struct sw_copy *copy, int source_fd, uint64_t from, uint64_t to,
               sw_copy_progress *progress, void *context)
{
    bool is_large = to - from > SW_TRANSFER_BYTES;
    struct stat status;
    int rc = sw_check(fstat(copy->data_fd, &status));

    /* File systems run extending direct writes one at a time, and flush before a truncation. */
    if (rc == 0 && !copy->origin && (uint64_t)status.st_size < to) {
        uint64_t size = is_large ? sw_round_up(to, (uint64_t)getpagesize()) : to;
        rc = sw_pfs_truncate(copy->data_fd, size);
        copy->size = rc == 0 && size == to ? to : copy->size;
    }
    if (rc < 0)
        return rc;

    sw_set_direct(source_fd, true);
    sw_set_direct(copy->data_fd, is_large);
    rc = run(&(struct walk){.source_fd = source_fd,
                            .summed = copy,
                            .target_fd = copy->data_fd,
                            .target_origin = copy->origin,
                            .pad = is_large,
                            .overlaps = is_large,
                            .from = from,
                            .to = to,
                            .progress = progress,
                            .context = context});
    sw_set_direct(copy->data_fd, false);
    sw_set_direct(source_fd, false);
    return rc;
}

/* A range must end with a block of the file system, or with the source's file. */
int
sw_copy_clone(struct sw_copy *copy, const struct sw_copy *source)
{
    struct stat status;
    int rc = sw_pfs_stat(source->data_fd, "", &status);
    struct file_clone_range range = {
        source->data_fd, source->origin,
        sw_min(sw_round_up(source->size, SW_BLOCK_BYTES),
               sw_sub_sat(rc < 0 ? 0 : (uint64_t)status.st_size, source->origin)),
        copy->origin};

    if (rc < 0 || range.src_length < source->size || range.src_length == 0)
        return rc < 0 ? rc : -EINVAL;
    SW_ACT_AS_OWNER(copy->data_fd);
    rc = sw_check(ioctl(copy->data_fd, FICLONERANGE, &range));
    return rc < 0 ? rc : sw_checksums_copy(copy, 0, source);
}

int
sw_copy_extend(struct sw_copy *copy, int source_fd, uint64_t to, sw_copy_progress *progress,
               void *context)
{
    uint64_t from = copy->size;

    copy->size = to;
    int rc = run(&(struct walk){.source_fd = source_fd,
                                .summed = copy,
                                .target_fd = copy->data_fd,
                                .target_origin = copy->origin,
                                .from = from,
                                .to = to,
                                .progress = progress,
                                .context = context});
    return rc < 0 ? rc : sw_pfs_truncate(copy->data_fd, to);
}

int
sw_copy_rehash(struct sw_copy *copy, struct sw_span span, sw_copy_progress *progress, void *context)
{
    uint64_t to = sw_min(span.to, copy->size);
    int rc =
        sw_checksums_clear(copy, span.from, sw_sub_sat(sw_round_up(to, SW_BLOCK_BYTES), span.from));

    /* A crash may have kept the checksums of bytes by which the copy was to grow. */
    if (rc == 0 && span.to == SW_SPAN_END && copy->sums_fd >= 0)
        rc =
            sw_checksums_truncate(copy, sw_max(span.from, sw_round_up(copy->size, SW_BLOCK_BYTES)));
    if (rc < 0)
        return rc;

    sw_set_direct(copy->data_fd, true);
    rc = run(&(struct walk){.source_fd = copy->data_fd,
                            .summed = copy,
                            .target_fd = -1,
                            .from = span.from,
                            .to = to,
                            .progress = progress,
                            .context = context});
    sw_set_direct(copy->data_fd, false);
    return rc;
}

/* Linux shortens each piece of advice to the device's largest request, so it is given in steps. */
void
sw_copy_read_ahead(const struct sw_copy *copy, uint64_t from, uint64_t to)
{
    for (to = sw_min(to, copy->size); from < to; from += SW_TRANSFER_BYTES)
        (void)posix_fadvise(copy->data_fd, (off_t)(copy->origin + from),
                            (off_t)sw_min(SW_TRANSFER_BYTES, to - from), POSIX_FADV_WILLNEED);
}
