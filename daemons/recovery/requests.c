#include "daemons/recovery/requests.h"

#include "daemons/recovery/inputs.h"
#include "daemons/recovery/recovery.h"
#include "daemons/recovery/target_monitor.h"

#define WINDOW_STRIPES 32 /* so that a reader shows where it is now and then */

static json_t *
unknown(void)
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
add_window(const struct recovery *recovery, uint64_t first, uint64_t end, json_t *reply)
{
    const unsigned char *states = recovery->map.states;

    for (int i = 0; i < WINDOW_STRIPES; i++) {
        first -= first > 0 && states[first - 1] == SW_STRIPE_PATCHED;
        end += end < recovery->map.count && states[end] == SW_STRIPE_PATCHED;
    }
    sw_json_set_gfid(reply, "holder", recovery->stand_in);
    sw_json_set_count(reply, "from", first * SW_STRIPE_BYTES);
    sw_json_set_count(reply, "to", end * SW_STRIPE_BYTES);
}

/* A reader that is looking for a piece that has been patched is spared a second request. */
static void
offer_window(struct recovery *recovery, const json_t *reader, struct extent extent, json_t *reply)
{
    uint64_t first = extent.offset / SW_STRIPE_BYTES;
    LOCK_BOARD();

    if (reader && extent.length > 0 && !recovery->whole &&
        recovery->map.states[first] == SW_STRIPE_PATCHED) {
        recovery_note_reader(recovery, reader, first);
        add_window(recovery, first, first + 1, reply);
    }
}

static json_t *
find(const json_t *request)
{
    struct sw_gfid file = sw_json_gfid(request, "file");
    uint64_t piece = sw_json_count(request, "piece");
    struct sw_dentry place;

    if (sw_dentry_from_json(json_object_get(request, "place"), &place) == 0)
        catalog_find(&place, &file);
    g_autoptr(recovery_t) recovery = recovery_get(file);
    g_autoptr(input_t) input = recovery ? recovery_input(recovery) : NULL;
    json_t *reply = input ? recoverd.backend->describe(input, piece) : NULL;
    if (!reply)
        return unknown();
    offer_window(recovery, json_object_get(request, "reader"),
                 recoverd.backend->extent(input, piece), reply);
    return reply;
}

/* Adds the window to the reply, or returns another reply. */
static json_t *
await_window(struct recovery *recovery, uint64_t first, uint64_t end, json_t *reply)
{
    uint64_t deadline_ns = sw_now_ns() + SW_REPLY_NS;
    const unsigned char *states = recovery->map.states;

    LOCK_BOARD();
    while (!sw_map_all_are(&recovery->map, first, end, SW_STRIPE_PATCHED)) {
        if (recovery->error)
            return reply_error(EIO, "%s", recovery->error);
        if (recovery->gone || sw_now_ns() > deadline_ns || recoverd_is_stopping() ||
            memchr(states + first, SW_STRIPE_PRESENT, end - first))
            return reply_again();
        recovery_wait(deadline_ns);
    }
    add_window(recovery, first, end, reply);
    return json_incref(reply);
}

static void
doubt_stand_in(struct recovery *recovery, struct sw_gfid stand_in, uint64_t stripe)
{
    char byte;

    if (!sw_gfid_equal(stand_in, (struct sw_gfid){0}) &&
        recoverd.backend->read_back(recovery->file, stand_in, stripe, &byte, 1) < 0)
        recovery_lose_stand_in(recovery, stand_in);
}

static json_t *
read_range(const json_t *request)
{
    g_autoptr(recovery_t) recovery = recovery_get(sw_json_gfid(request, "file"));
    g_autoptr(input_t) input = recovery ? recovery_input(recovery) : NULL;
    uint64_t piece = sw_json_count(request, "piece");
    g_autoptr(json_t) reply = input ? recoverd.backend->describe(input, piece) : NULL;
    if (!reply)
        return unknown();

    struct extent extent = recoverd.backend->extent(input, piece);
    uint64_t offset = sw_json_count(request, "offset");
    uint64_t length = sw_min(sw_json_count(request, "length"), sw_sub_sat(extent.length, offset));
    uint64_t first = (extent.offset + offset) / SW_STRIPE_BYTES;
    uint64_t end = sw_stripes(extent.offset + offset + length);
    struct sw_gfid stand_in;

    json_object_del(reply, "xattrs");
    if (length == 0)
        return json_incref(reply);
    doubt_stand_in(recovery, sw_json_gfid(request, "failed"), first);

    g_mutex_lock(&board.lock);
    recovery_note_reader(recovery, json_object_get(request, "reader"), first);
    bool ready = !recovery->whole && sw_map_all_are(&recovery->map, first, end, SW_STRIPE_PATCHED);
    g_mutex_unlock(&board.lock);
    if (!ready) {
        if (recoverd.backend->is_lost(input, extent) == 0)
            return json_incref(reply);
        g_mutex_lock(&board.lock);
        recovery_want(recovery, first, end);
        bool hopeful = !recovery->error;
        g_mutex_unlock(&board.lock);
        if (hopeful)
            (void)recovery_stand_in(recovery, &stand_in); /* while the first bytes are on the way */
    }
    return await_window(recovery, first, end, reply);
}

static json_t *
mend(const json_t *request)
{
    struct sw_census census = patrol_look();
    g_autoptr(recovery_t) recovery =
        sw_census_is_settled(&census) ? NULL : recovery_get(sw_json_gfid(request, "file"));
    g_autoptr(input_t) input = recovery ? recovery_input(recovery) : NULL;
    uint64_t deadline_ns = sw_now_ns() + SW_REPLY_NS;

    if (!input || recoverd.backend->is_lost(input, (struct extent){0, input->size}) == 0)
        return json_object();
    if (census.down > 0)
        return reply_error(ENOTCONN,
                           "it cannot change while a brick that holds part of it is down");

    LOCK_BOARD();
    recovery->whole = false;
    recovery_activate(recovery);
    while (!recovery->whole && !recovery->error && !recovery->gone && sw_now_ns() < deadline_ns)
        recovery_wait(deadline_ns);
    return recovery->error ? reply_error(EIO, "%s", recovery->error) : reply_again();
}

/* What cannot be recovered may be overwritten. */
static json_t *
changing(const json_t *request)
{
    g_autoptr(json_t) reply = mend(request);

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
    struct sw_dentry place;

    if (!input || sw_dentry_from_json(json_object_get(request, "place"), &place) < 0)
        return unknown();
    if (patrol_look().down > 0)
        return reply_error(ENOTCONN, "it cannot be removed while its brick may come back");
    if (input->places->len > 1 && input->sums) {
        g_autoptr(json_t) reply = mend(request);
        if (sw_json_count(reply, "error") != EIO)
            return json_incref(reply);
    }
    if (recoverd.backend->is_lost(input, recoverd.backend->extent(input, 0)) == 0)
        return json_object();
    inputs_unname(file, &place);
    return json_pack("{sb}", "removed", true);
}

static json_t *
changed(const json_t *request)
{
    struct sw_dentry place;
    bool named = sw_dentry_from_json(json_object_get(request, "place"), &place) == 0;

    inputs_refresh(sw_json_gfid(request, "file"), named ? &place : NULL, INPUT_CHANGED);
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
        {"mend", mend},
        {"remove", remove_name},
        {"changed", changed},
        {"show", report_show},
        {"recover", report_recover},
        {"status", report_status},
    };

    for (size_t i = 0; i < SW_COUNT(ops); i++) {
        if (strcmp(ops[i].op, sw_json_text(request, "op")) == 0)
            return ops[i].answer(request);
    }
    return reply_unsupported();
}
