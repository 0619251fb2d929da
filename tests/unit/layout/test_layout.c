/* Access patterns, the replica index, a replica's header and the cost models. */
#include "lib/layout/replica_index.h"
#include "lib/layout/run.h"
#include "tests/unit/layout/patterns.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* No stride is a whole multiple of the last, so no shorter description exists. */
static struct sw_pattern
random_pattern(GRand *random, size_t rank)
{
    struct sw_pattern pattern = {below(random, SW_MIB), 1 + below(random, 40000)};
    uint64_t span = pattern.length;

    for (size_t d = 0; d < rank; d++) {
        pattern.dimensions[d] =
            (struct sw_dimension){3 + below(random, 6), (int64_t)(span + 1 + below(random, span))};
        span = pattern.dimensions[d].count * (uint64_t)pattern.dimensions[d].stride;
    }
    return pattern;
}

static GArray *
blocks_of(const struct sw_pattern *patterns, size_t count)
{
    GArray *blocks = g_array_new(FALSE, FALSE, sizeof(*patterns));

    for (size_t i = 0; i < count; i++) {
        for (uint64_t block = 0; block < sw_pattern_blocks(&patterns[i]); block++)
            g_array_append_vals(
                blocks,
                &(struct sw_pattern){sw_pattern_block(&patterns[i], block), patterns[i].length}, 1);
    }
    return blocks;
}

#define FIRST(array) ((struct sw_pattern *)(void *)(array)->data)

static void
the_blocks_of_a_pattern_fold_back_into_it(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

    for (size_t round = 0; round < 300; round++) {
        struct sw_pattern pattern = random_pattern(random, round % (SW_PATTERN_DIMENSIONS + 1));
        g_autoptr(GArray) blocks = blocks_of(&pattern, 1);

        assert_int_equal(sw_pattern_fold(FIRST(blocks), blocks->len, 0), 1);
        assert_string_equal(sw_pattern_text(FIRST(blocks)).text, sw_pattern_text(&pattern).text);
    }
}

static void
a_run_finds_its_pattern_as_it_goes(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

    for (size_t round = 0; round < 300; round++) {
        struct sw_pattern pattern = random_pattern(random, round % (SW_PATTERN_DIMENSIONS + 1));
        struct sw_run run = {0};

        for (uint64_t block = 0; block < sw_pattern_blocks(&pattern); block++) {
            assert_true(sw_run_extend(&run, sw_pattern_block(&pattern, block), pattern.length));
            struct sw_pattern so_far = sw_run_pattern(&run);
            assert_true(sw_pattern_is_valid(&so_far) && sw_pattern_begins_with(&pattern, &so_far));
            assert_int_equal(sw_run_has_gaps(&run), block > 0);
        }
        assert_false(sw_run_extend(&run, pattern.offset, pattern.length + 1));
        struct sw_pattern found = sw_run_pattern(&run);
        assert_memory_equal(&found, &pattern, sizeof(pattern));
    }
}

static void
a_run_ends_at_a_block_that_is_out_of_step(void **state)
{
    static const uint64_t offsets[] = {0, 10, 20, 100, 110, 120, 200, 210};
    struct sw_run run = {0};

    for (size_t i = 0; i < SW_COUNT(offsets); i++) {
        assert_true(sw_run_extend(&run, offsets[i], 10));
        assert_int_equal(sw_run_has_gaps(&run), i >= 5);
    }
    assert_false(sw_run_extend(&run, 300, 10));

    struct sw_pattern found = sw_run_pattern(&run);
    struct sw_pattern wider = parsed("0+10 4x10 2x100");
    assert_string_equal(sw_pattern_text(&found).text, "0+10 3x10 2x100");
    assert_false(sw_pattern_begins_with(&wider, &found));
}

static void
folding_keeps_any_reads_and_their_order(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

    for (size_t round = 0; round < 300; round++) {
        struct sw_pattern reads[64];

        for (size_t i = 0; i < SW_COUNT(reads); i++)
            reads[i] =
                (struct sw_pattern){100 * below(random, 4), 1 + below(random, 1 + round % 2)};
        g_autoptr(GArray) folded = blocks_of(reads, SW_COUNT(reads));
        g_autoptr(GArray) again =
            blocks_of(FIRST(folded), sw_pattern_fold(FIRST(folded), folded->len, 0));

        assert_int_equal(again->len, SW_COUNT(reads));
        assert_memory_equal(again->data, reads, sizeof(reads));
    }
}

static void
a_stride_is_found_behind_the_rounding_of_a_page_cache(void **state)
{
    struct sw_pattern column = parsed("50000+1000 500x80008");
    g_autoptr(GArray) pages = blocks_of(&column, 1);

    for (struct sw_pattern *block = FIRST(pages); block < FIRST(pages) + pages->len; block++) {
        uint64_t start = sw_round_down(block->offset, SW_PAGE_BYTES);
        *block = (struct sw_pattern){
            start, sw_round_up(block->offset + block->length, SW_PAGE_BYTES) - start};
    }
    g_autoptr(GArray) folded = g_array_copy(pages);
    assert_int_equal(sw_pattern_fold(FIRST(folded), folded->len, SW_PAGE_BYTES), 1);
    for (guint i = 0; i < pages->len; i++) {
        uint64_t start = sw_pattern_block(FIRST(folded), i);
        assert_in_range(FIRST(pages)[i].offset, start,
                        start + FIRST(folded)->length - FIRST(pages)[i].length);
    }
}

static void
patterns_past_the_limits_are_refused(void **state)
{
    static const char *const bad[] = {"",
                                      "0+0",
                                      "0+1 1x5",
                                      "0+1 3x-1",
                                      "0+1 2097153x2",
                                      "0+1 2x72057594037927937",
                                      "01+1",
                                      "0+1 2x2 2x4 2x8 2x16 2x32",
                                      "0+1 2x2 ",
                                      "-1+1"};
    struct sw_pattern pattern;

    for (size_t i = 0; i < SW_COUNT(bad); i++)
        assert_int_equal(sw_pattern_parse(bad[i], &pattern), -EINVAL);
    pattern = parsed("20+5 3x-10");
    assert_int_equal(sw_pattern_start(&pattern), 0);
    assert_int_equal(sw_pattern_end(&pattern), 25);
}

static void
the_index_finds_the_smallest_block_that_a_search_would(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    struct sw_replica_index index = {0};
    struct sw_pattern patterns[30];
    struct sw_indexed_replica *indexed[SW_COUNT(patterns)];
    size_t hits = 0;

    for (size_t i = 0; i < SW_COUNT(patterns); i++) {
        patterns[i] = random_pattern(random, 2);
        indexed[i] = sw_replica_index_add(
            &index, &(struct sw_replica){{.patterns = 1}, &patterns[i]}, &patterns[i]);
    }
    for (size_t left = SW_COUNT(patterns); left > 0;
         sw_replica_index_remove(&index, indexed[--left])) {
        g_autoptr(GArray) blocks = blocks_of(patterns, left);

        for (size_t round = 0; round < 200; round++) {
            uint64_t offset = below(random, 3 * SW_MIB);
            uint64_t length = 1 + below(random, 5000);
            uint64_t least = UINT64_MAX;

            for (const struct sw_pattern *block = FIRST(blocks);
                 block < FIRST(blocks) + blocks->len; block++) {
                if (block->offset <= offset && offset + length <= block->offset + block->length)
                    least = sw_min(least, block->length);
            }
            if (round % 2)
                index.last = NULL;
            struct sw_index_hit hit = sw_replica_index_find(&index, offset, length);
            const struct sw_pattern *owner = hit.owner;

            assert_int_equal(owner != NULL, least != UINT64_MAX);
            if (!owner)
                continue;
            hits++;
            assert_int_equal(sw_pattern_block(owner, hit.position / owner->length) +
                                 hit.position % owner->length,
                             offset);
            assert_true(hit.position % owner->length + length <= owner->length &&
                        (round % 2 == 0 || owner->length == least));
        }
    }
    assert_true(hits > 1000);
    assert_null(index.buckets);
}

static void
any_damage_to_a_header_is_noticed(void **state)
{
    SW_AUTO_FD fd = memfd_create("replica", 0);
    struct sw_pattern pattern = parsed("0+4096 64x65536");
    struct sw_replica replica = {{.patterns = 1, .file_bytes = SW_GIB}, &pattern};
    struct sw_replica again;
    unsigned char byte;

    for (uint64_t at = 0; at < sizeof(replica.header) + sizeof(pattern); at++) {
        assert_int_equal(sw_replica_write(fd, &replica), 0);
        assert_int_equal(sw_replica_read(fd, &again), 0);
        assert_memory_equal(again.patterns, &pattern, sizeof(pattern));
        free(again.patterns);
        assert_int_equal(sw_read_padded(fd, &byte, 1, at), 0);
        byte ^= 4;
        assert_int_equal(sw_write_all(fd, &byte, 1, at), 0);
        assert_int_equal(sw_replica_read(fd, &again), -EBADMSG);
    }
}

static void
the_fine_model_charges_a_seek_for_each_gap(void **state)
{
    struct sw_pattern column = parsed("0+4500 1000x1000000");
    struct sw_reader_load loads[2] = {{.node = 1}, {.node = 2}};

    sw_cost_add_pattern(&loads[0], &column, 0);
    sw_cost_add_pattern(&loads[1], &column, 0);
    assert_float_equal(sw_cost_fine_seconds(&DISK, loads, 1), 6.2 + 0.1 + 0.1 + 0.0052, 0.001);
    assert_float_equal(sw_cost_fine_seconds(&DISK, loads, 2), 2 * 6.3 + 0.1052, 0.001);
    loads[1].server = 1;
    assert_float_equal(sw_cost_fine_seconds(&DISK, loads, 2), 6.4052, 0.001);
}

static void
few_large_readers_are_spread_wide_and_many_are_not(void **state)
{
    struct sw_reader_group group = {2 * SW_GIB, 1, 1, 8, 2 * SW_MIB};

    assert_int_equal(sw_cost_best_spread(&DISK, &group), 8);
    group.readers = 2;
    assert_int_equal(sw_cost_best_spread(&DISK, &group), 4);
    assert_int_equal(sw_cost_reader_spread(&group, 4, SW_GIB / 2), 2);
    group = (struct sw_reader_group){8 * SW_MIB, 64, 8, 8, 2 * SW_MIB};
    assert_int_equal(sw_cost_best_spread(&DISK, &group), 1);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_blocks_of_a_pattern_fold_back_into_it),
        cmocka_unit_test(a_run_finds_its_pattern_as_it_goes),
        cmocka_unit_test(a_run_ends_at_a_block_that_is_out_of_step),
        cmocka_unit_test(folding_keeps_any_reads_and_their_order),
        cmocka_unit_test(a_stride_is_found_behind_the_rounding_of_a_page_cache),
        cmocka_unit_test(patterns_past_the_limits_are_refused),
        cmocka_unit_test(the_index_finds_the_smallest_block_that_a_search_would),
        cmocka_unit_test(any_damage_to_a_header_is_noticed),
        cmocka_unit_test(the_fine_model_charges_a_seek_for_each_gap),
        cmocka_unit_test(few_large_readers_are_spread_wide_and_many_are_not),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
