#include "xlators/recovery/inode_state.h"

/*
 * How long `input` is trusted, since another client may record a source. The coordinator inspects a
 * new input again once this has passed.
 */
#define FRESH_NS SW_SECOND_NS

struct context {
    struct inode_state state;
    struct patched_range range;
    bool has_partial_layout;
};

/* Takes the inode's lock. If memory runs out it returns `spare`, and changes are lost. */
static struct context *
lock_context(inode_t *inode, struct context *spare)
{
    uint64_t value = 0;

    *spare = (struct context){.state.file = sw_gfid_from(inode->gfid)};
    LOCK(&inode->lock);
    if (__inode_ctx_get0(inode, THIS, &value) == 0)
        return (struct context *)(uintptr_t)value;

    struct context *context = sw_allocate(THIS, sw_mt_file, sizeof(*context));
    value = (uintptr_t)context;
    if (context && __inode_ctx_set0(inode, THIS, &value) == 0)
        return memcpy(context, spare, sizeof(*spare));
    GF_FREE(context);
    return spare;
}

struct inode_state
inode_state_get(inode_t *inode)
{
    struct context spare;
    struct inode_state state = lock_context(inode, &spare)->state;

    UNLOCK(&inode->lock);
    if (state.stripe == 0)
        state.file = sw_gfid_from(inode->gfid);
    return state;
}

struct inode_state
inode_state_get_by_gfid(inode_table_t *table, struct sw_gfid file)
{
    SW_AUTO_INODE *inode = inode_find(table, file.bytes);

    return inode ? inode_state_get(inode) : (struct inode_state){file};
}

bool
inode_state_belongs_to_input(inode_t *inode)
{
    struct inode_state state = inode_state_get(inode);

    return IA_ISREG(inode->ia_type) &&
           (state.stripe > 0 ? inode_state_get_by_gfid(inode->table, state.file) : state).input;
}

bool
inode_state_is_fresh(const struct inode_state *state)
{
    return state->checked_ns && sw_now_ns() - state->checked_ns < FRESH_NS;
}

bool
inode_state_parse_stripe(const loc_t *loc, struct sw_gfid *file, uint64_t *stripe)
{
    const unsigned char *parent = loc->parent ? loc->parent->gfid : loc->pargfid;

    *stripe = loc->name && sw_gfid_equal(sw_gfid_from(parent), sw_shard_directory)
                  ? sw_stripe_file_parse(loc->name, file)
                  : 0;
    return *stripe > 0;
}

void
inode_state_dentry(inode_t *inode, struct sw_dentry *dentry)
{
    SW_AUTO_INODE *parent = inode_parent(inode, NULL, NULL);
    char *path = NULL;

    *dentry = (struct sw_dentry){0};
    if (parent && inode_path(inode, NULL, &path) >= 0 && strchr(path, '/'))
        (void)sw_dentry_set(dentry, sw_gfid_from(parent->gfid), strrchr(path, '/') + 1);
    GF_FREE(path);
}

void
inode_state_update(const loc_t *loc, inode_t *inode, const struct iatt *stat, dict_t *xattrs,
                   bool lost)
{
    struct inode_state noted = {.lost = lost,
                                .input = IA_ISDIR(stat->ia_type)
                                             ? sw_dict_has(xattrs, SW_INPUTS_XATTR)
                                             : sw_is_input(xattrs),
                                .epoch = sw_epoch_of(xattrs),
                                .checked_ns = sw_now_ns()};
    bool named = loc && inode_state_parse_stripe(loc, &noted.file, &noted.stripe);
    struct context spare;
    struct inode_state *state = &lock_context(inode, &spare)->state;

    if (!named) {
        noted.file = state->file;
        noted.stripe = state->stripe;
    }
    *state = noted;
    UNLOCK(&inode->lock);
}

void
inode_state_update_from(const struct sw_lookup_result *found)
{
    inode_state_update(NULL, found->inode, &found->stat, found->xattrs,
                       sw_dict_has(found->xattrs, SW_UNFINISHED_XATTR));
}

void
inode_state_set_input(inode_t *inode, bool input, uint64_t checked_ns)
{
    struct context spare;
    struct inode_state *state = &lock_context(inode, &spare)->state;

    state->input = input;
    state->checked_ns = checked_ns;
    UNLOCK(&inode->lock);
}

void
inode_state_set_lost(inode_t *inode, bool lost, bool is_hole)
{
    struct context spare;
    struct inode_state *state = &lock_context(inode, &spare)->state;

    state->lost = lost;
    state->is_hole = is_hole;
    UNLOCK(&inode->lock);
}

bool
inode_state_has_partial_layout(inode_t *inode)
{
    struct context spare;
    bool is_partial = lock_context(inode, &spare)->has_partial_layout;

    UNLOCK(&inode->lock);
    return is_partial;
}

void
inode_state_set_partial_layout(inode_t *inode, bool is_partial)
{
    struct context spare;

    lock_context(inode, &spare)->has_partial_layout = is_partial;
    UNLOCK(&inode->lock);
}

/*
 * inode_ref takes the inode table's lock, which must not be taken under an inode's. So the
 * translator's lock keeps the substitute alive until it has been referenced.
 */
struct patched_range
inode_state_get_range(inode_t *inode)
{
    struct recovery *recovery = THIS->private;
    struct context spare;

    SW_LOCK_SCOPE(&recovery->lock);
    struct patched_range range = lock_context(inode, &spare)->range;
    UNLOCK(&inode->lock);
    if (range.substitute)
        inode_ref(range.substitute);
    return range;
}

void
inode_state_set_range(inode_t *inode, const struct patched_range *range)
{
    struct recovery *recovery = THIS->private;
    struct context spare;

    if (range->substitute)
        inode_ref(range->substitute);
    pthread_mutex_lock(&recovery->lock);
    struct context *context = lock_context(inode, &spare);
    inode_t *unused = context == &spare ? range->substitute : context->range.substitute;
    context->range = *range;
    UNLOCK(&inode->lock);
    pthread_mutex_unlock(&recovery->lock);
    sw_inode_put(&unused);
}

int
inode_state_forget(xlator_t *this, inode_t *inode)
{
    uint64_t value = 0;

    if (inode_ctx_del(inode, this, &value) == 0 && value) {
        struct context *context = (struct context *)(uintptr_t)value;

        /* A table that is being destroyed frees its inodes in any order. */
        if (!inode->table->cleanup_started)
            sw_inode_put(&context->range.substitute);
        GF_FREE(context);
    }
    return 0;
}

bool
inode_state_is_on_brick(struct task *task, inode_t *inode)
{
    SW_AUTO_LOOKUP found = {0};

    if (sw_sync_lookup_even_unlinked(&task->volume, sw_gfid_from(inode->gfid), &found) < 0)
        return false;
    inode_state_update_from(&found);
    return !sw_dict_has(found.xattrs, SW_UNFINISHED_XATTR);
}

bool
inode_state_has_inputs(struct task *task, inode_t *directory)
{
    SW_AUTO_LOOKUP found = {0};

    if (sw_sync_lookup(&task->volume, sw_gfid_from(directory->gfid), &found) == 0)
        inode_state_update_from(&found);
    return inode_state_get(directory).input;
}

bool
inode_state_may_be_input(struct task *task, struct sw_gfid file)
{
    SW_AUTO_INODE *inode = inode_find(task->volume.table, file.bytes);
    if (!inode)
        return !health_is_intact(task->recovery);

    struct inode_state state = inode_state_get(inode);
    if (state.input || inode_state_is_fresh(&state))
        return state.input;
    if (inode_state_is_on_brick(task, inode))
        return inode_state_get(inode).input;
    SW_AUTO_INODE *parent = inode_parent(inode, NULL, NULL);
    return parent ? inode_state_has_inputs(task, parent) : !health_is_intact(task->recovery);
}
