#include "xlators/recovery/inode_state.h"

/* Another client may record a source. The coordinator looks at a new input again after this. */
#define FRESH_NS SW_SECOND_NS

struct context {
    struct node node;
    struct window window;
};

/* Takes the inode's lock. Without memory, changes go to the spare. */
static struct context *
lock_context(inode_t *inode, struct context *spare)
{
    uint64_t value = 0;

    *spare = (struct context){.node.file = sw_gfid_from(inode->gfid)};
    LOCK(&inode->lock);
    if (__inode_ctx_get0(inode, THIS, &value) == 0)
        return (struct context *)(uintptr_t)value;

    struct context *context = malloc(sizeof(*context));
    value = (uintptr_t)context;
    if (context && __inode_ctx_set0(inode, THIS, &value) == 0)
        return memcpy(context, spare, sizeof(*spare));
    free(context);
    return spare;
}

struct node
node_of(inode_t *inode)
{
    struct context spare;
    struct node node = lock_context(inode, &spare)->node;

    UNLOCK(&inode->lock);
    if (node.piece == 0)
        node.file = sw_gfid_from(inode->gfid);
    return node;
}

struct node
node_of_file(inode_table_t *table, struct sw_gfid file)
{
    SW_AUTO_INODE *inode = inode_find(table, file.bytes);

    return inode ? node_of(inode) : (struct node){file};
}

bool
node_is_fresh(const struct node *node)
{
    return node->checked_ns && sw_now_ns() - node->checked_ns < FRESH_NS;
}

bool
node_parse_piece(const loc_t *loc, struct sw_gfid *file, uint64_t *piece)
{
    const unsigned char *parent = loc->parent ? loc->parent->gfid : loc->pargfid;
    const char *rest = loc->name && sw_gfid_equal(sw_gfid_from(parent), sw_shard_directory)
                           ? sw_gfid_parse(loc->name, file)
                           : NULL;

    *piece = rest && *rest == '.' ? strtoull(rest + 1, NULL, 10) : 0;
    return *piece > 0;
}

void
node_place(inode_t *inode, struct sw_dentry *place)
{
    SW_AUTO_INODE *parent = inode_parent(inode, NULL, NULL);
    char *path = NULL;

    *place = (struct sw_dentry){0};
    if (parent && inode_path(inode, NULL, &path) >= 0 && strchr(path, '/'))
        (void)sw_dentry_set(place, sw_gfid_from(parent->gfid), strrchr(path, '/') + 1);
    GF_FREE(path);
}

void
node_note(const loc_t *loc, inode_t *inode, const struct iatt *stat, dict_t *xattrs, bool lost)
{
    struct node noted = {.lost = lost,
                         .input = IA_ISDIR(stat->ia_type) ? sw_dict_has(xattrs, SW_INPUTS_XATTR)
                                                          : sw_is_input(xattrs),
                         .epoch = sw_epoch_of(xattrs),
                         .checked_ns = sw_now_ns()};
    bool named = loc && node_parse_piece(loc, &noted.file, &noted.piece);
    struct context spare;
    struct node *node = &lock_context(inode, &spare)->node;

    if (!named) {
        noted.file = node->file;
        noted.piece = node->piece;
    }
    *node = noted;
    UNLOCK(&inode->lock);
}

void
node_note_found(const struct sw_found *found)
{
    node_note(NULL, found->inode, &found->stat, found->xattrs,
              sw_dict_has(found->xattrs, SW_UNFINISHED_XATTR));
}

void
node_set_input(inode_t *inode, bool input, uint64_t checked_ns)
{
    struct context spare;
    struct node *node = &lock_context(inode, &spare)->node;

    node->input = input;
    node->checked_ns = checked_ns;
    UNLOCK(&inode->lock);
}

void
node_set_lost(inode_t *inode, bool lost, bool phantom)
{
    struct context spare;
    struct node *node = &lock_context(inode, &spare)->node;

    node->lost = lost;
    node->phantom = phantom;
    UNLOCK(&inode->lock);
}

/* The table's lock comes before an inode's, so references change under the translator's instead. */
struct window
node_window(inode_t *inode)
{
    struct recovery *recovery = THIS->private;
    struct context spare;

    pthread_mutex_lock(&recovery->lock);
    struct window window = lock_context(inode, &spare)->window;
    UNLOCK(&inode->lock);
    if (window.holder)
        inode_ref(window.holder);
    pthread_mutex_unlock(&recovery->lock);
    return window;
}

void
node_set_window(inode_t *inode, const struct window *window)
{
    struct recovery *recovery = THIS->private;
    struct context spare;

    if (window->holder)
        inode_ref(window->holder);
    pthread_mutex_lock(&recovery->lock);
    struct context *context = lock_context(inode, &spare);
    inode_t *unused = context == &spare ? window->holder : context->window.holder;
    context->window = *window;
    UNLOCK(&inode->lock);
    pthread_mutex_unlock(&recovery->lock);
    sw_inode_put(&unused);
}

int
node_forget(xlator_t *this, inode_t *inode)
{
    uint64_t value = 0;

    if (inode_ctx_del(inode, this, &value) == 0 && value) {
        struct context *context = (struct context *)(uintptr_t)value;

        /* A table that is being destroyed frees its inodes in any order. */
        if (!inode->table->cleanup_started)
            sw_inode_put(&context->window.holder);
        free(context);
    }
    return 0;
}

bool
node_is_home(const struct task *task, inode_t *inode)
{
    SW_AUTO_FOUND found = {0};

    if (sw_find_even_unlinked(&task->volume, sw_gfid_from(inode->gfid), &found) < 0)
        return false;
    node_note_found(&found);
    return !sw_dict_has(found.xattrs, SW_UNFINISHED_XATTR);
}

bool
node_has_inputs(const struct task *task, inode_t *directory)
{
    SW_AUTO_FOUND found = {0};

    if (sw_find(&task->volume, sw_gfid_from(directory->gfid), &found) == 0)
        node_note_found(&found);
    return node_of(directory).input;
}

bool
node_may_be_input(const struct task *task, struct sw_gfid file)
{
    SW_AUTO_INODE *inode = inode_find(task->volume.table, file.bytes);
    if (!inode)
        return !census_is_settled(task->recovery);

    struct node node = node_of(inode);
    if (node.input || node_is_fresh(&node))
        return node.input;
    if (node_is_home(task, inode))
        return node_of(inode).input;
    SW_AUTO_INODE *parent = inode_parent(inode, NULL, NULL);
    return parent ? node_has_inputs(task, parent) : !census_is_settled(task->recovery);
}
