#include "xlators/layout/trace.h"

#include "lib/common/hash.h"
#include "lib/layout/mpiio_hint.h"

#define MAX_READERS 4096
#define MAX_OF_READER 65536
#define MAX_ACCESSES 262144 /* 32 MiB */

struct reader {
    struct list_head bucket;
    struct list_head age;
    struct sw_gfid gfid;
    struct sw_access growing; /* the last read, which the next may extend; of no length if none */
    struct sw_access *accesses;
    size_t count;
    size_t room;
    uint64_t unreported_blocks;
    bool muted;
};

struct trace {
    pthread_mutex_t lock;
    struct list_head buckets[MAX_READERS];
    struct list_head by_age; /* the latest first */
    size_t readers;
    size_t room; /* of them all */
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
    trace->room -= reader->room;
    free(reader->accesses);
    free(reader);
}

void
trace_destroy(struct trace *trace)
{
    struct reader *reader;
    struct reader *next;

    if (trace) {
        list_for_each_entry_safe (reader, next, &trace->by_age, age)
            __remove(trace, reader);
    }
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
    struct reader *next;

    list_for_each_entry (reader, bucket, bucket) {
        if (reader->growing.pid == caller->pid && reader->growing.node == caller->node &&
            sw_gfid_equal(reader->gfid, gfid)) {
            list_move(&reader->age, &trace->by_age);
            return reader;
        }
    }
    list_for_each_entry_safe_reverse(reader, next, &trace->by_age, age)
    {
        if (trace->readers < MAX_READERS)
            break;
        __remove(trace, reader);
    }
    reader = calloc(1, sizeof(*reader));
    if (reader) {
        reader->gfid = gfid;
        reader->growing = (struct sw_access){.node = caller->node, .pid = caller->pid};
        list_add(&reader->bucket, bucket);
        list_add(&reader->age, &trace->by_age);
        trace->readers++;
    }
    return reader;
}

static bool
__make_room(struct trace *trace, struct reader *reader)
{
    size_t more = sw_max(reader->room, 4);
    struct reader *other;
    struct reader *next;

    if (reader->accesses && reader->room == MAX_OF_READER) {
        reader->count /= 2;
        memcpy(reader->accesses, reader->accesses + reader->count,
               reader->count * sizeof(*reader->accesses));
        return true;
    }
    list_for_each_entry_safe_reverse(other, next, &trace->by_age, age)
    {
        if (trace->room + more <= MAX_ACCESSES || other == reader)
            break;
        __remove(trace, other);
    }
    struct sw_access *accesses =
        realloc(reader->accesses, (reader->room + more) * sizeof(*accesses));
    if (accesses) {
        reader->accesses = accesses;
        reader->room += more;
        trace->room += more;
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
    if (last && !last->is_mpi && !access->is_mpi && last->served == access->served &&
        sw_pattern_extend(&last->pattern, &access->pattern)) {
        last->ended_ns = access->ended_ns;
        last->took_ns += access->took_ns;
    } else if ((reader->accesses && reader->count < reader->room) || __make_room(trace, reader)) {
        reader->accesses[reader->count++] = *access;
    }
}

/* The parts of one large read can overtake each other. */
static bool
extend(struct sw_access *growing, const struct sw_access *read)
{
    struct sw_pattern *block = &growing->pattern;

    if (block->length == 0 || growing->served != read->served ||
        (read->pattern.offset != block->offset + block->length &&
         read->pattern.offset + read->pattern.length != block->offset))
        return false;
    block->offset = sw_min(block->offset, read->pattern.offset);
    block->length += read->pattern.length;
    growing->ended_ns = read->ended_ns;
    growing->took_ns += read->took_ns;
    return true;
}

void
trace_add(struct trace *trace, struct sw_gfid gfid, const struct sw_access *access)
{
    pthread_mutex_lock(&trace->lock);
    struct reader *reader = __reader_of(trace, gfid, access);
    if (reader && access->is_mpi) {
        __append(trace, reader, access);
        reader->growing.ended_ns = access->ended_ns;
        reader->muted = false;
    } else if (reader && !reader->muted && !extend(&reader->growing, access)) {
        __append(trace, reader, &reader->growing);
        reader->growing = *access;
    }
    pthread_mutex_unlock(&trace->lock);
}

void
trace_mute(struct trace *trace, struct sw_gfid gfid, const struct sw_access *caller)
{
    pthread_mutex_lock(&trace->lock);
    struct reader *reader = __reader_of(trace, gfid, caller);
    if (reader)
        reader->muted = true;
    pthread_mutex_unlock(&trace->lock);
}

void
trace_forget(struct trace *trace, struct sw_gfid gfid)
{
    struct reader *reader;
    struct reader *next;

    pthread_mutex_lock(&trace->lock);
    list_for_each_entry_safe (reader, next, &trace->by_age, age) {
        if (sw_gfid_equal(reader->gfid, gfid))
            __remove(trace, reader);
    }
    pthread_mutex_unlock(&trace->lock);
}

struct sw_access *
trace_copy(struct trace *trace, struct sw_gfid gfid, size_t *count)
{
    const struct reader *reader;
    size_t most = 1;

    pthread_mutex_lock(&trace->lock);
    list_for_each_entry (reader, &trace->by_age, age)
        most += sw_gfid_equal(reader->gfid, gfid) ? reader->count + 1 : 0;
    struct sw_access *copy = calloc(most, sizeof(*copy));
    *count = 0;
    list_for_each_entry (reader, &trace->by_age, age) {
        if (!copy || !sw_gfid_equal(reader->gfid, gfid))
            continue;
        for (size_t i = 0; i < reader->count; i++)
            copy[(*count)++] = reader->accesses[i];
        if (reader->growing.pattern.length > 0)
            copy[(*count)++] = reader->growing;
    }
    pthread_mutex_unlock(&trace->lock);
    return copy;
}

void
trace_report(struct trace *trace, struct sw_layout_news *news)
{
    uint64_t now_ns = sw_now_ns();
    struct reader *reader;

    pthread_mutex_lock(&trace->lock);
    list_for_each_entry (reader, &trace->by_age, age) {
        if (reader->unreported_blocks >= SW_LEAST_BLOCKS && news->count < SW_LAYOUT_POLL_FILES &&
            reader->growing.ended_ns + SW_LAYOUT_QUIET_NS < now_ns) {
            reader->unreported_blocks = 0;
            news->read_files[news->count++] = reader->gfid;
        }
    }
    pthread_mutex_unlock(&trace->lock);
}
