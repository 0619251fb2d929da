#include "lib/resilience/failure_domains.h"
#include "lib/resilience/manifest.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <sys/mman.h>

static void
codes_read_as_people_type_them(void **state)
{
    static const char *const same[] = {"RS(6,4)", "rs(6, 4)", " RS 6,4\r\n", "6,4",
                                       "4+2",     "(6,4)",    "Rs(4+2)"};
    static const char *const wrong[] = {"",      "RS",    "6",       "6,",     "4,4",
                                        "4,6",   "2,1",   "25,4",    "RS(6,4", "6,4)",
                                        "6,4,2", "1 2,4", "262,260", "-6,4",   "99+99"};
    struct sw_code code;

    for (size_t i = 0; i < SW_COUNT(same); i++) {
        assert_int_equal(sw_code_parse(same[i], &code), 0);
        assert_string_equal(sw_code_text(code).text, "RS(6,4)");
    }
    for (size_t i = 0; i < SW_COUNT(wrong); i++)
        assert_true(sw_code_parse(wrong[i], &code) < 0);
    assert_int_equal(sw_code_parse("NEVER", &code), 0);
    assert_int_equal(code.n, 0);
}

static void
any_k_shards_give_back_the_data(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    static uint8_t shards[SW_MAX_SHARDS * SW_PAGE_BYTES];
    uint8_t result[SW_PAGE_BYTES];

    for (int round = 0; round < 200; round++) {
        struct sw_code code = {(uint8_t)(3 + below(random, SW_MAX_SHARDS - 2))};
        uint8_t order[SW_MAX_SHARDS] = {0};
        uint8_t *sources[SW_MAX_SHARDS];

        code.k = (uint8_t)(2 + below(random, code.n - 2));
        fill(random, shards, code.k * SW_PAGE_BYTES);
        sw_encode(code, shards, SW_PAGE_BYTES);
        for (uint8_t i = 0; i < code.n; i++) {
            size_t j = below(random, i + 1);
            order[i] = order[j];
            order[j] = i;
        }
        for (size_t i = 0; i < code.k; i++)
            sources[i] = shards + order[i] * SW_PAGE_BYTES;
        size_t wanted = below(random, code.k);
        assert_int_equal(sw_decode(code, order, sources, (unsigned)wanted, result, sizeof(result)),
                         0);
        assert_memory_equal(result, shards + wanted * SW_PAGE_BYTES, sizeof(result));
    }
}

/* Stored shards depend on the matrix and the sums, so these may never change. */
static void
the_parity_and_checksums_never_change(void **state)
{
    static uint8_t shards[4 * SW_PAGE_BYTES] = {[0] = 1, [SW_PAGE_BYTES + 1] = 1};

    sw_encode((struct sw_code){4, 2}, shards, SW_PAGE_BYTES);
    /* 1/(2^0), 1/(2^1), 1/(3^0) and 1/(3^1) in GF(256) modulo 0x11d */
    assert_memory_equal(shards + 2 * SW_PAGE_BYTES, "\x8e\xf4", 2);
    assert_memory_equal(shards + 3 * SW_PAGE_BYTES, "\xf4\x8e", 2);
    assert_int_equal(~sw_crc(UINT32_MAX, "123456789", 9), 0xe3069283);
    assert_int_equal(sw_content_hash(0, "123456789", 9), 0x995dc9bbdf1939fa);
}

static void
small_and_sparse_chunks_are_not_worth_coding(void **state)
{
    const struct sw_code code = {4, 3};

    assert_true(sw_code_saves_space(code, 2, 56 * SW_KIB, 56 * SW_KIB));
    assert_false(sw_code_saves_space(code, 2, 40 * SW_KIB, 40 * SW_KIB));
    assert_true(sw_code_saves_space(code, 2, SW_CODING_CHUNK_BYTES, SW_CODING_CHUNK_BYTES / 4 * 3));
    assert_false(
        sw_code_saves_space(code, 2, SW_CODING_CHUNK_BYTES, SW_CODING_CHUNK_BYTES / 3 * 2));
    assert_false(sw_code_saves_space((struct sw_code){0}, 2, SW_MIB, SW_MIB));
}

static void
a_slot_is_plain_once_all_its_pages_are_local(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

    for (int round = 0; round < 50; round++) {
        struct sw_slot slot = {
            .group = {1, .length = (uint32_t)(1 + below(random, SW_CODING_CHUNK_BYTES))}};
        unsigned pages = (unsigned)(sw_round_up(slot.group.length, SW_PAGE_BYTES) / SW_PAGE_BYTES);
        bool local[SW_CHUNK_PAGES] = {false};

        assert_true(sw_slot_is_fully_coded(&slot, slot.group.length));
        for (unsigned left = pages; left > 0;) {
            unsigned first = (unsigned)sw_sub_sat(below(random, pages + 100), 100);
            unsigned end = (unsigned)sw_min(first + below(random, 200), SW_CHUNK_PAGES);
            unsigned coded = 0;

            sw_slot_localize(&slot, first, end);
            for (unsigned page = first; page < end && page < pages; page++) {
                left -= !local[page];
                local[page] = true;
            }
            for (first = 0; sw_slot_next_run(&slot, &first, &end, SW_CHUNK_PAGES); first = end) {
                assert_false(local[first] || local[end - 1]);
                coded += end - first;
            }
            assert_int_equal(coded, left);
            assert_int_equal(slot.group.id, left > 0);
        }
    }
}

static void
flip(int fd, off_t offset)
{
    uint8_t byte = 0;

    assert_int_equal(pread(fd, &byte, 1, offset), 1);
    byte ^= 0x10;
    assert_int_equal(pwrite(fd, &byte, 1, offset), 1);
}

static void
any_damage_to_a_slot_is_detected(void **state)
{
    SW_AUTO_FD fd = memfd_create("map", MFD_CLOEXEC);
    struct sw_slot slot = {.group = {7, 8, 9, {4, 3}, .holders = {1, 2, 3, 4}}};
    struct sw_slot found;

    assert_int_equal(sw_slot_write(fd, sw_root_gfid, 1, slot), 0);
    assert_int_equal(sw_slot_read(fd, sw_root_gfid, 1, &found), 0);
    assert_memory_equal(&found.group, &slot.group, sizeof(slot.group));
    assert_int_equal(sw_slot_read(fd, (struct sw_gfid){{1}}, 1, &found), -EBADMSG);
    assert_int_equal(sw_slot_read(fd, sw_root_gfid, 0, &found), -EBADMSG);
    assert_int_equal(sw_slot_read(fd, sw_root_gfid, 2, &found), -EBADMSG);
    for (off_t at = sizeof(slot); at < (off_t)(2 * sizeof(slot)); at++) {
        flip(fd, at);
        assert_int_equal(sw_slot_read(fd, sw_root_gfid, 1, &found),
                         at < (off_t)sizeof(slot) + 4 ? -EPROTONOSUPPORT : -EBADMSG);
        flip(fd, at);
    }
}

static void
any_damage_to_a_shard_is_detected(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    g_autofree char *path = g_dir_make_tmp(NULL, NULL);
    SW_AUTO_FD directory_fd = open(path, O_RDONLY | O_DIRECTORY);
    struct sw_parity_group group = {7, 8, 5 * SW_PAGE_BYTES + 1, {3, 2}};
    struct sw_shard shard = {directory_fd, {1, 2, sw_root_gfid, 7}, &group, 1};
    uint8_t bytes[3 * SW_PAGE_BYTES];
    uint8_t page[SW_PAGE_BYTES];
    struct sw_shard_name name;

    fill(random, bytes, sizeof(bytes));
    assert_int_equal(sw_shard_write(&shard, bytes), 0);
    assert_int_equal(sw_shard_read(&shard, page, sizeof(page), SW_PAGE_BYTES), 0);
    assert_memory_equal(page, bytes + SW_PAGE_BYTES, sizeof(page));
    assert_int_equal(sw_shard_read(&shard, page, sizeof(page), sizeof(bytes)), -EINVAL);

    const char *text = "00000000-0000-0000-0000-000000000001.0000000200000001.0000000000000007";
    assert_int_equal(sw_shard_name_parse(text, &name), 0);
    assert_memory_equal(&name, &shard.name, sizeof(name));
    assert_int_equal(fchmodat(directory_fd, text, 0600, 0), 0);
    SW_AUTO_FD fd = openat(directory_fd, text, O_RDWR);
    for (int round = 0; round < 100; round++) {
        off_t at = round < 28 ? round : (off_t)(SW_PAGE_BYTES + below(random, sizeof(bytes)));

        flip(fd, at);
        assert_int_equal(sw_shard_verify(&shard, true), -EBADMSG);
        flip(fd, at);
    }
    assert_int_equal(sw_shard_verify(&shard, true), 0);
    assert_int_equal(ftruncate(fd, sizeof(bytes)), 0);
    assert_int_equal(sw_shard_verify(&shard, true), -EBADMSG);
    assert_int_equal(sw_shard_remove(directory_fd, shard.name), 0);
    assert_int_equal(g_rmdir(path), 0);
}

static void
domains_follow_the_most_exact_name(void **state)
{
    struct sw_brick_location sites[] = {{"s1", "/a"}, {"S1", "/b"}, {"s10", "/a"}, {"s2", "/a"}};
    static const char *const wrong[] = {"",           "rack",   "s1=",    "=a",
                                        "s1=a,,s2=b", "s1=a=b", "s1=a b", "s1=`x`"};
    char unknown[16];

    for (size_t i = 0; i < SW_COUNT(wrong); i++)
        assert_false(sw_domains_are_valid(wrong[i]));
    sw_domains_assign(sites, 4, "Host");
    assert_false(sw_domains_separate_replicas(sites, 2));
    sw_domains_assign(sites, 4, "brick");
    assert_true(sw_domains_separate_replicas(sites, 2));
    sw_domains_assign(sites, 4, "s1:/b=left,s1=right,S2=Right");
    assert_true(sites[0].domain == sites[3].domain && sites[0].domain != sites[1].domain &&
                sites[0].domain != sites[2].domain);
    assert_false(sw_domains_are_known("s1=a,s3=b", sites, 4, unknown, sizeof(unknown)));
    assert_string_equal(unknown, "s3");
}

static void
no_domain_gets_more_shards_than_the_code_can_lose(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

    for (int round = 0; round < 2000; round++) {
        struct sw_brick_location sites[16];
        unsigned count = (unsigned)(1 + below(random, 16));
        struct sw_code code = {.k = (uint8_t)(2 + below(random, 4))};
        uint32_t holders[SW_MAX_SHARDS] = {0};
        unsigned in_domain[8] = {0};
        uint32_t used = 0;

        code.n = (uint8_t)(code.k + 1 + below(random, 3));
        for (unsigned i = 0; i < count; i++) {
            bool up = below(random, 8) > 0;
            sites[i] = (struct sw_brick_location){.id = i + 1, up, up, below(random, 8), i / 2};
        }
        for (unsigned i = 0; i < code.n; i++)
            holders[i] = (uint32_t)below(random, 20);
        bool placed = sw_domains_choose_holders(sites, count, code, (uint64_t)round, holders);
        assert_int_equal(placed, sw_domains_capacity(sites, count, code) >= code.n);
        for (unsigned i = 0; placed && i < code.n; i++) {
            assert_true(sites[holders[i] - 1].may_keep && !(used >> holders[i] & 1));
            assert_true(++in_domain[sites[holders[i] - 1].domain] <= sw_parity(code));
            used |= 1U << holders[i];
        }
        assert_true(!placed || sw_domains_prune_holders(sites, count, code, holders) == 0);
    }
}

static void
the_margin_follows_glusters_quorum(void **state)
{
    static const struct {
        unsigned replicas;
        enum sw_quorum quorum;
        unsigned up; /* a bit for each brick */
        int margin;
    } cases[] = {{2, SW_QUORUM_NONE, 3, 1},  {2, SW_QUORUM_NONE, 2, 0},  {2, SW_QUORUM_AUTO, 3, 0},
                 {2, SW_QUORUM_AUTO, 1, 0},  {2, SW_QUORUM_AUTO, 2, -1}, {3, SW_QUORUM_AUTO, 7, 1},
                 {3, SW_QUORUM_AUTO, 6, 0},  {3, SW_QUORUM_AUTO, 1, -1}, {3, SW_QUORUM_FIXED, 7, 2},
                 {3, SW_QUORUM_NONE, 0, -1}, {4, SW_QUORUM_AUTO, 15, 1}};
    static struct sw_membership membership = {.quorum_count = 1};

    for (size_t i = 0; i < SW_COUNT(cases); i++) {
        membership.replicas = cases[i].replicas;
        membership.quorum = cases[i].quorum;
        for (unsigned j = 0; j < membership.replicas; j++)
            membership.members[j].up = cases[i].up >> j & 1;
        assert_int_equal(sw_membership_quorum_margin(&membership, membership.members),
                         cases[i].margin);
    }
}

static void
any_damage_to_a_manifest_is_detected(void **state)
{
    static const uint32_t owners[SW_MAX_REPLICAS] = {7, 3};
    SW_AUTO_MANIFEST manifest = {0};

    assert_int_equal(sw_manifest_make(&manifest, sw_root_gfid, owners, "body", 4), 0);
    assert_memory_equal(manifest.header, "\1\0\0\0", 4);
    assert_int_equal(sw_manifest_validate(&manifest, sw_root_gfid), 0);
    assert_int_equal(sw_manifest_validate(&manifest, (struct sw_gfid){{1}}), -EBADMSG);
    for (size_t i = 0; i < manifest.bytes; i++) {
        ((uint8_t *)manifest.header)[i] ^= 4;
        assert_int_equal(sw_manifest_validate(&manifest, sw_root_gfid),
                         i < 4 ? -EPROTONOSUPPORT : -EBADMSG);
        ((uint8_t *)manifest.header)[i] ^= 4;
        assert_int_equal(
            sw_manifest_validate(&(struct sw_manifest){manifest.header, i}, sw_root_gfid),
            -EBADMSG);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(codes_read_as_people_type_them),
        cmocka_unit_test(any_k_shards_give_back_the_data),
        cmocka_unit_test(the_parity_and_checksums_never_change),
        cmocka_unit_test(small_and_sparse_chunks_are_not_worth_coding),
        cmocka_unit_test(a_slot_is_plain_once_all_its_pages_are_local),
        cmocka_unit_test(any_damage_to_a_slot_is_detected),
        cmocka_unit_test(any_damage_to_a_shard_is_detected),
        cmocka_unit_test(any_damage_to_a_manifest_is_detected),
        cmocka_unit_test(domains_follow_the_most_exact_name),
        cmocka_unit_test(no_domain_gets_more_shards_than_the_code_can_lose),
        cmocka_unit_test(the_margin_follows_glusters_quorum),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
