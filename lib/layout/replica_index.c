#include "lib/layout/replica_index.h"

#include "lib/common/hash.h"
#include "lib/common/io.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define WHOLE_PATTERN UINT32_MAX /* the block number in the one entry of a replica in parts */

struct indexed_pattern {
    struct sw_pattern pattern;
    uint64_t position; /* of its bytes in the replica */
    void *owner;
};

struct sw_index_entry {
    struct sw_index_entry *next;
    const struct indexed_pattern *source;
    uint32_t block;
    uint32_t hash;
};

struct sw_indexed_replica {
    struct indexed_pattern *sources;
    size_t count;
    struct sw_index_entry entries[]; /* in the order of reading, and then an empty one */
};

static uint32_t
hash_bin(uint64_t bin)
{
    return (uint32_t)sw_hash(0, &bin, sizeof(bin));
}

static uint32_t
hash_pattern(const struct sw_pattern *pattern)
{
    return (uint32_t)sw_hash(0, pattern, sizeof(*pattern));
}

static struct sw_index_entry **
bucket_of(const struct sw_replica_index *index, uint32_t hash)
{
    return &index->buckets[hash & (index->bucket_count - 1)];
}

static void
insert(struct sw_replica_index *index, struct sw_index_entry *entry)
{
    entry->next = *bucket_of(index, entry->hash);
    *bucket_of(index, entry->hash) = entry;
}

static bool
grow_buckets(struct sw_replica_index *index, size_t more)
{
    struct sw_index_entry **old = index->buckets;
    size_t old_count = index->bucket_count;
    size_t count = sw_max(old_count, 1);

    while (count < index->count + more)
        count *= 2;
    if (count == old_count)
        return true;
    struct sw_index_entry **buckets = calloc(count, sizeof(struct sw_index_entry *));
    if (!buckets)
        return false;

    index->buckets = buckets;
    index->bucket_count = count;
    for (size_t i = 0; i < old_count; i++) {
        for (struct sw_index_entry *entry = old[i], *next; entry; entry = next) {
            next = entry->next;
            insert(index, entry);
        }
    }
    free(old);
    return true;
}

/* Returns the number of the replica's entries, and fills them in unless `sources` is NULL. */
static size_t
list_entries(const struct sw_replica *replica, const struct indexed_pattern *sources,
             struct sw_index_entry *entries)
{
    size_t count = 0;

    if (replica->header.parts > 0) {
        if (sources)
            *entries = (struct sw_index_entry){NULL, sources, WHOLE_PATTERN,
                                               hash_pattern(replica->patterns)};
        return 1;
    }
    for (size_t i = 0; i < replica->header.patterns; i++) {
        const struct sw_pattern *pattern = &replica->patterns[i];

        for (uint32_t block = 0, blocks = (uint32_t)sw_pattern_blocks(pattern); block < blocks;
             block++) {
            uint64_t offset = sw_pattern_block(pattern, block);

            for (uint64_t bin = offset / SW_BIN_BYTES;
                 bin * SW_BIN_BYTES < offset + pattern->length; bin++, count++) {
                if (sources)
                    entries[count] =
                        (struct sw_index_entry){NULL, &sources[i], block, hash_bin(bin)};
            }
        }
    }
    return count;
}

uint64_t
sw_replica_index_entries(const struct sw_replica *replica)
{
    return list_entries(replica, NULL, NULL);
}

struct sw_indexed_replica *
sw_replica_index_add(struct sw_replica_index *index, const struct sw_replica *replica, void *owner)
{
    size_t count = sw_replica_index_entries(replica);
    struct sw_indexed_replica *indexed =
        calloc(1, sizeof(*indexed) + (count + 1) * sizeof(struct sw_index_entry));
    struct indexed_pattern *sources = calloc(sw_max(replica->header.patterns, 1), sizeof(*sources));
    uint64_t position = 0;

    if (!indexed || !sources || !grow_buckets(index, count)) {
        free(indexed);
        free(sources);
        return NULL;
    }
    for (size_t i = 0; i < replica->header.patterns; i++) {
        sources[i] = (struct indexed_pattern){replica->patterns[i], position, owner};
        position += sw_pattern_bytes(&replica->patterns[i]);
    }
    indexed->sources = sources;
    indexed->count = list_entries(replica, sources, indexed->entries);
    for (size_t i = 0; i < indexed->count; i++)
        insert(index, &indexed->entries[i]);
    index->count += indexed->count;
    return indexed;
}

void
sw_replica_index_remove(struct sw_replica_index *index, struct sw_indexed_replica *indexed)
{
    for (size_t i = 0; i < indexed->count; i++) {
        struct sw_index_entry **link = bucket_of(index, indexed->entries[i].hash);

        while (*link != &indexed->entries[i])
            link = &(*link)->next;
        *link = indexed->entries[i].next;
    }
    index->count -= indexed->count;
    index->last = NULL;
    free(indexed->sources);
    free(indexed);
    if (index->count == 0) {
        free(index->buckets);
        *index = (struct sw_replica_index){0};
    }
}

static struct sw_index_hit
match_entry(const struct sw_index_entry *entry, uint64_t offset, uint64_t length)
{
    const struct indexed_pattern *source = entry->block == WHOLE_PATTERN ? NULL : entry->source;
    uint64_t start = source ? sw_pattern_block(&source->pattern, entry->block) : 0;

    if (!source || offset < start || offset + length > start + source->pattern.length)
        return (struct sw_index_hit){0};
    return (struct sw_index_hit){
        source->owner, source->position + entry->block * source->pattern.length + (offset - start)};
}

struct sw_index_hit
sw_replica_index_find(struct sw_replica_index *index, uint64_t offset, uint64_t length)
{
    const struct sw_index_entry *last = atomic_load_explicit(&index->last, memory_order_relaxed);
    const struct sw_index_entry *best = NULL;
    struct sw_index_hit hit = {0};

    if (index->count == 0 || offset > SW_PATTERN_MAX_OFFSET || length > SW_PATTERN_MAX_OFFSET)
        return hit;
    for (size_t ahead = 0; last && !best && ahead < 2; ahead++) {
        hit = match_entry(last + ahead, offset, length);
        best = hit.owner ? last + ahead : NULL;
    }

    uint32_t hash = hash_bin(offset / SW_BIN_BYTES);
    for (const struct sw_index_entry *entry = best ? NULL : *bucket_of(index, hash); entry;
         entry = entry->next) {
        if (entry->hash != hash ||
            (best && entry->source->pattern.length >= best->source->pattern.length))
            continue;
        struct sw_index_hit found = match_entry(entry, offset, length);
        if (found.owner) {
            hit = found;
            best = entry;
        }
    }
    if (best)
        atomic_store_explicit(&index->last, best, memory_order_relaxed);
    return hit;
}

void *
sw_replica_index_find_parts(const struct sw_replica_index *index, const struct sw_pattern *pattern)
{
    for (const struct sw_index_entry *entry =
             index->count ? *bucket_of(index, hash_pattern(pattern)) : NULL;
         entry; entry = entry->next) {
        if (entry->block == WHOLE_PATTERN &&
            memcmp(&entry->source->pattern, pattern, sizeof(*pattern)) == 0)
            return entry->source->owner;
    }
    return NULL;
}
