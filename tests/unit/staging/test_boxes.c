#include "daemons/staging/search/search.h"
#include "lib/staging/npy.h"
#include "tests/unit/staging/fixture.h"

#define MAX_PIECES 40

static struct spillway_box
random_box(GRand *random, size_t dimensions, uint64_t base, uint64_t side)
{
    struct spillway_box box = {dimensions};

    for (size_t d = 0; d < dimensions; d++) {
        box.lower[d] = base + below(random, side);
        box.upper[d] =
            box.lower[d] + 1 + below(random, 1 + below(random, base + side - box.lower[d]));
    }
    return box;
}

static void
boxes_read_as_people_type_them(void **state)
{
    static const char *const same[] = {
        "0:4,8:16", " 0 : 4, 8:16\r\n", "[0:4, 8:16]", "(0:4,8:16,)", ":4,8:", ":,:"};
    static const char *const wrong[] = {"",          "4",         "0:4,8",     "0:4:2,8:16",
                                        "-1:4,8:16", "[0:4,8:16", "0:4,,8:16", "0:4;8:16",
                                        ":,:,:",     "1e3:2e3"};
    struct spillway_box bounds = box_of("0:4,8:16");
    struct spillway_box box;

    for (size_t i = 0; i < SW_COUNT(same); i++) {
        assert_int_equal(sw_box_parse(same[i], &bounds, &box), 0);
        assert_string_equal(sw_box_text(&box).text, "0:4,8:16");
    }
    for (size_t i = 0; i < SW_COUNT(wrong); i++)
        assert_int_equal(sw_box_parse(wrong[i], &bounds, &box), -EINVAL);
}

static void
a_bad_box_is_refused_with_its_fault(void **state)
{
    static const char *const cases[][2] = {{"0:4,9:8", "is inverted in dimension 1"},
                                           {"3:3", "is empty"},
                                           {"0:99999999999999999999999", "past 2^62"},
                                           {"0:4294967296,0:4294967296", "overflows"},
                                           {"0:9007199254740993", "overflows"}};
    char cause[SW_CAUSE_SIZE];

    for (size_t i = 0; i < SW_COUNT(cases); i++) {
        struct spillway_box box = box_of(cases[i][0]);

        assert_true(sw_box_check(&box, 8, cause) < 0);
        assert_non_null(strstr(cause, cases[i][1]));
    }
}

static int
append_text(const struct spillway_box *part, void *text)
{
    g_string_append_printf(text, "[%s]", sw_box_text(part).text);
    return 0;
}

static void
a_large_box_is_halved_along_its_longest_dimension(void **state)
{
    g_autoptr(GString) text = g_string_new(NULL);
    struct spillway_box box = box_of("0:6,10:19");

    assert_int_equal(sw_box_each_part(&box, 24, append_text, text), 0);
    assert_string_equal(text->str, "[0:6,10:14][0:3,14:19][3:6,14:19]");
}

struct search {
    struct grid_key wanted;
    unsigned hits;
};

static void
count_hit(const struct grid_key *first, const struct grid_key *last, void *context)
{
    struct search *search = context;
    bool hit =
        grid_compare(first, &search->wanted) <= 0 && grid_compare(&search->wanted, last) <= 0;

    assert_int_equal(hit,
                     strcmp(grid_text(first, 8).text, grid_text(&search->wanted, 8).text) <= 0 &&
                         strcmp(grid_text(&search->wanted, 8).text, grid_text(last, 8).text) <= 0);
    search->hits += hit;
}

static void
the_grid_finds_each_overlapping_box_once(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    unsigned overlaps = 0;

    for (int round = 0; round < 2000; round++) {
        size_t dimensions = 1 + below(random, 4);
        uint64_t side = UINT64_C(2) << below(random, round % 10 ? 5 : 60);
        uint64_t base = round % 2 ? 0 : below(random, SPILLWAY_MAX_INDEX - side);
        struct spillway_box piece = random_box(random, dimensions, base, side);
        struct spillway_box box = random_box(random, dimensions, base, side);
        struct search search = {grid_key(&piece)};

        grid_each_range(search.wanted.level, &box, count_hit, &search);
        assert_in_range(search.hits, sw_box_overlaps(&piece, &box), 1);
        overlaps += sw_box_overlaps(&piece, &box);
    }
    assert_true(overlaps > 100);
}

struct cover_case {
    struct spillway_box pieces[MAX_PIECES];
    size_t count;
    uint64_t elements;
};

static int
check_element(const struct spillway_box *element, void *context)
{
    /* The first piece, the end of the pieces, and the one that was chosen. */
    const struct spillway_box *const *boxes = context;
    const struct spillway_box *first = boxes[0];

    while (first < boxes[1] && !sw_box_contains(first, element))
        first++;
    assert_ptr_equal(first < boxes[1] ? first : NULL, boxes[2]);
    return 0;
}

static void
check_region(const struct spillway_box *region, const struct spillway_box *piece, void *context)
{
    struct cover_case *cover_case = context;

    cover_case->elements += sw_box_elements(region);
    (void)sw_box_each_part(region, 1, check_element,
                           (const struct spillway_box *[]){
                               cover_case->pieces, cover_case->pieces + cover_case->count, piece});
}

static void
each_element_comes_from_the_first_piece_that_has_it(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

    for (int round = 0; round < 500; round++) {
        struct spillway_box box = random_box(random, 1 + below(random, 4), 0, 8);
        struct cover_case cover_case = {.count = below(random, MAX_PIECES)};
        const struct spillway_box *pieces[MAX_PIECES];

        for (size_t i = 0; i < cover_case.count; i++) {
            cover_case.pieces[i] = random_box(random, box.dimensions, 0, 8);
            pieces[i] = &cover_case.pieces[i];
        }
        cover_box(&box, pieces, cover_case.count, check_region, &cover_case);
        assert_int_equal(cover_case.elements, sw_box_elements(&box));
    }
}

static void
the_widest_header_and_name_fit(void **state)
{
    struct spillway_box box = {SPILLWAY_MAX_DIMENSIONS};
    struct spillway_box corner;
    struct sw_npy npy;
    uint64_t timestamp;

    for (size_t d = 0; d < box.dimensions; d++) {
        box.lower[d] = SPILLWAY_MAX_INDEX - 100;
        box.upper[d] = SPILLWAY_MAX_INDEX;
    }
    struct sw_npy_header header = sw_npy_header(SPILLWAY_COMPLEX128, &box);
    assert_null(sw_npy_parse(header.bytes, header.length, &npy));
    assert_true(npy.type == SPILLWAY_COMPLEX128 && npy.box.upper[7] == 100 &&
                npy.header_bytes == header.length);
    assert_int_equal(sw_piece_name_parse(sw_piece_name(UINT64_MAX, &box).text, &timestamp, &corner),
                     0);
    assert_memory_equal(corner.lower, box.lower, sizeof(box.lower));
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(boxes_read_as_people_type_them),
        cmocka_unit_test(a_bad_box_is_refused_with_its_fault),
        cmocka_unit_test(a_large_box_is_halved_along_its_longest_dimension),
        cmocka_unit_test(the_grid_finds_each_overlapping_box_once),
        cmocka_unit_test(each_element_comes_from_the_first_piece_that_has_it),
        cmocka_unit_test(the_widest_header_and_name_fit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
