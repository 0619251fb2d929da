/* The formats that the Lustre patches add, from the header in the first of them. */
#include "lib/common/io.h"
#include "tests/unit/unit.h"

#include <asm/byteorder.h>
#include <linux/types.h>

/* The little that the header needs of Lustre's formats. */
enum {
    LOV_USER_MAGIC_V1 = 0x0bd10bd0,
    LOV_USER_MAGIC_V3 = 0x0bd30bd0,
    LOV_PATTERN_RAID0 = 1,
    LOV_PATTERN_OVERSTRIPING = 0x200,
};

struct lu_fid {
    char bytes[16];
};

struct lov_user_ost_data_v1 {
    struct {
        struct {
            __u64 oi_id, oi_seq;
        } oi;
    } l_ost_oi;
    __u32 l_ost_gen, l_ost_idx;
};

struct lov_user_md_v1 {
    __u32 lmm_magic, lmm_pattern, file[4], lmm_stripe_size;
    __u16 lmm_stripe_count, generation;
};

struct lov_user_md_v3 {
    struct lov_user_md_v1 start;
    char pool[16];
};

#include <lustre_renew.h>

#define CHUNK (64 * SW_KIB)

static const struct lov_user_ost_data_v1 slot = {{{7, 9}}, .l_ost_idx = 2};

static struct lu_patch_map *
make_map(uint64_t size)
{
    struct lu_patch_map *map = g_malloc0(lu_patch_map_size(lu_patch_chunks(size, CHUNK)));

    map->lpm_magic = __cpu_to_le32(LU_PATCH_MAGIC_V1);
    map->lpm_chunk_size = __cpu_to_le32(CHUNK);
    map->lpm_object_size = __cpu_to_le64(size);
    map->lpm_object = slot;
    return map;
}

static void
the_formats_stay_as_they_are(void **state)
{
    g_autofree struct lu_patch_map *map = make_map(1);

    assert_memory_equal(map, "PTM1\0\0\1\0\1\0\0\0\0\0\0\0\7", 17);
    assert_int_equal(offsetof(struct lu_patch_map, lpm_replaced), 40);
    assert_int_equal(offsetof(struct lu_patch_map, lpm_patched), 64);
    assert_true(lu_patch_map_size((uint64_t)LU_PATCH_CHUNKS_MAX) <= 64 * SW_KIB);

    assert_memory_equal(&(__u32){__cpu_to_le32(LU_RENEW_MAGIC_V1)}, "RNR1", 4);
    assert_int_equal(offsetof(struct lu_renew_req, lrr_object), 8);
    assert_int_equal(offsetof(struct lu_renew_req, lrr_donor), 32);
    assert_int_equal(offsetof(struct lu_renew_req, lrr_start), 48);
    assert_int_equal(sizeof(struct lu_renew_req), 64);
}

static void
a_chunk_lies_in_one_stripe_and_one_segment(void **state)
{
    for (uint64_t stripe = CHUNK; stripe < 4 * SW_GIB; stripe += CHUNK) {
        uint32_t chunk = lu_patch_chunk_size((uint32_t)stripe);

        assert_true(chunk >= CHUNK && stripe % chunk == 0 && SW_MIB % chunk == 0);
        assert_true(chunk == SW_MIB || stripe % (2 * (uint64_t)chunk) != 0);
    }
}

static void
the_first_missing_byte_is_found(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

    for (int round = 0; round < 5000; round++) {
        uint64_t size = 1 + below(random, 130 * CHUNK);
        uint64_t start = below(random, size + CHUNK);
        uint64_t end = round % 9 ? start + 1 + below(random, 8 * CHUNK) : UINT64_MAX;
        uint64_t expected = end;
        g_autofree struct lu_patch_map *map = make_map(size);

        for (uint64_t chunk = (size - 1) / CHUNK + 1; chunk-- > 0;) {
            if (below(random, 5))
                map->lpm_patched[chunk / 8] |= (__u8)(1 << chunk % 8);
            else if ((chunk + 1) * CHUNK > start && chunk * CHUNK < end)
                expected = MAX(chunk * CHUNK, start);
        }
        assert_int_equal(lu_patch_next_missing(map, start, end), expected);
        assert_int_equal(lu_patch_next_missing(NULL, start, end), start);
    }
}

static void
a_map_fits_only_its_own_object(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    g_autofree struct lu_patch_map *map = make_map(65 * CHUNK);

    assert_true(lu_patch_map_fits(map, 80, &slot, 3 * CHUNK));
    assert_false(lu_patch_map_fits(map, 80, &slot, 2 * CHUNK));
    assert_false(lu_patch_map_fits(map, 72, &slot, CHUNK));
    assert_false(lu_patch_map_fits(NULL, 0, &slot, CHUNK));
    assert_false(lu_patch_map_fits(map, 80, &(struct lov_user_ost_data_v1){{{7, 9}}}, CHUNK));

    /* Whatever passes must be safe to search. */
    for (int round = 0; round < 20000; round++) {
        g_autofree unsigned char *damaged = g_memdup2(map, 80);

        fill(random, damaged + below(random, 16), 1);
        if (lu_patch_map_fits((void *)damaged, 80, &slot, CHUNK)) {
            memset(damaged + 64, 0xff, 16);
            assert_int_equal(lu_patch_next_missing((void *)damaged, 0, UINT64_MAX), UINT64_MAX);
        }
    }
}

static void
only_a_whole_plain_layout_has_slots(void **state)
{
    struct lov_user_md_v1 layout[4] = {{__cpu_to_le32(LOV_USER_MAGIC_V1), __cpu_to_le32(1),
                                        .lmm_stripe_size = 1, __cpu_to_le16(2)}};

    assert_ptr_equal(lu_plain_slots(layout, 80), (char *)layout + 32);
    assert_null(lu_plain_slots(layout, 79));
    layout->lmm_magic = __cpu_to_le32(LOV_USER_MAGIC_V3);
    assert_ptr_equal(lu_plain_slots(layout, 96), (char *)layout + 48);
    assert_null(lu_plain_slots(layout, 95));
    layout->lmm_pattern = __cpu_to_le32(0x80000001); /* released to an archive */
    assert_null(lu_plain_slots(layout, 96));
    assert_null(lu_plain_slots(NULL, 0));
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_formats_stay_as_they_are),
        cmocka_unit_test(a_chunk_lies_in_one_stripe_and_one_segment),
        cmocka_unit_test(the_first_missing_byte_is_found),
        cmocka_unit_test(a_map_fits_only_its_own_object),
        cmocka_unit_test(only_a_whole_plain_layout_has_slots),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
