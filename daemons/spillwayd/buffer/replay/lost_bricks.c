#include "daemons/spillwayd/buffer/replay/lost_bricks.h"

#include "daemons/spillwayd/buffer/replay/garbage.h"

static char *
path_of(const struct tree *tree)
{
    return g_build_filename(tree->brick, SW_BRICK_STATE, "members", NULL);
}

static GArray *
load(const struct tree *tree)
{
    g_autofree char *path = path_of(tree);
    g_autofree char *text = NULL;
    GArray *ids = g_file_get_contents(path, &text, NULL, NULL) ? point_members_parse(text) : NULL;

    return ids ?: g_array_new(FALSE, TRUE, sizeof(uint64_t));
}

static void
save(const struct tree *tree, const GArray *ids)
{
    g_autofree char *text = point_members_format(ids);
    g_autofree char *path = path_of(tree);

    (void)g_file_set_contents(path, text, -1, NULL);
}

/* Whether a replica set that was known has none of its bricks left. */
static bool
has_lost_set(const GArray *before, const GArray *present, unsigned replica_count)
{
    for (guint first = 0; first + replica_count <= present->len; first += replica_count) {
        bool was_known = false;
        bool remains = false;

        for (guint i = first; i < first + replica_count; i++) {
            uint64_t id = g_array_index(before, uint64_t, i);

            was_known = was_known || id != 0;
            remains = remains || (id != 0 && id == g_array_index(present, uint64_t, i));
        }
        if (was_known && !remains)
            return true;
    }
    return false;
}

/* Drops the fingerprint of the copy that the PFS shows: the oldest that the changes name. */
static int
release(struct tree *tree, struct sw_gfid gfid)
{
    const struct change *first = backlog_first(tree->backlog, gfid);
    bool is_directory = backlog_is_directory(tree->backlog, gfid);

    if (first->kind == SW_JOURNAL_COPY && first->old_copy_id != 0)
        garbage_forget_fingerprint(tree, gfid, first->old_copy_id);
    for (const struct change *change = first; change; change = change->next) {
        if (!change->dentry || !change->existed)
            continue;
        if (is_directory)
            return first->kind == SW_JOURNAL_DIRECTORY && !first->existed
                       ? 0
                       : tree_apply(tree, &(struct step){ACTION_RELEASE_DIRECTORY, gfid},
                                    BACKLOG_NOW);
        if (first->kind == SW_JOURNAL_NAME)
            garbage_forget_fingerprint(tree, gfid, first->copy_id);
    }
    return 0;
}

static int
release_all(struct tree *tree)
{
    g_autoptr(GList) gfids = g_hash_table_get_keys(tree->backlog->objects);
    int rc = 0;

    g_warning("%s: another brick has lost its data, so the PFS keeps what %u waiting changes would "
              "have removed or replaced. Run `spillway restore`",
              tree->brick, g_hash_table_size(tree->backlog->objects));
    for (const GList *link = gfids; rc == 0 && link; link = link->next)
        rc = release(tree, *(struct sw_gfid *)link->data);
    return rc < 0 ? rc : tree_sync(tree);
}

int
lost_bricks_check(GArray **ids, struct tree *tree, const struct peer_list *peers, int pfs_error)
{
    const struct volume_topology *topology =
        &tree->owner->topology; /* only this thread changes it */
    g_autoptr(GArray) present = g_array_copy(peers->members);

    /* After add-brick or remove-brick, positions differ, and Gluster has moved the files. */
    const GArray *before = *ids = *ids ? *ids : load(tree);
    bool is_comparable = before->len == present->len;
    if (is_comparable && has_lost_set(before, present, topology->replica_count) &&
        g_hash_table_size(tree->backlog->objects) > 0) {
        int rc = pfs_error < 0 ? pfs_error : release_all(tree);
        if (rc < 0)
            return rc;
    }
    for (guint i = 0; is_comparable && i < present->len; i++) {
        if (g_array_index(present, uint64_t, i) == 0)
            g_array_index(present, uint64_t, i) = g_array_index(before, uint64_t, i);
    }
    if (is_comparable && memcmp(before->data, present->data, present->len * sizeof(uint64_t)) == 0)
        return 0;
    save(tree, present);
    g_array_unref(*ids);
    *ids = g_steal_pointer(&present);
    return 0;
}
