#include "tests/unit/buffer/pfs.h"

#include <fcntl.h>
#include <unistd.h>

#define SPAN (40 * SW_BLOCK_BYTES)
#define COPY_ID 7

struct fixture {
    struct test_pfs on;
    struct sw_copy copy;
    GRand *random;
    unsigned char model[SPAN];
    unsigned char found[SPAN];
};

static int
set_up(void **state)
{
    struct fixture *f = g_new0(struct fixture, 1);

    test_pfs_create(&f->on);
    f->random = g_rand_new_with_seed(SEED);
    *state = f;
    return sw_copy_create(&f->copy, &f->on.pfs,
                          &(struct sw_new_file){NULL, sw_root_gfid, geteuid(), getegid()}, COPY_ID,
                          true);
}

static int
tear_down(void **state)
{
    struct fixture *f = *state;

    sw_copy_close(&f->copy);
    test_pfs_remove(&f->on);
    g_rand_free(f->random);
    g_free(f);
    return 0;
}

static int
scratch_file(const struct fixture *f, const char *name)
{
    g_autofree char *path = g_build_filename(f->on.root, name, NULL);

    return open(path, O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
}

static void
assert_matches_model(struct fixture *f)
{
    assert_int_equal(sw_copy_read(&f->copy, f->found, SPAN, 0), 0);
    assert_int_equal(memcmp(f->found, f->model, SPAN), 0);
}

static void
any_changes_keep_checksums_valid(void **state)
{
    struct fixture *f = *state;
    uint64_t size = 0;

    for (int round = 0; round < 600; round++) {
        uint64_t offset = near_block_boundary(f->random, SPAN);
        uint64_t length =
            near_block_boundary(f->random, sw_min(SPAN - offset, 3 * SW_BLOCK_BYTES) + 1);
        uint64_t choice = below(f->random, 5);

        length = sw_min(length, SPAN - offset);
        if (choice == 0) {
            assert_int_equal(sw_copy_resize(&f->copy, offset), 0);
            memset(f->model + offset, 0, SPAN - offset);
            size = offset;
        } else if (choice == 1) {
            assert_int_equal(sw_copy_zero(&f->copy, offset, length), 0);
            memset(f->model + offset, 0, length);
        } else {
            fill(f->random, f->model + offset, length);
            assert_int_equal(sw_copy_write(&f->copy, f->model + offset, length, offset), 0);
            size = sw_max(size, length ? offset + length : 0);
        }
        assert_int_equal(lseek(f->copy.data_fd, 0, SEEK_END), size);
        assert_matches_model(f);
    }
}

static void
damage_is_found_in_its_block_only(void **state)
{
    struct fixture *f = *state;

    fill(f->random, f->model, SPAN);
    assert_int_equal(sw_copy_write(&f->copy, f->model, SPAN, 0), 0);
    unsigned char flipped = f->model[5 * SW_BLOCK_BYTES + 9] ^ 1;
    assert_int_equal(sw_write_all(f->copy.data_fd, &flipped, 1, 5 * SW_BLOCK_BYTES + 9), 0);
    assert_int_equal(sw_punch(f->copy.data_fd, 20 * SW_BLOCK_BYTES, 2 * SW_BLOCK_BYTES), 0);
    assert_int_equal(ftruncate(f->copy.data_fd, SPAN - 1000), 0);

    for (uint64_t block = 0; block < SPAN / SW_BLOCK_BYTES; block++) {
        uint64_t at = block * SW_BLOCK_BYTES;
        int expected = block == 5 || block == 20 || block == 21 || block == 39 ? -EBADMSG : 0;

        assert_int_equal(sw_copy_read(&f->copy, f->found, SW_BLOCK_BYTES, at), expected);
        assert_int_equal(sw_copy_verify(&f->copy, at, at + 1), expected);
        assert_int_equal(sw_copy_write(&f->copy, "x", 1, at), expected);
    }
    const struct sw_span middle = {20 * SW_BLOCK_BYTES, 22 * SW_BLOCK_BYTES};
    f->copy.unverified = middle;
    assert_int_equal(sw_copy_verify(&f->copy, middle.from, middle.to), 0);
    assert_int_equal(sw_copy_verify(&f->copy, 0, middle.to), -EBADMSG);
    f->copy.unverified = (struct sw_span){0};
    assert_int_equal(sw_copy_rehash(&f->copy, middle, NULL, NULL), 0);
    assert_int_equal(sw_copy_verify(&f->copy, middle.from, middle.to), 0);
    assert_int_equal(sw_copy_verify(&f->copy, middle.from, SPAN), -EBADMSG);
    assert_int_equal(sw_copy_rehash(&f->copy, (struct sw_span){0, SW_SPAN_END}, NULL, NULL), 0);
    assert_int_equal(sw_copy_verify(&f->copy, 0, SPAN), 0);
}

static int
write_to(const void *bytes, size_t length, uint64_t offset, void *fd)
{
    return sw_write_all(*(int *)fd, bytes, length, offset);
}

static void
import_and_export_keep_bytes_and_holes(void **state)
{
    struct fixture *f = *state;
    const uint64_t size = SPAN - 777;
    const uint64_t extents[][2] = {{8192, 100}, {SW_TRANSFER_BYTES - 5000, 70000}, {size - 10, 10}};
    SW_AUTO_FD source = scratch_file(f, "source");
    SW_AUTO_FD target = scratch_file(f, "target");

    for (size_t i = 0; i < SW_COUNT(extents); i++) {
        fill(f->random, f->model + extents[i][0], extents[i][1]);
        assert_int_equal(
            sw_write_all(source, f->model + extents[i][0], extents[i][1], extents[i][0]), 0);
    }
    assert_int_equal(sw_copy_import(&f->copy, source, 0, size, NULL, NULL), 0);
    assert_int_equal(sw_copy_resize(&f->copy, size), 0);
    assert_matches_model(f);

    assert_int_equal(sw_copy_export(&f->copy, 0, size, write_to, &target), 0);
    assert_int_equal(lseek(target, 0, SEEK_END), size);
    assert_int_equal(sw_read_padded(target, f->found, SPAN, 0), 0);
    assert_int_equal(memcmp(f->found, f->model, SPAN), 0);
    for (uint64_t offset = 0; offset < size; offset += 4096)
        assert_int_equal(sw_next_data(target, offset, size), sw_next_data(source, offset, size));
}

static void
reading_ahead_past_holes_copies_each_buffer_to_its_offset(void **state)
{
    struct fixture *f = *state;
    const uint64_t size = 20 * SPAN;
    SW_AUTO_FD source = scratch_file(f, "source");

    for (uint64_t at = 0; at < size; at += SPAN) {
        fill(f->random, f->model, SPAN);
        if (g_rand_boolean(f->random))
            assert_int_equal(sw_write_all(source, f->model, SPAN, at), 0);
    }
    assert_int_equal(sw_copy_import(&f->copy, source, 0, size, NULL, NULL), 0);
    for (uint64_t at = 0; at < size; at += SPAN) {
        assert_int_equal(sw_read_padded(source, f->model, SPAN, at), 0);
        assert_int_equal(sw_copy_read(&f->copy, f->found, SPAN, at), 0);
        assert_int_equal(memcmp(f->found, f->model, SPAN), 0);
    }
}

/* As erasure coding does. The next buffer has been read ahead by now, or is being read. */
static int
punch_next_buffer(uint64_t copied_bytes, void *source)
{
    return copied_bytes == 0 ? 0 : sw_punch(*(int *)source, copied_bytes + 4096, 12288);
}

static void
holes_that_appear_during_an_import_leave_checksums_valid(void **state)
{
    struct fixture *f = *state;
    const uint64_t size = 20 * SPAN;
    SW_AUTO_FD source = scratch_file(f, "source");

    fill(f->random, f->model, SPAN);
    for (uint64_t at = 0; at < size; at += SPAN)
        assert_int_equal(sw_write_all(source, f->model, SPAN, at), 0);
    assert_int_equal(sw_copy_import(&f->copy, source, 0, size, punch_next_buffer, &source), 0);
    assert_int_equal(sw_copy_verify(&f->copy, 0, size), 0);
}

static int
count_buffer(uint64_t copied_bytes, void *buffers)
{
    ++*(int *)buffers;
    return 0;
}

static void
a_huge_hole_costs_nothing(void **state)
{
    struct fixture *f = *state;
    const uint64_t size = 1024 * SW_GIB;
    SW_AUTO_FD source = scratch_file(f, "source");
    struct stat sums;
    int buffers = 0;

    assert_int_equal(sw_write_all(source, "x", 1, size - 1), 0);
    assert_int_equal(sw_copy_import(&f->copy, source, 0, size, count_buffer, &buffers), 0);
    assert_int_equal(buffers, 1);
    assert_int_equal(sw_copy_verify(&f->copy, 0, size), 0);
    assert_int_equal(fstat(f->copy.sums_fd, &sums), 0);
    assert_in_range(sums.st_blocks, 1, 512);
}

static void
the_checksum_file_is_version_1(void **state)
{
    struct fixture *f = *state;
    unsigned char stored[16];

    /* With no inversion, the CRC of a lone last bit is the polynomial itself. */
    assert_int_equal(sw_copy_write(&f->copy, "\x80", 1, 2 * SW_BLOCK_BYTES - 1), 0);
    assert_int_equal(sw_read_padded(f->copy.sums_fd, stored, sizeof(stored), 0), 0);
    assert_memory_equal(stored, "\1swsums\x10\0\0\0\0\x78\x3b\xf6\x82", sizeof(stored));

    struct sw_copy newer;
    assert_int_equal(sw_write_all(f->copy.sums_fd, "\2", 1, 0), 0);
    assert_int_equal(sw_copy_open(&newer, &f->on.pfs, sw_root_gfid,
                                  &(struct sw_record){.copy_id = COPY_ID}, false),
                     -EPROTONOSUPPORT);
    assert_int_equal(sw_write_all(f->copy.sums_fd, "garbage", 7, 0), 0);
    assert_int_equal(sw_copy_open(&newer, &f->on.pfs, sw_root_gfid,
                                  &(struct sw_record){.copy_id = COPY_ID}, false),
                     -EBADMSG);
}

static void
only_the_volumes_own_pfs_opens(void **state)
{
    struct fixture *f = *state;
    g_autofree char *home = g_build_filename(f->on.root, SW_PFS_HIDDEN_DIRECTORY, NULL);

    assert_int_equal(sw_pfs_open(&(struct sw_pfs){.root = f->on.root}), -EMEDIUMTYPE);
    assert_int_equal(sw_pfs_create(&(struct sw_pfs){.root = f->on.root}), -EMEDIUMTYPE);
    assert_int_equal(sw_pfs_open(&(struct sw_pfs){home, sw_root_gfid}), -ENOMEDIUM);
    assert_int_equal(chmod(home, S_IRWXU | S_IRWXO), 0);
    assert_int_equal(sw_pfs_open(&f->on.pfs), -EMEDIUMTYPE);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int
main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(any_changes_keep_checksums_valid),
        TEST(damage_is_found_in_its_block_only),
        TEST(import_and_export_keep_bytes_and_holes),
        TEST(a_huge_hole_costs_nothing),
        TEST(reading_ahead_past_holes_copies_each_buffer_to_its_offset),
        TEST(holes_that_appear_during_an_import_leave_checksums_valid),
        TEST(the_checksum_file_is_version_1),
        TEST(only_the_volumes_own_pfs_opens),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
