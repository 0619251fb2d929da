#include "daemons/spillwayd/buffer/index.h"
#include "daemons/spillwayd/buffer/trim.h"
#include "lib/buffer/policy/tiering.h"
#include "lib/common/io.h"
#include "tests/unit/unit.h"

static const struct sw_tiering tiering = {
    .quiet_ns = 2, .max_defer_ns = 30, .demote_percent = 50, .evict_percent = 90};

static void
demotion_waits_for_quiet_and_gives_way_to_jobs(void **state)
{
    struct sw_buffer buffer = {.capacity_bytes = 1000, .available_bytes = 500, .dirty_bytes = 500};

    assert_false(sw_should_demote(&tiering, &buffer, false, 1));
    assert_true(sw_should_demote(&tiering, &buffer, false, 2));
    assert_false(sw_should_demote(&tiering, &buffer, true, 1000));
    buffer.busy = true;
    assert_false(sw_should_demote(&tiering, &buffer, false, 29));
    assert_true(sw_should_demote(&tiering, &buffer, false, 30));
}

static void
shortage_demotes_closed_files_at_once(void **state)
{
    const struct sw_buffer shortages[] = {
        {.capacity_bytes = 1000, .dirty_bytes = 501, .busy = true},
        {.capacity_bytes = 1000, .held_bytes = 1, .busy = true},
    };

    for (size_t i = 0; i < SW_COUNT(shortages); i++) {
        assert_true(sw_should_demote(&tiering, &shortages[i], false, 0));
        assert_false(sw_should_demote(&tiering, &shortages[i], true, 29));
        assert_true(sw_should_demote(&tiering, &shortages[i], true, 30));
    }
}

static void
eviction_frees_only_what_is_needed(void **state)
{
    struct sw_buffer buffer = {.capacity_bytes = 1000, .available_bytes = 100};

    assert_int_equal(sw_bytes_to_evict(&tiering, &buffer), 0);
    buffer.available_bytes = 60;
    assert_int_equal(sw_bytes_to_evict(&tiering, &buffer), 40);
    buffer.held_bytes = 300;
    assert_int_equal(sw_bytes_to_evict(&tiering, &buffer), 240);
}

static void
usable_space_is_a_share_of_the_pfs(void **state)
{
    const struct sw_buffer buffer = {.available_bytes = 70, .dirty_bytes = 30};

    assert_int_equal(sw_usable_bytes(&buffer, 4000, 4), 970);
    assert_int_equal(sw_usable_bytes(&buffer, 0, 4), 70);
}

static void
a_trim_sweep_keeps_to_its_rate_and_ends(void **state)
{
    const uint64_t size = 4 * SW_GIB;
    const uint64_t rate = 100 * SW_MIB;
    struct trim trim = {.offset = SW_GIB, .available_bytes = SW_GIB};
    const uint64_t idle = 5 * SW_SECOND_NS;
    uint64_t now = 1;
    uint64_t trimmed = 0;
    uint64_t length;

    trim_observe(&trim, size, SW_GIB - 1, now);
    assert_int_equal(trim_due(&trim, rate, idle, now), 0);
    trim_observe(&trim, size, 2 * SW_GIB, now);
    assert_int_equal(trim_due(&trim, rate, 0, now + 599 * SW_SECOND_NS), 0);
    assert_int_equal(trim_due(&trim, rate, 0, now + 600 * SW_SECOND_NS), rate / 4);
    assert_int_equal(trim_due(&trim, 0, idle, now), 0);
    for (; (length = trim_due(&trim, rate, idle, now)) > 0; now = trim.next_ns) {
        uint64_t freed = sw_min(length, sw_sub_sat(size, trim.offset));

        assert_true((double)trimmed <= (double)rate * (double)now / 1e9 + 1);
        trim_finished(&trim, length, freed ? 0 : -EINVAL, freed, rate, now);
        trimmed += freed;
        assert_true(freed == 0 || trim_due(&trim, rate, idle, now) == 0);
    }
    assert_in_range(trimmed, size, size + size / 3);
}

static void
the_index_agrees_with_its_entries(void **state)
{
    enum {
        FILES = 50
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    struct sw_file_info model[FILES] = {0};
    struct index index;

    index_init(&index);
    for (uint64_t now = 1; now < 5000; now++) {
        size_t n = below(random, FILES);
        uint64_t size = 1 + below(random, 1000);
        enum sw_state file_state = (enum sw_state)below(random, SW_STATE_COUNT);

        model[n] = (struct sw_file_info){.gfid.bytes[15] = (unsigned char)n,
                                         .kind = below(random, 5) ? SW_KIND_FILE : SW_KIND_GONE,
                                         .record.state = file_state,
                                         .has_writers = g_rand_boolean(random),
                                         .generation = now,
                                         .size = size,
                                         .ssd_bytes = file_state == SW_STUB ? 0 : size};
        index_update(&index, &model[n], now);

        uint64_t dirty = 0;
        unsigned waiting[QUEUE_COUNT] = {0};
        for (const struct sw_file_info *file = model; file < model + FILES; file++) {
            if (file->kind == SW_KIND_FILE && !sw_is_drained(file->record.state)) {
                dirty += file->size;
                waiting[file->has_writers ? QUEUE_OPEN : QUEUE_CLOSED]++;
            }
            waiting[QUEUE_EVICTABLE] +=
                file->kind == SW_KIND_FILE && file->record.state == SW_CLEAN;
            waiting[QUEUE_STUB] +=
                file->kind == SW_KIND_FILE && file->record.state == SW_STUB && !file->has_writers;
        }
        assert_int_equal(index.dirty_bytes, dirty);
        for (enum queue queue = 0; queue < QUEUE_COUNT; queue++)
            assert_int_equal(index.queues[queue].length, waiting[queue]);
    }
    index_clear(&index);
}

static void
reading_delays_no_demotion(void **state)
{
    struct sw_file_info file = {.kind = SW_KIND_FILE, .size = 1, .ssd_bytes = 1};
    struct index index;

    index_init(&index);
    for (uint64_t now = 0; now < 3; now++) {
        file.gfid.bytes[0] = now % 2;
        index_update(&index, &file, now);
    }
    assert_int_equal(index_first(&index, QUEUE_CLOSED)->gfid.bytes[0], 0);
    index_clear(&index);
}

static void
the_coldest_file_is_first_whatever_changes(void **state)
{
    enum {
        FILES = 40
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

    for (enum sw_placement_policy policy = SW_BY_RISK; policy <= SW_BY_AGE; policy++) {
        struct entry *entries[FILES] = {0};
        struct index index;

        index_init(&index);
        for (uint64_t now = 1; now < 1000; now++) {
            size_t n = below(random, FILES);
            struct sw_file_info file = {.gfid.bytes[15] = (unsigned char)n,
                                        .kind = SW_KIND_FILE,
                                        .record.state = SW_CLEAN,
                                        .size = 1,
                                        .ssd_bytes = 1};

            entries[n] = index_update(&index, &file, now);
            entries[n]->heat =
                (struct sw_heat){(enum sw_eviction_class)below(random, SW_PREFETCHED + 1),
                                 (double)below(random, 3), below(random, now), now};
            entries[n]->pinned = below(random, 5) == 0;
            index_rank(&index, entries[n], policy);

            const struct entry *coldest = index_coldest(&index, QUEUE_EVICTABLE);
            assert_true(!coldest || !coldest->pinned);
            for (size_t i = 0; i < FILES; i++) {
                if (entries[i] && !entries[i]->pinned)
                    assert_true(coldest && sw_rank_compare(&coldest->rank, &entries[i]->rank) <= 0);
            }
        }
        index_clear(&index);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(demotion_waits_for_quiet_and_gives_way_to_jobs),
        cmocka_unit_test(shortage_demotes_closed_files_at_once),
        cmocka_unit_test(eviction_frees_only_what_is_needed),
        cmocka_unit_test(usable_space_is_a_share_of_the_pfs),
        cmocka_unit_test(a_trim_sweep_keeps_to_its_rate_and_ends),
        cmocka_unit_test(the_index_agrees_with_its_entries),
        cmocka_unit_test(reading_delays_no_demotion),
        cmocka_unit_test(the_coldest_file_is_first_whatever_changes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
