#include "daemons/spillwayd/buffer/replay/out_of_order.h"

#include "lib/buffer/policy/checkpoint_names.h"

#define BATCH_SIZE 256

static int
show_file_now(struct tree *tree, struct sw_gfid gfid, enum action how, bool is_early)
{
    g_auto(file_view_t) view = {0};
    int rc = backlog_view_file(tree->backlog, gfid, BACKLOG_NOW, true, &view);
    uint64_t end = tree->backlog->next;
    int64_t size = rc < 0 ? rc : copy_prepare(tree, gfid, &view);

    if (size < 0 && size != -ENOENT)
        return (int)size;
    if (is_early ? backlog_has_renamed(tree->backlog, gfid, BACKLOG_NOW)
                 : backlog_first(tree->backlog, gfid) != NULL)
        return TREE_DEFERRED;
    for (guint i = 0; rc == 0 && size >= 0 && i < view.names->len; i++) {
        struct step step = {how, gfid, view.copy_id,
                            g_array_index(view.names, struct sw_dentry, i)};
        bool may_refer_to_files = how == ACTION_SHOW_IF_VACANT
                                      ? size <= SW_POINTER_MAX_BYTES
                                      : name_is_pointer(&step.dentry, (uint64_t)size);

        rc = is_early && may_refer_to_files ? TREE_DEFERRED : tree_apply(tree, &step, BACKLOG_NOW);
    }
    if (rc == 0)
        backlog_retire_object(tree->backlog, gfid, end);
    return rc;
}

int
out_of_order_show(struct tree *tree, struct sw_gfid gfid, enum action how)
{
    uint64_t end = tree->backlog->next;
    int rc = TREE_DEFERRED;

    if (backlog_has_renamed(tree->backlog, gfid, BACKLOG_NOW))
        return rc;
    if (!backlog_is_directory(tree->backlog, gfid))
        rc = show_file_now(tree, gfid, how, true);
    else if ((rc = tree_apply(tree, &(struct step){ACTION_MAKE_DIRECTORY, gfid}, BACKLOG_NOW)) == 0)
        backlog_retire_object(tree->backlog, gfid, end);
    return rc == -ESTALE || rc == -EAGAIN ? TREE_DEFERRED : rc;
}

/* A large new file is useful by itself, so it does not wait for ever for the rest of its job. */
void
out_of_order_show_overdue(struct tree *tree, uint64_t job, uint64_t before_ns)
{
    g_autoptr(GArray) overdue = g_array_new(FALSE, FALSE, sizeof(struct sw_gfid));

    for (GList *link = backlog_of_job(tree->backlog, job); link && overdue->len < BATCH_SIZE;
         link = link->next) {
        struct change *change = link->data;

        if (change->read_ns > before_ns)
            break;
        if (change->kind == SW_JOURNAL_COPY && change->old_copy_id == 0 && !change->was_offered)
            g_array_append_val(overdue, change->gfid);
        change->was_offered = true;
    }
    if (overdue->len > 0 && brick_view_sync(tree) < 0)
        return;
    for (guint i = 0; i < overdue->len; i++)
        (void)out_of_order_show(tree, g_array_index(overdue, struct sw_gfid, i),
                                ACTION_SHOW_IF_VACANT);
}

int
out_of_order_show_again(struct tree *tree, struct sw_gfid gfid)
{
    struct stat status;
    int rc = sw_brick_kind(tree->brick, gfid, &status);

    if (backlog_first(tree->backlog, gfid))
        return TREE_DEFERRED;
    if (rc == SW_KIND_DIRECTORY) {
        rc = tree_apply(tree, &(struct step){ACTION_MAKE_DIRECTORY, gfid}, BACKLOG_NOW);
        if (rc == TREE_DEFERRED && !backlog_first(tree->backlog, gfid))
            rc = tree_apply(tree, &(struct step){ACTION_MOVE_DIRECTORY, gfid}, BACKLOG_NOW);
    } else if (rc >= 0) {
        rc = show_file_now(tree, gfid, ACTION_SHOW, false);
    }
    return rc == -ESTALE ? 0 : rc; /* a removal has a journal entry of its own */
}

/* The backlog alone cannot tell: a point that was abandoned may have shown the file. */
static bool
was_never_shown(const struct tree *tree, struct sw_gfid gfid)
{
    const struct change *first_copy = backlog_first(tree->backlog, gfid);

    while (first_copy && first_copy->kind != SW_JOURNAL_COPY)
        first_copy = first_copy->next;
    if (!first_copy || first_copy->copy_id == 0 || first_copy->old_copy_id != 0)
        return false;
    for (struct change *change = backlog_first(tree->backlog, gfid); change;
         change = change->next) {
        if (change->dentry && name_may_show(tree, change->dentry, gfid))
            return false;
    }
    return true;
}

/* Returns whether the volume has deleted the file, and its PFS names have been removed. */
static bool
remove_deleted_file(struct tree *tree, struct sw_gfid gfid)
{
    g_auto(file_view_t) view = {0};
    int rc = backlog_view_file(tree->backlog, gfid, BACKLOG_NOW, false, &view);

    if (rc < 0 || !view.is_gone)
        return false;
    for (guint i = 0; rc == 0 && i < view.lost_names->len; i++)
        rc = tree_apply(
            tree,
            &(struct step){ACTION_HIDE, gfid,
                           .dentry = g_array_index(view.lost_names, struct sw_dentry, i)},
            BACKLOG_NOW);
    if (rc == 0)
        backlog_retire_object(tree->backlog, gfid, UINT64_MAX);
    return rc == 0;
}

/* A file that a rename has replaced stays, or the PFS would have no file under that name. */
void
out_of_order_free_space(struct tree *tree, uint64_t job, uint64_t count)
{
    g_autoptr(GArray) unshown = g_array_new(FALSE, FALSE, sizeof(struct sw_gfid));
    g_autoptr(GArray) shown = g_array_new(FALSE, FALSE, sizeof(struct sw_gfid));
    bool freed = false;

    for (const GList *link = backlog_of_job(tree->backlog, job); link; link = link->next) {
        const struct change *change = link->data;

        if (!change->dentry || !change->existed || change->is_directory || change->copy_id == 0)
            continue;
        if (was_never_shown(tree, change->gfid))
            g_array_append_val(unshown, change->gfid);
        else if (!change->is_replaced && !change->next)
            g_array_append_val(shown, change->gfid);
    }
    for (guint i = 0; i < unshown->len; i++) {
        struct sw_gfid gfid = g_array_index(unshown, struct sw_gfid, i);

        freed = (backlog_first(tree->backlog, gfid) && remove_deleted_file(tree, gfid)) || freed;
    }
    for (guint i = 0; !freed && count > 0 && i < shown->len; i++)
        count -= remove_deleted_file(tree, g_array_index(shown, struct sw_gfid, i));
}
