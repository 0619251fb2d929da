#include "daemons/recovery/patch.h"

#include "daemons/recovery/backend.h"
#include "daemons/recovery/fetcher.h"
#include "daemons/recovery/helper.h"
#include "daemons/recovery/hook.h"
#include "daemons/recovery/inputs.h"

struct patch {
    struct recovery *recovery;
    const struct input *input;
    uint64_t stripe;
    char *bytes; /* that stripe's, from when they arrive until they are written */
    bool finished;
    bool streams;
};

void
patch_probe(struct recovery *recovery, const struct input *input, uint64_t stripe)
{
    int lost = recoverd.backend->is_lost(input, stripe_extent(input, stripe));

    LOCK_BOARD();
    if (recovery->map.states[stripe] == SW_STRIPE_PROBED ||
        recovery->map.states[stripe] == SW_STRIPE_UNKNOWN)
        sw_map_set(&recovery->map, stripe, lost ? SW_STRIPE_LOST : SW_STRIPE_PRESENT);
}

bool
patch_verify(struct sw_sum sum, uint64_t stripe, const void *bytes, size_t length, GError **error)
{
    return sw_sum_equal(sw_sum_of(bytes, length), sum) ||
           sw_source_fail(error, SW_SOURCE_CHANGED,
                          "the source has changed: the checksum at offset %" G_GUINT64_FORMAT
                          " differs",
                          stripe * SW_STRIPE_BYTES);
}

/* It counts only if the stand-in has not been lost meanwhile. */
static void
release(const struct patch *patch, uint64_t stripe, const struct sw_gfid *stand_in, bool fetched)
{
    struct recovery *recovery = patch->recovery;
    size_t length = sw_stripe_length(patch->input->size, stripe);

    LOCK_BOARD();
    bool holds = stand_in && recovery->has_stand_in && sw_gfid_equal(recovery->stand_in, *stand_in);
    sw_map_set(&recovery->map, stripe, holds ? SW_STRIPE_PATCHED : SW_STRIPE_LOST);
    recovery->patched_bytes += holds && fetched ? length : 0;
    board.total_patched_bytes += holds && fetched ? length : 0;
    g_cond_broadcast(&board.progress);
}

static void
write_stripe(const struct patch *patch, uint64_t stripe, const void *bytes)
{
    struct recovery *recovery = patch->recovery;
    struct sw_gfid stand_in;
    int rc = -ESTALE;

    for (int tries = 0; tries < 3 && (rc == -ESTALE || rc == -ENOTCONN) && !recovery->gone;
         tries++) {
        rc = recovery_stand_in(recovery, &stand_in);
        rc = rc < 0 ? rc
                    : recoverd.backend->patch(recovery->file, stand_in, stripe, bytes,
                                              sw_stripe_length(patch->input->size, stripe));
        if (rc == -ESTALE || rc == -ENOTCONN)
            recovery_lose_stand_in(recovery, stand_in);
    }
    if (rc == -ESRCH) {
        inputs_forget(recovery->file);
    } else if (rc < 0) {
        LOCK_BOARD();
        recovery_fail_with(recovery, "no target takes its bytes", rc);
    }
    release(patch, stripe, rc == 0 ? &stand_in : NULL, true);
}

static void
write_own(struct patch *patch)
{
    if (patch->bytes && !patch->finished)
        write_stripe(patch, patch->stripe, patch->bytes);
    patch->finished = patch->finished || patch->bytes;
}

static void
count_fetched(struct recovery *recovery, size_t length)
{
    LOCK_BOARD();
    recovery->fetched_bytes += length;
    board.total_fetched_bytes += length;
}

/* Whether a stripe that is only passing by is lost, and is now ours to write. */
static bool
claim(struct patch *patch, uint64_t stripe)
{
    struct recovery *recovery = patch->recovery;

    patch_probe(recovery, patch->input, stripe);
    LOCK_BOARD();
    recovery->streaming = patch->streams = true;
    if (recovery->map.states[stripe] != SW_STRIPE_LOST)
        return false;
    sw_map_set(&recovery->map, stripe, SW_STRIPE_FETCHED);
    return true;
}

static bool
take(uint64_t stripe, const void *bytes, size_t length, void *context, GError **error)
{
    struct patch *patch = context;

    count_fetched(patch->recovery, length);
    if (!patch_verify(input_sum(patch->input, stripe), stripe, bytes, length, error))
        return false;
    if (stripe == patch->stripe && !patch->bytes)
        patch->bytes = g_memdup2(bytes, length);
    else if (claim(patch, stripe))
        write_stripe(patch, stripe, bytes);
    if (patch->streams)
        write_own(patch);

    LOCK_BOARD();
    return !(patch->recovery->gone || patch->recovery->error || recoverd_is_stopping() ||
             (patch->streams && sw_map_is_complete(&patch->recovery->map))) ||
           sw_source_fail(error, SW_SOURCE_STOPPED, "it is no longer needed");
}

static bool
is_there_already(const struct patch *patch, struct sw_gfid *stand_in)
{
    size_t length = sw_stripe_length(patch->input->size, patch->stripe);
    g_autofree char *bytes = g_malloc(length);

    return recovery_stand_in(patch->recovery, stand_in) == 0 &&
           recoverd.backend->read_back(patch->input->file, *stand_in, patch->stripe, bytes,
                                       length) == 0 &&
           input_matches(patch->input, patch->stripe, bytes);
}

static bool
is_done_by_helper(const struct patch *patch, struct sw_gfid *stand_in)
{
    bool done = recovery_stand_in(patch->recovery, stand_in) == 0 &&
                helper_patch(patch->input, patch->stripe, *stand_in);

    if (done)
        count_fetched(patch->recovery, sw_stripe_length(patch->input->size, patch->stripe));
    LOCK_BOARD();
    patch->recovery->unhelped = !done;
    return done;
}

/* Before the stripe is written, so that the source is not kept waiting for that. */
static void
end_fetch(const struct patch *patch, size_t mirror, const GError *error)
{
    struct recovery *recovery = patch->recovery;

    LOCK_BOARD();
    recovery->busy_ns += sw_now_ns() - recovery->busy_since_ns;
    recovery->busy_since_ns = sw_now_ns();
    recovery->fetching--;
    recovery->streaming = recovery->streaming && !patch->streams;
    recovery->mirror = mirror;
    if (error && error->code != SW_SOURCE_STOPPED)
        recovery_fail(recovery, error->message);
    g_cond_signal(&board.work);
}

void
patch_stripe(struct recovery *recovery, const struct input *input, uint64_t stripe)
{
    struct patch patch = {recovery, input, stripe};
    struct fetch fetch = {input->record, &input->source, input->owner, stripe, 0, take, &patch};
    g_autoptr(GError) error = NULL;
    struct sw_gfid stand_in;

    g_mutex_lock(&board.lock);
    fetch.mirror = recovery->mirror;
    bool resumed = recovery->resumed;
    bool helped = recoverd.config.recovery_helpers[0] && !recovery->unhelped;
    g_mutex_unlock(&board.lock);

    bool found = resumed && is_there_already(&patch, &stand_in);
    bool done = found || (helped && is_done_by_helper(&patch, &stand_in));
    if (!done)
        fetcher_fetch(&fetch, &error);
    end_fetch(&patch, fetch.mirror, error);
    write_own(&patch);
    if (!patch.finished)
        release(&patch, stripe, done ? &stand_in : NULL, !found);
    g_free(patch.bytes);
    hook_consider(recovery);
}
