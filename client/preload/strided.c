#include "client/preload/strided.h"

#include "client/preload/bypass.h"
#include "client/preload/lease_table.h"
#include "client/preload/parts.h"
#include "client/preload/position.h"
#include "lib/layout/run.h"

#include <stdatomic.h>

#define ASK_AFTER_BLOCKS 8

/* A read from the kernel's cache is at least this fast. */
#define CACHED_READ_NS 5000
#define CACHED_BYTES_PER_NS 2

enum phase {
    PHASE_WATCHING,
    PHASE_LEARNING,  /* the brick has no replica, and will be told of the run */
    PHASE_REPLAYING, /* every block since it was asked has come from the replica */
    PHASE_GIVEN_UP,
};

struct reader {
    atomic_flag is_busy; /* a call that finds it set is left to the kernel */
    bool is_used;
    int fd;
    struct file_id file;
    enum phase phase;
    struct sw_run run;
    uint64_t took_ns;
    struct parts parts;
};

/* Both are indexed by descriptor. One that collides with another is only slower. */
static struct reader readers[64];
static _Atomic bool ignored[1024];

bool
strided_is_ignored(int fd)
{
    return ignored[(unsigned)fd % SW_COUNT(ignored)];
}

static void
ignore(int fd, bool is_ignored)
{
    atomic_store_explicit(&ignored[(unsigned)fd % SW_COUNT(ignored)], is_ignored,
                          memory_order_relaxed);
}

static void
end_run(struct reader *reader, enum sw_hint_kind kind)
{
    struct sw_hint hint = {kind, 0, sw_min(reader->took_ns, SW_DAY_NS),
                           sw_run_pattern(&reader->run)};
    char answer[SW_HINT_ANSWER_BYTES];

    if ((kind == SW_HINT_RUN_READ_PARTS || reader->phase == PHASE_LEARNING) &&
        sw_pattern_is_valid(&hint.pattern) &&
        sw_pattern_blocks(&hint.pattern) >= SW_PATTERN_MIN_BLOCKS &&
        is_open_on(reader->fd, reader->file))
        (void)sw_hint_send(reader->fd, &hint, answer);
    parts_close(&reader->parts);
    reader->run.blocks = reader->took_ns = 0;
    reader->phase = PHASE_WATCHING;
}

static void
release(struct reader *reader)
{
    end_run(reader, SW_HINT_RUN_READ_FILE);
    reader->is_used = false;
}

static bool
begin(struct reader *reader, int fd)
{
    struct statx status;

    if (reader->is_used || !may_be_on_volume(fd, &status) ||
        status.stx_size < SW_MIN_TRACED_BYTES ||
        (fcntl(fd, F_GETFL) & (O_ACCMODE | O_DIRECT | O_PATH)) != O_RDONLY)
        return false;
    reader->is_used = true;
    reader->fd = fd;
    reader->file = file_id_of(&status);
    return true;
}

/* Reads that the kernel has cached are faster than any replica. */
static bool
is_worth_asking(const struct reader *reader)
{
    const struct sw_run *run = &reader->run;

    return reader->phase == PHASE_WATCHING && run->blocks >= ASK_AFTER_BLOCKS &&
           reader->took_ns >
               run->blocks * (CACHED_READ_NS + run->pattern.length / CACHED_BYTES_PER_NS) &&
           sw_run_has_gaps(run);
}

static void
ask(struct reader *reader)
{
    struct sw_pattern beginning = sw_run_pattern(&reader->run);
    int rc = sw_pattern_is_valid(&beginning) ? parts_lease(&reader->parts, reader->fd, beginning)
                                             : -ENOENT;

    reader->phase = rc == 0 ? PHASE_REPLAYING : rc == -ENOENT ? PHASE_LEARNING : PHASE_GIVEN_UP;
    if (reader->phase == PHASE_GIVEN_UP)
        ignore(reader->fd, true);
}

/* The read is the run's last block. Another thread may move the position after it was seen. */
static ssize_t
replay(struct reader *reader, struct transfer transfer, bool at_position)
{
    if (at_position && !position_claim(&transfer))
        return -1;
    if (parts_read(&reader->parts, &transfer, reader->run.blocks - 1))
        return (ssize_t)transfer.length;

    reader->phase = PHASE_GIVEN_UP;
    ssize_t count = through_mount(transfer);
    if (at_position)
        position_return_unused(&transfer, count < 0 ? 0 : (size_t)count);
    return count;
}

static bool
follow(struct reader *reader, struct transfer transfer, ssize_t *result)
{
    bool at_position = transfer.offset == AT_POSITION;

    if (at_position)
        transfer.offset = (uint64_t)lseek(transfer.fd, 0, SEEK_CUR);
    if (transfer.offset > SW_PATTERN_MAX_OFFSET ||
        (reader->phase == PHASE_REPLAYING && !is_open_on(reader->fd, reader->file)))
        return false;
    if (!sw_run_extend(&reader->run, transfer.offset, transfer.length)) {
        end_run(reader, SW_HINT_RUN_READ_FILE);
        (void)sw_run_extend(&reader->run, transfer.offset, transfer.length);
    }

    uint64_t began_ns = sw_now_ns();
    if (reader->phase == PHASE_REPLAYING)
        *result = replay(reader, transfer, at_position);
    else
        *result = at_position ? syscall(SYS_read, transfer.fd, transfer.buffer, transfer.length)
                              : through_mount(transfer);
    reader->took_ns += sw_now_ns() - began_ns;
    if (*result < 0)
        return true;
    if (is_worth_asking(reader))
        ask(reader);
    if (reader->phase == PHASE_REPLAYING &&
        reader->run.blocks == sw_pattern_blocks(&reader->parts.pattern))
        end_run(reader, SW_HINT_RUN_READ_PARTS);
    return true;
}

bool
strided_read(struct transfer transfer, ssize_t *result)
{
    struct reader *reader = &readers[(unsigned)transfer.fd % SW_COUNT(readers)];
    bool made = false;

    if (atomic_flag_test_and_set(&reader->is_busy))
        return false;
    if (!(reader->is_used && reader->fd == transfer.fd) && !begin(reader, transfer.fd))
        ignore(transfer.fd, true);
    else if (!(made = follow(reader, transfer, result)))
        release(reader);
    atomic_flag_clear(&reader->is_busy);
    return made;
}

static void
end_reader(struct reader *reader, int fd)
{
    if (atomic_flag_test_and_set(&reader->is_busy))
        return;
    if (reader->is_used && (fd < 0 || reader->fd == fd) && lease_table_is_own())
        release(reader);
    atomic_flag_clear(&reader->is_busy);
}

void
strided_end(int fd)
{
    if (fd >= 0) {
        end_reader(&readers[(unsigned)fd % SW_COUNT(readers)], fd);
        ignore(fd, false);
    }
    for (size_t i = 0; fd < 0 && i < SW_COUNT(readers); i++)
        end_reader(&readers[i], fd);
}
