/*
 * A translator in a unit test: Gluster's real context, frames and inodes, with the translator that
 * the test links on top of a child whose operations the test supplies.
 */
#ifndef SW_TESTS_UNIT_TRANSLATOR_H
#define SW_TESTS_UNIT_TRANSLATOR_H

#include "xlators/common/translator.h"

#include "tests/unit/unit.h"

#include <glib/gstdio.h>

struct test_graph {
    glusterfs_graph_t graph;
    xlator_t caller;
    xlator_t translator;
    xlator_t child;
    xlator_list_t link;
    inode_table_t *inodes;
    struct sw_brick_identity brick; /* an empty temporary directory */
};

static inline glusterfs_ctx_t *
test_context(void)
{
    static glusterfs_ctx_t *context;

    if (context)
        return context;
    context = glusterfs_ctx_new();
    assert_int_equal(glusterfs_globals_init(context), 0);
    THIS->ctx = context;
    context->mem_acct_enable = false;
    context->log.loglevel = GF_LOG_NONE;
    context->iobuf_pool = iobuf_pool_new();
    context->pool = calloc(1, sizeof(call_pool_t));
    INIT_LIST_HEAD(&context->pool->all_frames);
    LOCK_INIT(&context->pool->lock);
    context->pool->frame_mem_pool = mem_pool_new(call_frame_t, 64);
    context->pool->stack_mem_pool = mem_pool_new(call_stack_t, 64);
    context->stub_mem_pool = mem_pool_new(call_stub_t, 64);
    context->dict_pool = mem_pool_new(dict_t, 64);
    context->dict_pair_pool = mem_pool_new(data_pair_t, 64);
    context->dict_data_pool = mem_pool_new(data_t, 64);
    return context;
}

/*
 * Gives the translator zeroed state with its options' values, and makes it THIS. `options` is keys
 * and values by turns, and then NULL. The caller then starts all of it, or the part under test.
 */
static inline struct test_graph *
test_graph_create(struct xlator_fops *child_fops, const char *const *options)
{
    static struct xlator_cbks no_callbacks;
    glusterfs_ctx_t *context = test_context();
    struct test_graph *test = g_new0(struct test_graph, 1);
    xlator_t *all[] = {&test->caller, &test->translator, &test->child};
    g_autofree char *directory = g_dir_make_tmp("spillway-XXXXXX", NULL);
    g_autofree char *handles = g_build_filename(directory, ".glusterfs", NULL);

    assert_int_equal(g_mkdir(handles, 0700), 0);
    test->brick = (struct sw_brick_identity){.volume = "test", .id = 1};
    g_strlcpy(test->brick.path, directory, sizeof(test->brick.path));
    test->graph = (glusterfs_graph_t){.first = all[0], .top = all[0], .xl_count = 3};
    for (int i = 0; i < 3; i++)
        *all[i] = (xlator_t){.name = "test",
                             .type = "test",
                             .ctx = context,
                             .graph = &test->graph,
                             .cbks = &no_callbacks,
                             .xl_id = (uint32_t)i + 1};
    test->link.xlator = &test->child;
    test->child.fops = child_fops;
    test->translator.children = &test->link;
    test->translator.fops = sw_translator.fops;
    test->translator.cbks = sw_translator.cbks;
    test->translator.private = g_malloc0(sw_translator.state_bytes);
    THIS = &test->translator;
    test->translator.options = dict_new();
    for (; options && *options; options += 2)
        assert_int_equal(dict_set_str(THIS->options, (char *)options[0], (char *)options[1]), 0);
    sw_options_store(THIS, sw_translator.options, THIS->options, true);
    test->inodes = inode_table_new(0, &test->caller, 0, 0);
    return test;
}

/* `state` is what this->private was: a translator's stop may have cleared that. */
static inline void
test_graph_destroy(struct test_graph *test, void *state)
{
    const char *command[] = {"rm", "-rf", test->brick.path, NULL};

    inode_table_destroy(test->inodes);
    dict_unref(test->translator.options);
    assert_true(g_spawn_sync(NULL, (char **)command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL,
                             NULL, NULL, NULL));
    THIS = &global_xlator;
    g_free(state);
    g_free(test);
}

/* For STACK_WIND to &test->translator. The callback ends it with STACK_DESTROY(frame->root). */
static inline call_frame_t *
test_frame(struct test_graph *test)
{
    return create_frame(&test->caller, test->caller.ctx->pool);
}

/* A regular file whose gfid ends in the number. The caller has a reference. */
static inline inode_t *
test_inode(struct test_graph *test, uint8_t number)
{
    inode_t *inode = inode_new(test->inodes);

    inode->ia_type = IA_IFREG;
    inode->gfid[0] = 0xaa;
    inode->gfid[15] = number;
    return inode;
}

#endif
