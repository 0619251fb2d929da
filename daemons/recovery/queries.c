/* Answers the queries of `spillway source show` and `spillway recover`. */
#include "daemons/recovery/inputs.h"
#include "daemons/recovery/recovery.h"
#include "daemons/recovery/requests.h"
#include "daemons/recovery/target_monitor.h"
#include "lib/recovery/source/rules.h"

#define MAX_LISTED 50
#define MAX_CAUSE_CHARACTERS 300 /* the reply must fit in an extended attribute */
#define PROGRESS_NS (200 * SW_MILLISECOND_NS)

static struct input *
find_input(const json_t *request)
{
    struct sw_gfid file = sw_json_gfid(request, "file");
    struct input *input = catalog_get(file);
    struct sw_dentry dentry;

    if (input)
        return input;
    bool named = sw_dentry_from_json(json_object_get(request, "place"), &dentry) == 0;
    inputs_refresh(file, named ? &dentry : NULL, INPUT_NO_REPORT);
    return catalog_get(file);
}

static char *
why_not_allowed(const struct input *input)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) rules = sw_rules_load(recoverd.config.recovery_sources, &error);

    for (size_t i = 0; rules && i < input->source.mirror_count; i++) {
        if (sw_rules_match(rules, input->source.mirrors[i].uri))
            return NULL;
    }
    return g_strdup(error ? error->message
                          : "its source is not on the admin's list of allowed sources");
}

static json_t *
describe(const struct input *input)
{
    g_autofree char *cause = !input           ? NULL
                             : input->problem ? g_strdup(input->problem)
                                              : why_not_allowed(input);

    return json_pack("{ss ss*}", "state",
                     !input           ? "none"
                     : input->problem ? "unprotected"
                     : !input->sums   ? "checking"
                     : cause          ? "unprotected"
                                      : "protected",
                     "cause", cause);
}

json_t *
queries_show(const json_t *request)
{
    g_autoptr(input_t) input = find_input(request);

    return describe(input);
}

/* Needs no special right: anyone who can read an input can start its recovery by reading it. */
json_t *
queries_recover(const json_t *request)
{
    g_autoptr(input_t) input = find_input(request);
    uint64_t deadline_ns = sw_now_ns() + PROGRESS_NS;

    if (!input || (!input->sums && !input->problem))
        return describe(input);
    if (!input->sums && recoverd.backend->is_lost(input, (struct extent){0, input->size}) == 0)
        return json_pack("{ss}", "state", "whole");
    target_monitor_poll();
    g_autoptr(recovery_t) recovery = recovery_get(input->file);
    if (!recovery)
        return describe(NULL);

    LOCK_SCOPE(&recoveries.lock);
    recovery_activate(recovery);
    while (!recovery->whole && !recovery->error && sw_now_ns() < deadline_ns &&
           (recoveries.may_finalize || !sw_segment_map_is_complete(&recovery->map)))
        recovery_wait(deadline_ns);
    return recovery_describe(recovery);
}

static json_t *
describe_briefly(const struct recovery *recovery)
{
    json_t *described = recovery_describe(recovery);
    const char *cause = sw_json_text(described, "cause");

    if (g_utf8_strlen(cause, -1) > MAX_CAUSE_CHARACTERS)
        json_object_set_new(
            described, "cause",
            json_stringn(cause,
                         (size_t)(g_utf8_offset_to_pointer(cause, MAX_CAUSE_CHARACTERS) - cause)));
    return described;
}

json_t *
queries_status(const json_t *request)
{
    struct sw_health health = target_monitor_poll();
    uint64_t uid = sw_json_count(request, "uid");
    json_t *listed = json_array();
    json_t *status = json_pack("{so sb ss}", "recoveries", listed, "restoring",
                               health.label.pending != 0, "targets", recoverd.backend->targets);
    uint64_t active = 0;
    uint64_t failed = 0;

    sw_json_set_count(status, "inputs", catalog_count());
    sw_json_set_count(status, "bricks", health.bricks);
    sw_json_set_count(status, "bricks_down", health.down);
    LOCK_SCOPE(&recoveries.lock);
    for (const GList *link = recoveries.active.head; link; link = link->next) {
        const struct recovery *recovery = link->data;
        if (recovery->whole || (!recovery->has_substitute && !recovery->error))
            continue;

        ++*(recovery->error ? &failed : &active);
        if ((uid == 0 || uid == recovery->input->owner) && json_array_size(listed) < MAX_LISTED)
            json_array_append_new(listed, describe_briefly(recovery));
    }
    sw_json_set_count(status, "active_recoveries", active);
    sw_json_set_count(status, "failed_recoveries", failed);
    sw_json_set_count(status, "total_recoveries", recoveries.total_recoveries);
    sw_json_set_count(status, "total_fetched_bytes", recoveries.total_fetched_bytes);
    sw_json_set_count(status, "total_patched_bytes", recoveries.total_patched_bytes);
    return status;
}
