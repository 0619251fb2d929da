/*
 * placement FILES
 *
 * Prints the nanoseconds and comparisons that one placement decision takes in the daemon's index:
 * the coldest of FILES clean files is evicted, and a new one with a random heat takes its place.
 */
#include "daemons/spillwayd/buffer/index.h"
#include "lib/common/io.h"
#include "lib/common/units.h"

#include <stdio.h>

#define DECISIONS 200000
#define JOBS 10000

static uint64_t comparisons;

/* The linker puts this between the index and the policy. */
int __real_sw_rank_compare(const struct sw_rank *a, const struct sw_rank *b);
int __wrap_sw_rank_compare(const struct sw_rank *a, const struct sw_rank *b);

int
__wrap_sw_rank_compare(const struct sw_rank *a, const struct sw_rank *b)
{
    comparisons++;
    return __real_sw_rank_compare(a, b);
}

static void
add_file(struct index *index, GRand *random, uint64_t now)
{
    struct sw_file_info file = {
        .kind = SW_KIND_FILE, .record.state = SW_CLEAN, .size = 1, .ssd_bytes = 1};

    for (size_t i = 0; i < sizeof(file.gfid.bytes); i++)
        file.gfid.bytes[i] = (unsigned char)g_rand_int(random);
    struct entry *entry = index_update(index, &file, now);
    entry->heat = (struct sw_heat){SW_CURRENT, g_rand_int_range(random, 1, JOBS), now, now};
    index_rank(index, entry, SW_BY_RISK);
}

int
main(int argc, char **argv)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct index index;
    uint64_t files = 0;

    if (argc != 2 || sw_parse_count(argv[1], &files) < 0 || files == 0) {
        (void)fputs("Usage: placement FILES\n", stderr);
        return 2;
    }
    index_init(&index);
    for (uint64_t i = 0; i < files; i++)
        add_file(&index, random, i);

    uint64_t start_ns = sw_now_ns();
    comparisons = 0;
    for (uint64_t i = 0; i < DECISIONS; i++) {
        struct sw_file_info gone = {index_coldest(&index, QUEUE_EVICTABLE)->gfid, SW_KIND_GONE};

        index_update(&index, &gone, files + i);
        add_file(&index, random, files + i);
    }
    printf("%f %f\n", (double)(sw_now_ns() - start_ns) / DECISIONS,
           (double)comparisons / DECISIONS);
    index_clear(&index);
    return 0;
}
