#include "daemons/staging/catch_up.h"

#include "daemons/staging/directories.h"
#include "daemons/staging/lookup.h"
#include "daemons/staging/publisher.h"
#include "daemons/staging/retention.h"

#define CLOCK_SLACK_NS                                                                             \
    (600 * SW_SECOND_NS) /* also for the time that a dead connection goes unseen */

/* Copies the traits if this node knows the variable. */
static bool
is_known(const struct key *key, struct traits *traits)
{
    LOCK_STAGED();
    const struct variable *variable = catalog_find(key);

    if (variable)
        *traits = variable->traits;
    return variable != NULL;
}

bool
catch_up_on_variable(const struct key *key)
{
    struct traits traits;

    return !is_known(key, &traits) || unless_gone(reload_variable(key, &traits)) == 0;
}

void
catch_up_on_deletion(const struct deletion *deletion)
{
    struct traits traits;

    g_mutex_lock(&staged.lock);
    stamp_observe(deletion->until_ns);
    catalog_forget(&deletion->key, deletion->first, deletion->last, deletion->until_ns, NULL);
    g_mutex_unlock(&staged.lock);

    /* What was put here after the whole variable's deletion makes it anew. */
    if (deletion->last == SPILLWAY_ALL_VERSIONS && is_known(&deletion->key, &traits)) {
        traits.writer = staged.node;
        (void)claim_variable(&deletion->key, &traits, false, &traits, NULL);
    }
}

static gboolean
mark_overlapped(gpointer version, gpointer same, gpointer unused)
{
    ((struct version *)version)->may_be_overlapped = true;
    return FALSE;
}

static GArray *
known_keys(void)
{
    GArray *keys = g_array_new(FALSE, FALSE, sizeof(struct key));

    LOCK_STAGED();
    g_autoptr(GList) variables = catalog_variables();
    for (const GList *item = variables; item; item = item->next)
        g_array_append_vals(keys, &((const struct variable *)item->data)->key, 1);
    return keys;
}

bool
catch_up_since(uint64_t since_ns)
{
    g_autoptr(GArray) deletions = deletions_since(sw_sub_sat(since_ns, CLOCK_SLACK_NS));
    bool is_done = deletions != NULL;

    for (guint i = 0; deletions && i < deletions->len; i++) {
        const struct deletion *deletion = &g_array_index(deletions, struct deletion, i);

        /* This node may have published the pieces again meanwhile. */
        LOCK_STAGED();
        stamp_observe(deletion->until_ns);
        catalog_forget(&deletion->key, deletion->first, deletion->last, deletion->until_ns,
                       publish_piece_removal);
    }

    g_autoptr(GArray) keys = known_keys();
    for (guint i = 0; is_done && i < keys->len; i++) {
        const struct key *key = &g_array_index(keys, struct key, i);

        is_done = catch_up_on_variable(key);
        LOCK_STAGED();
        const struct variable *variable = catalog_find(key);
        if (is_done && variable && variable->traits.writer != staged.node) {
            g_tree_foreach(variable->versions, mark_overlapped, NULL);
            retention_apply(variable);
        }
    }
    return is_done;
}
