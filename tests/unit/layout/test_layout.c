/* Access patterns, the lookup index, the cost models, and the advice that is made of them. */
#include "daemons/layout/analysis.h"
#include "lib/common/io.h"
#include "lib/layout/mpiio_hint.h"
#include "tests/unit/unit.h"

#include <sys/mman.h>
#include <unistd.h>

static const struct sw_costs disk = {100000, 867000000, 6200000, 45000000};

static struct sw_pattern
parsed(const char *text)
{
    struct sw_pattern pattern;

    assert_int_equal(sw_pattern_parse(text, &pattern), 0);
    return pattern;
}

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

        assert_int_equal(sw_patterns_fold(FIRST(blocks), blocks->len, 0), 1);
        assert_string_equal(sw_pattern_text(FIRST(blocks)).text, sw_pattern_text(&pattern).text);
    }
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
            blocks_of(FIRST(folded), sw_patterns_fold(FIRST(folded), folded->len, 0));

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
    assert_int_equal(sw_patterns_fold(FIRST(folded), folded->len, SW_PAGE_BYTES), 1);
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
a_lookup_finds_the_smallest_block_that_a_search_would(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    struct sw_lookup lookup = {0};
    struct sw_pattern patterns[30];
    struct sw_indexed *indexed[SW_COUNT(patterns)];
    size_t hits = 0;

    for (size_t i = 0; i < SW_COUNT(patterns); i++) {
        patterns[i] = random_pattern(random, 2);
        indexed[i] = sw_lookup_add(&lookup, &(struct sw_replica){{.patterns = 1}, &patterns[i]},
                                   &patterns[i]);
    }
    for (size_t left = SW_COUNT(patterns); left > 0; sw_lookup_remove(&lookup, indexed[--left])) {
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
                lookup.last = NULL;
            struct sw_hit hit = sw_lookup_range(&lookup, offset, length);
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
    assert_null(lookup.buckets);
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
    struct sw_demand demands[2] = {{.node = 1}, {.node = 2}};

    sw_demand_add(&demands[0], &column, 0);
    sw_demand_add(&demands[1], &column, 0);
    assert_float_equal(sw_fine_seconds(&disk, demands, 1), 6.2 + 0.1 + 0.1 + 0.0052, 0.001);
    assert_float_equal(sw_fine_seconds(&disk, demands, 2), 2 * 6.3 + 0.1052, 0.001);
    demands[1].server = 1;
    assert_float_equal(sw_fine_seconds(&disk, demands, 2), 6.4052, 0.001);
}

static void
few_large_readers_are_spread_wide_and_many_are_not(void **state)
{
    struct sw_crowd crowd = {2 * SW_GIB, 1, 1, 8, 2 * SW_MIB};

    assert_int_equal(sw_best_spread(&disk, &crowd), 8);
    crowd.readers = 2;
    assert_int_equal(sw_best_spread(&disk, &crowd), 4);
    assert_int_equal(sw_own_spread(&crowd, 4, SW_GIB / 2), 2);
    crowd = (struct sw_crowd){8 * SW_MIB, 64, 8, 8, 2 * SW_MIB};
    assert_int_equal(sw_best_spread(&disk, &crowd), 1);
}

static struct sw_access
access_of(uint32_t pid, const char *pattern, uint64_t second)
{
    return (struct sw_access){parsed(pattern), second * SW_SECOND_NS, second * SW_SECOND_NS + 1,
                              SW_SECOND_NS, .pid = pid};
}

static const struct reading *
reading_of(const GPtrArray *readings, uint32_t pid)
{
    guint i = 0;

    while (((struct reading *)readings->pdata[i])->whole.pid != pid)
        i++;
    return readings->pdata[i];
}

static void
columns_are_advised_by_their_worth_and_rows_are_not(void **state)
{
    g_autoptr(GHashTable) failures = g_hash_table_new(g_int64_hash, g_int64_equal);
    struct outlook outlook = {disk, 4, SW_GIB, &(struct sw_lookup){0}, failures};
    struct sw_access accesses[] = {
        access_of(1, "0+65536 100x1048576", 1),    access_of(2, "0+268435456", 1),
        access_of(3, "70000+4096 100x1048576", 9), access_of(3, "209785200+4096 100x1048576", 9),
        access_of(4, "0+65536 100x1048576", 20),   access_of(5, "0+1048576 64x8388608", 30),
        access_of(6, "0+1048576 64x16777216", 40),
    };

    for (size_t i = 5; i < SW_COUNT(accesses); i++) {
        accesses[i].is_mpi = true;
        accesses[i].group = 7;
    }
    g_autoptr(GPtrArray) readings = analyse(accesses, SW_COUNT(accesses), &outlook);
    const struct reading *best = readings->pdata[0];

    assert_int_equal(best->whole.pid, 3);
    assert_string_equal(sw_pattern_text(best->replica.patterns).text,
                        "70000+4096 100x1048576 2x209715200");
    assert_int_equal(reading_of(readings, 1)->verdict, VERDICT_ADVISED);
    assert_int_equal(reading_of(readings, 2)->verdict, VERDICT_NO_GAIN);
    assert_int_equal(reading_of(readings, 4)->verdict, VERDICT_COVERED);
    assert_int_equal(reading_of(readings, 1)->set, reading_of(readings, 2)->set);
    assert_int_not_equal(reading_of(readings, 1)->set, best->set);
    assert_int_equal(reading_of(readings, 5)->set, reading_of(readings, 6)->set);
    assert_int_equal(reading_of(readings, 5)->replica.header.parts, 2);
    assert_int_equal(reading_of(readings, 6)->first_server, 2);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_blocks_of_a_pattern_fold_back_into_it),
        cmocka_unit_test(folding_keeps_any_reads_and_their_order),
        cmocka_unit_test(a_stride_is_found_behind_the_rounding_of_a_page_cache),
        cmocka_unit_test(patterns_past_the_limits_are_refused),
        cmocka_unit_test(a_lookup_finds_the_smallest_block_that_a_search_would),
        cmocka_unit_test(any_damage_to_a_header_is_noticed),
        cmocka_unit_test(the_fine_model_charges_a_seek_for_each_gap),
        cmocka_unit_test(few_large_readers_are_spread_wide_and_many_are_not),
        cmocka_unit_test(columns_are_advised_by_their_worth_and_rows_are_not),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
