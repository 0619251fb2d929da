/* The layout builder's analysis: from a trace to a verdict for each reader. */
#include "daemons/layout/analysis.h"
#include "tests/unit/layout/patterns.h"

#define SSD ((struct sw_costs){100000, 867000000, 20000, 2000000000})
#define COLUMN "70000+4096 100x1048576"

static struct sw_access
access_of(uint32_t pid, const char *pattern, uint64_t second)
{
    return (struct sw_access){parsed(pattern), second * SW_SECOND_NS, second * SW_SECOND_NS + 1,
                              SW_SECOND_NS, .pid = pid};
}

static const struct reader *
reader_of(const GPtrArray *readers, uint32_t pid)
{
    guint i = 0;

    while (((struct reader *)readers->pdata[i])->origin.pid != pid)
        i++;
    return readers->pdata[i];
}

static void
columns_are_advised_by_their_saving_and_rows_are_not(void **state)
{
    g_autoptr(GHashTable) unpaid = g_hash_table_new(g_int64_hash, g_int64_equal);
    struct analysis_input input = {DISK, 4, SW_GIB, &(struct sw_replica_index){0}, unpaid};
    struct sw_access accesses[] = {
        access_of(1, "0+65536 100x1048576", 1),    access_of(2, "0+268435456", 1),
        access_of(3, "70000+4096 100x1048576", 9), access_of(3, "209785200+4096 100x1048576", 9),
        access_of(4, "0+65536 100x1048576", 20),   access_of(5, "0+1048576 64x8388608", 30),
        access_of(6, "0+1048576 64x16777216", 40),
    };

    for (size_t i = 5; i < SW_COUNT(accesses); i++) {
        accesses[i].is_hinted = accesses[i].is_mpi = true;
        accesses[i].group = 7;
    }
    g_autoptr(GPtrArray) readers = analysis_run(accesses, SW_COUNT(accesses), &input);
    const struct reader *best = readers->pdata[0];

    assert_int_equal(best->origin.pid, 3);
    assert_string_equal(sw_pattern_text(best->replica.patterns).text,
                        "70000+4096 100x1048576 2x209715200");
    assert_int_equal(reader_of(readers, 1)->verdict, VERDICT_ADVISED);
    assert_int_equal(reader_of(readers, 2)->verdict, VERDICT_NO_GAIN);
    assert_int_equal(reader_of(readers, 4)->verdict, VERDICT_COVERED);
    assert_int_equal(reader_of(readers, 1)->set, reader_of(readers, 2)->set);
    assert_int_not_equal(reader_of(readers, 1)->set, best->set);
    assert_int_equal(reader_of(readers, 5)->set, reader_of(readers, 6)->set);
    assert_int_equal(reader_of(readers, 5)->replica.header.parts, 2);
    assert_int_equal(reader_of(readers, 6)->first_server, 2);
}

/* Of a 1 TiB file on four servers. */
static GPtrArray *
analyse(struct analysis_input input, const struct sw_access *accesses, size_t count)
{
    g_autoptr(GHashTable) none = g_hash_table_new(g_int64_hash, g_int64_equal);
    struct sw_replica_index empty = {0};

    return analysis_run(accesses, count,
                        &(struct analysis_input){input.costs, 4, 1024 * SW_GIB,
                                                 input.existing ? input.existing : &empty,
                                                 input.unpaid ? input.unpaid : none});
}

static enum verdict
verdict_of(struct analysis_input input, struct sw_access access)
{
    g_autoptr(GPtrArray) readers = analyse(input, &access, 1);

    assert_int_equal(readers->len, 1);
    return ((const struct reader *)readers->pdata[0])->verdict;
}

static struct sw_access
mpi_call(const char *pattern)
{
    struct sw_access access = access_of(1, pattern, 1);

    access.is_hinted = access.is_mpi = true;
    return access;
}

static void
on_a_fast_device_only_mpi_io_gains(void **state)
{
    assert_int_equal(verdict_of((struct analysis_input){DISK}, access_of(1, COLUMN, 1)),
                     VERDICT_ADVISED);
    assert_int_equal(verdict_of((struct analysis_input){SSD}, access_of(1, COLUMN, 1)),
                     VERDICT_NO_GAIN);
    assert_int_equal(verdict_of((struct analysis_input){SSD}, mpi_call(COLUMN)), VERDICT_ADVISED);
}

static void
a_replica_needs_sixteen_blocks_and_at_most_64_gib(void **state)
{
    const struct analysis_input disk = {DISK};

    assert_int_equal(verdict_of(disk, access_of(1, "0+4096 15x1048576", 1)), VERDICT_NO_GAIN);
    assert_int_equal(verdict_of(disk, access_of(1, "0+4096 16x1048576", 1)), VERDICT_ADVISED);
    assert_int_equal(verdict_of(disk, mpi_call("0+1048576 65536x16777216")), VERDICT_ADVISED);
    assert_int_equal(verdict_of(disk, mpi_call("0+1048577 65536x16777216")), VERDICT_TOO_LARGE);
}

static void
random_reads_are_irregular(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    struct sw_access accesses[200];

    for (size_t i = 0; i < SW_COUNT(accesses); i++)
        accesses[i] = (struct sw_access){{below(random, SW_GIB), 4096}, .pid = 1};
    g_autoptr(GPtrArray) readers =
        analyse((struct analysis_input){DISK}, accesses, SW_COUNT(accesses));

    assert_int_equal(readers->len, 1);
    assert_int_equal(reader_of(readers, 1)->verdict, VERDICT_IRREGULAR);
}

static void
the_reordered_requests_of_a_large_read_are_one_block(void **state)
{
    struct sw_access accesses[64];

    for (size_t i = 0; i < SW_COUNT(accesses); i++)
        accesses[i] = (struct sw_access){{(i ^ 1) * SW_REQUEST_BYTES, SW_REQUEST_BYTES}, .pid = 1};
    g_autoptr(GPtrArray) readers =
        analyse((struct analysis_input){DISK}, accesses, SW_COUNT(accesses));

    assert_int_equal(reader_of(readers, 1)->verdict, VERDICT_NO_GAIN);
    assert_int_equal(reader_of(readers, 1)->patterns->len, 1);
}

static void
only_the_blocks_that_no_replica_has_are_proposed(void **state)
{
    struct sw_pattern first_60 = parsed("70000+4096 60x1048576");
    struct sw_replica_index existing = {0};
    struct sw_indexed_replica *indexed = sw_replica_index_add(
        &existing, &(struct sw_replica){{.patterns = 1}, &first_60}, &existing);
    const struct analysis_input input = {DISK, .existing = &existing};
    g_autoptr(GPtrArray) readers = analyse(input, (struct sw_access[]){access_of(1, COLUMN, 1)}, 1);
    const struct sw_replica *proposed = &reader_of(readers, 1)->replica;

    assert_int_equal(proposed->header.patterns, 1);
    assert_string_equal(sw_pattern_text(proposed->patterns).text, "62984560+4096 40x1048576");
    assert_int_equal(verdict_of(input, access_of(1, "70000+1000 60x1048576", 1)), VERDICT_COVERED);
    sw_replica_index_remove(&existing, indexed);
}

static void
a_replica_that_did_not_pay_is_advised_again_only_if_the_file_is_much_slower(void **state)
{
    g_autoptr(GHashTable) unpaid = g_hash_table_new(g_int64_hash, g_int64_equal);
    struct sw_access access = access_of(1, COLUMN, 1);
    uint64_t key = sw_replica_key(&(struct sw_replica){{.patterns = 1}, &access.pattern});
    double ns_per_byte = 10;

    g_hash_table_insert(unpaid, &key, &ns_per_byte);
    access.took_ns = 19 * sw_pattern_bytes(&access.pattern);
    assert_int_equal(verdict_of((struct analysis_input){DISK, .unpaid = unpaid}, access),
                     VERDICT_DID_NOT_PAY);
    access.took_ns = 21 * sw_pattern_bytes(&access.pattern);
    assert_int_equal(verdict_of((struct analysis_input){DISK, .unpaid = unpaid}, access),
                     VERDICT_ADVISED);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_are_advised_by_their_saving_and_rows_are_not),
        cmocka_unit_test(on_a_fast_device_only_mpi_io_gains),
        cmocka_unit_test(a_replica_needs_sixteen_blocks_and_at_most_64_gib),
        cmocka_unit_test(random_reads_are_irregular),
        cmocka_unit_test(the_reordered_requests_of_a_large_read_are_one_block),
        cmocka_unit_test(only_the_blocks_that_no_replica_has_are_proposed),
        cmocka_unit_test(
            a_replica_that_did_not_pay_is_advised_again_only_if_the_file_is_much_slower),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
