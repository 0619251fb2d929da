/* What Lustre's clients may ask. lib/recovery/lustre/client_auth.h says how they prove who they
 * are. */
#include "daemons/recovery/requests.h"

#include "daemons/recovery/inputs.h"
#include "daemons/recovery/lustre/lustre.h"
#include "daemons/recovery/recovery.h"
#include "lib/recovery/lustre/client_auth.h"

#define NEWS_NS (60 * SW_SECOND_NS) /* for a deactivation to get from one client to all */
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
    return recovery->has_stand_in && sw_gfid_equal(recovery->stand_in, recovery->file);
}

/* Until it is worth looking at the file again. */
static json_t *
await_range(struct recovery *recovery, uint64_t first, uint64_t end)
{
    uint64_t deadline_ns = sw_now_ns() + SW_REPLY_NS;

    LOCK_BOARD();
    while (
        !recovery->whole && !recovery->error &&
        !(is_renewed(recovery) && sw_map_all_are(&recovery->map, first, end, SW_STRIPE_PATCHED))) {
        if (recovery->gone || sw_now_ns() > deadline_ns || recoverd_is_stopping())
            return reply_again();
        recovery_wait(deadline_ns);
    }
    return recovery->error ? reply_error(EIO, "%s", recovery->error) : NULL;
}

static json_t *
mend(struct recovery *recovery, const json_t *request, struct extent extent, struct damage damage)
{
    uint64_t first = extent.offset / SW_STRIPE_BYTES;
    uint64_t end = damage.in_range ? sw_stripes(extent.offset + extent.length) : first;
    struct sw_gfid stand_in;

    /* Another OST may have gone since the renewal, and with it what was patched. */
    if (damage.any_out)
        recovery_lose_stand_in(recovery, recovery->file);

    g_mutex_lock(&board.lock);
    if (extent.length > 0)
        recovery_note_reader(recovery, json_object_get(request, "reader"), first);
    recovery_want(recovery, first, end);
    bool hopeful = !recovery->error;
    g_mutex_unlock(&board.lock);
    int rc = hopeful ? recovery_stand_in(recovery, &stand_in) : 0;
    if (rc < 0) {
        LOCK_BOARD();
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
        json_t *reply = mend(recovery, request, extent_of(request, input), damage);

        if (reply || assess(request, input, &damage) < 0)
            return reply ? reply : reply_again();
        if (!damage.any_out && !damage.in_range)
            return json_object();
    } else if (!damage.uses_ost || !json_is_true(json_object_get(request, "out"))) {
        return json_object();
    } else if (sw_json_count(request, "waited_ns") > NEWS_NS) {
        return reply_error(ENXIO, "its OST is deactivated on that client only");
    }
    recoverd_pause(POLL_NS);
    return reply_again();
}

/* On Gluster it takes the right to read a file to ask about it. Here a FID can be guessed. */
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

/* Nobody reports changes. But a file that is being recovered may be under a lease. */
static void
catch_up(struct sw_gfid file)
{
    g_autoptr(recovery_t) recovery = recovery_get(file);

    g_mutex_lock(&board.lock);
    bool was_whole = recovery && recovery->whole;
    bool under_way = recovery && recovery->active && !was_whole && !recovery->error;
    g_mutex_unlock(&board.lock);
    if (under_way)
        return;
    inputs_refresh(file, NULL, INPUT_NO_NEWS);

    g_autoptr(input_t) input = was_whole ? recovery_input(recovery) : NULL;
    if (input && recoverd.backend->is_lost(input, ALL_OBJECTS) != 0) {
        LOCK_BOARD();
        recovery_reconsider(recovery);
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
 * Each question has an unprotected file checked anew. The last check's finding stands meanwhile, or
 * whoever waits for a finding would never be given one.
 */
static json_t *
show(const json_t *request, const struct input *before)
{
    g_autoptr(input_t) after = catalog_get(sw_json_gfid(request, "file"));
    uint64_t uid = sw_json_count(request, "uid");

    if (!is_checked_anew(before, after) || (uid != 0 && uid != after->owner))
        return about_file(request, report_show);
    return json_pack("{ss ss}", "state", "unprotected", "cause", before->problem);
}

json_t *
lustre_answer(const json_t *signed_request)
{
    g_autoptr(json_t) request = json_deep_copy(signed_request);
    const char *op = sw_json_text(request, "op");
    struct sw_gfid file = sw_json_gfid(request, "file");
    uint32_t uid;

    if (sw_client_auth_redeem(lustre.office_fd, request, &uid) < 0)
        return reply_error(EACCES, "the request has no proof of who made it");
    sw_json_set_count(request, "uid", uid);
    if (strcmp(op, "status") == 0)
        return report_status(request);

    g_autoptr(input_t) before = catalog_get(file);
    catch_up(file);
    if (strcmp(op, "lost") == 0)
        return lost(request);
    if (strcmp(op, "show") == 0)
        return show(request, before);
    if (strcmp(op, "recover") == 0)
        return about_file(request, report_recover);
    return reply_unsupported();
}
