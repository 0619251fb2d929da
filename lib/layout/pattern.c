#include "lib/layout/pattern.h"

#include "lib/common/io.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static size_t
rank_of(const struct sw_pattern *pattern)
{
    size_t rank = 0;

    while (rank < SW_PATTERN_DIMENSIONS && pattern->dimensions[rank].count > 0)
        rank++;
    return rank;
}

/* How far the blocks lie from the first, in one direction. */
static uint64_t
reach(const struct sw_pattern *pattern, int direction)
{
    uint64_t bytes = 0;

    for (size_t d = 0, rank = rank_of(pattern); d < rank; d++) {
        int64_t stride = pattern->dimensions[d].stride * direction;
        bytes += stride > 0 ? (uint64_t)stride * (pattern->dimensions[d].count - 1) : 0;
    }
    return bytes;
}

bool
sw_pattern_is_valid(const struct sw_pattern *pattern)
{
    size_t rank = rank_of(pattern);
    uint64_t blocks = 1;

    for (size_t d = 0; d < SW_PATTERN_DIMENSIONS; d++) {
        const struct sw_dimension *dimension = &pattern->dimensions[d];

        if (d >= rank) {
            if (dimension->count || dimension->stride)
                return false;
            continue;
        }
        if (dimension->count < 2 || dimension->count > SW_PATTERN_MAX_BLOCKS / blocks)
            return false;
        int64_t most = (int64_t)(SW_PATTERN_MAX_OFFSET / (dimension->count - 1));
        if (dimension->stride > most || dimension->stride < -most)
            return false;
        blocks *= dimension->count;
    }
    return pattern->length > 0 && pattern->length <= SW_PATTERN_MAX_OFFSET / blocks &&
           pattern->offset <= SW_PATTERN_MAX_OFFSET && pattern->offset >= reach(pattern, -1) &&
           sw_pattern_end(pattern) <= SW_PATTERN_MAX_OFFSET;
}

uint64_t
sw_pattern_blocks(const struct sw_pattern *pattern)
{
    uint64_t blocks = 1;

    for (size_t d = 0, rank = rank_of(pattern); d < rank; d++)
        blocks *= pattern->dimensions[d].count;
    return blocks;
}

uint64_t
sw_pattern_bytes(const struct sw_pattern *pattern)
{
    return sw_pattern_blocks(pattern) * pattern->length;
}

uint64_t
sw_pattern_block(const struct sw_pattern *pattern, uint64_t number)
{
    uint64_t offset = pattern->offset;

    for (size_t d = 0; number > 0 && d < SW_PATTERN_DIMENSIONS && pattern->dimensions[d].count;
         d++) {
        offset += number % pattern->dimensions[d].count * (uint64_t)pattern->dimensions[d].stride;
        number /= pattern->dimensions[d].count;
    }
    return offset;
}

uint64_t
sw_pattern_start(const struct sw_pattern *pattern)
{
    return pattern->offset - reach(pattern, -1);
}

uint64_t
sw_pattern_end(const struct sw_pattern *pattern)
{
    return pattern->offset + reach(pattern, 1) + pattern->length;
}

bool
sw_pattern_begins_with(const struct sw_pattern *pattern, const struct sw_pattern *beginning)
{
    bool matches = pattern->offset == beginning->offset && pattern->length == beginning->length;

    for (size_t d = 0, rank = rank_of(beginning); matches && d < rank; d++) {
        struct sw_dimension own = pattern->dimensions[d];
        struct sw_dimension given = beginning->dimensions[d];

        matches = own.stride == given.stride &&
                  (d + 1 == rank ? own.count >= given.count : own.count == given.count);
    }
    return matches;
}

bool
sw_pattern_extend(struct sw_pattern *run, const struct sw_pattern *block)
{
    struct sw_dimension *steps = run->dimensions;

    if (run->length != block->length || steps->count == SW_PATTERN_MAX_BLOCKS ||
        (steps->count > 0 && block->offset != run->offset + steps->count * (uint64_t)steps->stride))
        return false;
    if (steps->count == 0)
        *steps = (struct sw_dimension){1, (int64_t)(block->offset - run->offset)};
    steps->count++;
    return true;
}

struct sw_pattern_text
sw_pattern_text(const struct sw_pattern *pattern)
{
    struct sw_pattern_text result;

    (void)sw_format(result.text, sizeof(result.text), "%" PRIu64 "+%" PRIu64, pattern->offset,
                    pattern->length);
    for (size_t d = 0, rank = rank_of(pattern); d < rank; d++) {
        size_t used = strlen(result.text);
        (void)sw_format(result.text + used, sizeof(result.text) - used, " %" PRIu64 "x%" PRId64,
                        pattern->dimensions[d].count, pattern->dimensions[d].stride);
    }
    return result;
}

int
sw_pattern_parse(const char *text, struct sw_pattern *pattern)
{
    char *end;

    *pattern = (struct sw_pattern){.offset = strtoull(text, &end, 10)};
    if (*end == '+')
        pattern->length = strtoull(end + 1, &end, 10);
    for (size_t d = 0; d < SW_PATTERN_DIMENSIONS && *end == ' '; d++) {
        pattern->dimensions[d].count = strtoull(end + 1, &end, 10);
        if (*end == 'x')
            pattern->dimensions[d].stride = strtoll(end + 1, &end, 10);
    }
    /* Only the spelling that sw_pattern_text gives is accepted. */
    return sw_pattern_is_valid(pattern) && strcmp(sw_pattern_text(pattern).text, text) == 0
               ? 0
               : -EINVAL;
}

static int64_t
distance(const struct sw_pattern *from, const struct sw_pattern *to)
{
    return (int64_t)(to->offset - from->offset);
}

/* How many patterns, from the first, are the same but for an even step. */
static size_t
even_run(const struct sw_pattern *patterns, size_t count)
{
    uint64_t most = sw_min(SW_PATTERN_MAX_BLOCKS, SW_PATTERN_MAX_OFFSET / patterns->length) /
                    sw_pattern_blocks(patterns);
    size_t run = 1;

    while (run < count && run < most && patterns[run].length == patterns->length &&
           memcmp(patterns[run].dimensions, patterns->dimensions, sizeof(patterns->dimensions)) ==
               0 &&
           distance(&patterns[run - 1], &patterns[run]) == distance(patterns, patterns + 1))
        run++;
    return run;
}

/* How many single blocks, from the first, are evenly spaced to within the granularity. */
static size_t
approximate_run(const struct sw_pattern *blocks, size_t count, int64_t granularity)
{
    size_t run = 1;

    while (run < count && run < SW_PATTERN_MAX_BLOCKS &&
           llabs((int64_t)(blocks[run].length - blocks->length)) <= granularity &&
           llabs(distance(&blocks[run - 1], &blocks[run]) - distance(blocks, blocks + 1)) <=
               granularity)
        run++;
    return run;
}

/* The shortest blocks at this stride that contain the given ones. */
static struct sw_pattern
enclosing_pattern(const struct sw_pattern *blocks, size_t count, int64_t stride)
{
    int64_t low = INT64_MAX;
    int64_t high = INT64_MIN;

    for (size_t i = 0; i < count; i++) {
        int64_t start = (int64_t)blocks[i].offset - (int64_t)i * stride;

        low = start < low ? start : low;
        high = start + (int64_t)blocks[i].length > high ? start + (int64_t)blocks[i].length : high;
    }
    return (struct sw_pattern){(uint64_t)low, (uint64_t)(high - low), {{count, stride}}};
}

/* The enclosing blocks' length is convex in the stride, so a bisection finds the least. */
static bool
fit(const struct sw_pattern *blocks, size_t count, int64_t granularity, struct sw_pattern *fitted)
{
    int64_t mean = distance(blocks, &blocks[count - 1]) / (int64_t)(count - 1);
    int64_t low = mean - 2 * granularity / (int64_t)(count - 1) - 1;
    int64_t high = 2 * mean - low;

    while (low < high) {
        int64_t middle = low + (high - low) / 2;

        if (enclosing_pattern(blocks, count, middle).length <=
            enclosing_pattern(blocks, count, middle + 1).length)
            high = middle;
        else
            low = middle + 1;
    }
    *fitted = enclosing_pattern(blocks, count, low);
    return fitted->length <= blocks->length + 2 * (uint64_t)granularity &&
           fitted->length <= (uint64_t)llabs(low) && sw_pattern_is_valid(fitted);
}

static size_t
fold_approximately(struct sw_pattern *blocks, size_t count, int64_t granularity)
{
    enum {
        MIN_RUN = 16,
        MIN_GAIN = 4
    };
    size_t kept = 0;

    for (size_t i = 0; i < count;) {
        /* An enclosing block cannot begin before the file does. */
        size_t run = blocks[i].offset < (uint64_t)granularity
                         ? 1
                         : approximate_run(&blocks[i], count - i, granularity);
        size_t least = sw_max(MIN_RUN, MIN_GAIN * even_run(&blocks[i], run));
        size_t tried = run;
        struct sw_pattern fitted;

        while (tried >= least && !fit(&blocks[i], tried, granularity, &fitted))
            tried /= 2;
        if (tried >= least) {
            blocks[kept++] = fitted;
            i += tried;
        } else {
            for (size_t end = i + sw_min(run, least); i < end; i++)
                blocks[kept++] = blocks[i];
        }
    }
    return kept;
}

static size_t
fold_once(struct sw_pattern *patterns, size_t count)
{
    size_t kept = 0;

    for (size_t i = 0, run; i < count; i += run) {
        struct sw_pattern folded = patterns[i];
        size_t rank = rank_of(&folded);

        run = rank < SW_PATTERN_DIMENSIONS ? even_run(&patterns[i], count - i) : 1;
        /* Any two patterns form a run, but a pair must not take the start of a longer run. */
        if (run == 2 && even_run(&patterns[i + 1], sw_min(count - i - 1, 3)) > 2)
            run = 1;
        if (run > 1)
            folded.dimensions[rank] =
                (struct sw_dimension){run, distance(&patterns[i], &patterns[i + 1])};
        patterns[kept++] = folded;
    }
    return kept;
}

size_t
sw_pattern_fold(struct sw_pattern *patterns, size_t count, uint64_t granularity)
{
    if (granularity > 0)
        count = fold_approximately(patterns, count, (int64_t)granularity);
    for (size_t d = 0; d < SW_PATTERN_DIMENSIONS; d++)
        count = fold_once(patterns, count);
    return count;
}
