#include "daemons/recovery/recovery.h"

#include "daemons/recovery/backend.h"
#include "lib/common/hash.h"
#include "lib/program/foreach.h"

#define FAILURE_NS (3 * SW_SECOND_NS) /* how long a failure stands: reads get repeated */
#define LONGEST_RETRY_NS (300 * SW_SECOND_NS)
#define LINGER_NS (4 * SW_SECOND_NS) /* clients take up to 3 s to reconnect to a brick */

struct recovery_table recoveries;

static void
clear_recovery(gpointer item)
{
    struct recovery *recovery = item;

    input_unref(recovery->input);
    g_free(recovery->map.states);
    g_array_unref(recovery->demanded);
    g_free(recovery->error);
    json_decref(recovery->reader);
    g_mutex_clear(&recovery->substitute_lock);
}

void
recovery_unref(struct recovery *recovery)
{
    g_atomic_rc_box_release_full(recovery, clear_recovery);
}

static void
remove_from_table(gpointer item)
{
    struct recovery *recovery = item;

    if (recovery->active)
        g_queue_unlink(&recoveries.active, &recovery->link);
    recovery->gone = true;
    g_cond_broadcast(&recoveries.progress);
    recovery_unref(recovery);
}

void
recovery_table_create(void)
{
    recoveries.by_file =
        g_hash_table_new_full(sw_gfid_key_hash, sw_gfid_key_equal, remove_from_table, NULL);
}

void
recovery_table_destroy(void)
{
    g_hash_table_unref(recoveries.by_file);
}

/* The catalog is read under the lock, so that a cancellation cannot slip in between. */
struct recovery *
recovery_get(struct sw_gfid file)
{
    LOCK_SCOPE(&recoveries.lock);
    struct recovery *recovery = g_hash_table_lookup(recoveries.by_file, &file);
    struct input *input = recovery ? NULL : catalog_get(file);

    if (input) {
        uint64_t count = sw_segment_count(input->size);

        recovery = g_atomic_rc_box_new0(struct recovery);
        recovery->file = file;
        recovery->input = input;
        recovery->retry_ns = FAILURE_NS;
        recovery->demanded = g_array_new(FALSE, FALSE, sizeof(uint64_t));
        recovery->link.data = recovery;
        g_mutex_init(&recovery->substitute_lock);
        sw_segment_map_init(&recovery->map, g_malloc0(count), count);
        g_hash_table_add(recoveries.by_file, recovery);
    }
    if (recovery)
        recovery->used_ns = sw_now_ns();
    return recovery ? g_atomic_rc_box_acquire(recovery) : NULL;
}

struct input *
recovery_input(struct recovery *recovery)
{
    LOCK_SCOPE(&recoveries.lock);
    return g_atomic_rc_box_acquire(recovery->input);
}

void
recovery_update(struct input *input)
{
    LOCK_SCOPE(&recoveries.lock);
    struct recovery *recovery = g_hash_table_lookup(recoveries.by_file, &input->file);

    if (recovery && input->sums && recovery->input->sums &&
        strcmp(input->record, recovery->input->record) == 0) {
        input_unref(recovery->input);
        recovery->input = g_atomic_rc_box_acquire(input);
    } else {
        g_hash_table_remove(recoveries.by_file, &input->file);
    }
}

/* The substitute is removed at once, or clients could go on reading bytes that are out of date. */
void
recovery_cancel(struct sw_gfid file)
{
    g_mutex_lock(&recoveries.lock);
    const struct recovery *recovery = g_hash_table_lookup(recoveries.by_file, &file);
    bool has_substitute = recovery && recovery->has_substitute;
    struct sw_gfid substitute = has_substitute ? recovery->substitute : (struct sw_gfid){0};

    g_hash_table_remove(recoveries.by_file, &file);
    g_mutex_unlock(&recoveries.lock);
    if (has_substitute)
        (void)recoverd.backend->discard(file, substitute);
}

void
recovery_fail(struct recovery *recovery, const char *cause)
{
    g_autofree char *name = input_name(recovery->input);

    if (!recovery->gone && !recoverd_is_stopping() && g_strcmp0(cause, recovery->error) != 0)
        g_warning("cannot recover %s: %s", name, cause);
    g_free(recovery->error);
    recovery->error = g_strdup(cause);
    recovery->error_ns = sw_now_ns();
    g_array_set_size(recovery->demanded, 0);
    g_cond_broadcast(&recoveries.progress);
}

void
recovery_fail_with(struct recovery *recovery, const char *what, int rc)
{
    g_autofree char *cause = g_strdup_printf("%s: %s", what, g_strerror(-rc));

    recovery_fail(recovery, rc == -EKEYREVOKED ? SW_CAUSE_MODIFIED
                            : rc == -EBUSY     ? "it cannot be repaired while it is open somewhere"
                                               : cause);
}

void
recovery_activate(struct recovery *recovery)
{
    const struct input *input = recovery->input;

    if (!recovery->active && !recovery->gone) {
        recovery->active = true;
        g_queue_push_head_link(&recoveries.active, &recovery->link);
    }
    if (!input->sums)
        recovery_fail(recovery, input->problem ? input->problem : SW_CAUSE_UNCHECKED);
    else if (sw_now_ns() - recovery->error_ns > FAILURE_NS)
        g_clear_pointer(&recovery->error, g_free);
    g_cond_signal(&recoveries.work);
}

void
recovery_note_reader(struct recovery *recovery, const json_t *reader, uint64_t segment)
{
    const char *host = sw_json_text(reader, "host");

    sw_segment_map_note_read(&recovery->map,
                             sw_hash(sw_json_count(reader, "pid"), host, strlen(host)), segment);
    if (!recovery->reader)
        recovery->reader = json_deep_copy(reader);
}

void
recovery_demand(struct recovery *recovery, uint64_t first, uint64_t end)
{
    recovery->whole = false;
    recovery_activate(recovery);
    for (uint64_t segment = first; segment < end && !recovery->error; segment++) {
        if (recovery->map.states[segment] < SW_SEGMENT_FETCHING) {
            sw_segment_map_set(&recovery->map, segment, SW_SEGMENT_LOST);
            g_array_append_val(recovery->demanded, segment);
        }
    }
}

void
recovery_wait(uint64_t deadline_ns)
{
    g_cond_wait_until(&recoveries.progress, &recoveries.lock, (gint64)(deadline_ns / 1000) + 1);
}

bool
recovery_adopt_substitute(struct sw_gfid file, struct sw_gfid substitute)
{
    g_mutex_lock(&recoveries.lock);
    g_autoptr(recovery_t) recovery = g_hash_table_lookup(recoveries.by_file, &file);
    recovery = recovery ? g_atomic_rc_box_acquire(recovery) : NULL;
    g_mutex_unlock(&recoveries.lock);
    if (!recovery && !(recovery = recovery_get(file)))
        return false;

    g_autoptr(GMutexLocker) substitute_lock = g_mutex_locker_new(&recovery->substitute_lock);
    LOCK_SCOPE(&recoveries.lock);
    if (!recovery->has_substitute && recovery->input->sums) {
        recovery->has_substitute = recovery->resumed = true;
        recovery->substitute = substitute;
        recovery_activate(recovery);
    }
    return recovery->has_substitute && sw_gfid_equal(recovery->substitute, substitute);
}

int
recovery_ensure_substitute(struct recovery *recovery, struct sw_gfid *substitute)
{
    g_autoptr(GMutexLocker) substitute_lock = g_mutex_locker_new(&recovery->substitute_lock);

    /* The substitute changes only under both this lock and the table's, so either guards a read. */
    *substitute = recovery->substitute;
    if (recovery->has_substitute)
        return 0;
    g_autoptr(input_t) input = recovery_input(recovery);
    int rc = recoverd.backend->create_substitute(input, substitute);

    LOCK_SCOPE(&recoveries.lock);
    g_autofree char *name = input_name(recovery->input);
    recovery->has_substitute = rc == 0;
    recovery->substitute = *substitute;
    recoveries.total_recoveries += rc == 0;
    if (rc == 0)
        g_message("recovering %s", name);
    return rc;
}

void
recovery_drop_substitute(struct recovery *recovery, struct sw_gfid substitute)
{
    g_autoptr(GMutexLocker) substitute_lock = g_mutex_locker_new(&recovery->substitute_lock);
    LOCK_SCOPE(&recoveries.lock);

    if (recovery->has_substitute && sw_gfid_equal(recovery->substitute, substitute)) {
        recovery->has_substitute = recovery->resumed = false;
        sw_segment_map_replace(&recovery->map, SW_SEGMENT_PATCHED, SW_SEGMENT_UNKNOWN);
        sw_segment_map_replace(&recovery->map, SW_SEGMENT_PRESENT, SW_SEGMENT_UNKNOWN);
        g_cond_signal(&recoveries.work);
    }
}

void
recovery_reprobe(struct recovery *recovery)
{
    recovery->whole = false;
    if (recovery->input->sums && recoveries.may_finalize)
        g_clear_pointer(&recovery->error, g_free);
    sw_segment_map_replace(&recovery->map, SW_SEGMENT_PRESENT, SW_SEGMENT_UNKNOWN);
    if (recoveries.may_finalize)
        sw_segment_map_replace(&recovery->map, SW_SEGMENT_LOST, SW_SEGMENT_UNKNOWN);
    g_cond_signal(&recoveries.work);
}

void
recovery_reprobe_all(bool may_finalize)
{
    LOCK_SCOPE(&recoveries.lock);
    recoveries.may_finalize = may_finalize;
    SW_FOREACH_KEY (struct recovery, recovery, recoveries.by_file)
        recovery_reprobe(recovery);
    g_cond_broadcast(&recoveries.work);
}

static bool
is_done_with(const struct recovery *recovery)
{
    bool undamaged = recovery->map.totals[SW_SEGMENT_PRESENT] == recovery->map.count &&
                     !recovery->has_substitute && !recoveries.may_finalize;

    return (!recovery->active || recovery->whole || undamaged) &&
           sw_now_ns() - recovery->used_ns > LINGER_NS;
}

void
recovery_retry_and_expire(unsigned *working, unsigned *failed)
{
    g_autoptr(GPtrArray) ended = g_ptr_array_new_with_free_func((GDestroyNotify)recovery_unref);

    *working = *failed = 0;
    g_mutex_lock(&recoveries.lock);
    SW_FOREACH_KEY (struct recovery, recovery, recoveries.by_file) {
        if (recovery->error && recovery->input->sums &&
            sw_now_ns() - recovery->error_ns > recovery->retry_ns) {
            recovery->retry_ns = sw_min(2 * recovery->retry_ns, LONGEST_RETRY_NS);
            recovery_reprobe(recovery); /* a lost brick may have come back meanwhile */
            recovery_activate(recovery);
        }
        if (is_done_with(recovery)) {
            g_ptr_array_add(ended, g_atomic_rc_box_acquire(recovery));
            SW_FOREACH_REMOVE(recovery);
        } else if (recovery->active && !recovery->whole) {
            ++*(recovery->error ? failed : working);
        }
    }
    g_mutex_unlock(&recoveries.lock);
    SW_FOREACH_POINTER (const struct recovery, recovery, ended) {
        if (recovery->has_substitute)
            (void)recoverd.backend->discard(recovery->file, recovery->substitute);
    }
}

double
recovery_seconds_left(const struct recovery *recovery)
{
    return recovery->patched_bytes == 0
               ? -1
               : sw_segment_map_expected_left(&recovery->map) * (double)SW_SEGMENT_BYTES *
                     sw_seconds(recovery->busy_ns) / (double)recovery->patched_bytes;
}

json_t *
recovery_describe(const struct recovery *recovery)
{
    const struct sw_segment_map *map = &recovery->map;
    const struct input *input = recovery->input;
    bool readable =
        recovery->whole || (sw_segment_map_is_complete(map) && !recoveries.may_finalize);
    double seconds = readable ? 0 : recovery_seconds_left(recovery);
    g_autofree char *id = recoverd.backend->name_of(input->file);
    json_t *result = json_pack(
        "{ss so ss ss* so}", "file", id, "name",
        sw_json_printable(
            input->dentries->len ? g_array_index(input->dentries, struct sw_dentry, 0).name : ""),
        "state",
        recovery->error   ? "failed"
        : recovery->whole ? "whole"
        : readable        ? "patched"
                          : "recovering",
        "cause", recovery->error, "seconds_left", seconds < 0 ? json_null() : json_real(seconds));

    sw_json_set_count(result, "size_bytes", input->size);
    sw_json_set_count(result, "patched_bytes",
                      sw_min(map->totals[SW_SEGMENT_PATCHED] * SW_SEGMENT_BYTES, input->size));
    sw_json_set_count(result, "left_bytes",
                      (uint64_t)(sw_segment_map_expected_left(map) * (double)SW_SEGMENT_BYTES));
    sw_json_set_count(result, "fetched_bytes", recovery->fetched_bytes);
    return result;
}
