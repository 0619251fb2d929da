#include "daemons/spillwayd/tree/plan.h"

#include "daemons/spillwayd/index.h"
#include "lib/policy/names.h"

#include <fcntl.h>

struct plan {
    struct tree *tree;
    uint64_t job;
    uint64_t time_ns;
    uint64_t end;    /* of the journal. Later entries are for the next point, whatever their time */
    GArray *objects; /* gfids, in the order of their last changes */
    guint planned;   /* of those */
    GHashTable *vacated; /* the places that directories have left, as text */
    GHashTable *moving; /* directory -> whether it, or one above it, is not in place before MOVES */
    GHashTable *emptied;   /* directories that files leave */
    GHashTable *held_back; /* objects whose changes stay in the backlog */
    GArray *steps[PHASE_DONE];
    guint applied[PHASE_DONE];
};

static bool
is_in_plan(const struct plan *plan, const struct change *change)
{
    return change->job == plan->job && change->time_ns <= plan->time_ns &&
           change->sequence < plan->end;
}

static char *
place_text(const struct sw_place *place)
{
    char *text = g_malloc(SW_PLACE_TEXT_SIZE);

    sw_place_format(place, text);
    return text;
}

struct plan *
plan_create(struct tree *tree, uint64_t job, uint64_t time_ns)
{
    const struct job_changes *changes = g_hash_table_lookup(tree->backlog->jobs, &job);
    g_autoptr(GHashTable) seen = gfid_set_new();
    struct plan *plan = g_new(struct plan, 1);

    *plan = (struct plan){tree,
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
        if (change->place && change->existed)
            g_hash_table_add(plan->vacated, place_text(change->place));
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

static void
hold_back(struct plan *plan, struct sw_gfid gfid, int error)
{
    gfid_set_add(plan->held_back, gfid);
    for (const GList *link = backlog_first_of(plan->tree->backlog, gfid); link; link = link->next) {
        if (is_in_plan(plan, link->data))
            backlog_set_error(plan->tree->backlog, link->data, error == -ESTALE ? 0 : error);
    }
}

static void
add_step(struct plan *plan, enum phase phase, struct step step)
{
    g_array_append_val(plan->steps[phase], step);
}

static bool
is_moving(struct plan *plan, struct sw_gfid directory, unsigned depth)
{
    struct backlog *backlog = plan->tree->backlog;
    struct sw_place place;
    gpointer known;

    if (g_hash_table_size(plan->vacated) == 0 || sw_gfid_equal(directory, sw_root_gfid))
        return false;
    if (g_hash_table_lookup_extended(plan->moving, &directory, NULL, &known))
        return known != NULL;
    if (depth > SW_MAX_DEPTH ||
        backlog_view_directory(backlog, directory, plan->time_ns, &place) < 0)
        return false;

    g_autofree char *text = place_text(&place);
    bool moves = backlog_has_renamed(backlog, directory, plan->time_ns) ||
                 (backlog_of(backlog, directory) && g_hash_table_contains(plan->vacated, text)) ||
                 is_moving(plan, place.parent, depth + 1);
    g_hash_table_insert(plan->moving, g_memdup2(&directory, sizeof(directory)),
                        GINT_TO_POINTER(moves));
    return moves;
}

static bool
is_pointer(const struct sw_place *place, uint64_t size)
{
    return size <= SW_POINTER_MAX_BYTES && sw_name_of(place->name, "").pointer;
}

/* The size of the copy that the view shows. -ENOENT if there is nothing to show. */
static int64_t
prepare_copy(struct tree *tree, struct sw_gfid gfid, const struct file_view *view)
{
    struct stat status;

    if (view->held->len == 0)
        return -ENOENT;
    if (view->copy_id == SW_SYMLINK_COPY_ID)
        return copy_make_link(tree, gfid);
    return fstatat(tree->home_fd, sw_pfs_copy_path(tree->pfs, gfid, view->copy_id, "").text,
                   &status, AT_SYMLINK_NOFOLLOW) == 0
               ? status.st_size
               : 0;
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

    for (const GList *link = backlog_first_of(plan->tree->backlog, gfid); link; link = link->next) {
        const struct change *change = link->data;

        if (!change->place)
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
    g_auto(file_view_t) view = {0};
    int rc = backlog_view_file(plan->tree->backlog, gfid, plan->time_ns, false, &view);
    int64_t size = rc < 0 ? rc : prepare_copy(plan->tree, gfid, &view);

    if (size < 0 && size != -ENOENT)
        return (int)size;
    for (guint i = 0; size >= 0 && i < view.held->len; i++) {
        const struct sw_place *place = &g_array_index(view.held, struct sw_place, i);
        enum phase phase = size > SW_POINTER_MAX_BYTES || is_moving(plan, place->parent, 0)
                               ? PHASE_DATA
                           : is_pointer(place, (uint64_t)size) ? PHASE_POINTERS
                                                               : PHASE_SMALL_FILES;

        add_step(plan, phase,
                 (struct step){ACTION_SHOW, gfid, view.copy_id, *place,
                               view.has_new_copy || phase == PHASE_POINTERS});
    }
    if (view.held->len == 0 && waits_for_other_job(plan, gfid))
        hold_back(plan, gfid, 0);
    for (guint i = 0; i < view.lost->len; i++) {
        const struct sw_place *place = &g_array_index(view.lost, struct sw_place, i);

        add_step(plan, PHASE_REMOVALS, (struct step){ACTION_HIDE, gfid, .place = *place});
        gfid_set_add(plan->emptied, place->parent);
    }
    return 0;
}

static int
plan_directory(struct plan *plan, struct sw_gfid gfid)
{
    struct step removal = {ACTION_REMOVE_DIRECTORY, gfid};
    struct sw_place place;
    int rc = sw_gfid_equal(gfid, sw_root_gfid)
                 ? 0
                 : backlog_view_directory(plan->tree->backlog, gfid, plan->time_ns, &place);

    if (rc == 0)
        add_step(plan, PHASE_DATA, (struct step){ACTION_MAKE_DIRECTORY, gfid});
    if (rc != -ENOENT)
        return rc;
    for (const GList *link = backlog_first_of(plan->tree->backlog, gfid); link; link = link->next) {
        const struct change *change = link->data;

        if (change->place && change->existed && !removal.place.name[0])
            removal.place = *change->place;
        if (change->keep)
            removal.action = ACTION_RELEASE_DIRECTORY;
    }
    add_step(plan, PHASE_DIRECTORY_REMOVALS, removal);
    return 0;
}

/* Another job has removed the directory, while these files kept it on the PFS. */
static void
plan_emptied(gpointer key, gpointer unused, gpointer context)
{
    struct plan *plan = context;
    struct sw_gfid directory = *(struct sw_gfid *)key;
    struct sw_place place;

    if (!sw_gfid_equal(directory, sw_root_gfid) &&
        backlog_view_directory(plan->tree->backlog, directory, BACKLOG_NOW, &place) == -ENOENT &&
        !backlog_of(plan->tree->backlog, directory))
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
        int rc = (backlog_is_directory(plan->tree->backlog, gfid) ? plan_directory
                                                                  : plan_file)(plan, gfid);
        if (rc < 0) {
            hold_back(plan, gfid, rc == -EAGAIN ? 0 : rc);
            return rc;
        }
    }
    g_hash_table_foreach(plan->emptied, plan_emptied, plan);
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

int
plan_apply(struct plan *plan, uint64_t deadline_ns)
{
    enum phase phase = plan_next_phase(plan);
    const GArray *steps = plan->steps[phase];
    int failure = 0;

    while (plan->applied[phase] < steps->len && (failure < 0 || sw_now_ns() <= deadline_ns)) {
        guint index = plan->applied[phase]++;
        /* The last to be moved first, so that it can change places with the one that it replaces.
         */
        struct step step = g_array_index(steps, struct step,
                                         phase == PHASE_MOVES ? steps->len - 1 - index : index);

        if (!backlog_of(plan->tree->backlog, step.gfid) && step.action <= ACTION_HIDE)
            continue; /* it has been shown early, perhaps with a later copy */
        if (step.action == ACTION_HIDE && g_hash_table_contains(plan->held_back, &step.gfid))
            continue;
        int rc = tree_apply(plan->tree, &step, plan->time_ns);
        if (rc == TREE_NOT_IN_PLACE)
            add_step(plan, PHASE_MOVES,
                     (struct step){ACTION_MOVE_DIRECTORY, step.gfid, .is_needed = true});
        if (rc < 0)
            hold_back(plan, step.gfid, rc);
        if (rc < 0 && failure == 0 && (step.is_needed || rc == -ESTALE))
            failure = rc;
    }
    return failure < 0 ? failure : plan->applied[phase] < steps->len ? PLAN_UNFINISHED : 0;
}

static void
retire_if(struct tree *tree, struct sw_gfid gfid, const struct plan *plan)
{
    for (const GList *link = backlog_first_of(tree->backlog, gfid); link;) {
        struct change *change = link->data;

        link = link->next;
        if (is_in_plan(plan, change))
            backlog_retire(tree->backlog, change);
    }
}

/*
 * A rename across bricks is several operations, so at the point two bricks may both have the name.
 * If the one that was about to lose it came last, the other has to show its file again.
 */
static void
hold_back_taken_names(struct plan *plan, enum phase phase)
{
    for (guint i = 0; i < plan->steps[phase]->len; i++) {
        const struct step *step = &g_array_index(plan->steps[phase], struct step, i);

        if (step->action == ACTION_SHOW &&
            backlog_has_renamed(plan->tree->backlog, step->gfid, plan->time_ns) &&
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
            retire_if(plan->tree, gfid, plan);
    }
}

static void
retire_all(struct tree *tree, struct sw_gfid gfid, uint64_t end)
{
    for (const GList *link = backlog_first_of(tree->backlog, gfid); link;) {
        struct change *change = link->data;

        link = link->next;
        if (change->sequence < end)
            backlog_retire(tree->backlog, change);
    }
}

static int
show_file_now(struct tree *tree, struct sw_gfid gfid, enum action how, bool is_early)
{
    g_auto(file_view_t) view = {0};
    int rc = backlog_view_file(tree->backlog, gfid, BACKLOG_NOW, true, &view);
    uint64_t end = tree->backlog->next;
    int64_t size = rc < 0 ? rc : prepare_copy(tree, gfid, &view);

    if (size < 0 && size != -ENOENT)
        return (int)size;
    if (is_early ? backlog_has_renamed(tree->backlog, gfid, BACKLOG_NOW)
                 : backlog_of(tree->backlog, gfid) != NULL)
        return TREE_NOT_IN_PLACE;
    for (guint i = 0; rc == 0 && size >= 0 && i < view.held->len; i++) {
        struct step step = {how, gfid, view.copy_id, g_array_index(view.held, struct sw_place, i)};
        bool may_name_data = how == ACTION_SHOW_IF_VACANT ? size <= SW_POINTER_MAX_BYTES
                                                          : is_pointer(&step.place, (uint64_t)size);

        rc = is_early && may_name_data ? TREE_NOT_IN_PLACE : tree_apply(tree, &step, BACKLOG_NOW);
    }
    if (rc == 0)
        retire_all(tree, gfid, end);
    return rc;
}

int
plan_show_early(struct tree *tree, struct sw_gfid gfid, enum action how)
{
    uint64_t end = tree->backlog->next;
    int rc = TREE_NOT_IN_PLACE;

    if (backlog_has_renamed(tree->backlog, gfid, BACKLOG_NOW))
        return rc;
    if (!backlog_is_directory(tree->backlog, gfid))
        rc = show_file_now(tree, gfid, how, true);
    else if ((rc = tree_apply(tree, &(struct step){ACTION_MAKE_DIRECTORY, gfid}, BACKLOG_NOW)) == 0)
        retire_all(tree, gfid, end);
    return rc == -ESTALE || rc == -EAGAIN ? TREE_NOT_IN_PLACE : rc;
}

int
plan_show_again(struct tree *tree, struct sw_gfid gfid)
{
    struct stat status;
    int rc = sw_brick_kind(tree->brick, gfid, &status);

    if (backlog_of(tree->backlog, gfid))
        return TREE_NOT_IN_PLACE;
    if (rc == SW_KIND_DIRECTORY) {
        rc = tree_apply(tree, &(struct step){ACTION_MAKE_DIRECTORY, gfid}, BACKLOG_NOW);
        if (rc == TREE_NOT_IN_PLACE && !backlog_of(tree->backlog, gfid))
            rc = tree_apply(tree, &(struct step){ACTION_MOVE_DIRECTORY, gfid}, BACKLOG_NOW);
    } else if (rc >= 0) {
        rc = show_file_now(tree, gfid, ACTION_SHOW, false);
    }
    return rc == -ESTALE ? 0 : rc; /* what has just gone has an entry of its own */
}

static bool
was_never_shown(const struct tree *tree, struct sw_gfid gfid)
{
    for (const GList *link = backlog_first_of(tree->backlog, gfid); link; link = link->next) {
        const struct change *change = link->data;

        if (change->kind == SW_ENTRY_COPY)
            return change->copy_id != 0 && change->old_copy_id == 0;
    }
    return false;
}

/* Returns whether the file is gone, and has been taken off the PFS. */
static bool
let_go(struct tree *tree, struct sw_gfid gfid)
{
    g_auto(file_view_t) view = {0};
    int rc = backlog_view_file(tree->backlog, gfid, BACKLOG_NOW, false, &view);

    if (rc < 0 || !view.is_gone)
        return false;
    for (guint i = 0; rc == 0 && i < view.lost->len; i++)
        rc = tree_apply(tree,
                        &(struct step){ACTION_HIDE, gfid,
                                       .place = g_array_index(view.lost, struct sw_place, i)},
                        BACKLOG_NOW);
    if (rc == 0)
        retire_all(tree, gfid, UINT64_MAX);
    return rc == 0;
}

/* A file that a rename has replaced stays, since its name would be left with nothing. */
void
plan_free_space(struct tree *tree, uint64_t job, uint64_t count)
{
    const struct job_changes *changes = g_hash_table_lookup(tree->backlog->jobs, &job);
    g_autoptr(GArray) unshown = g_array_new(FALSE, FALSE, sizeof(struct sw_gfid));
    g_autoptr(GArray) shown = g_array_new(FALSE, FALSE, sizeof(struct sw_gfid));
    bool freed = false;

    for (const GList *link = changes ? changes->changes.head : NULL; link; link = link->next) {
        const struct change *change = link->data;

        if (!change->place || !change->existed || change->is_directory || change->copy_id == 0)
            continue;
        if (was_never_shown(tree, change->gfid))
            g_array_append_val(unshown, change->gfid);
        else if (!change->is_replaced &&
                 backlog_of(tree->backlog, change->gfid)->tail->data == change)
            g_array_append_val(shown, change->gfid);
    }
    for (guint i = 0; i < unshown->len; i++) {
        struct sw_gfid gfid = g_array_index(unshown, struct sw_gfid, i);

        freed = (backlog_of(tree->backlog, gfid) && let_go(tree, gfid)) || freed;
    }
    for (guint i = 0; !freed && count > 0 && i < shown->len; i++)
        count -= let_go(tree, g_array_index(shown, struct sw_gfid, i));
}
