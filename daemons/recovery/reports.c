#include "daemons/recovery/inputs.h"
#include "daemons/recovery/recovery.h"
#include "daemons/recovery/requests.h"
#include "daemons/recovery/target_monitor.h"
#include "lib/recovery/source/rules.h"

#define MAX_LISTED 50
#define MAX_CAUSE_CHARACTERS 300 /* an answer must fit in an attribute */
#define PROGRESS_NS (200 * SW_MILLISECOND_NS)

static struct input *
find_input(const json_t *request)
{
    struct sw_gfid file = sw_json_gfid(request, "file");
    struct input *input = catalog_get(file);
    struct sw_dentry place;

    if (input)
        return input;
    bool named = sw_dentry_from_json(json_object_get(request, "place"), &place) == 0;
    inputs_refresh(file, named ? &place : NULL, INPUT_NO_NEWS);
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
report_show(const json_t *request)
{
    g_autoptr(input_t) input = find_input(request);

    return describe(input);
}

/* Anyone who can read an input can start its recovery by that, so anyone may ask for it. */
json_t *
report_recover(const json_t *request)
{
    g_autoptr(input_t) input = find_input(request);
    uint64_t deadline_ns = sw_now_ns() + PROGRESS_NS;

    if (!input || (!input->sums && !input->problem))
        return describe(input);
    if (!input->sums && recoverd.backend->is_lost(input, (struct extent){0, input->size}) == 0)
        return json_pack("{ss}", "state", "whole");
    patrol_look();
    g_autoptr(recovery_t) recovery = recovery_get(input->file);
    if (!recovery)
        return describe(NULL);

    LOCK_BOARD();
    recovery_activate(recovery);
    while (!recovery->whole && !recovery->error && sw_now_ns() < deadline_ns &&
           (board.may_settle || !sw_map_is_complete(&recovery->map)))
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
report_status(const json_t *request)
{
    struct sw_census census = patrol_look();
    uint64_t uid = sw_json_count(request, "uid");
    json_t *listed = json_array();
    json_t *status = json_pack("{so sb ss}", "recoveries", listed, "restoring",
                               census.stamp.pending != 0, "targets", recoverd.backend->targets);
    uint64_t active = 0;
    uint64_t failed = 0;

    sw_json_set_count(status, "inputs", catalog_count());
    sw_json_set_count(status, "bricks", census.bricks);
    sw_json_set_count(status, "bricks_down", census.down);
    LOCK_BOARD();
    for (const GList *link = board.turns.head; link; link = link->next) {
        const struct recovery *recovery = link->data;
        if (recovery->whole || (!recovery->has_stand_in && !recovery->error))
            continue;

        ++*(recovery->error ? &failed : &active);
        if ((uid == 0 || uid == recovery->input->owner) && json_array_size(listed) < MAX_LISTED)
            json_array_append_new(listed, describe_briefly(recovery));
    }
    sw_json_set_count(status, "active_recoveries", active);
    sw_json_set_count(status, "failed_recoveries", failed);
    sw_json_set_count(status, "total_recoveries", board.total_recoveries);
    sw_json_set_count(status, "total_fetched_bytes", board.total_fetched_bytes);
    sw_json_set_count(status, "total_patched_bytes", board.total_patched_bytes);
    return status;
}
