#include "lib/layout/replica_index.h"

#include "lib/common/hash.h"
#include "lib/common/io.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define WHOLE UINT32_MAX /* as a block's number */

struct segment {
    struct sw_pattern pattern;
    uint64_t position;
    void *owner;
};

struct sw_posting {
    struct sw_posting *next;
    const struct segment *segment;
    uint32_t block;
    uint32_t hash;
};

struct sw_indexed {
    struct segment *segments;
    size_t count;
    struct sw_posting postings[]; /* in the order of reading, and then an empty one */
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

static struct sw_posting **
bucket_of(const struct sw_lookup *lookup, uint32_t hash)
{
    return &lookup->buckets[hash & (lookup->bucket_count - 1)];
}

static void
insert(struct sw_lookup *lookup, struct sw_posting *posting)
{
    posting->next = *bucket_of(lookup, posting->hash);
    *bucket_of(lookup, posting->hash) = posting;
}

static bool
make_room(struct sw_lookup *lookup, size_t more)
{
    struct sw_posting **old = lookup->buckets;
    size_t old_count = lookup->bucket_count;
    size_t count = sw_max(old_count, 1);

    while (count < lookup->count + more)
        count *= 2;
    if (count == old_count)
        return true;
    struct sw_posting **buckets = calloc(count, sizeof(struct sw_posting *));
    if (!buckets)
        return false;

    lookup->buckets = buckets;
    lookup->bucket_count = count;
    for (size_t i = 0; i < old_count; i++) {
        for (struct sw_posting *posting = old[i], *next; posting; posting = next) {
            next = posting->next;
            insert(lookup, posting);
        }
    }
    free(old);
    return true;
}

/* Returns their number, and fills them in if it is given segments. */
static size_t
list_postings(const struct sw_replica *replica, const struct segment *segments,
              struct sw_posting *postings)
{
    size_t count = 0;

    if (replica->header.parts > 0) {
        if (segments)
            *postings = (struct sw_posting){NULL, segments, WHOLE, hash_pattern(replica->patterns)};
        return 1;
    }
    for (size_t i = 0; i < replica->header.patterns; i++) {
        const struct sw_pattern *pattern = &replica->patterns[i];

        for (uint32_t block = 0, blocks = (uint32_t)sw_pattern_blocks(pattern); block < blocks;
             block++) {
            uint64_t offset = sw_pattern_block(pattern, block);

            for (uint64_t bin = offset / SW_BIN_BYTES;
                 bin * SW_BIN_BYTES < offset + pattern->length; bin++, count++) {
                if (segments)
                    postings[count] = (struct sw_posting){NULL, &segments[i], block, hash_bin(bin)};
            }
        }
    }
    return count;
}

uint64_t
sw_lookup_entries(const struct sw_replica *replica)
{
    return list_postings(replica, NULL, NULL);
}

struct sw_indexed *
sw_lookup_add(struct sw_lookup *lookup, const struct sw_replica *replica, void *owner)
{
    size_t count = sw_lookup_entries(replica);
    struct sw_indexed *indexed =
        calloc(1, sizeof(*indexed) + (count + 1) * sizeof(struct sw_posting));
    struct segment *segments = calloc(sw_max(replica->header.patterns, 1), sizeof(*segments));
    uint64_t position = 0;

    if (!indexed || !segments || !make_room(lookup, count)) {
        free(indexed);
        free(segments);
        return NULL;
    }
    for (size_t i = 0; i < replica->header.patterns; i++) {
        segments[i] = (struct segment){replica->patterns[i], position, owner};
        position += sw_pattern_bytes(&replica->patterns[i]);
    }
    indexed->segments = segments;
    indexed->count = list_postings(replica, segments, indexed->postings);
    for (size_t i = 0; i < indexed->count; i++)
        insert(lookup, &indexed->postings[i]);
    lookup->count += indexed->count;
    return indexed;
}

void
sw_lookup_remove(struct sw_lookup *lookup, struct sw_indexed *indexed)
{
    for (size_t i = 0; i < indexed->count; i++) {
        struct sw_posting **link = bucket_of(lookup, indexed->postings[i].hash);

        while (*link != &indexed->postings[i])
            link = &(*link)->next;
        *link = indexed->postings[i].next;
    }
    lookup->count -= indexed->count;
    lookup->last = NULL;
    free(indexed->segments);
    free(indexed);
    if (lookup->count == 0) {
        free(lookup->buckets);
        *lookup = (struct sw_lookup){0};
    }
}

static struct sw_hit
try_posting(const struct sw_posting *posting, uint64_t offset, uint64_t length)
{
    const struct segment *segment = posting->block == WHOLE ? NULL : posting->segment;
    uint64_t start = segment ? sw_pattern_block(&segment->pattern, posting->block) : 0;

    if (!segment || offset < start || offset + length > start + segment->pattern.length)
        return (struct sw_hit){0};
    return (struct sw_hit){segment->owner, segment->position +
                                               posting->block * segment->pattern.length +
                                               (offset - start)};
}

struct sw_hit
sw_lookup_range(struct sw_lookup *lookup, uint64_t offset, uint64_t length)
{
    const struct sw_posting *last = atomic_load_explicit(&lookup->last, memory_order_relaxed);
    const struct sw_posting *best = NULL;
    struct sw_hit hit = {0};

    if (lookup->count == 0 || offset > SW_PATTERN_MAX_OFFSET || length > SW_PATTERN_MAX_OFFSET)
        return hit;
    for (size_t ahead = 0; last && !best && ahead < 2; ahead++) {
        hit = try_posting(last + ahead, offset, length);
        best = hit.owner ? last + ahead : NULL;
    }

    uint32_t hash = hash_bin(offset / SW_BIN_BYTES);
    for (const struct sw_posting *posting = best ? NULL : *bucket_of(lookup, hash); posting;
         posting = posting->next) {
        if (posting->hash != hash ||
            (best && posting->segment->pattern.length >= best->segment->pattern.length))
            continue;
        struct sw_hit found = try_posting(posting, offset, length);
        if (found.owner) {
            hit = found;
            best = posting;
        }
    }
    if (best)
        atomic_store_explicit(&lookup->last, best, memory_order_relaxed);
    return hit;
}

void *
sw_lookup_pattern(const struct sw_lookup *lookup, const struct sw_pattern *pattern)
{
    for (const struct sw_posting *posting =
             lookup->count ? *bucket_of(lookup, hash_pattern(pattern)) : NULL;
         posting; posting = posting->next) {
        if (posting->block == WHOLE &&
            memcmp(&posting->segment->pattern, pattern, sizeof(*pattern)) == 0)
            return posting->segment->owner;
    }
    return NULL;
}
