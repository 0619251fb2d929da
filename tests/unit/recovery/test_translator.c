/* The translator above a child that stands for distribute, on a volume that has no coordinator. */
#include "tests/unit/translator.h"
#include "xlators/recovery/tasks.h"

#include <glusterfs/strfd.h>

#define PATIENCE_US (UINT64_C(120) * G_USEC_PER_SEC)

static struct test_graph *graph;
static GAsyncQueue *child_calls; /* the name of each call that changes something */
static GAsyncQueue *questions;   /* the frames of the getxattr calls, which the test answers */
static GAsyncQueue *results;     /* 1 + the errno of each reply to the caller */

static int
child_getxattr(call_frame_t *frame, xlator_t *this, loc_t *loc, const char *name, dict_t *xdata)
{
    g_async_queue_push(questions, frame);
    return 0;
}

static int
child_lookup(call_frame_t *frame, xlator_t *this, loc_t *loc, dict_t *xdata)
{
    struct iatt stat = {.ia_type = IA_IFREG};

    gf_uuid_copy(stat.ia_gfid, loc->gfid);
    STACK_UNWIND_STRICT(lookup, frame, 0, 0, loc->inode, &stat, NULL, &stat);
    return 0;
}

static int
child_setxattr(call_frame_t *frame, xlator_t *this, loc_t *loc, dict_t *values, int flags,
               dict_t *xdata)
{
    g_async_queue_push(child_calls, sw_dict_has(values, SW_MODIFIED_XATTR) ? "mark" : "setxattr");
    STACK_UNWIND_STRICT(setxattr, frame, 0, 0, NULL);
    return 0;
}

static int
child_truncate(call_frame_t *frame, xlator_t *this, loc_t *loc, off_t offset, dict_t *xdata)
{
    g_async_queue_push(child_calls, "truncate");
    STACK_UNWIND_STRICT(truncate, frame, 0, 0, NULL, NULL, NULL);
    return 0;
}

static int
start_translator(void **state)
{
    static struct xlator_fops child_fops = {.getxattr = child_getxattr,
                                            .lookup = child_lookup,
                                            .setxattr = child_setxattr,
                                            .truncate = child_truncate};

    child_calls = g_async_queue_new();
    questions = g_async_queue_new();
    results = g_async_queue_new();
    graph = test_graph_create(&child_fops, NULL);
    graph->child.type = "cluster/distribute";
    graph->translator.dumpops = xlator_api.dumpops;
    return sw_translator.start(&graph->translator, NULL);
}

static int
stop_translator(void **state)
{
    sw_translator.stop(&graph->translator);
    test_graph_destroy(graph, graph->translator.private);
    g_async_queue_unref(child_calls);
    g_async_queue_unref(questions);
    g_async_queue_unref(results);
    return 0;
}

static void *
next(GAsyncQueue *queue)
{
    void *item = g_async_queue_timeout_pop(queue, PATIENCE_US);

    assert_non_null(item);
    return item;
}

static void
answer(call_frame_t *frame, bool has_xattr)
{
    STACK_UNWIND_STRICT(getxattr, frame, has_xattr ? 0 : -1, ENODATA, NULL, NULL);
}

/* In the table, so that it can be found by its gfid. */
static inode_t *
linked_inode(uint8_t number, ia_type_t type)
{
    SW_AUTO_INODE *inode = inode_new(graph->inodes);

    return inode_link(inode, NULL, NULL,
                      &(struct iatt){.ia_gfid = {0xaa, [15] = number}, .ia_type = type});
}

static void
look_up(inode_t *inode, const loc_t *loc, const char *const *xattrs)
{
    SW_AUTO_DICT *values = dict_new();

    for (; *xattrs; xattrs++)
        assert_int_equal(sw_dict_set(values, *xattrs, "1 7", 3), 0);
    inode_state_update(loc, inode, &(struct iatt){.ia_type = inode->ia_type}, values, false);
}

static int
on_truncate(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
            struct iatt *before, struct iatt *after, dict_t *xdata)
{
    STACK_DESTROY(frame->root);
    g_async_queue_push(results, GINT_TO_POINTER(1 + (result < 0 ? error : 0)));
    return 0;
}

static void
truncate_file(inode_t *inode)
{
    call_frame_t *frame = test_frame(graph);
    xlator_t *translator = &graph->translator;
    SW_AUTO_LOC loc = {0};

    sw_loc_of(inode, &loc);
    STACK_WIND(frame, on_truncate, translator, translator->fops->truncate, &loc, 0, NULL);
}

static char *
statedump(void)
{
    strfd_t *output = strfd_open();

    gf_proc_dump_xlator_private(&graph->translator, output);
    char *text = g_strndup(output->data, output->size);
    strfd_close(output);
    return text;
}

static void
a_lookup_says_whether_a_file_is_an_input(void **state)
{
    SW_AUTO_INODE *file = linked_inode(1, IA_IFREG);
    SW_AUTO_INODE *directory = linked_inode(2, IA_IFDIR);
    struct inode_state unseen = inode_state_get(file);

    assert_true(!unseen.input && unseen.stripe == 0 && !inode_state_is_fresh(&unseen));
    assert_memory_equal(&unseen.file, file->gfid, sizeof(uuid_t));
    look_up(file, NULL, (const char *[]){SW_SOURCE_XATTR, SW_EPOCH_XATTR, NULL});
    assert_true(inode_state_get(file).input);
    assert_int_equal(inode_state_get(file).epoch, 7);
    look_up(file, NULL, (const char *[]){SW_SOURCE_XATTR, SW_MODIFIED_XATTR, NULL});
    assert_false(inode_state_get(file).input);
    look_up(directory, NULL, (const char *[]){SW_INPUTS_XATTR, NULL});
    assert_true(inode_state_get(directory).input);
}

static void
a_stripe_file_follows_its_base_file_even_after_a_lookup_by_gfid(void **state)
{
    SW_AUTO_INODE *base = linked_inode(1, IA_IFREG);
    SW_AUTO_INODE *stripe = linked_inode(2, IA_IFREG);
    struct sw_dentry dentry;
    loc_t loc = {.name = dentry.name};

    sw_stripe_file_dentry(sw_gfid_from(base->gfid), 12, &dentry);
    look_up(stripe, &loc, (const char *[]){NULL});
    assert_int_equal(inode_state_get(stripe).stripe, 0); /* it was not in /.shard */
    gf_uuid_copy(loc.pargfid, dentry.parent.bytes);
    look_up(stripe, &loc, (const char *[]){NULL});
    look_up(stripe, NULL, (const char *[]){NULL});
    assert_int_equal(inode_state_get(stripe).stripe, 12);

    assert_true(sw_gfid_equal(inode_state_get(stripe).file, sw_gfid_from(base->gfid)));
    inode_state_set_input(base, true, sw_now_ns());
    assert_false(changes_need_no_report(stripe));
}

static void
a_patched_range_keeps_its_substitute_until_it_is_replaced_or_forgotten(void **state)
{
    SW_AUTO_INODE *file = linked_inode(1, IA_IFREG);
    SW_AUTO_INODE *first = linked_inode(2, IA_IFREG);
    SW_AUTO_INODE *second = linked_inode(3, IA_IFREG);

    inode_state_set_range(file, &(struct patched_range){first, 10, 20});
    struct patched_range range = inode_state_get_range(file);
    assert_true(range.substitute == first && range.from == 10 && range.to == 20);
    assert_int_equal(first->ref, 3);
    inode_unref(range.substitute);

    inode_state_set_range(file, &(struct patched_range){second});
    assert_true(first->ref == 1 && second->ref == 2);
    inode_state_forget(THIS, file);
    assert_int_equal(second->ref, 1);
}

static void
a_held_call_is_in_the_statedump_and_does_not_hold_up_another(void **state)
{
    SW_AUTO_INODE *slow = linked_inode(1, IA_IFREG);
    SW_AUTO_INODE *quick = linked_inode(2, IA_IFREG);
    const struct recovery *recovery = graph->translator.private;

    truncate_file(slow);
    call_frame_t *unanswered = next(questions);
    g_autofree char *held = statedump();

    truncate_file(quick);
    answer(next(questions), false);
    assert_int_equal(GPOINTER_TO_INT(next(results)), 1);
    assert_int_equal(g_async_queue_length(child_calls), 1);

    answer(unanswered, false);
    assert_int_equal(GPOINTER_TO_INT(next(results)), 1);
    sw_pool_wait_idle(recovery->pool);
    g_autofree char *idle = statedump();
    assert_non_null(strstr(held, "xlator.user.recovery.held_call.0"));
    assert_non_null(strstr(held, "TRUNCATE"));
    assert_non_null(strstr(held, "aa000000-0000-0000-0000-000000000001"));
    assert_non_null(strstr(held, WAITS_FOR_BRICKS));
    assert_null(strstr(idle, "held_call"));
}

static void
an_input_is_marked_as_modified_before_its_bytes_change(void **state)
{
    SW_AUTO_INODE *file = linked_inode(1, IA_IFREG);

    look_up(file, NULL, (const char *[]){SW_SOURCE_XATTR, NULL});
    truncate_file(file);
    answer(next(questions), true);  /* it has a source */
    answer(next(questions), false); /* and no mark yet */
    assert_string_equal(next(child_calls), "mark");
    assert_string_equal(next(child_calls), "truncate");
    assert_int_equal(GPOINTER_TO_INT(next(results)), 1);
    assert_false(inode_state_get(file).input);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start_translator, stop_translator)

int
main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_lookup_says_whether_a_file_is_an_input),
        TEST(a_stripe_file_follows_its_base_file_even_after_a_lookup_by_gfid),
        TEST(a_patched_range_keeps_its_substitute_until_it_is_replaced_or_forgotten),
        TEST(a_held_call_is_in_the_statedump_and_does_not_hold_up_another),
        TEST(an_input_is_marked_as_modified_before_its_bytes_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
