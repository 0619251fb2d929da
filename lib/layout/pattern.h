/* Contiguous and k-dimensional strided access patterns, and finding them in a list of reads. */
#ifndef SW_LAYOUT_PATTERN_H
#define SW_LAYOUT_PATTERN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SW_PATTERN_DIMENSIONS 4
#define SW_PATTERN_MIN_BLOCKS 16 /* for it to be worth a hint or a replica */
#define SW_PATTERN_MAX_BLOCKS (UINT64_C(1) << 21)
#define SW_PATTERN_MAX_OFFSET (UINT64_C(1) << 56)

/* Blocks of one length, in the order of reading. The first dimension varies fastest. */
struct sw_pattern {
    uint64_t offset;
    uint64_t length;
    struct sw_dimension {
        uint64_t count; /* 0 in those that are not used, else at least 2 */
        int64_t stride;
    } dimensions[SW_PATTERN_DIMENSIONS];
};

/* Within the maximums, and with no block before offset 0. The other functions assume that. */
bool sw_pattern_is_valid(const struct sw_pattern *pattern);

uint64_t sw_pattern_blocks(const struct sw_pattern *pattern);
uint64_t sw_pattern_bytes(const struct sw_pattern *pattern);
uint64_t sw_pattern_block(const struct sw_pattern *pattern, uint64_t number); /* its offset */
uint64_t sw_pattern_start(const struct sw_pattern *pattern);
uint64_t sw_pattern_end(const struct sw_pattern *pattern);

/* Whether the pattern has all the dimensions of the beginning, of which the last may go on. */
bool sw_pattern_begins_with(const struct sw_pattern *pattern, const struct sw_pattern *beginning);

/* Adds a block to a run of one dimension, or to a single block, if it is the next in step. */
bool sw_pattern_extend(struct sw_pattern *run, const struct sw_pattern *block);

/* "OFFSET+LENGTH COUNTxSTRIDE ...", in bytes. */
struct sw_pattern_text {
    char text[40 + 30 * SW_PATTERN_DIMENSIONS];
};
struct sw_pattern_text sw_pattern_text(const struct sw_pattern *pattern);
int sw_pattern_parse(const char *text, struct sw_pattern *pattern);

/*
 * Describes a list of single blocks, in place, by as few patterns as it can, and returns their
 * number. The order stays. A granularity other than 0 says that the blocks may have been rounded
 * out to it, as a page cache does, which hides a stride that is not a multiple of it. The stride is
 * then still found, and the blocks grow by up to twice the granularity.
 */
size_t sw_pattern_fold(struct sw_pattern *patterns, size_t count, uint64_t granularity);

#endif
