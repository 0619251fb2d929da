/* Answers Lustre's clients. lib/recovery/lustre/client_auth.h says how they prove who they are. */
#include "daemons/recovery/requests.h"

#include "daemons/recovery/inputs.h"
#include "daemons/recovery/lustre/lustre.h"
#include "daemons/recovery/recovery.h"
#include "lib/recovery/lustre/client_auth.h"

#define PROPAGATION_NS (60 * SW_SECOND_NS) /* for a deactivation to get from one client to all */
#define POLL_NS (200 * SW_MILLISECOND_NS)

struct damage {
    bool any_out;
    bool in_range;
    bool uses_ost; /* the one that the client named */
};

static struct extent
extent_of(const json_t *request, const struct input *input)
{
    uint64_t offset = sw_min(sw_json_count(request, "offset"), input->size);

    return (struct extent){offset, sw_min(sw_json_count(request, "length"), input->size - offset)};
}

static int
assess(const json_t *request, const struct input *input, struct damage *damage)
{
    g_auto(lustre_file_t) file = {0};
    int rc = file_open(&file, input->file, O_RDONLY);

    if (rc < 0)
        return rc;
    *damage = (struct damage){file_is_out(&file, ALL_OBJECTS),
                              file_is_lost(&file, extent_of(request, input))};
    for (guint i = 0; i < file.objects->len; i++)
        damage->uses_ost |=
            g_array_index(file.objects, struct sw_object, i).ost == sw_json_count(request, "ost");
    return 0;
}

static bool
is_renewed(const struct recovery *recovery)
{
    return recovery->has_substitute && sw_gfid_equal(recovery->substitute, recovery->file);
}

/* Returns NULL once those segments may be readable, or else the reply to send. */
static json_t *
await_range(struct recovery *recovery, uint64_t first, uint64_t end)
{
    uint64_t deadline_ns = sw_now_ns() + SW_REPLY_NS;

    LOCK_SCOPE(&recoveries.lock);
    while (!recovery->whole && !recovery->error &&
           !(is_renewed(recovery) &&
             sw_segment_map_all_are(&recovery->map, first, end, SW_SEGMENT_PATCHED))) {
        if (recovery->gone || sw_now_ns() > deadline_ns || recoverd_is_stopping())
            return reply_again();
        recovery_wait(deadline_ns);
    }
    return recovery->error ? reply_error(EIO, "%s", recovery->error) : NULL;
}

static json_t *
repair(struct recovery *recovery, const json_t *request, struct extent extent, struct damage damage)
{
    uint64_t first = extent.offset / SW_SEGMENT_BYTES;
    uint64_t end = damage.in_range ? sw_segment_count(extent.offset + extent.length) : first;
    struct sw_gfid substitute;

    /* Another OST may have gone since the renewal, and with it what was patched. */
    if (damage.any_out)
        recovery_drop_substitute(recovery, recovery->file);

    g_mutex_lock(&recoveries.lock);
    if (extent.length > 0)
        recovery_note_reader(recovery, json_object_get(request, "reader"), first);
    recovery_demand(recovery, first, end);
    bool can_fetch = !recovery->error;
    g_mutex_unlock(&recoveries.lock);
    int rc = can_fetch ? recovery_ensure_substitute(recovery, &substitute) : 0;
    if (rc < 0) {
        LOCK_SCOPE(&recoveries.lock);
        recovery_fail_with(recovery, "no target takes its bytes", rc);
    }
    return await_range(recovery, first, end);
}

static json_t *
lost(const json_t *request)
{
    const json_t *reader = json_object_get(request, "reader");
    if (sw_json_count(request, "uid") != 0)
        return reply_error(EPERM, "only a client's kernel reports losses");
    if (sw_json_count(reader, "pid") == (uint64_t)getpid() &&
        strcmp(sw_json_text(reader, "host"), g_get_host_name()) == 0)
        return reply_error(EDEADLK, "spillway-recoverd cannot wait for itself");

    g_autoptr(recovery_t) recovery = recovery_get(sw_json_gfid(request, "file"));
    g_autoptr(input_t) input = recovery ? recovery_input(recovery) : NULL;
    struct damage damage;
    if (!input || assess(request, input, &damage) < 0)
        return reply_error(ENOENT, "it has no source, or was modified after staging");

    if (damage.any_out || damage.in_range) {
        json_t *reply = repair(recovery, request, extent_of(request, input), damage);

        if (reply || assess(request, input, &damage) < 0)
            return reply ? reply : reply_again();
        if (!damage.any_out && !damage.in_range)
            return json_object();
    } else if (!damage.uses_ost || !json_is_true(json_object_get(request, "out"))) {
        return json_object();
    } else if (sw_json_count(request, "waited_ns") > PROPAGATION_NS) {
        return reply_error(ENXIO, "its OST is deactivated on that client only");
    }
    recoverd_pause(POLL_NS);
    return reply_again();
}

/*
 * A FID can be guessed, so only the owner and root are told the file's name and the cause. On
 * Gluster, asking about a file takes the right to read it.
 */
static json_t *
about_file(const json_t *request, json_t *(*report)(const json_t *request))
{
    struct sw_gfid id = sw_json_gfid(request, "file");
    g_autoptr(input_t) input = catalog_get(id);
    g_auto(lustre_file_t) file = {0};
    uint64_t uid = sw_json_count(request, "uid");

    if (!input)
        return json_pack("{ss sb}", "state", "none", "damaged",
                         file_open(&file, id, O_RDONLY) == 0 && file_is_lost(&file, ALL_OBJECTS));
    json_t *reply = report(request);
    if (uid != 0 && uid != input->owner) {
        json_object_del(reply, "name");
        if (json_object_get(reply, "cause"))
            json_object_set_new(reply, "cause", json_string("its owner can see why not"));
    }
    return reply;
}

/*
 * Lustre's clients report no changes, so each request inspects the file. One that is being
 * recovered is left alone, since opening it would break a rebuild's lease.
 */
static void
refresh_input(struct sw_gfid file)
{
    g_autoptr(recovery_t) recovery = recovery_get(file);

    g_mutex_lock(&recoveries.lock);
    bool was_whole = recovery && recovery->whole;
    bool under_way = recovery && recovery->active && !was_whole && !recovery->error;
    g_mutex_unlock(&recoveries.lock);
    if (under_way)
        return;
    inputs_refresh(file, NULL, INPUT_NO_REPORT);

    g_autoptr(input_t) input = was_whole ? recovery_input(recovery) : NULL;
    if (input && recoverd.backend->is_lost(input, ALL_OBJECTS) != 0) {
        LOCK_SCOPE(&recoveries.lock);
        recovery_reprobe(recovery);
    }
}

static bool
is_checked_anew(const struct input *before, const struct input *after)
{
    return before && before->problem && after && !after->problem && !after->sums &&
           strcmp(before->record, after->record) == 0 &&
           strcmp(before->version, after->version) == 0;
}

/*
 * Each request restarts the check of an unprotected file. The last check's result is given
 * meanwhile, or a client that waits for a result would only ever see "checking".
 */
static json_t *
show(const json_t *request, const struct input *before)
{
    g_autoptr(input_t) after = catalog_get(sw_json_gfid(request, "file"));
    uint64_t uid = sw_json_count(request, "uid");

    if (!is_checked_anew(before, after) || (uid != 0 && uid != after->owner))
        return about_file(request, queries_show);
    return json_pack("{ss ss}", "state", "unprotected", "cause", before->problem);
}

json_t *
lustre_answer(const json_t *signed_request)
{
    g_autoptr(json_t) request = json_deep_copy(signed_request);
    const char *op = sw_json_text(request, "op");
    struct sw_gfid file = sw_json_gfid(request, "file");
    uint32_t uid;

    if (sw_client_auth_verify(lustre.control_fd, request, &uid) < 0)
        return reply_error(EACCES, "the request has no proof of who made it");
    sw_json_set_count(request, "uid", uid);
    if (strcmp(op, "status") == 0)
        return queries_status(request);

    g_autoptr(input_t) before = catalog_get(file);
    refresh_input(file);
    if (strcmp(op, "lost") == 0)
        return lost(request);
    if (strcmp(op, "show") == 0)
        return show(request, before);
    if (strcmp(op, "recover") == 0)
        return about_file(request, queries_recover);
    return reply_unsupported();
}
