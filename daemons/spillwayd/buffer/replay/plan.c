#include "daemons/spillwayd/buffer/replay/plan.h"

#include "daemons/spillwayd/buffer/index.h"
#include "lib/buffer/policy/checkpoint_names.h"
#include "lib/program/foreach.h"

struct plan {
    struct tree *tree;
    struct backlog *backlog;
    uint64_t job;
    uint64_t time_ns;
    uint64_t end;    /* of the journal. Later entries are for the next point, whatever their time */
    GArray *objects; /* gfids, in the order of their last changes */
    guint planned;   /* of those */
    GHashTable *vacated;   /* the dentries that objects have left, as text */
    GHashTable *moving;    /* directory -> the result of is_moving */
    GHashTable *emptied;   /* directories that files leave */
    GHashTable *held_back; /* objects whose changes stay in the backlog */
    GArray *steps[PHASE_DONE];
    guint applied[PHASE_DONE];
};

static bool
is_by_time(const struct plan *plan, const struct change *change)
{
    return change->time_ns <= plan->time_ns && change->sequence < plan->end;
}

static bool
is_in_plan(const struct plan *plan, const struct change *change)
{
    return change->job == plan->job && is_by_time(plan, change);
}

static char *
dentry_text(const struct sw_dentry *dentry)
{
    char *text = g_malloc(SW_DENTRY_TEXT_SIZE);

    sw_dentry_format(dentry, text);
    return text;
}

struct plan *
plan_create(struct tree *tree, uint64_t job, uint64_t time_ns)
{
    const struct job_changes *changes = g_hash_table_lookup(tree->backlog->jobs, &job);
    g_autoptr(GHashTable) seen = gfid_set_new();
    struct plan *plan = g_new(struct plan, 1);

    *plan = (struct plan){tree,
                          tree->backlog,
                          job,
                          time_ns,
                          tree->backlog->next,
                          g_array_new(FALSE, FALSE, sizeof(struct sw_gfid)),
                          .vacated = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                          .moving = gfid_set_new(),
                          .emptied = gfid_set_new(),
                          .held_back = gfid_set_new()};
    for (size_t i = 0; i < PHASE_DONE; i++)
        plan->steps[i] = g_array_new(FALSE, FALSE, sizeof(struct step));

    for (const GList *link = changes ? changes->changes.tail : NULL; link; link = link->prev) {
        const struct change *change = link->data;

        if (!is_in_plan(plan, change))
            continue;
        if (change->dentry && change->existed)
            g_hash_table_add(plan->vacated, dentry_text(change->dentry));
        if (!g_hash_table_contains(seen, &change->gfid))
            g_array_append_val(plan->objects, change->gfid);
        gfid_set_add(seen, change->gfid);
    }
    return plan;
}

void
plan_free(struct plan *plan)
{
    for (size_t i = 0; i < PHASE_DONE; i++)
        g_array_unref(plan->steps[i]);
    g_array_unref(plan->objects);
    g_hash_table_unref(plan->vacated);
    g_hash_table_unref(plan->moving);
    g_hash_table_unref(plan->emptied);
    g_hash_table_unref(plan->held_back);
    g_free(plan);
}

/* Keeps the object's changes in the backlog, for the next point. */
static void
hold_back(struct plan *plan, struct sw_gfid gfid, int error)
{
    gfid_set_add(plan->held_back, gfid);
    for (struct change *change = backlog_first(plan->backlog, gfid); change;
         change = change->next) {
        if (is_in_plan(plan, change))
            backlog_set_error(plan->backlog, change, error == -ESTALE ? 0 : error);
    }
}

static void
add_step(struct plan *plan, enum phase phase, struct step step)
{
    g_array_append_val(plan->steps[phase], step);
}

/* Whether the directory, or one above it, gets its final name only in PHASE_MOVES. */
static bool
is_moving(struct plan *plan, struct sw_gfid directory, unsigned depth)
{
    struct sw_dentry dentry;
    gpointer known;

    if (g_hash_table_size(plan->vacated) == 0 || sw_gfid_equal(directory, sw_root_gfid))
        return false;
    if (g_hash_table_lookup_extended(plan->moving, &directory, NULL, &known))
        return known != NULL;
    if (depth > SW_MAX_DEPTH ||
        backlog_view_directory(plan->backlog, directory, plan->time_ns, &dentry) < 0)
        return false;

    g_autofree char *text = dentry_text(&dentry);
    bool moves =
        backlog_has_renamed(plan->backlog, directory, plan->time_ns) ||
        (backlog_first(plan->backlog, directory) && g_hash_table_contains(plan->vacated, text)) ||
        is_moving(plan, dentry.parent, depth + 1);
    g_hash_table_insert(plan->moving, g_memdup2(&directory, sizeof(directory)),
                        GINT_TO_POINTER(moves));
    return moves;
}

/*
 * A file that has moved to another job keeps its old name until it has the new one. The job that
 * made its last change of name never waits, or two jobs could wait for each other.
 */
static bool
waits_for_other_job(const struct plan *plan, struct sw_gfid gfid)
{
    bool has_earlier = false;
    bool waits = false;
    uint64_t last_job = plan->job;

    for (struct change *change = backlog_first(plan->backlog, gfid); change;
         change = change->next) {
        if (!change->dentry)
            continue;
        waits = waits || (is_in_plan(plan, change) && change->existed && has_earlier);
        has_earlier = has_earlier || (change->job != plan->job && !change->existed);
        last_job = change->job;
    }
    return waits && last_job != plan->job;
}

static int
plan_file(struct plan *plan, struct sw_gfid gfid)
{
    struct progress *progress = backlog_progress(plan->backlog, gfid);
    if (!progress)
        return 0; /* it has been shown early */

    g_auto(file_view_t) view = {0};
    *progress = (struct progress){sw_max(progress->time_ns, plan->time_ns), plan};
    int rc = backlog_view_file(plan->backlog, gfid, progress->time_ns, false, &view);
    int64_t size = rc < 0 ? rc : copy_prepare(plan->tree, gfid, &view);

    if (size < 0 && size != -ENOENT)
        return (int)size;
    for (guint i = 0; size >= 0 && i < view.names->len; i++) {
        const struct sw_dentry *dentry = &g_array_index(view.names, struct sw_dentry, i);
        enum phase phase = size > SW_POINTER_MAX_BYTES || is_moving(plan, dentry->parent, 0)
                               ? PHASE_DATA
                           : name_is_pointer(dentry, (uint64_t)size) ? PHASE_POINTERS
                                                                     : PHASE_SMALL_FILES;

        add_step(plan, phase,
                 (struct step){ACTION_SHOW, gfid, view.copy_id, *dentry,
                               view.has_new_copy || phase == PHASE_POINTERS});
    }
    if (view.names->len == 0 && waits_for_other_job(plan, gfid))
        hold_back(plan, gfid, 0);
    SW_FOREACH_ELEMENT (const struct sw_dentry, dentry, view.lost_names) {
        add_step(plan, PHASE_REMOVALS, (struct step){ACTION_HIDE, gfid, .dentry = *dentry});
        gfid_set_add(plan->emptied, dentry->parent);
    }
    return 0;
}

static int
plan_directory(struct plan *plan, struct sw_gfid gfid)
{
    struct step removal = {ACTION_REMOVE_DIRECTORY, gfid};
    struct sw_dentry dentry;
    int rc = sw_gfid_equal(gfid, sw_root_gfid)
                 ? 0
                 : backlog_view_directory(plan->backlog, gfid, plan->time_ns, &dentry);

    if (rc == 0)
        add_step(plan, PHASE_DATA, (struct step){ACTION_MAKE_DIRECTORY, gfid});
    if (rc != -ENOENT)
        return rc;
    for (struct change *change = backlog_first(plan->backlog, gfid); change;
         change = change->next) {
        if (change->dentry && change->existed && !removal.dentry.name[0])
            removal.dentry = *change->dentry;
        if (change->keep)
            removal.action = ACTION_RELEASE_DIRECTORY;
    }
    add_step(plan, PHASE_DIRECTORY_REMOVALS, removal);
    return 0;
}

/*
 * Removes a directory that another job has deleted, but that this job's files kept on the PFS. That
 * job's attempt may come at any time until they are gone, so this is decided only then.
 */
static void
plan_emptied(gpointer key, gpointer unused, gpointer context)
{
    struct plan *plan = context;
    struct sw_gfid directory = *(struct sw_gfid *)key;
    struct sw_dentry dentry;

    if (sw_gfid_equal(directory, sw_root_gfid) ||
        backlog_view_directory(plan->backlog, directory, BACKLOG_NOW, &dentry) != -ENOENT)
        return;
    for (struct change *change = backlog_first(plan->backlog, directory); change;
         change = change->next) {
        if (change->job == plan->job && change->existed)
            return;
    }
    add_step(plan, PHASE_DIRECTORY_REMOVALS, (struct step){ACTION_REMOVE_DIRECTORY, directory});
}

int
plan_build(struct plan *plan, uint64_t deadline_ns)
{
    for (; plan->planned < plan->objects->len; plan->planned++) {
        struct sw_gfid gfid =
            g_array_index(plan->objects, struct sw_gfid, plan->objects->len - 1 - plan->planned);

        if (sw_now_ns() > deadline_ns)
            return PLAN_UNFINISHED;
        int rc =
            (backlog_is_directory(plan->backlog, gfid) ? plan_directory : plan_file)(plan, gfid);
        if (rc < 0) {
            hold_back(plan, gfid, rc == -EAGAIN ? 0 : rc);
            return rc;
        }
    }
    return 0;
}

enum phase
plan_next_phase(const struct plan *plan)
{
    enum phase phase = PHASE_DATA;

    while (phase < PHASE_DONE && plan->applied[phase] == plan->steps[phase]->len)
        phase++;
    return phase;
}

/* Returns whether the step is still to be taken, and gives it the file's copy at that time. */
static int
check_again(const struct plan *plan, struct step *step, uint64_t time_ns)
{
    g_auto(file_view_t) view = {0};
    int rc = backlog_view_file(plan->backlog, step->gfid, time_ns, true, &view);
    int64_t size = rc < 0 ? rc : copy_prepare(plan->tree, step->gfid, &view);
    const GArray *names = step->action == ACTION_HIDE ? view.lost_names : view.names;

    if (size < 0 && size != -ENOENT)
        return (int)size;
    step->copy_id = view.copy_id;
    SW_FOREACH_ELEMENT (const struct sw_dentry, dentry, names) {
        if (sw_dentry_equal(dentry, &step->dentry))
            return brick_view_sync(plan->tree) ?: true;
    }
    return false;
}

/* The PFS must never go back behind what another job's point, or a command, has shown of a file. */
static int
apply_to_file(struct plan *plan, struct step *step)
{
    struct progress *progress = backlog_progress(plan->backlog, step->gfid);

    if (!progress ||
        (step->action == ACTION_HIDE && g_hash_table_contains(plan->held_back, &step->gfid)))
        return 0;
    progress->plan = progress->plan == plan ? plan : NULL;

    int rc = progress->plan ? true : check_again(plan, step, progress->time_ns);
    return rc > 0 ? tree_apply(plan->tree, step, progress->time_ns) : rc;
}

int
plan_apply(struct plan *plan, uint64_t deadline_ns)
{
    enum phase phase = plan_next_phase(plan);
    const GArray *steps = plan->steps[phase];
    int failure = 0;

    while (plan->applied[phase] < steps->len && (failure < 0 || sw_now_ns() <= deadline_ns)) {
        guint index = plan->applied[phase]++;
        /* Moves go in reverse, so that a directory can be exchanged with the one it replaces. */
        struct step step = g_array_index(steps, struct step,
                                         phase == PHASE_MOVES ? steps->len - 1 - index : index);

        int rc = step.action <= ACTION_HIDE ? apply_to_file(plan, &step)
                                            : tree_apply(plan->tree, &step, plan->time_ns);
        if (rc == TREE_DEFERRED)
            add_step(plan, PHASE_MOVES,
                     (struct step){ACTION_MOVE_DIRECTORY, step.gfid, .is_required = true});
        if (rc < 0)
            hold_back(plan, step.gfid, rc);
        if (rc < 0 && failure == 0 && (step.is_required || rc == -ESTALE))
            failure = rc;
    }
    if (phase == PHASE_REMOVALS && plan->applied[phase] == steps->len)
        g_hash_table_foreach(plan->emptied, plan_emptied, plan);
    return failure < 0 ? failure : plan->applied[phase] < steps->len ? PLAN_UNFINISHED : 0;
}

/* Also another job's copies up to the time: its point would put them back over the one shown. */
static void
retire_planned(const struct plan *plan, struct sw_gfid gfid)
{
    for (struct change *change = backlog_first(plan->backlog, gfid), *next; change; change = next) {
        next = change->next;
        if (is_in_plan(plan, change) ||
            (change->kind == SW_JOURNAL_COPY && is_by_time(plan, change)))
            backlog_retire(plan->backlog, change);
    }
}

/*
 * A rename across bricks is several operations, so at the point's time two bricks may both have the
 * name. If the brick that was about to lose it applied its step last, the other has to show its
 * file again at the next point.
 */
static void
hold_back_taken_names(struct plan *plan, enum phase phase)
{
    SW_FOREACH_ELEMENT (const struct step, step, plan->steps[phase]) {
        if (step->action == ACTION_SHOW &&
            backlog_has_renamed(plan->backlog, step->gfid, plan->time_ns) &&
            name_was_taken(plan->tree, step))
            gfid_set_add(plan->held_back, step->gfid);
    }
}

void
plan_finish(struct plan *plan)
{
    for (enum phase phase = PHASE_DATA; phase < PHASE_REMOVALS; phase++)
        hold_back_taken_names(plan, phase);
    for (guint i = 0; i < plan->objects->len; i++) {
        struct sw_gfid gfid = g_array_index(plan->objects, struct sw_gfid, i);

        if (!g_hash_table_contains(plan->held_back, &gfid))
            retire_planned(plan, gfid);
    }
}
