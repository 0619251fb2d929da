/* Bulk reading, writing and checksumming of a copy. Each is the same walk, which skips holes. */
#include "lib/buffer/pfs/checksums.h"
#include "lib/buffer/pfs/copy.h"

#include <aio.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct walk {
    const struct sw_copy *source; /* read from this copy, or else from source_fd */
    int source_fd;
    struct sw_copy *summed; /* update this copy's checksums, if any */
    int target_fd;          /* write the data here, unless it is -1 */
    bool pad;               /* write whole pages */
    bool reads_ahead;       /* from source_fd, on a thread of the C library's */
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
write_extents(const struct walk *walk, char *buffer, uint64_t start, uint64_t end)
{
    for (uint64_t offset = start; offset < end;) {
        int64_t data = sw_next_data(walk->source_fd, offset, end);
        int64_t hole = data < 0 ? data : sw_next_hole(walk->source_fd, (uint64_t)data, end);
        if (hole < 0)
            return (int)hole;

        uint64_t first = (uint64_t)data == end ? end : sw_round_down((uint64_t)data, SW_PAGE_BYTES);
        memset(buffer + (offset - start), 0, first - offset);
        if (first == end)
            break;
        offset = sw_round_up(sw_max((uint64_t)hole, first + 1), SW_PAGE_BYTES);
        uint64_t last = walk->pad ? offset : sw_min(offset, end);
        int rc = sw_write_all(walk->target_fd, buffer + (first - start), last - first, first);
        if (rc < 0)
            return rc;
    }
    return 0;
}

int64_t
sw_copy_next_block(const struct sw_copy *copy, uint64_t offset, uint64_t limit)
{
    int64_t data = sw_next_data(copy->data_fd, offset, limit);

    if (data < 0)
        return data;
    limit = sw_round_down((uint64_t)data, SW_BLOCK_BYTES);
    return copy->checked && limit > offset ? sw_checksums_next(copy, offset, limit)
                                           : (int64_t)limit;
}

static int64_t
next_block(const struct walk *walk, uint64_t offset)
{
    struct sw_copy plain = {.data_fd = walk->source_fd, .checked = false};

    return sw_copy_next_block(walk->source ? walk->source : &plain, offset,
                              sw_round_up(walk->to, SW_BLOCK_BYTES));
}

/* Two buffers, so that one can be read while the other is checksummed and written. */
struct buffers {
    char *current;
    char *next;
    struct aiocb ahead; /* under way, if it has a buffer */
};

static void
read_ahead(struct buffers *buffers, int fd, uint64_t offset)
{
    buffers->ahead = (struct aiocb){.aio_fildes = fd,
                                    .aio_offset = (off_t)offset,
                                    .aio_buf = buffers->next,
                                    .aio_nbytes = SW_TRANSFER_BYTES,
                                    .aio_sigevent.sigev_notify = SIGEV_NONE};
    if (aio_read(&buffers->ahead) < 0)
        buffers->ahead.aio_buf = NULL;
}

/* Returns whether the whole buffer at `start` was read. If not, the caller reads it again. */
static bool
await_read_ahead(struct buffers *buffers, uint64_t start)
{
    char *filled = buffers->next;

    if (!buffers->ahead.aio_buf)
        return false;
    while (aio_error(&buffers->ahead) == EINPROGRESS)
        (void)aio_suspend((const struct aiocb *[]){&buffers->ahead}, 1, NULL);
    buffers->ahead.aio_buf = NULL;
    buffers->next = buffers->current;
    buffers->current = filled;
    return aio_return(&buffers->ahead) == SW_TRANSFER_BYTES &&
           (uint64_t)buffers->ahead.aio_offset == start;
}

static int
process_buffer(const struct walk *walk, struct buffers *buffers, uint64_t start, uint64_t end)
{
    size_t length = sw_round_up(end - start, SW_BLOCK_BYTES);
    int rc = 0;

    if (!await_read_ahead(buffers, start))
        rc = walk->source ? sw_copy_read(walk->source, buffers->current, length, start)
                          : sw_read_padded(walk->source_fd, buffers->current, length, start);
    if (walk->summed) /* the source may have grown */
        memset(buffers->current + (end - start), 0, length - (end - start));
    if (rc == 0 && buffers->next && end + SW_TRANSFER_BYTES <= walk->to)
        read_ahead(buffers, walk->source_fd, end);
    if (rc == 0 && walk->target_fd >= 0)
        rc = write_extents(walk, buffers->current, start, end);
    if (rc == 0 && walk->summed)
        rc = sw_checksums_update(walk->summed, buffers->current, length, start);
    return rc;
}

static int
run(const struct walk *walk)
{
    /* glibc's aligned_alloc cannot reuse what it freed, so a brick's heap would grow with use. */
    char *memory = malloc((walk->reads_ahead ? 2 : 1) * SW_TRANSFER_BYTES + SW_PAGE_BYTES);
    if (!memory)
        return -ENOMEM;

    char *buffer = memory + (-(uintptr_t)memory & (SW_PAGE_BYTES - 1));
    struct buffers buffers = {buffer, walk->reads_ahead ? buffer + SW_TRANSFER_BYTES : NULL};
    uint64_t offset = sw_round_down(walk->from, SW_BLOCK_BYTES);
    uint64_t copied = 0;
    int rc = 0;

    while (rc == 0 && offset < walk->to) {
        int64_t start = next_block(walk, offset);
        if (start < 0 || (uint64_t)start >= walk->to) {
            rc = start < 0 ? (int)start : 0;
            break;
        }
        offset = sw_min((uint64_t)start + SW_TRANSFER_BYTES, walk->to);
        rc = walk->progress ? walk->progress(copied, walk->context) : 0;
        rc = rc != 0 ? rc : process_buffer(walk, &buffers, (uint64_t)start, offset);
        copied += offset - (uint64_t)start;
    }
    (void)await_read_ahead(&buffers, offset);
    free(memory);
    return rc;
}

int
sw_copy_verify(const struct sw_copy *copy, uint64_t from, uint64_t to)
{
    return from < to ? sw_copy_export(copy, -1, from, to) : 0;
}

int
sw_copy_export(const struct sw_copy *copy, int target_fd, uint64_t from, uint64_t to)
{
    return run(&(struct walk){.source = copy,
                              .source_fd = copy->data_fd,
                              .target_fd = target_fd,
                              .from = from,
                              .to = to});
}

int
sw_copy_transfer(struct sw_copy *copy, const struct sw_copy *source, uint64_t from, uint64_t to)
{
    return run(&(struct walk){.source = source,
                              .source_fd = source->data_fd,
                              .summed = copy,
                              .target_fd = copy->data_fd,
                              .from = from,
                              .to = to});
}

int
sw_copy_import(struct sw_copy *copy, int source_fd, uint64_t from, uint64_t to,
               sw_copy_progress *progress, void *context)
{
    sw_set_direct(source_fd, true);
    sw_set_direct(copy->data_fd, true);
    int rc = run(&(struct walk){.source_fd = source_fd,
                                .summed = copy,
                                .target_fd = copy->data_fd,
                                .pad = true,
                                .reads_ahead = to - from >= 2 * SW_TRANSFER_BYTES,
                                .from = from,
                                .to = to,
                                .progress = progress,
                                .context = context});
    sw_set_direct(copy->data_fd, false);
    sw_set_direct(source_fd, false);
    return rc;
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
                                .from = from,
                                .to = to,
                                .progress = progress,
                                .context = context});
    return rc < 0 ? rc : sw_check(ftruncate(copy->data_fd, (off_t)to));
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
