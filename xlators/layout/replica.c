#include "xlators/layout/replica.h"

#include "lib/common/io.h"
#include "lib/layout/replica_index.h"

#include <stdatomic.h>

#define READ_AHEAD_STEP_BYTES (SW_REPLICA_WINDOW_BYTES / 2)
#define TOUCH_INTERVAL_NS (60 * SW_SECOND_NS)

static int
open_file(const struct replica *replica, bool is_unfinished)
{
    return sw_check(openat(replica->directory_fd,
                           sw_replica_name(replica->gfid, replica->id, is_unfinished).text,
                           O_RDONLY | O_CLOEXEC));
}

int
replica_load(int directory_fd, struct sw_gfid gfid, uint64_t id, bool is_unfinished,
             uint64_t activation, struct replica **loaded)
{
    struct replica *replica = malloc(sizeof(*replica));
    struct stat status;
    if (!replica)
        return -ENOMEM;

    *replica = (struct replica){directory_fd, gfid, id, .references = 1, .fd = -1};
    SW_AUTO_FD fd = open_file(replica, is_unfinished);
    int rc = fd < 0 ? fd : sw_check(fstat(fd, &status));
    rc = rc < 0 ? rc : sw_replica_read(fd, &replica->stored);
    if (rc == 0 && replica->stored.header.activation != activation)
        rc = -ESTALE;
    if (rc < 0) {
        replica_unref(replica);
        return rc;
    }
    replica->used_ns = sw_timespec_ns(status.st_mtim);
    replica->key = sw_replica_key(&replica->stored);
    replica->footprint_bytes = sw_replica_footprint(&replica->stored);
    replica->index_entries = sw_replica_index_entries(&replica->stored);
    *loaded = replica;
    return 0;
}

void
replica_unref(struct replica *replica)
{
    if (!replica || --replica->references > 0)
        return;
    if (replica->fd >= 0)
        close(replica->fd);
    free(replica->stored.patterns);
    free(replica);
}

/*
 * Keeps the step that is being read and the next two in the page cache. The kernel's own read-ahead
 * is too small, and it cuts one piece of advice short, so each step is advised separately.
 */
static void
read_ahead(struct replica *replica, uint64_t offset, bool from_start)
{
    uint64_t next = offset / READ_AHEAD_STEP_BYTES + 1;
    uint64_t before = atomic_exchange(&replica->read_ahead_step, next);

    if (before == next && !from_start)
        return;
    for (uint64_t step = before + 1 == next && !from_start ? next + 1 : next - 1; step <= next + 1;
         step++)
        (void)posix_fadvise(replica->fd, (off_t)(step * READ_AHEAD_STEP_BYTES),
                            READ_AHEAD_STEP_BYTES, POSIX_FADV_WILLNEED);
}

int
replica_read(struct replica *replica, void *buffer, size_t length, uint64_t position)
{
    uint64_t offset = sw_replica_data_offset(&replica->stored) + position;

    if (replica->fd < 0) {
        SW_AUTO_FD fd = open_file(replica, false);
        if (fd < 0)
            return fd;
        if (atomic_compare_exchange_strong(&replica->fd, &(int){-1}, fd))
            (void)sw_steal(&fd);
    }
    read_ahead(replica, offset, position == 0);
    return TEMP_FAILURE_RETRY(pread(replica->fd, buffer, length, (off_t)offset)) == (ssize_t)length
               ? 0
               : -EIO;
}

/* The file's mtime carries the time of last use across a restart of the brick. */
void
replica_record_use(struct replica *replica, uint64_t bytes, uint64_t took_ns)
{
    uint64_t now_ns = sw_unix_ns();

    replica->served_bytes += bytes;
    replica->served_ns += took_ns;
    if (atomic_exchange(&replica->used_ns, now_ns) / TOUCH_INTERVAL_NS !=
        now_ns / TOUCH_INTERVAL_NS)
        (void)utimensat(replica->directory_fd,
                        sw_replica_name(replica->gfid, replica->id, false).text, NULL, 0);
}
