/* The transition table, and the order in which a transition writes, syncs and frees. */
#include "tests/unit/tier/brick.h"
#include "xlators/buffer/tier/cache.h"
#include "xlators/buffer/tier/commit.h"
#include "xlators/buffer/tier/direct.h"
#include "xlators/buffer/tier/journal.h"

#define FILE_BYTES (2 * SW_BLOCK_BYTES)
#define OLD_COPY 11
#define NEW_COPY 12

static struct tier_file *observed;

static struct tier_file *
file_in(enum sw_state state)
{
    struct sw_record record = {state, .activation = ACTIVATION, .copy_id = OLD_COPY};

    return brick_load(brick_create(FILE_BYTES, &record));
}

static void
assert_state(struct tier_file *file, enum sw_state state)
{
    assert_int_equal(tier_file_record(file).state, state);
    assert_int_equal(brick_stored_record(file).state, state);
}

static void
assert_entry(uint64_t sequence, enum sw_journal_entry_kind kind, uint64_t copy_id)
{
    SW_AUTO_FD fd = sw_brick_open_directory(brick.tier->self.brick, SW_BRICK_JOURNAL);
    struct sw_journal_entry entry;

    assert_int_equal(sw_journal_get(fd, sequence, &entry), 0);
    assert_int_equal(entry.kind, kind);
    assert_int_equal(entry.copy_id, copy_id);
}

static int
transition(struct tier_file *file, enum tier_event event)
{
    TIER_AUTO_TRANSITION step;
    int rc = tier_state_begin(&step, file, event);

    return rc < 0 ? rc : tier_state_apply(&step);
}

static void
test_every_event_in_every_state(void **state)
{
    /* From dirty, clean, stub and direct: the new state, or the errno of the refusal. */
    static const struct {
        int results[SW_STATE_COUNT];
        unsigned fsyncs;
    } expected[TIER_EVENT_COUNT] = {
        [TIER_MODIFY] = {{-EINVAL, SW_DIRTY, -EINVAL, -EINVAL}, 1},
        [TIER_EMPTY] = {{-EINVAL, SW_DIRTY, SW_DIRTY, SW_DIRTY}, 1},
        [TIER_REACTIVATE] = {{-EINVAL, SW_DIRTY, -EINVAL, -EINVAL}, 0},
        [TIER_DEMOTE] = {{SW_CLEAN, -EINVAL, -EINVAL, -EINVAL}, 0},
        [TIER_DEMOTE_OLD] = {{SW_DIRTY, -EINVAL, -EINVAL, SW_DIRECT}, 0},
        [TIER_EVICT] = {{-ECANCELED, SW_STUB, SW_STUB, -ECANCELED}, 1},
        [TIER_RECALL] = {{-ECANCELED, -ECANCELED, SW_CLEAN, -ECANCELED}, 1},
        [TIER_REPLACE_COPY] = {{-EINVAL, SW_CLEAN, SW_STUB, -EINVAL}, 1},
        [TIER_SPILL] = {{SW_DIRECT, -EINVAL, -EINVAL, -EINVAL}, 1},
        [TIER_OVERLAY] = {{-EINVAL, -EINVAL, SW_DIRECT, SW_DIRECT}, 1},
        [TIER_ADOPT] = {{-EINVAL, SW_CLEAN, SW_STUB, -EINVAL}, 0},
        [TIER_MOVE_SPANS] = {{-EINVAL, -EINVAL, -EINVAL, SW_DIRECT}, 1},
        [TIER_NOTE_SUMS] = {{-EINVAL, -EINVAL, -EINVAL, SW_DIRECT}, 0},
        [TIER_EXPOSE] = {{-EINVAL, -EINVAL, -EINVAL, SW_DIRECT}, 1},
        [TIER_SEAL] = {{-EINVAL, -EINVAL, -EINVAL, SW_STUB}, 1},
        [TIER_DISCARD] = {{-EINVAL, SW_DIRTY, SW_DIRTY, -EINVAL}, 1},
    };

    for (enum tier_event event = 0; event < TIER_EVENT_COUNT; event++) {
        for (enum sw_state from = 0; from < SW_STATE_COUNT; from++) {
            struct tier_file *file = file_in(from);
            int result = expected[event].results[from];
            TIER_AUTO_TRANSITION step;

            brick.fsyncs = 0;
            assert_int_equal(tier_state_begin(&step, file, event), MIN(result, 0));
            step.record.blocks = 99;
            /* Even a caller that ignores the first refusal cannot apply the transition. */
            assert_int_equal(tier_state_apply(&step), MIN(result, 0));
            assert_state(file, result < 0 ? from : (enum sw_state)result);
            assert_int_equal(brick_stored_record(file).blocks, result < 0 ? 0 : 99);
            assert_int_equal(brick.fsyncs, result < 0 ? 0 : expected[event].fsyncs);
        }
    }
}

static void
test_the_caller_cannot_choose_the_state(void **state)
{
    struct tier_file *file = file_in(SW_DIRTY);
    TIER_AUTO_TRANSITION step;

    assert_int_equal(tier_state_begin(&step, file, TIER_DEMOTE), 0);
    step.record.state = SW_STUB;
    assert_int_equal(tier_state_apply(&step), 0);
    assert_state(file, SW_CLEAN);
}

static void
test_a_record_that_could_not_be_read_back_is_refused(void **state)
{
    struct tier_file *file = file_in(SW_DIRTY);

    assert_int_equal(tier_commit_file(file, 0, 0), -EINVAL);
    assert_state(file, SW_DIRTY);
    assert_int_equal(tier_journal_end(brick.tier), 0);
}

static void
expect_clean_in_memory(void)
{
    assert_int_equal(observed->record.state, SW_CLEAN);
}

static void
expect_stored_stub_with_data(void)
{
    assert_int_equal(brick_stored_record(observed).state, SW_STUB);
    assert_true(brick_has_data(observed));
}

static void
test_eviction_writes_then_syncs_then_frees(void **state)
{
    observed = file_in(SW_CLEAN);
    brick.on_setxattr = expect_clean_in_memory;
    brick.on_fsync = expect_stored_stub_with_data;
    brick.fsyncs = 0;
    assert_int_equal(tier_cache_evict(observed), 0);
    assert_int_equal(brick.fsyncs, 1);
    assert_state(observed, SW_STUB);
    assert_false(brick_has_data(observed));
    assert_int_equal(tier_file_size(observed), FILE_BYTES);
}

static void
test_a_record_that_cannot_be_written_changes_nothing(void **state)
{
    struct tier_file *clean = file_in(SW_CLEAN);
    struct tier_file *dirty = file_in(SW_DIRTY);

    brick.setxattr_error = ENOSPC;
    assert_int_equal(tier_cache_evict(clean), -ENOSPC);
    assert_int_equal(tier_cache_make_dirty(clean, 0, false), -ENOSPC);
    assert_state(clean, SW_CLEAN);
    assert_true(brick_has_data(clean));
    assert_int_equal(clean->revision.info.changing_ns, 0);

    assert_int_equal(tier_commit_file(dirty, NEW_COPY, 0), -ENOSPC);
    assert_int_equal(tier_direct_spill(dirty, 0), -ENOSPC);
    assert_state(dirty, SW_DIRTY);
    assert_int_equal(dirty->record.copy_id, OLD_COPY);
    assert_int_not_equal(dirty->revision.info.complete_ns, 0); /* it is still to be demoted */
}

static void
test_a_record_that_cannot_be_synced_frees_nothing(void **state)
{
    struct tier_file *evicted = file_in(SW_CLEAN);
    struct tier_file *modified = file_in(SW_CLEAN);

    brick.fsync_error = EIO;
    assert_int_equal(tier_cache_evict(evicted), -EIO);
    assert_state(evicted, SW_STUB);
    assert_true(brick_has_data(evicted));

    assert_int_equal(tier_cache_make_dirty(modified, 0, false), -EIO);
    assert_state(modified, SW_DIRTY);
    assert_int_not_equal(modified->revision.info.changing_ns, 0);
}

static void
expect_both_entries(void)
{
    assert_entry(0, SW_JOURNAL_COPY, NEW_COPY);
    assert_entry(1, SW_JOURNAL_GARBAGE, OLD_COPY);
}

static void
test_a_commit_journals_both_copies_before_the_record(void **state)
{
    struct tier_file *file = file_in(SW_DIRTY);

    brick.on_setxattr = expect_both_entries;
    assert_int_equal(tier_commit_file(file, NEW_COPY, 0), 0);
    assert_state(file, SW_CLEAN);
    assert_int_equal(brick_stored_record(file).copy_id, NEW_COPY);
    assert_int_equal(brick_stored_record(file).activation, ACTIVATION);
    assert_int_equal(file->revision.info.complete_ns, 0);
    assert_int_equal(tier_journal_end(brick.tier), 2);
}

static void
test_a_removed_file_takes_no_copy_but_its_clone_is_shown(void **state)
{
    struct tier_file *file = file_in(SW_DIRTY);

    file->unlinked = true;
    assert_int_equal(tier_commit_file(file, NEW_COPY, 0), -ECANCELED);
    assert_int_equal(tier_journal_end(brick.tier), 0);

    assert_int_equal(tier_commit_clone(file, NEW_COPY, 1, 1000), 0);
    assert_entry(0, SW_JOURNAL_COPY, NEW_COPY);
    assert_entry(1, SW_JOURNAL_GARBAGE, NEW_COPY);
    assert_int_equal(tier_journal_end(brick.tier), 2);
    assert_int_equal(brick_stored_record(file).copy_id, OLD_COPY);
}

static void
test_a_clone_replaces_only_an_older_copy(void **state)
{
    struct tier_file *file = file_in(SW_DIRTY);

    assert_int_equal(tier_commit_clone(file, NEW_COPY, 1, 2000), 0);
    expect_both_entries();
    assert_int_equal(tier_commit_clone(file, NEW_COPY + 1, 1, 1000), 0);
    assert_entry(2, SW_JOURNAL_COPY, NEW_COPY + 1);
    assert_entry(3, SW_JOURNAL_GARBAGE, NEW_COPY + 1);
    assert_entry(4, SW_JOURNAL_COPY, NEW_COPY);
    assert_state(file, SW_DIRTY);
    assert_int_equal(brick_stored_record(file).copy_id, NEW_COPY);
}

static void
test_emptying_a_direct_file_drops_only_its_spill_copy(void **state)
{
    struct tier_file *file = file_in(SW_DIRTY);

    assert_int_equal(tier_direct_spill(file, 0), 0);
    assert_state(file, SW_DIRECT);
    assert_int_equal(file->record.local_bytes, FILE_BYTES);

    uint64_t spill_id = file->record.spill_id;
    assert_int_equal(tier_cache_make_dirty(file, 0, false), -EINVAL);
    assert_int_equal(tier_file_size(file), FILE_BYTES);
    assert_int_equal(tier_cache_make_dirty(file, 0, true), 0);
    assert_state(file, SW_DIRTY);
    assert_int_equal(tier_file_size(file), 0);
    assert_int_equal(file->record.copy_id, OLD_COPY);
    assert_entry(0, SW_JOURNAL_GARBAGE, spill_id);
    assert_int_equal(tier_journal_end(brick.tier), 1);
}

static void
test_a_spilled_file_is_sealed_and_recalled_with_its_bytes(void **state)
{
    struct tier_file *file = file_in(SW_DIRTY);
    g_autofree char *expected = g_strnfill(FILE_BYTES, 'x');
    g_autofree char *bytes = NULL;

    assert_int_equal(tier_direct_spill(file, 0), 0);
    assert_int_equal(tier_commit_expose_step(file), 1);
    assert_int_equal(tier_commit_expose_step(file), 0);
    assert_state(file, SW_STUB);
    assert_false(brick_has_data(file));
    assert_int_equal(tier_cache_recall(file, &(struct tier_recall){0}), 0);
    assert_state(file, SW_CLEAN);
    assert_true(g_file_get_contents(sw_brick_handle(brick.tier->self.brick, file->base.gfid).path,
                                    &bytes, NULL, NULL));
    assert_true(strcmp(bytes, expected) == 0);
}

static void
test_a_frozen_tier_keeps_files_resident(void **state)
{
    brick.tier->frozen = true;
    assert_int_equal(transition(file_in(SW_CLEAN), TIER_EVICT), -ESHUTDOWN);
    assert_int_equal(transition(file_in(SW_DIRTY), TIER_SPILL), -ESHUTDOWN);
    assert_int_equal(transition(file_in(SW_STUB), TIER_RECALL), 0);
    assert_int_equal(brick.tier->offloading, 0);
}

static void
test_a_file_that_was_clean_in_another_activation_loads_as_dirty(void **state)
{
    struct sw_record record = {SW_CLEAN, .activation = ACTIVATION - 1, .copy_id = OLD_COPY};
    struct tier_file *file = brick_load(brick_create(FILE_BYTES, &record));

    assert_int_equal(file->record.state, SW_DIRTY);
    assert_int_equal(tier_cache_evict(file), -ECANCELED);
    assert_true(brick_has_data(file));
}

static void
test_loading_finishes_an_interrupted_truncation(void **state)
{
    struct sw_record stub = {SW_STUB, .copy_id = OLD_COPY};

    assert_state(brick_load(brick_create(0, &stub)), SW_DIRTY);
    stub.sum_is_inline = true; /* with a sum of 0, that says that the copy is empty too */
    assert_state(brick_load(brick_create(0, &stub)), SW_STUB);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, brick_setup, brick_teardown)

int
main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_every_event_in_every_state),
        TEST(test_the_caller_cannot_choose_the_state),
        TEST(test_a_record_that_could_not_be_read_back_is_refused),
        TEST(test_eviction_writes_then_syncs_then_frees),
        TEST(test_a_record_that_cannot_be_written_changes_nothing),
        TEST(test_a_record_that_cannot_be_synced_frees_nothing),
        TEST(test_a_commit_journals_both_copies_before_the_record),
        TEST(test_a_removed_file_takes_no_copy_but_its_clone_is_shown),
        TEST(test_a_clone_replaces_only_an_older_copy),
        TEST(test_emptying_a_direct_file_drops_only_its_spill_copy),
        TEST(test_a_spilled_file_is_sealed_and_recalled_with_its_bytes),
        TEST(test_a_frozen_tier_keeps_files_resident),
        TEST(test_a_file_that_was_clean_in_another_activation_loads_as_dirty),
        TEST(test_loading_finishes_an_interrupted_truncation),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
