#include "daemons/recovery/patch.h"

#include "daemons/recovery/backend.h"
#include "daemons/recovery/fetcher.h"
#include "daemons/recovery/hook.h"
#include "daemons/recovery/inputs.h"

struct patch {
    struct recovery *recovery;
    const struct input *input;
    uint64_t segment;
    char *bytes; /* of the requested segment, held until the fetch has ended */
    bool finished;
    bool streams;
};

void
patch_probe(struct recovery *recovery, const struct input *input, uint64_t segment)
{
    int lost = recoverd.backend->is_lost(input, segment_extent(input, segment));

    LOCK_SCOPE(&recoveries.lock);
    if (recovery->map.states[segment] == SW_SEGMENT_PROBING ||
        recovery->map.states[segment] == SW_SEGMENT_UNKNOWN)
        sw_segment_map_set(&recovery->map, segment, lost ? SW_SEGMENT_LOST : SW_SEGMENT_PRESENT);
}

bool
patch_verify(struct sw_sum sum, uint64_t segment, const void *bytes, size_t length, GError **error)
{
    return sw_sum_equal(sw_sum_of(bytes, length), sum) ||
           sw_source_fail(error, SW_SOURCE_CHANGED,
                          "the source has changed: the checksum at offset %" G_GUINT64_FORMAT
                          " differs",
                          segment * SW_SEGMENT_BYTES);
}

/* Marks the segment as patched if it went to the current substitute, and otherwise as lost. */
static void
record_result(const struct patch *patch, uint64_t segment, const struct sw_gfid *substitute,
              bool fetched)
{
    struct recovery *recovery = patch->recovery;
    size_t length = sw_segment_length(patch->input->size, segment);

    LOCK_SCOPE(&recoveries.lock);
    bool is_current =
        substitute && recovery->has_substitute && sw_gfid_equal(recovery->substitute, *substitute);
    sw_segment_map_set(&recovery->map, segment, is_current ? SW_SEGMENT_PATCHED : SW_SEGMENT_LOST);
    recovery->patched_bytes += is_current && fetched ? length : 0;
    recoveries.total_patched_bytes += is_current && fetched ? length : 0;
    g_cond_broadcast(&recoveries.progress);
}

static void
write_segment(const struct patch *patch, uint64_t segment, const void *bytes)
{
    struct recovery *recovery = patch->recovery;
    struct sw_gfid substitute;
    int rc = -ESTALE;

    for (int tries = 0; tries < 3 && (rc == -ESTALE || rc == -ENOTCONN) && !recovery->gone;
         tries++) {
        rc = recovery_ensure_substitute(recovery, &substitute);
        rc = rc < 0 ? rc
                    : recoverd.backend->patch(recovery->file, substitute, segment, bytes,
                                              sw_segment_length(patch->input->size, segment));
        if (rc == -ESTALE || rc == -ENOTCONN)
            recovery_drop_substitute(recovery, substitute);
    }
    if (rc == -ESRCH) {
        inputs_forget(recovery->file);
    } else if (rc < 0) {
        LOCK_SCOPE(&recoveries.lock);
        recovery_fail_with(recovery, "no target takes its bytes", rc);
    }
    record_result(patch, segment, rc == 0 ? &substitute : NULL, true);
}

static void
write_requested(struct patch *patch)
{
    if (patch->bytes && !patch->finished)
        write_segment(patch, patch->segment, patch->bytes);
    patch->finished = patch->finished || patch->bytes;
}

static void
count_fetched(struct recovery *recovery, size_t length)
{
    LOCK_SCOPE(&recoveries.lock);
    recovery->fetched_bytes += length;
    recoveries.total_fetched_bytes += length;
}

/* For a segment that the server sent unasked: returns whether it is lost, and now ours to write. */
static bool
claim(struct patch *patch, uint64_t segment)
{
    struct recovery *recovery = patch->recovery;

    patch_probe(recovery, patch->input, segment);
    LOCK_SCOPE(&recoveries.lock);
    recovery->streaming = patch->streams = true;
    if (recovery->map.states[segment] != SW_SEGMENT_LOST)
        return false;
    sw_segment_map_set(&recovery->map, segment, SW_SEGMENT_FETCHING);
    return true;
}

static bool
on_segment(uint64_t segment, const void *bytes, size_t length, void *context, GError **error)
{
    struct patch *patch = context;

    count_fetched(patch->recovery, length);
    if (!patch_verify(input_sum(patch->input, segment), segment, bytes, length, error))
        return false;
    if (segment == patch->segment && !patch->bytes)
        patch->bytes = g_memdup2(bytes, length);
    else if (claim(patch, segment))
        write_segment(patch, segment, bytes);
    if (patch->streams)
        write_requested(patch);

    LOCK_SCOPE(&recoveries.lock);
    return !(patch->recovery->gone || patch->recovery->error || recoverd_is_stopping() ||
             (patch->streams && sw_segment_map_is_complete(&patch->recovery->map))) ||
           sw_source_fail(error, SW_SOURCE_STOPPED, "it is no longer needed");
}

static bool
substitute_has_segment(const struct patch *patch, struct sw_gfid *substitute)
{
    size_t length = sw_segment_length(patch->input->size, patch->segment);
    g_autofree char *bytes = g_malloc(length);

    return recovery_ensure_substitute(patch->recovery, substitute) == 0 &&
           recoverd.backend->read_back(patch->input->file, *substitute, patch->segment, bytes,
                                       length) == 0 &&
           input_matches(patch->input, patch->segment, bytes);
}

static bool
take_from_copy(struct patch *patch)
{
    g_autofree char *bytes = g_malloc(sw_segment_length(patch->input->size, patch->segment));

    if (recoverd.backend->read_copy(patch->input, patch->segment, bytes) == 0 &&
        input_matches(patch->input, patch->segment, bytes))
        patch->bytes = g_steal_pointer(&bytes);
    LOCK_SCOPE(&recoveries.lock);
    patch->recovery->lacks_copy = !patch->bytes;
    return patch->bytes;
}

static bool
is_done_by_helper(const struct patch *patch, struct sw_gfid *substitute)
{
    bool done = recovery_ensure_substitute(patch->recovery, substitute) == 0 &&
                helper_patch(patch->input, patch->segment, *substitute);

    if (done)
        count_fetched(patch->recovery, sw_segment_length(patch->input->size, patch->segment));
    LOCK_SCOPE(&recoveries.lock);
    patch->recovery->helper_failed = !done;
    return done;
}

/* Called before the segment is written, so that the next fetch need not wait for the write. */
static void
end_fetch(const struct patch *patch, size_t mirror, const GError *error)
{
    struct recovery *recovery = patch->recovery;

    LOCK_SCOPE(&recoveries.lock);
    recovery->busy_ns += sw_now_ns() - recovery->busy_since_ns;
    recovery->busy_since_ns = sw_now_ns();
    recovery->fetching--;
    recovery->streaming = recovery->streaming && !patch->streams;
    recovery->mirror = mirror;
    if (error && error->code != SW_SOURCE_STOPPED)
        recovery_fail(recovery, error->message);
    g_cond_signal(&recoveries.work);
}

void
patch_segment(struct recovery *recovery, const struct input *input, uint64_t segment)
{
    struct patch patch = {recovery, input, segment};
    struct fetch fetch = {input->record, &input->source, input->owner, segment, 0,
                          on_segment,    &patch};
    g_autoptr(GError) error = NULL;
    struct sw_gfid substitute;

    g_mutex_lock(&recoveries.lock);
    fetch.mirror = recovery->mirror;
    bool resumed = recovery->resumed;
    bool helped = recoverd.config.recovery_helpers[0] && !recovery->helper_failed;
    bool may_have_copy = recoverd.backend->read_copy && !recovery->lacks_copy;
    g_mutex_unlock(&recoveries.lock);

    bool found = resumed && substitute_has_segment(&patch, &substitute);
    bool copied = !found && may_have_copy && take_from_copy(&patch);
    bool done = found || (!copied && helped && is_done_by_helper(&patch, &substitute));
    if (!done && !copied)
        fetcher_fetch(&fetch, &error);
    end_fetch(&patch, fetch.mirror, error);
    write_requested(&patch);
    if (!patch.finished)
        record_result(&patch, segment, done ? &substitute : NULL, !found);
    g_free(patch.bytes);
    hook_run_once(recovery);
}
