#include "client/preload/vector.h"

#include "client/preload/stripes.h"

#include "lib/common/mapping.h"

#include <limits.h>
#include <string.h>

struct cursor {
    const struct iovec *part;
    size_t used;
};

bool
vector_measure(struct transfer *transfer)
{
    struct transfer table = {.writes = true,
                             .buffer = (char *)transfer->parts,
                             .length = (size_t)transfer->part_count * sizeof(*transfer->parts)};

    if (transfer->part_count <= 0 || transfer->part_count > IOV_MAX || !transfer_fault_in(&table))
        return false;
    transfer->length = 0;
    for (int i = 0; i < transfer->part_count; i++) {
        if (transfer->parts[i].iov_len > transfer_max_bytes() - transfer->length)
            return false;
        transfer->length += transfer->parts[i].iov_len;
    }
    return true;
}

bool
vector_fault_in(const struct transfer *transfer)
{
    size_t left = transfer->length;

    for (const struct iovec *part = transfer->parts; left > 0; part++) {
        size_t length = sw_min(left, part->iov_len);

        if (length > 0 && !transfer_fault_in(&(struct transfer){transfer->fd, transfer->writes,
                                                                part->iov_base, length}))
            return false;
        left -= length;
    }
    return true;
}

static void
copy(struct cursor *cursor, char *flat, size_t length, bool gathers)
{
    while (length > 0) {
        size_t step = sw_min(length, cursor->part->iov_len - cursor->used);

        if (step == 0) {
            *cursor = (struct cursor){cursor->part + 1};
            continue;
        }
        char *bytes = (char *)cursor->part->iov_base + cursor->used;
        memcpy(gathers ? flat : bytes, gathers ? bytes : flat, step);
        cursor->used += step;
        flat += step;
        length -= step;
    }
}

/* A chunk lies as far from a page boundary as it does in the file, so that it is not copied again.
 */
ssize_t
vector_transfer(const struct route *route, const struct transfer *transfer)
{
    struct cursor cursor = {transfer->parts};
    size_t done = 0;

    while (done < transfer->length) {
        uint64_t offset = transfer->offset + done;
        size_t before = offset % SW_PAGE_BYTES;
        struct transfer chunk = {transfer->fd, transfer->writes, route->lease->scratch + before,
                                 sw_min(transfer->length - done, SW_HUGE_PAGE_BYTES - before),
                                 offset};

        if (chunk.writes)
            copy(&cursor, chunk.buffer, chunk.length, true);
        ssize_t count = stripes_transfer(route, &chunk);
        if (!chunk.writes && count > 0)
            copy(&cursor, chunk.buffer, (size_t)count, false);
        if (count != (ssize_t)chunk.length)
            return add_counts((ssize_t)done, count);
        done += chunk.length;
    }
    return (ssize_t)done;
}
