#include "daemons/spillwayd/buffer/jobs/queries.h"

#include "daemons/spillwayd/buffer/jobs/accounting.h"
#include "daemons/spillwayd/buffer/replay/conflicts.h"
#include "daemons/spillwayd/buffer/undrained.h"
#include "lib/common/hex.h"
#include "lib/common/units.h"
#include "lib/program/brick_paths.h"
#include "lib/program/foreach.h"
#include "lib/program/rpc.h"

#include <inttypes.h>

#define JOBS_PREFIX "jobs."
#define ALL_JOBS_NS (10 * SW_SECOND_NS)     /* for which the brick hears of them after a listing */
#define ALL_JOBS_WAIT_NS (2 * SW_SECOND_NS) /* after which it lists those that it knows */

json_t *
job_name(const struct brick *brick, const struct job *job)
{
    if (job->record)
        return sw_json_printable(job->record->name);
    g_autofree char *directory = sw_brick_printable_path(brick->self.brick, job->key.directory);
    return json_sprintf("%" PRIu32 ":%s", job->key.owner, directory);
}

static json_t *
describe_job(const struct brick *brick, const struct job *job)
{
    const struct sw_job stated = job->record ? *job->record : (struct sw_job){0};
    g_autofree char *path = sw_brick_path_of(brick->self.brick, job->key.directory);
    g_autofree char *escaped = g_uri_escape_string(path ? path : "", "/", FALSE);
    uint64_t mtbf_ns =
        stated.node_mtbf_ns ? stated.node_mtbf_ns : brick->job_table.config.node_mtbf_ns;
    uint64_t keep = sw_job_keep(&stated);
    json_t *learned = json_array();

    if (!stated.nodes)
        json_array_append_new(learned, json_string("nodes"));
    if (!stated.period_ns && job->period_ns)
        json_array_append_new(learned, json_string("period_seconds"));
    return json_pack(
        "{ss so sb ss sI sI sf sf sI sI so sI sf sI sI sI sb so}", "id", sw_id_text(job->id).text,
        "name", job_name(brick, job), "registered", job->record != NULL, "directory", escaped,
        "owner", (json_int_t)job->owner, "nodes", (json_int_t)job->nodes, "mtbf_seconds",
        sw_seconds(mtbf_ns), "period_seconds", sw_seconds(job->period_ns), "keep", (json_int_t)keep,
        "ignored_keep", (json_int_t)(stated.keep - keep), "pattern",
        sw_json_printable(stated.pattern), "failures", (json_int_t)stated.failures,
        "seconds_between_failures", 1 / job->failures_per_second, "capacity_bytes",
        (json_int_t)stated.capacity_bytes, "ssd_bytes", (json_int_t)job->all_ssd_bytes,
        "dirty_bytes", (json_int_t)job->all_dirty_bytes, "ended", job->ended, "learned", learned);
}

static int
by_id(gconstpointer a, gconstpointer b)
{
    return sw_order(((const struct job *)a)->id, ((const struct job *)b)->id);
}

static json_t *
list_jobs(const struct brick *brick, uint32_t uid, uint64_t after)
{
    g_autoptr(GList) jobs = g_list_sort(g_hash_table_get_values(brick->job_table.jobs), by_id);
    json_t *listed = json_array();
    size_t bytes = 100;
    const GList *item = jobs;

    for (; item; item = item->next) {
        const struct job *job = item->data;
        bool exists = job->key.owner == SW_ANY_OWNER ? job->record != NULL : job->all_ssd_bytes > 0;
        if (job->id <= after || !exists || !job->evaluated_ns || (uid != 0 && uid != job->owner))
            continue;

        g_autoptr(json_t) described = describe_job(brick, job);
        size_t size = json_dumpb(described, NULL, 0, JSON_COMPACT) + 1;
        if (size > SW_ANSWER_MAX_BYTES / 2)
            continue; /* a path that no system call would take */
        if ((bytes += size) > SW_ANSWER_MAX_BYTES)
            break;
        json_array_append(listed, described);
    }
    return json_pack("{so sb}", "jobs", listed, "more", item != NULL);
}

const char *
cause_text(enum cause cause)
{
    static const char *const causes[] = {
        [CAUSE_UNKNOWN] = "it left the SSD long ago, or before spillwayd last started",
        [CAUSE_COMMAND] = "`spillway evict` was run on it",
        [CAUSE_SUPERSEDED] = "room was needed, and a newer version had superseded it",
        [CAUSE_COLDEST] = "room was needed, and it was the file least likely to be read again",
        [CAUSE_ARRIVED_COLD] =
            ("space was short, and all that the buffer held was more likely to be "
             "needed for a restart"),
        [CAUSE_BYPASSED] = ("the buffer was going to overflow, and it could finish sooner on the "
                            "PFS than in the queue"),
        [CAUSE_SHARE] = "its job had used up its share of the buffer",
        [CAUSE_CAP] = "its owner had reached user-undrained-limit",
        [CAUSE_PROJECT_CAP] = "its owner's project had reached project-undrained-limit",
        [CAUSE_FAIR_SHARE] =
            "its owner had used up their share of the buffer, and others needed theirs",
        [CAUSE_CAPACITY] = "its job had more on the SSD than its capacity",
        [CAUSE_NO_ROOM] = "the buffer had no room for it when it was written",
    };

    return causes[cause];
}

static char *
why_absent(const struct entry *entry)
{
    bool returning = entry->pinned || entry->heat.eviction_class == SW_PREFETCHED;
    const char *cause = entry->cause == CAUSE_UNKNOWN && sw_is_foreign_copy(entry->copy_id)
                            ? "it was found on the PFS"
                            : cause_text(entry->cause);

    return g_strconcat(cause, returning ? "; it is being brought back" : "", NULL);
}

static char *
why_present(const struct brick *brick, const struct entry *entry)
{
    uint64_t policy = brick->job_table.config.placement_policy;

    if (entry->pinned)
        return g_strdup("it is pinned");
    if (entry->has_writers)
        return g_strconcat("it is being written",
                           entry->diverted ? ", and its next write goes to the PFS" : "", NULL);
    if (entry->rank.eviction_class == SW_PREFETCHED)
        return g_strdup("it was prefetched, so it is among the last to leave");
    if (entry->rank.eviction_class == SW_SUPERSEDED)
        return g_strdup("a newer version has superseded it, so it is among the first to leave");
    if (entry->rank.eviction_class == SW_ENDED)
        return g_strdup("its job seems to have ended, so it leaves after superseded versions");
    if (entry->rank.failures_per_second == 0)
        return g_strdup_printf("files leave in the order in which they were last %s",
                               policy == SW_BY_AGE ? "written" : "used");
    return g_strdup_printf(
        "%s, and its job is expected to fail every %s: jobs that fail less often "
        "leave first",
        policy == SW_BY_RISK ? "no complete version has superseded it" : "versions are ignored",
        sw_duration_text(1 / entry->rank.failures_per_second).text);
}

static char *
why_unnamed(const struct brick *brick, const struct entry *entry, const struct sw_dentry *conflict)
{
    if (conflict) {
        g_autofree char *beside = sw_printable(conflict_dentry(conflict, entry->gfid, 1).name);

        return g_strconcat("; someone else's file has its name on the PFS, where it is ", beside,
                           NULL);
    }
    if (!entry->file_group ||
        !g_hash_table_contains(brick->waiting_jobs, &entry->file_group->job->id))
        return g_strdup("");
    return g_strdup(
        entry->file_group->summary.name.pointer
            ? "; its PFS name waits for the data that it points to"
            : "; the PFS shows its job's latest changes once the earlier data is there");
}

/* Without a pattern, any file of a series may be one. */
static bool
is_checkpoint(const struct file_group *file_group)
{
    if (!file_group || !*job_pattern(file_group->job))
        return file_group && file_group->summary.name.numbered;

    const struct entry *first = file_group->entries.head->data;
    return file_group->summary.name.series != accounting_own_series(first);
}

static json_t *
describe_file(struct brick *brick, const struct entry *entry, uint32_t uid)
{
    const struct file_group *file_group = entry->file_group;
    const struct user *user = job_table_user(&brick->job_table, entry->owner);
    const struct sw_dentry *conflict = g_hash_table_lookup(brick->conflicts, &entry->gfid);
    g_autofree char *name = why_unnamed(brick, entry, conflict);
    g_autofree char *why =
        sw_is_resident(entry->state) ? why_present(brick, entry) : why_absent(entry);
    json_t *answer =
        json_pack("{ss+ sb sb sb}", "why", why, name, "pinned", entry->pinned, "superseded",
                  file_group && file_group->status.superseded, "conflict", conflict != NULL);

    sw_json_set_count(answer, "cached_bytes", entry->cached_bytes);
    if (!sw_is_drained(entry->state))
        json_object_set_new(answer, "why_undrained", undrained_why(brick, entry));
    if (conflict)
        json_object_set_new(answer, "conflict_name",
                            sw_json_printable(conflict_dentry(conflict, entry->gfid, 1).name));
    json_object_set_new(answer, "is_checkpoint", json_boolean(is_checkpoint(file_group)));
    if (file_group)
        json_object_set_new(answer, "job", job_name(brick, file_group->job));
    if (uid == 0 || uid == entry->owner) {
        sw_json_set_count(answer, "brick", brick->self.brick_id >> 1);
        sw_json_set_count(answer, "user_may_pin",
                          sw_sub_sat(user->pinned_limit, user->pinned_bytes));
        sw_json_set_count(answer, "brick_may_pin", accounting_pinnable_bytes(brick));
    }
    return answer;
}

static const char *
prefetch(struct brick *brick, struct entry *entry, uint32_t uid)
{
    if (uid != 0 && uid != entry->owner)
        return "only its owner can do this";
    if (entry->queue == QUEUE_RETRY && entry->state == SW_STUB && brick->recall_error < 0 &&
        brick->recall_error != -ENOSPC)
        return sw_pfs_strerror(brick->recall_error);
    if (!entry->pinned && entry->data_bytes > accounting_pinnable_bytes(brick))
        return "it is too large for its brick, beside the files that are pinned there";
    accounting_begin_prefetch(brick, entry);
    return NULL;
}

static bool
has_unevaluated_job(const struct job_table *job_table)
{
    SW_FOREACH_VALUE (const struct job, job, job_table->jobs) {
        if (job->changed && !job->digest)
            return true;
    }
    return false;
}

bool
queries_can_answer(struct brick *brick, const struct sw_query *query)
{
    struct job_table *job_table = &brick->job_table;
    uint64_t now_ns = sw_now_ns();

    LOCK_SCOPE(&brick->lock);
    if (!g_str_has_prefix(query->text, JOBS_PREFIX) || brick->stats.brick_count <= 1)
        return true;
    if (now_ns >= job_table->wants_all_until_ns)
        job_table->wants_all_since_ns = now_ns;
    job_table->wants_all_until_ns = now_ns + ALL_JOBS_NS;
    return (job_table->has_all_jobs && !has_unevaluated_job(job_table)) ||
           now_ns - job_table->wants_all_since_ns > ALL_JOBS_WAIT_NS;
}

json_t *
queries_answer(struct brick *brick, const struct sw_query *query)
{
    LOCK_SCOPE(&brick->lock);
    bool prefetches = strcmp(query->text, "prefetch") == 0;
    struct entry *entry = index_find(&brick->index, query->gfid);
    const char *refusal = entry ? NULL : "spillwayd does not know the file";

    if (g_str_has_prefix(query->text, JOBS_PREFIX))
        return list_jobs(brick, query->uid,
                         g_ascii_strtoull(query->text + strlen(JOBS_PREFIX), NULL, 16));
    if (!prefetches && strcmp(query->text, "where") != 0)
        refusal = "spillwayd does not know this request: upgrade and restart it";
    else if (entry && prefetches)
        refusal = prefetch(brick, entry, query->uid);
    return refusal ? json_pack("{ss}", "error", refusal) : describe_file(brick, entry, query->uid);
}
