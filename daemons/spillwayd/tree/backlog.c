#include "daemons/spillwayd/tree/backlog.h"

#include "daemons/spillwayd/jobs/roster.h"

#include <fcntl.h>
#include <inttypes.h>

void
change_free(gpointer item)
{
    struct change *change = item;

    g_free(change->place);
    g_free(change);
}

static void
free_changes(gpointer changes)
{
    g_queue_free_full(changes, change_free);
}

static int
ask_end(const struct backlog *backlog, uint64_t *end)
{
    g_autofree struct sw_reply *reply = g_new(struct sw_reply, 1);
    int rc =
        sw_control_call(backlog->tree->control_fd, (struct sw_request){.op = SW_OP_JOURNAL}, reply);

    *end = rc == 0 ? reply->use.journal_end : 0;
    return rc;
}

int
backlog_open(struct backlog *backlog, const struct tree *tree)
{
    uint64_t settled;
    uint64_t end = 0;

    *backlog = (struct backlog){
        .tree = tree,
        .journal_fd = sw_brick_open_directory(tree->brick, SW_BRICK_JOURNAL),
        .objects = g_hash_table_new_full(sw_gfid_key_hash, sw_gfid_key_equal, g_free, free_changes),
        .jobs = id_table_new(NULL, g_free),
        .followed = g_array_new(FALSE, FALSE, sizeof(uint64_t))};

    /* Entries that the listing misses are new, and so numbered from here on. */
    int rc = ask_end(backlog, &settled);
    rc = rc < 0 ? rc : MIN(backlog->journal_fd, 0);
    rc = rc < 0 ? rc : sw_journal_bounds(backlog->journal_fd, &backlog->next, &end);
    backlog->next = end ? sw_min(backlog->next, settled) : settled;
    return rc;
}

void
backlog_close(struct backlog *backlog)
{
    sw_close(&backlog->journal_fd);
    g_hash_table_unref(backlog->jobs);
    g_hash_table_unref(backlog->objects);
    g_queue_clear_full(&backlog->unordered, change_free);
    g_queue_clear(&backlog->failed);
    g_array_unref(backlog->followed);
}

const GQueue *
backlog_of(const struct backlog *backlog, struct sw_gfid gfid)
{
    return g_hash_table_lookup(backlog->objects, &gfid);
}

/* A name that stays on the PFS takes nothing away, so it waits for nothing. */
static bool
is_ordered(const struct backlog *backlog, const struct change *change)
{
    if (change->kind == SW_ENTRY_NAME || change->kind == SW_ENTRY_DIRECTORY)
        return !change->keep || backlog_of(backlog, change->gfid);
    return change->kind == SW_ENTRY_COPY;
}

static void
add_ordered(struct backlog *backlog, struct change *change)
{
    GQueue *changes = g_hash_table_lookup(backlog->objects, &change->gfid);
    struct job_changes *job = g_hash_table_lookup(backlog->jobs, &change->job);

    if (!changes) {
        changes = g_queue_new();
        g_hash_table_insert(backlog->objects, g_memdup2(&change->gfid, sizeof(change->gfid)),
                            changes);
    }
    if (!job) {
        job = g_memdup2(&(struct job_changes){change->job}, sizeof(*job));
        g_hash_table_add(backlog->jobs, job);
    }
    g_queue_push_tail(changes, change);
    change->in_job.data = change;
    g_queue_push_tail_link(&job->changes, &change->in_job);
    if (change->kind == SW_ENTRY_NAME)
        job->renamed_ns = change->read_ns;
}

static void
add(struct backlog *backlog, uint64_t sequence, const struct sw_entry *entry)
{
    struct change *change = g_new(struct change, 1);

    *change = (struct change){
        .sequence = sequence,
        .read_ns = sw_now_ns(),
        .kind = entry->kind,
        .keep = entry->keep,
        .is_directory = entry->is_directory || entry->kind == SW_ENTRY_DIRECTORY,
        .existed = entry->existed,
        .is_replaced = entry->is_replaced,
        .time_ns = entry->time_ns,
        .job = entry->job,
        .gfid = entry->gfid,
        .copy_id = entry->copy_id,
        .old_copy_id = entry->old_copy_id,
        .place =
            entry->kind == SW_ENTRY_NAME ? g_memdup2(&entry->place, sizeof(entry->place)) : NULL};
    backlog->length++;
    if (is_ordered(backlog, change))
        add_ordered(backlog, change);
    else
        g_queue_push_tail(&backlog->unordered, change);
}

int
backlog_refresh(struct backlog *backlog)
{
    uint64_t end;
    int rc = ask_end(backlog, &end);

    for (; rc == 0 && backlog->next < end; backlog->next++) {
        struct sw_entry entry;

        rc = sw_journal_get(backlog->journal_fd, backlog->next, &entry);
        if (rc == 0) {
            add(backlog, backlog->next, &entry);
        } else if (rc == -EPROTONOSUPPORT) {
            backlog->newer++;
        } else if (rc == -EBADMSG || rc == -EINVAL || rc == -ENAMETOOLONG) {
            g_warning("%s: journal entry %" PRIx64 " is damaged, and is dropped: run `spillway "
                      "fsck --repair`",
                      backlog->tree->brick, backlog->next);
            g_array_append_val(backlog->followed, backlog->next);
        } else if (rc != -ENOENT) {
            return rc;
        }
        rc = 0;
    }
    return rc;
}

const GList *
backlog_first_of(const struct backlog *backlog, struct sw_gfid gfid)
{
    const GQueue *changes = backlog_of(backlog, gfid);

    return changes ? changes->head : NULL;
}

bool
backlog_is_directory(const struct backlog *backlog, struct sw_gfid gfid)
{
    for (const GList *link = backlog_first_of(backlog, gfid); link; link = link->next) {
        if (((const struct change *)link->data)->is_directory)
            return true;
    }
    return false;
}

bool
backlog_has_renamed(const struct backlog *backlog, struct sw_gfid gfid, uint64_t time_ns)
{
    for (const GList *link = backlog_first_of(backlog, gfid); link; link = link->next) {
        const struct change *change = link->data;

        if (change->kind == SW_ENTRY_NAME && change->time_ns <= time_ns)
            return true;
    }
    return false;
}

bool
backlog_needs_copy(const struct backlog *backlog, struct sw_gfid gfid, uint64_t copy_id)
{
    for (const GList *link = backlog_first_of(backlog, gfid); link; link = link->next) {
        const struct change *change = link->data;

        if (change->copy_id == copy_id || change->old_copy_id == copy_id)
            return true;
    }
    return false;
}

void
backlog_set_error(struct backlog *backlog, struct change *change, int error)
{
    if (error < 0 && change->error == 0)
        g_queue_push_tail(&backlog->failed, change);
    else if (error == 0 && change->error < 0)
        g_queue_remove(&backlog->failed, change);
    change->error = error;
}

void
backlog_retire(struct backlog *backlog, struct change *change)
{
    backlog_set_error(backlog, change, 0);
    if (change->in_job.data) {
        GQueue *changes = g_hash_table_lookup(backlog->objects, &change->gfid);
        struct job_changes *job = g_hash_table_lookup(backlog->jobs, &change->job);

        g_queue_unlink(&job->changes, &change->in_job);
        if (job->changes.length == 0)
            g_hash_table_remove(backlog->jobs, &change->job);
        g_queue_remove(changes, change);
        if (changes->length == 0)
            g_hash_table_remove(backlog->objects, &change->gfid);
    }
    g_array_append_val(backlog->followed, change->sequence);
    backlog->length--;
    change_free(change);
}

void
backlog_trim_journal(struct backlog *backlog)
{
    for (guint i = 0; i < backlog->followed->len; i++)
        (void)sw_journal_remove(backlog->journal_fd, g_array_index(backlog->followed, uint64_t, i));
    g_array_set_size(backlog->followed, 0);
}

void
file_view_clear(struct file_view *view)
{
    g_clear_pointer(&view->held, g_array_unref);
    g_clear_pointer(&view->lost, g_array_unref);
}

struct name {
    struct sw_place place;
    bool is_held;
    bool is_undone; /* a later change has said whether it was held */
    bool changed;   /* up to the time, and not so as to stay on the PFS */
};

static struct name *
name_at(GArray *names, const struct sw_place *place)
{
    for (guint i = 0; i < names->len; i++) {
        if (sw_place_equal(&g_array_index(names, struct name, i).place, place))
            return &g_array_index(names, struct name, i);
    }
    g_array_append_vals(names, &(struct name){*place}, 1);
    return &g_array_index(names, struct name, names->len - 1);
}

static int
add_name(const struct sw_place *place, void *names)
{
    (void)name_at(names, place);
    return 0;
}

/* The present state comes first: what changes it from here on is in the entries read after it. */
static int
read_present(struct backlog *backlog, struct sw_gfid gfid, GArray *names, struct file_view *view)
{
    const struct tree *tree = backlog->tree;
    struct sw_record record = {0};
    struct stat status;
    int kind = sw_brick_kind(tree->brick, gfid, &status);
    int rc = kind == SW_KIND_FILE ? sw_record_read(sw_brick_handle(tree->brick, gfid).path, &record)
                                  : MIN(kind, 0);

    view->is_gone = kind == SW_KIND_GONE || rc == -ENOENT;
    view->copy_id = record.copy_id;
    if (rc == 0 && !view->is_gone)
        rc = sw_brick_each_place(tree->brick, gfid, add_name, names);
    for (const GList *link = backlog_first_of(backlog, gfid); link; link = link->next) {
        if (((const struct change *)link->data)->place)
            (void)name_at(names, ((const struct change *)link->data)->place);
    }
    /* A damaged record hides the copy, but its names can still be followed. */
    rc = rc == -ENOENT || rc == -EBADMSG || rc == -EPROTONOSUPPORT ? 0 : rc;
    for (guint i = 0; rc >= 0 && i < names->len; i++) {
        struct name *name = &g_array_index(names, struct name, i);

        rc = source_holds(tree, gfid, &name->place);
        name->is_held = rc > 0;
    }
    return rc < 0 ? rc : backlog_refresh(backlog);
}

static void
choose_copy(const GList *changes, uint64_t time_ns, struct file_view *view)
{
    const struct change *latest = NULL; /* up to the time */
    const struct change *next = NULL;

    for (const GList *link = changes; link; link = link->next) {
        const struct change *change = link->data;

        if (change->kind == SW_ENTRY_NAME && view->is_gone && change->copy_id != 0)
            view->copy_id = change->copy_id;
        if (change->kind != SW_ENTRY_COPY)
            continue;
        view->has_new_copy = view->has_new_copy || change->time_ns <= time_ns;
        if (change->copy_id == 0)
            continue;
        if (change->time_ns > time_ns)
            next = next ? next : change;
        else if (!latest || change->time_ns >= latest->time_ns)
            latest = change;
    }
    view->copy_id = latest ? latest->copy_id : next ? next->old_copy_id : view->copy_id;
}

int
backlog_view_file(struct backlog *backlog, struct sw_gfid gfid, uint64_t time_ns, bool all_names,
                  struct file_view *view)
{
    g_autoptr(GArray) names = g_array_new(FALSE, FALSE, sizeof(struct name));

    *view = (struct file_view){.held = g_array_new(FALSE, FALSE, sizeof(struct sw_place)),
                               .lost = g_array_new(FALSE, FALSE, sizeof(struct sw_place))};
    int rc = read_present(backlog, gfid, names, view);
    if (rc < 0)
        return rc;

    choose_copy(backlog_first_of(backlog, gfid), time_ns, view);
    for (const GList *link = backlog_first_of(backlog, gfid); link; link = link->next) {
        const struct change *change = link->data;
        struct name *name = change->place ? name_at(names, change->place) : NULL;

        if (name && change->time_ns <= time_ns) {
            name->changed = !change->keep;
        } else if (name && !name->is_undone) {
            name->is_held = change->existed;
            name->is_undone = true;
        }
    }
    for (guint i = 0; i < names->len; i++) {
        const struct name *name = &g_array_index(names, struct name, i);

        if (name->changed || (name->is_held && (all_names || view->has_new_copy)))
            g_array_append_val(name->is_held ? view->held : view->lost, name->place);
    }
    return 0;
}

int
backlog_view_directory(struct backlog *backlog, struct sw_gfid gfid, uint64_t time_ns,
                       struct sw_place *place)
{
    int present = source_place(backlog->tree, gfid, place);
    int rc = present < 0 && present != -ENOENT ? present : backlog_refresh(backlog);
    if (rc < 0)
        return rc;

    for (const GList *link = backlog_first_of(backlog, gfid); link; link = link->next) {
        const struct change *change = link->data;

        if (change->time_ns <= time_ns)
            continue;
        if (change->kind == SW_ENTRY_DIRECTORY && !change->existed)
            return -ENOENT;
        if (change->place && change->existed) {
            *place = *change->place;
            return 0;
        }
    }
    return present;
}
