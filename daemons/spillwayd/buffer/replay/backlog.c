#include "daemons/spillwayd/buffer/replay/backlog.h"

#include "daemons/spillwayd/buffer/jobs/job_table.h"
#include "lib/program/foreach.h"

#include <fcntl.h>
#include <inttypes.h>

struct object_changes {
    struct sw_gfid gfid; /* first, for hashing */
    struct change *first;
    struct change **end; /* where the next is linked */
    struct progress progress;
};

void
change_free(gpointer item)
{
    struct change *change = item;

    g_free(change->dentry);
    g_free(change);
}

static void
free_object(gpointer object)
{
    for (struct change *change = ((struct object_changes *)object)->first, *next; change;
         change = next) {
        next = change->next;
        change_free(change);
    }
    g_free(object);
}

static int
ask_journal_end(const struct backlog *backlog, uint64_t *end)
{
    struct sw_reply reply;
    int rc =
        sw_tier_call(backlog->tree->control_fd, (struct sw_request){.op = SW_OP_JOURNAL}, &reply);

    *end = rc == 0 ? reply.use.journal_end : 0;
    return rc;
}

int
backlog_open(struct backlog *backlog, const struct tree *tree)
{
    uint64_t tier_end;
    uint64_t end = 0;

    *backlog = (struct backlog){
        .tree = tree,
        .journal_fd = sw_brick_open_directory(tree->brick, SW_BRICK_JOURNAL),
        .objects = g_hash_table_new_full(sw_gfid_key_hash, sw_gfid_key_equal, NULL, free_object),
        .jobs = id_table_new(NULL, g_free),
        .retired = g_array_new(FALSE, FALSE, sizeof(uint64_t))};

    /* An entry that the directory listing misses is new, so its number is at least this. */
    int rc = ask_journal_end(backlog, &tier_end);
    rc = rc < 0 ? rc : MIN(backlog->journal_fd, 0);
    rc = rc < 0 ? rc : sw_journal_bounds(backlog->journal_fd, &backlog->next, &end);
    backlog->next = end ? sw_min(backlog->next, tier_end) : tier_end;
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
    g_array_unref(backlog->retired);
}

struct change *
backlog_first(const struct backlog *backlog, struct sw_gfid gfid)
{
    const struct object_changes *object = g_hash_table_lookup(backlog->objects, &gfid);

    return object ? object->first : NULL;
}

struct progress *
backlog_progress(const struct backlog *backlog, struct sw_gfid gfid)
{
    struct object_changes *object = g_hash_table_lookup(backlog->objects, &gfid);

    return object ? &object->progress : NULL;
}

GList *
backlog_of_job(const struct backlog *backlog, uint64_t job)
{
    const struct job_changes *found = g_hash_table_lookup(backlog->jobs, &job);

    return found ? found->changes.head : NULL;
}

/*
 * A change that keeps its name on the PFS removes nothing there, so it need not wait for a point.
 */
static bool
is_ordered(const struct backlog *backlog, const struct change *change)
{
    if (change->kind == SW_JOURNAL_NAME || change->kind == SW_JOURNAL_DIRECTORY)
        return !change->keep || backlog_first(backlog, change->gfid);
    return change->kind == SW_JOURNAL_COPY;
}

/*
 * A file's new copy must replace its earlier ones, even if its time is less. That happens when the
 * clock is set back, and when a restarted brick has to date a revision by its mtime.
 */
void
backlog_set_time(struct backlog *backlog, struct change *change, uint64_t time_ns)
{
    change->time_ns = time_ns;
    if (change->kind != SW_JOURNAL_COPY || change->keep)
        return;
    for (struct change *earlier = backlog_first(backlog, change->gfid); earlier != change;
         earlier = earlier->next) {
        if (earlier->kind == SW_JOURNAL_COPY)
            earlier->time_ns = sw_min(earlier->time_ns, time_ns);
    }
}

static void
add_ordered(struct backlog *backlog, struct change *change)
{
    struct object_changes *object = g_hash_table_lookup(backlog->objects, &change->gfid);
    struct job_changes *job = g_hash_table_lookup(backlog->jobs, &change->job);

    if (!object) {
        object = g_new(struct object_changes, 1);
        *object = (struct object_changes){change->gfid, NULL, &object->first};
        g_hash_table_add(backlog->objects, object);
    }
    if (!job) {
        job = g_memdup2(&(struct job_changes){change->job}, sizeof(*job));
        g_hash_table_add(backlog->jobs, job);
    }
    *object->end = change;
    object->end = &change->next;
    backlog_set_time(backlog, change, change->time_ns);
    change->in_job.data = change;
    g_queue_push_tail_link(&job->changes, &change->in_job);
    if (change->kind == SW_JOURNAL_NAME)
        job->renamed_ns = change->read_ns;
}

static void
add(struct backlog *backlog, uint64_t sequence, const struct sw_journal_entry *entry)
{
    struct change *change = g_new(struct change, 1);

    *change = (struct change){
        .sequence = sequence,
        .read_ns = sw_now_ns(),
        .kind = entry->kind,
        .keep = entry->keep,
        .is_directory = entry->is_directory || entry->kind == SW_JOURNAL_DIRECTORY,
        .existed = entry->existed,
        .is_replaced = entry->is_replaced,
        .time_ns = entry->time_ns,
        .job = entry->job,
        .gfid = entry->gfid,
        .copy_id = entry->copy_id,
        .old_copy_id = entry->old_copy_id,
        .dentry = entry->kind == SW_JOURNAL_NAME ? g_memdup2(&entry->dentry, sizeof(entry->dentry))
                                                 : NULL};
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
    int rc = ask_journal_end(backlog, &end);

    for (; rc == 0 && backlog->next < end; backlog->next++) {
        struct sw_journal_entry entry;

        rc = sw_journal_get(backlog->journal_fd, backlog->next, &entry);
        if (rc == 0) {
            add(backlog, backlog->next, &entry);
        } else if (rc == -EPROTONOSUPPORT) {
            backlog->newer++;
        } else if (rc == -EBADMSG || rc == -EINVAL || rc == -ENAMETOOLONG) {
            g_warning("%s: journal entry %" PRIx64 " is damaged, and is dropped: run `spillway "
                      "fsck --repair`",
                      backlog->tree->brick, backlog->next);
            g_array_append_val(backlog->retired, backlog->next);
        } else if (rc != -ENOENT) {
            return rc;
        }
        rc = 0;
    }
    return rc;
}

bool
backlog_is_directory(const struct backlog *backlog, struct sw_gfid gfid)
{
    for (struct change *change = backlog_first(backlog, gfid); change; change = change->next) {
        if (change->is_directory)
            return true;
    }
    return false;
}

bool
backlog_has_renamed(const struct backlog *backlog, struct sw_gfid gfid, uint64_t time_ns)
{
    for (struct change *change = backlog_first(backlog, gfid); change; change = change->next) {
        if (change->kind == SW_JOURNAL_NAME && change->time_ns <= time_ns)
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
        struct object_changes *object = g_hash_table_lookup(backlog->objects, &change->gfid);
        struct job_changes *job = g_hash_table_lookup(backlog->jobs, &change->job);
        struct change **link = &object->first;

        g_queue_unlink(&job->changes, &change->in_job);
        if (job->changes.length == 0)
            g_hash_table_remove(backlog->jobs, &change->job);
        while (*link != change)
            link = &(*link)->next;
        *link = change->next;
        object->end = change->next ? object->end : link;
        object->progress.plan = NULL;
        if (!object->first)
            g_hash_table_remove(backlog->objects, &change->gfid);
    }
    g_array_append_val(backlog->retired, change->sequence);
    backlog->length--;
    change_free(change);
}

void
backlog_retire_object(struct backlog *backlog, struct sw_gfid gfid, uint64_t end)
{
    for (struct change *change; (change = backlog_first(backlog, gfid)) && change->sequence < end;)
        backlog_retire(backlog, change);
}

void
backlog_trim_journal(struct backlog *backlog)
{
    for (guint i = 0; i < backlog->retired->len; i++)
        (void)sw_journal_remove(backlog->journal_fd, g_array_index(backlog->retired, uint64_t, i));
    /* An entry that came back after a power failure would undo what others have done since. */
    if (backlog->retired->len > 0)
        (void)fsync(backlog->journal_fd);
    g_array_set_size(backlog->retired, 0);
}

void
file_view_clear(struct file_view *view)
{
    g_clear_pointer(&view->names, g_array_unref);
    g_clear_pointer(&view->lost_names, g_array_unref);
}

struct name {
    struct sw_dentry dentry;
    bool is_linked;
    bool is_undone; /* is_linked comes from the first change after the time */
    bool changed;   /* by the time, other than by a release */
};

static struct name *
name_at(GArray *names, const struct sw_dentry *dentry)
{
    for (guint i = 0; i < names->len; i++) {
        if (sw_dentry_equal(&g_array_index(names, struct name, i).dentry, dentry))
            return &g_array_index(names, struct name, i);
    }
    g_array_append_vals(names, &(struct name){*dentry}, 1);
    return &g_array_index(names, struct name, names->len - 1);
}

static int
add_name(const struct sw_dentry *dentry, void *names)
{
    (void)name_at(names, dentry);
    return 0;
}

/* Reads the brick before the journal, so that every change that the read missed has an entry. */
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
        rc = sw_brick_each_dentry(tree->brick, gfid, add_name, names);
    for (struct change *change = backlog_first(backlog, gfid); change; change = change->next) {
        if (change->dentry)
            (void)name_at(names, change->dentry);
    }
    /* A damaged record hides the copy, but its names can still be followed. */
    rc = rc == -ENOENT || rc == -EBADMSG || rc == -EPROTONOSUPPORT ? 0 : rc;
    for (guint i = 0; rc >= 0 && i < names->len; i++) {
        struct name *name = &g_array_index(names, struct name, i);

        rc = brick_view_has_name(tree, gfid, &name->dentry);
        name->is_linked = rc > 0;
    }
    return rc < 0 ? rc : backlog_refresh(backlog);
}

static void
choose_copy(const struct change *first, uint64_t time_ns, struct file_view *view)
{
    const struct change *latest = NULL; /* up to the time */
    const struct change *next = NULL;

    for (const struct change *change = first; change; change = change->next) {
        if (change->kind == SW_JOURNAL_NAME && view->is_gone && change->copy_id != 0)
            view->copy_id = change->copy_id;
        if (change->kind != SW_JOURNAL_COPY)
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
    view->is_superseded = latest && next;
}

uint64_t
backlog_copy_at(const struct backlog *backlog, struct sw_gfid gfid, uint64_t time_ns)
{
    struct file_view view = {0};

    choose_copy(backlog_first(backlog, gfid), time_ns, &view);
    return view.copy_id;
}

int
backlog_view_file(struct backlog *backlog, struct sw_gfid gfid, uint64_t time_ns, bool all_names,
                  struct file_view *view)
{
    g_autoptr(GArray) names = g_array_new(FALSE, FALSE, sizeof(struct name));

    *view = (struct file_view){.names = g_array_new(FALSE, FALSE, sizeof(struct sw_dentry)),
                               .lost_names = g_array_new(FALSE, FALSE, sizeof(struct sw_dentry))};
    int rc = read_present(backlog, gfid, names, view);
    if (rc < 0)
        return rc;

    choose_copy(backlog_first(backlog, gfid), time_ns, view);
    for (struct change *change = backlog_first(backlog, gfid); change; change = change->next) {
        struct name *name = change->dentry ? name_at(names, change->dentry) : NULL;

        if (name && change->time_ns <= time_ns) {
            name->changed = !change->keep;
        } else if (name && !name->is_undone) {
            name->is_linked = change->existed;
            name->is_undone = true;
        }
    }
    SW_FOREACH_ELEMENT (const struct name, name, names) {
        if (name->changed || (name->is_linked && (all_names || view->has_new_copy)))
            g_array_append_val(name->is_linked ? view->names : view->lost_names, name->dentry);
    }
    return 0;
}

int
backlog_view_directory(struct backlog *backlog, struct sw_gfid gfid, uint64_t time_ns,
                       struct sw_dentry *dentry)
{
    int present = brick_view_dentry(backlog->tree, gfid, dentry);
    int rc = present < 0 && present != -ENOENT ? present : backlog_refresh(backlog);
    if (rc < 0)
        return rc;

    for (struct change *change = backlog_first(backlog, gfid); change; change = change->next) {
        if (change->time_ns <= time_ns)
            continue;
        if (change->kind == SW_JOURNAL_DIRECTORY && !change->existed)
            return -ENOENT;
        if (change->dentry && change->existed) {
            *dentry = *change->dentry;
            return 0;
        }
    }
    return present;
}
