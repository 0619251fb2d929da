/* The layout translator's trace of reads. */
#include "xlators/layout/trace.h"

#include "tests/unit/layout/patterns.h"

static const struct sw_gfid file = {{1}};
static const struct sw_gfid other_file = {{2}};

static int
create(void **state)
{
    *state = trace_create();
    return 0;
}

static int
destroy(void **state)
{
    trace_destroy(*state);
    return 0;
}

/* Each block as one read that took 1 ns, and ended long ago. */
static void
read_blocks(struct trace *trace, struct sw_gfid gfid, struct sw_access access, const char *text)
{
    struct sw_pattern pattern = parsed(text);

    access.took_ns = 1;
    for (uint64_t i = 0; i < sw_pattern_blocks(&pattern); i++) {
        access.pattern = (struct sw_pattern){sw_pattern_block(&pattern, i), pattern.length};
        trace_add(trace, gfid, &access);
    }
}

#define PID(number) ((struct sw_access){.pid = (number)})

/* Expects "PID:PATTERN;" for each access. */
static void
assert_trace(struct trace *trace, struct sw_gfid gfid, const char *expected)
{
    g_autoptr(GString) text = g_string_new("");
    size_t count;
    g_autofree struct sw_access *accesses = trace_copy(trace, gfid, &count);

    for (size_t i = 0; i < count; i++)
        g_string_append_printf(text, "%u:%s;", accesses[i].pid,
                               sw_pattern_text(&accesses[i].pattern).text);
    assert_string_equal(text->str, expected);
}

static size_t
count_accesses(struct trace *trace, struct sw_gfid gfid)
{
    size_t count;

    free(trace_copy(trace, gfid, &count));
    return count;
}

static uint32_t
count_reported(struct trace *trace)
{
    g_autofree struct sw_layout_report *report = g_new0(struct sw_layout_report, 1);

    trace_report(trace, report);
    for (uint32_t i = 0; i < report->read_file_count; i++)
        assert_true(sw_gfid_equal(report->read_files[i], file));
    return report->read_file_count;
}

static void
evenly_spaced_reads_become_one_run(void **state)
{
    size_t count;

    read_blocks(*state, file, PID(1), "100+10 50x1000");
    assert_trace(*state, file, "1:100+10 49x1000;1:49100+10;");
    g_autofree struct sw_access *accesses = trace_copy(*state, file, &count);
    assert_int_equal(accesses[0].took_ns, 49);
}

static void
adjacent_reads_become_one_block_in_either_order(void **state)
{
    read_blocks(*state, file, PID(1), "1000+100 5x100");
    read_blocks(*state, file, PID(1), "900+100 3x-100");
    assert_trace(*state, file, "1:700+800;");
}

static void
reads_from_a_replica_and_from_the_file_stay_apart(void **state)
{
    read_blocks(*state, file, PID(1), "0+10 3x100");
    read_blocks(*state, file, (struct sw_access){.pid = 1, .served = true}, "300+10 3x100");
    assert_trace(*state, file, "1:0+10 3x100;1:300+10 2x100;1:500+10;");
}

static void
each_process_and_file_has_its_own_reads_and_the_latest_comes_first(void **state)
{
    read_blocks(*state, file, PID(1), "0+10");
    read_blocks(*state, file, PID(2), "10+10");
    read_blocks(*state, file, (struct sw_access){.pid = 2, .node = 4096}, "20+10");
    read_blocks(*state, other_file, PID(1), "10+10");
    read_blocks(*state, file, PID(1), "10+5");
    assert_trace(*state, file, "1:0+15;2:20+10;2:10+10;");

    trace_forget(*state, file);
    assert_trace(*state, file, "");
    assert_trace(*state, other_file, "1:10+10;");
}

static void
the_reads_that_carry_out_an_mpi_io_call_are_ignored(void **state)
{
    trace_ignore_reads(*state, file, &PID(1));
    read_blocks(*state, file, PID(1), "0+4000");
    read_blocks(*state, file, PID(2), "0+10");
    trace_add(
        *state, file,
        &(struct sw_access){parsed("0+10 40x100"), .pid = 1, .is_hinted = true, .is_mpi = true});
    read_blocks(*state, file, PID(1), "9000+10");
    assert_trace(*state, file, "1:0+10 40x100;1:9000+10;2:0+10;");
}

static void
the_4097th_reader_evicts_the_one_that_read_longest_ago(void **state)
{
    read_blocks(*state, other_file, PID(1), "0+10");
    read_blocks(*state, other_file, PID(2), "0+10");
    for (uint32_t pid = 3; pid <= 4096; pid++)
        read_blocks(*state, file, PID(pid), "0+10");
    read_blocks(*state, other_file, PID(1), "10+10");
    assert_trace(*state, other_file, "1:0+20;2:0+10;");
    read_blocks(*state, file, PID(4097), "0+10");
    assert_trace(*state, other_file, "1:0+20;");
    assert_int_equal(count_accesses(*state, file), 4095);
}

/* No two MPI-IO calls are ever joined. The offset numbers them. */
static void
add_calls(struct trace *trace, struct sw_gfid gfid, uint32_t pid, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        trace_add(trace, gfid, &(struct sw_access){{i, 1}, .pid = pid, .is_hinted = true});
}

static void
a_reader_at_its_limit_keeps_the_newer_half(void **state)
{
    size_t count;

    add_calls(*state, file, 1, 65537);
    g_autofree struct sw_access *accesses = trace_copy(*state, file, &count);
    assert_int_equal(count, 32769);
    assert_int_equal(accesses[0].pattern.offset, 32768);
    assert_int_equal(accesses[count - 1].pattern.offset, 65536);
}

static void
a_full_trace_evicts_the_oldest_reader(void **state)
{
    add_calls(*state, other_file, 1, 65536);
    for (uint32_t pid = 2; pid <= 4; pid++)
        add_calls(*state, file, pid, 65536);
    assert_int_equal(count_accesses(*state, other_file), 65536);
    add_calls(*state, file, 5, 1);
    assert_int_equal(count_accesses(*state, other_file), 0);
    assert_int_equal(count_accesses(*state, file), 3 * 65536 + 1);
}

static void
a_file_is_reported_once_after_many_unserved_blocks_and_a_pause(void **state)
{
    const struct sw_access still_reading = {.pid = 3, .ended_ns = sw_now_ns() + SW_DAY_NS};

    read_blocks(*state, other_file, PID(1), "0+10 8x100");
    read_blocks(*state, other_file, (struct sw_access){.pid = 2, .served = true}, "0+10 99x100");
    read_blocks(*state, other_file, still_reading, "0+10 99x100");
    assert_int_equal(count_reported(*state), 0);
    read_blocks(*state, file, PID(1), "0+10 17x100");
    assert_int_equal(count_reported(*state), 1);
    assert_int_equal(count_reported(*state), 0);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(evenly_spaced_reads_become_one_run, create, destroy),
        cmocka_unit_test_setup_teardown(adjacent_reads_become_one_block_in_either_order, create,
                                        destroy),
        cmocka_unit_test_setup_teardown(reads_from_a_replica_and_from_the_file_stay_apart, create,
                                        destroy),
        cmocka_unit_test_setup_teardown(
            each_process_and_file_has_its_own_reads_and_the_latest_comes_first, create, destroy),
        cmocka_unit_test_setup_teardown(the_reads_that_carry_out_an_mpi_io_call_are_ignored, create,
                                        destroy),
        cmocka_unit_test_setup_teardown(the_4097th_reader_evicts_the_one_that_read_longest_ago,
                                        create, destroy),
        cmocka_unit_test_setup_teardown(a_reader_at_its_limit_keeps_the_newer_half, create,
                                        destroy),
        cmocka_unit_test_setup_teardown(a_full_trace_evicts_the_oldest_reader, create, destroy),
        cmocka_unit_test_setup_teardown(
            a_file_is_reported_once_after_many_unserved_blocks_and_a_pause, create, destroy),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
