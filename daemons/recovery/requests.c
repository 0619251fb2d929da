#include "daemons/recovery/requests.h"

#include "daemons/recovery/inputs.h"
#include "daemons/recovery/recovery.h"
#include "daemons/recovery/target_monitor.h"

#define RANGE_MARGIN_SEGMENTS 32 /* limits a range, so that a reader reports its position often */

static json_t *
reply_not_input(void)
{
    return reply_error(ENOENT, "it is not an input");
}

static json_t *
list(const json_t *request)
{
    return json_pack(
        "{so}", "names",
        catalog_list(sw_json_gfid(request, "directory"), sw_json_count(request, "after")));
}

static void
add_patched_range(const struct recovery *recovery, uint64_t first, uint64_t end, json_t *reply)
{
    const unsigned char *states = recovery->map.states;

    for (int i = 0; i < RANGE_MARGIN_SEGMENTS; i++) {
        first -= first > 0 && states[first - 1] == SW_SEGMENT_PATCHED;
        end += end < recovery->map.count && states[end] == SW_SEGMENT_PATCHED;
    }
    sw_json_set_gfid(reply, "holder", recovery->substitute);
    sw_json_set_count(reply, "from", first * SW_SEGMENT_BYTES);
    sw_json_set_count(reply, "to", end * SW_SEGMENT_BYTES);
}

/* Adds the patched range, if any, to a "find" reply, which saves the reader a "read" request. */
static void
offer_patched_range(struct recovery *recovery, const json_t *reader, struct extent extent,
                    json_t *reply)
{
    uint64_t first = extent.offset / SW_SEGMENT_BYTES;
    LOCK_SCOPE(&recoveries.lock);

    if (reader && extent.length > 0 && !recovery->whole &&
        recovery->map.states[first] == SW_SEGMENT_PATCHED) {
        recovery_note_reader(recovery, reader, first);
        add_patched_range(recovery, first, first + 1, reply);
    }
}

static json_t *
find(const json_t *request)
{
    struct sw_gfid file = sw_json_gfid(request, "file");
    uint64_t stripe = sw_json_count(request, "piece");
    struct sw_dentry dentry;

    if (sw_dentry_from_json(json_object_get(request, "place"), &dentry) == 0)
        catalog_find(&dentry, &file);
    g_autoptr(recovery_t) recovery = recovery_get(file);
    g_autoptr(input_t) input = recovery ? recovery_input(recovery) : NULL;
    json_t *reply = input ? recoverd.backend->describe(input, stripe) : NULL;
    if (!reply)
        return reply_not_input();
    offer_patched_range(recovery, json_object_get(request, "reader"),
                        recoverd.backend->extent(input, stripe), reply);
    return reply;
}

/* Waits until those segments are patched. Returns `reply` with their range, "again" or an error. */
static json_t *
await_patched_range(struct recovery *recovery, uint64_t first, uint64_t end, json_t *reply)
{
    uint64_t deadline_ns = sw_now_ns() + SW_REPLY_NS;
    const unsigned char *states = recovery->map.states;

    LOCK_SCOPE(&recoveries.lock);
    while (!sw_segment_map_all_are(&recovery->map, first, end, SW_SEGMENT_PATCHED)) {
        if (recovery->error)
            return reply_error(EIO, "%s", recovery->error);
        if (recovery->gone || sw_now_ns() > deadline_ns || recoverd_is_stopping() ||
            memchr(states + first, SW_SEGMENT_PRESENT, end - first))
            return reply_again();
        recovery_wait(deadline_ns);
    }
    add_patched_range(recovery, first, end, reply);
    return json_incref(reply);
}

static void
check_substitute(struct recovery *recovery, struct sw_gfid substitute, uint64_t segment)
{
    char byte;

    if (!sw_gfid_equal(substitute, (struct sw_gfid){0}) &&
        recoverd.backend->read_back(recovery->file, substitute, segment, &byte, 1) < 0)
        recovery_drop_substitute(recovery, substitute);
}

static json_t *
read_range(const json_t *request)
{
    g_autoptr(recovery_t) recovery = recovery_get(sw_json_gfid(request, "file"));
    g_autoptr(input_t) input = recovery ? recovery_input(recovery) : NULL;
    uint64_t stripe = sw_json_count(request, "piece");
    g_autoptr(json_t) reply = input ? recoverd.backend->describe(input, stripe) : NULL;
    if (!reply)
        return reply_not_input();

    struct extent extent = recoverd.backend->extent(input, stripe);
    uint64_t offset = sw_json_count(request, "offset");
    uint64_t length = sw_min(sw_json_count(request, "length"), sw_sub_sat(extent.length, offset));
    uint64_t first = (extent.offset + offset) / SW_SEGMENT_BYTES;
    uint64_t end = sw_segment_count(extent.offset + offset + length);
    struct sw_gfid substitute;

    json_object_del(reply, "xattrs");
    if (length == 0)
        return json_incref(reply);
    check_substitute(recovery, sw_json_gfid(request, "failed"), first);

    g_mutex_lock(&recoveries.lock);
    recovery_note_reader(recovery, json_object_get(request, "reader"), first);
    bool ready =
        !recovery->whole && sw_segment_map_all_are(&recovery->map, first, end, SW_SEGMENT_PATCHED);
    g_mutex_unlock(&recoveries.lock);
    if (!ready) {
        if (recoverd.backend->is_lost(input, extent) == 0)
            return json_incref(reply);
        g_mutex_lock(&recoveries.lock);
        recovery_demand(recovery, first, end);
        bool can_fetch = !recovery->error;
        g_mutex_unlock(&recoveries.lock);
        if (can_fetch)
            (void)recovery_ensure_substitute(recovery,
                                             &substitute); /* in parallel with the first fetch */
    }
    return await_patched_range(recovery, first, end, reply);
}

static json_t *
repair(const json_t *request)
{
    struct sw_health health = target_monitor_poll();
    g_autoptr(recovery_t) recovery =
        sw_health_is_intact(health) ? NULL : recovery_get(sw_json_gfid(request, "file"));
    g_autoptr(input_t) input = recovery ? recovery_input(recovery) : NULL;
    uint64_t deadline_ns = sw_now_ns() + SW_REPLY_NS;

    if (!input || recoverd.backend->is_lost(input, (struct extent){0, input->size}) == 0)
        return json_object();
    if (health.down > 0)
        return reply_error(ENOTCONN,
                           "it cannot change while a brick that holds part of it is down");

    LOCK_SCOPE(&recoveries.lock);
    recovery->whole = false;
    recovery_activate(recovery);
    while (!recovery->whole && !recovery->error && !recovery->gone && sw_now_ns() < deadline_ns)
        recovery_wait(deadline_ns);
    return recovery->error ? reply_error(EIO, "%s", recovery->error) : reply_again();
}

/* A recovery that fails does not block the change: a file that is lost may be overwritten. */
static json_t *
changing(const json_t *request)
{
    g_autoptr(json_t) reply = repair(request);

    if (json_object_get(reply, "again") || sw_json_count(reply, "error") == ENOTCONN)
        return json_incref(reply);
    inputs_forget(sw_json_gfid(request, "file"));
    return json_object();
}

static json_t *
remove_name(const json_t *request)
{
    struct sw_gfid file = sw_json_gfid(request, "file");
    g_autoptr(input_t) input = catalog_get(file);
    struct sw_dentry dentry;

    if (!input || sw_dentry_from_json(json_object_get(request, "place"), &dentry) < 0)
        return reply_not_input();
    if (target_monitor_poll().down > 0)
        return reply_error(ENOTCONN, "it cannot be removed while its brick may come back");
    if (input->dentries->len > 1 && input->sums) {
        g_autoptr(json_t) reply = repair(request);
        if (sw_json_count(reply, "error") != EIO)
            return json_incref(reply);
    }
    if (recoverd.backend->is_lost(input, recoverd.backend->extent(input, 0)) == 0)
        return json_object();
    inputs_remove_name(file, &dentry);
    return json_pack("{sb}", "removed", true);
}

static json_t *
changed(const json_t *request)
{
    struct sw_dentry dentry;
    bool named = sw_dentry_from_json(json_object_get(request, "place"), &dentry) == 0;

    inputs_refresh(sw_json_gfid(request, "file"), named ? &dentry : NULL, INPUT_CHANGED);
    return json_object();
}

json_t *
requests_answer(const json_t *request)
{
    static const struct {
        const char *op;
        json_t *(*answer)(const json_t *request);
    } ops[] = {
        {"find", find},
        {"read", read_range},
        {"list", list},
        {"changing", changing},
        {"mend", repair},
        {"remove", remove_name},
        {"changed", changed},
        {"show", queries_show},
        {"recover", queries_recover},
        {"status", queries_status},
    };

    for (size_t i = 0; i < SW_COUNT(ops); i++) {
        if (strcmp(ops[i].op, sw_json_text(request, "op")) == 0)
            return ops[i].answer(request);
    }
    return reply_unsupported();
}
