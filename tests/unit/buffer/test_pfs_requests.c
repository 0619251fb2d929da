/* What Spillway asks of a PFS's servers: layouts, the alignment of direct writes, and seeks. */
#include "lib/buffer/pfs/copy.h"
#include "tests/unit/buffer/pfs.h"

#include <stdatomic.h>
#include <unistd.h>

#define LARGE_PAGE_BYTES 65536
#define PLAIN_MAGIC 0x0bd10bd0
#define POOL_MAGIC 0x0bd30bd0
#define COMPOSITE_MAGIC 0x0bd60bd0

/* The linker sends the library's calls here. They simulate Lustre's rules on a kernel with large
 * pages. */
static atomic_int watched_fd = -1;
static atomic_bool is_direct;
static atomic_int seeks;

int __wrap_getpagesize(void);
void __wrap_sw_set_direct(int fd, bool direct);
int __wrap_sw_write_all(int fd, const void *buffer, size_t length, uint64_t offset);
int __real_sw_write_all(int fd, const void *buffer, size_t length, uint64_t offset);
off_t __wrap_lseek64(int fd, off_t offset, int whence);
off_t __real_lseek64(int fd, off_t offset, int whence);

int
__wrap_getpagesize(void)
{
    return LARGE_PAGE_BYTES;
}

void
__wrap_sw_set_direct(int fd, bool direct)
{
    if (fd == watched_fd)
        is_direct = direct;
}

int
__wrap_sw_write_all(int fd, const void *buffer, size_t length, uint64_t offset)
{
    return fd == watched_fd && is_direct && ((uintptr_t)buffer | length | offset) % LARGE_PAGE_BYTES
               ? -EINVAL
               : __real_sw_write_all(fd, buffer, length, offset);
}

off_t
__wrap_lseek64(int fd, off_t offset, int whence)
{
    seeks += fd == watched_fd;
    return __real_lseek64(fd, offset, whence);
}

struct fixture {
    struct test_pfs on;
    struct sw_copy copy;
};

static int
set_up(void **state)
{
    struct fixture *f = *state = g_new0(struct fixture, 1);

    test_pfs_create(&f->on);
    int rc =
        sw_copy_create(&f->copy, &f->on.pfs,
                       &(struct sw_new_file){NULL, sw_root_gfid, geteuid(), getegid()}, 7, true);
    watched_fd = f->copy.data_fd;
    return rc;
}

static int
tear_down(void **state)
{
    g_autofree struct fixture *f = *state;

    watched_fd = -1;
    sw_copy_close(&f->copy);
    test_pfs_remove(&f->on);
    return 0;
}

static void
direct_writes_are_whole_pages_of_the_kernel(void **state)
{
    struct fixture *f = *state;
    const uint64_t size = 3 * SW_MIB + 5000;
    char found[2] = "";
    SW_AUTO_FD source = open(f->on.pfs.root, O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);

    for (uint64_t at = 4096; at < size; at += 200 * SW_KIB)
        assert_int_equal(sw_write_all(source, "x", 1, at), 0);
    assert_int_equal(sw_write_all(source, "y", 1, size - 1), 0);
    assert_int_equal(sw_copy_import(&f->copy, source, 0, size, NULL, NULL), 0);
    assert_int_equal(sw_copy_resize(&f->copy, size), 0);
    assert_int_equal(sw_copy_verify(&f->copy, 0, size), 0);
    assert_int_equal(sw_read_padded(f->copy.data_fd, found, 1, size - 1), 0);
    assert_string_equal(found, "y");
}

static int
count_bytes(const void *bytes, size_t length, uint64_t offset, void *total)
{
    *(_Atomic uint64_t *)total += length;
    return 0;
}

static void
reading_a_copy_back_takes_a_few_seeks_for_each_run_of_data(void **state)
{
    struct fixture *f = *state;
    const uint64_t run = 16 * SW_MIB;
    g_autofree char *bytes = memset(g_malloc(run), 'x', run);
    _Atomic uint64_t total = 0;

    assert_int_equal(sw_copy_write(&f->copy, bytes, run, 0), 0);
    assert_int_equal(sw_copy_write(&f->copy, bytes, run, 2 * run), 0);
    seeks = 0;
    assert_int_equal(sw_copy_export(&f->copy, 0, 3 * run, count_bytes, &total), 0);
    assert_int_equal(total, 2 * run);
    assert_in_range(seeks, 1, 4);
}

/* As words of four bytes: word 6 is the stripe size, word 7 the count and first OST, and then the
 * pool. */
static void
only_a_default_of_one_stripe_is_widened_and_it_keeps_its_pool(void **state)
{
    static const struct sw_striping striping = {SW_GIB, 8};
    static const struct {
        uint32_t magic, stripes;
        uint64_t size;
        uint32_t new_stripes;
    } cases[] = {{PLAIN_MAGIC, 1, 2 * SW_GIB - 1, 1}, {PLAIN_MAGIC, 1, 3 * SW_GIB, 3},
                 {POOL_MAGIC, 0, 100 * SW_GIB, 8},    {POOL_MAGIC, 2, 100 * SW_GIB, 2},
                 {COMPOSITE_MAGIC, 1, 3 * SW_GIB, 1}, {COMPOSITE_MAGIC, 1, SW_GROWING, 1}};

    for (size_t i = 0; i < SW_COUNT(cases); i++) {
        uint32_t layout[SW_LAYOUT_MIN_BUFFER_BYTES / 4] = {cases[i].magic, 1, [6] = SW_MIB,
                                                           0xffff0000 | cases[i].stripes, 'p'};
        size_t length = cases[i].magic == PLAIN_MAGIC ? 32 : 48;

        assert_int_equal(sw_striping_adapt(layout, length, striping, cases[i].size), length);
        assert_int_equal(layout[0], cases[i].magic);
        assert_int_equal(layout[6], SW_MIB);
        assert_int_equal(layout[7], 0xffff0000 | cases[i].new_stripes);
        assert_int_equal(layout[8], 'p');
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(direct_writes_are_whole_pages_of_the_kernel, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(reading_a_copy_back_takes_a_few_seeks_for_each_run_of_data,
                                        set_up, tear_down),
        cmocka_unit_test(only_a_default_of_one_stripe_is_widened_and_it_keeps_its_pool),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
