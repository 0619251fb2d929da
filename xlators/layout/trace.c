#include "xlators/layout/trace.h"

#include "lib/common/hash.h"

#define MAX_READERS 4096
#define MAX_READER_ACCESSES 65536
#define MAX_ACCESSES 262144 /* 32 MiB */

struct reader {
    struct list_head bucket;
    struct list_head age;
    struct sw_gfid gfid;
    struct sw_access last_read; /* which the next read may extend; of length 0 if there is none */
    struct sw_access *accesses;
    size_t count;
    size_t capacity;
    uint64_t unreported_blocks;
    bool ignores_reads;
};

struct trace {
    pthread_mutex_t lock;
    struct list_head buckets[MAX_READERS];
    struct list_head by_age; /* the latest first */
    size_t readers;
    size_t capacity; /* of all readers together, in accesses */
};

struct trace *
trace_create(void)
{
    struct trace *trace = calloc(1, sizeof(*trace));

    if (trace) {
        pthread_mutex_init(&trace->lock, NULL);
        INIT_LIST_HEAD(&trace->by_age);
        for (size_t i = 0; i < MAX_READERS; i++)
            INIT_LIST_HEAD(&trace->buckets[i]);
    }
    return trace;
}

static void
__remove(struct trace *trace, struct reader *reader)
{
    list_del(&reader->bucket);
    list_del(&reader->age);
    trace->readers--;
    trace->capacity -= reader->capacity;
    free(reader->accesses);
    free(reader);
}

static struct reader *
__oldest(struct trace *trace)
{
    return list_entry(trace->by_age.prev, struct reader, age);
}

void
trace_destroy(struct trace *trace)
{
    while (trace && trace->readers > 0)
        __remove(trace, __oldest(trace));
    free(trace);
}

struct sw_access
trace_access(const call_frame_t *frame)
{
    const char *client = frame->root->client ? frame->root->client->client_uid : "";
    uint64_t now_ns = sw_now_ns();

    return (struct sw_access){.began_ns = now_ns,
                              .ended_ns = now_ns,
                              .node = sw_hash(0, client, strlen(client)),
                              .pid = (uint32_t)frame->root->pid};
}

static struct reader *
__reader_of(struct trace *trace, struct sw_gfid gfid, const struct sw_access *caller)
{
    struct list_head *bucket =
        &trace->buckets[(sw_gfid_hash(gfid) + caller->node + caller->pid) % MAX_READERS];
    struct reader *reader;

    list_for_each_entry (reader, bucket, bucket) {
        if (reader->last_read.pid == caller->pid && reader->last_read.node == caller->node &&
            sw_gfid_equal(reader->gfid, gfid)) {
            list_move(&reader->age, &trace->by_age);
            return reader;
        }
    }
    if (trace->readers == MAX_READERS)
        __remove(trace, __oldest(trace));
    reader = calloc(1, sizeof(*reader));
    if (reader) {
        reader->gfid = gfid;
        reader->last_read = (struct sw_access){.node = caller->node, .pid = caller->pid};
        list_add(&reader->bucket, bucket);
        list_add(&reader->age, &trace->by_age);
        trace->readers++;
    }
    return reader;
}

/* A reader that has reached its own limit loses the older half of its accesses instead. */
static bool
__grow_accesses(struct trace *trace, struct reader *reader)
{
    size_t more = sw_max(reader->capacity, 4);

    if (reader->accesses && reader->capacity == MAX_READER_ACCESSES) {
        reader->count /= 2;
        memcpy(reader->accesses, reader->accesses + reader->count,
               reader->count * sizeof(*reader->accesses));
        return true;
    }
    while (trace->capacity + more > MAX_ACCESSES && __oldest(trace) != reader)
        __remove(trace, __oldest(trace));
    struct sw_access *accesses =
        realloc(reader->accesses, (reader->capacity + more) * sizeof(*accesses));
    if (accesses) {
        reader->accesses = accesses;
        reader->capacity += more;
        trace->capacity += more;
    }
    return accesses;
}

static void
__append(struct trace *trace, struct reader *reader, const struct sw_access *access)
{
    struct sw_access *last = reader->count ? &reader->accesses[reader->count - 1] : NULL;

    if (access->pattern.length == 0)
        return;
    reader->unreported_blocks += access->served ? 0 : sw_pattern_blocks(&access->pattern);
    if (last && !last->is_hinted && !access->is_hinted && last->served == access->served &&
        sw_pattern_extend(&last->pattern, &access->pattern)) {
        last->ended_ns = access->ended_ns;
        last->took_ns += access->took_ns;
    } else if ((reader->accesses && reader->count < reader->capacity) ||
               __grow_accesses(trace, reader)) {
        reader->accesses[reader->count++] = *access;
    }
}

/* Joins adjacent reads in either order, since the requests of one large read can be reordered. */
static bool
extend(struct sw_access *last_read, const struct sw_access *read)
{
    struct sw_pattern *block = &last_read->pattern;

    if (block->length == 0 || last_read->served != read->served ||
        (read->pattern.offset != block->offset + block->length &&
         read->pattern.offset + read->pattern.length != block->offset))
        return false;
    block->offset = sw_min(block->offset, read->pattern.offset);
    block->length += read->pattern.length;
    last_read->ended_ns = read->ended_ns;
    last_read->took_ns += read->took_ns;
    return true;
}

static bool
is_part_of(const struct sw_access *read, const struct sw_access *run)
{
    return !read->is_hinted && sw_pattern_start(&read->pattern) < sw_pattern_end(&run->pattern) &&
           sw_pattern_start(&run->pattern) < sw_pattern_end(&read->pattern);
}

/* A run is told only once it has ended, and its reads must not get a second replica. */
static void
__remove_reads_of(struct reader *reader, const struct sw_access *run)
{
    if (is_part_of(&reader->last_read, run))
        reader->last_read.pattern.length = 0;
    while (reader->count > 0 && is_part_of(&reader->accesses[reader->count - 1], run))
        reader->count--;
}

void
trace_add(struct trace *trace, struct sw_gfid gfid, const struct sw_access *access)
{
    SW_LOCK_SCOPE(&trace->lock);
    struct reader *reader = __reader_of(trace, gfid, access);
    if (reader && access->is_hinted) {
        if (!access->is_mpi)
            __remove_reads_of(reader, access);
        __append(trace, reader, access);
        reader->last_read.ended_ns = access->ended_ns;
        reader->ignores_reads = false;
    } else if (reader && !reader->ignores_reads && !extend(&reader->last_read, access)) {
        __append(trace, reader, &reader->last_read);
        reader->last_read = *access;
    }
}

void
trace_ignore_reads(struct trace *trace, struct sw_gfid gfid, const struct sw_access *caller)
{
    SW_LOCK_SCOPE(&trace->lock);
    struct reader *reader = __reader_of(trace, gfid, caller);
    if (reader)
        reader->ignores_reads = true;
}

void
trace_forget(struct trace *trace, struct sw_gfid gfid)
{
    struct reader *reader;
    struct reader *next;

    SW_LOCK_SCOPE(&trace->lock);
    list_for_each_entry_safe (reader, next, &trace->by_age, age) {
        if (sw_gfid_equal(reader->gfid, gfid))
            __remove(trace, reader);
    }
}

struct sw_access *
trace_copy(struct trace *trace, struct sw_gfid gfid, size_t *count)
{
    const struct reader *reader;
    size_t most = 1;

    SW_LOCK_SCOPE(&trace->lock);
    list_for_each_entry (reader, &trace->by_age, age)
        most += sw_gfid_equal(reader->gfid, gfid) ? reader->count + 1 : 0;
    struct sw_access *copy = calloc(most, sizeof(*copy));
    *count = 0;
    list_for_each_entry (reader, &trace->by_age, age) {
        if (!copy || !sw_gfid_equal(reader->gfid, gfid))
            continue;
        for (size_t i = 0; i < reader->count; i++)
            copy[(*count)++] = reader->accesses[i];
        if (reader->last_read.pattern.length > 0)
            copy[(*count)++] = reader->last_read;
    }
    return copy;
}

void
trace_report(struct trace *trace, struct sw_layout_report *report)
{
    uint64_t now_ns = sw_now_ns();
    struct reader *reader;

    SW_LOCK_SCOPE(&trace->lock);
    list_for_each_entry (reader, &trace->by_age, age) {
        if (reader->unreported_blocks >= SW_PATTERN_MIN_BLOCKS &&
            report->read_file_count < SW_LAYOUT_POLL_FILES &&
            reader->last_read.ended_ns + SW_LAYOUT_QUIET_NS < now_ns) {
            reader->unreported_blocks = 0;
            report->read_files[report->read_file_count++] = reader->gfid;
        }
    }
}
