#include "daemons/recovery/recovery.h"

#include "daemons/recovery/backend.h"
#include "lib/common/hash.h"

#define FAILURE_NS (3 * SW_SECOND_NS) /* the kernel and the job repeat a read that fails */
#define LONGEST_RETRY_NS (300 * SW_SECOND_NS)
#define LINGER_NS (4 * SW_SECOND_NS) /* clients take up to three to reconnect to a brick */

struct board board;

struct recovery *
recovery_ref(struct recovery *recovery)
{
    return g_atomic_rc_box_acquire(recovery);
}

static void
clear_recovery(gpointer item)
{
    struct recovery *recovery = item;

    input_unref(recovery->input);
    g_free(recovery->map.states);
    g_array_unref(recovery->wanted);
    g_free(recovery->error);
    json_decref(recovery->reader);
    g_mutex_clear(&recovery->renewing);
}

void
recovery_unref(struct recovery *recovery)
{
    g_atomic_rc_box_release_full(recovery, clear_recovery);
}

static void
take_off_board(gpointer item)
{
    struct recovery *recovery = item;

    if (recovery->active)
        g_queue_unlink(&board.turns, &recovery->link);
    recovery->gone = true;
    g_cond_broadcast(&board.progress);
    recovery_unref(recovery);
}

void
board_start(void)
{
    board.recoveries =
        g_hash_table_new_full(sw_gfid_key_hash, sw_gfid_key_equal, take_off_board, NULL);
}

void
board_stop(void)
{
    g_hash_table_unref(board.recoveries);
}

/* The catalog is read under the lock, so that a cancellation cannot slip in between. */
struct recovery *
recovery_get(struct sw_gfid file)
{
    LOCK_BOARD();
    struct recovery *recovery = g_hash_table_lookup(board.recoveries, &file);
    struct input *input = recovery ? NULL : catalog_get(file);

    if (input) {
        uint64_t count = sw_stripes(input->size);

        recovery = g_atomic_rc_box_new0(struct recovery);
        recovery->file = file;
        recovery->input = input;
        recovery->retry_ns = FAILURE_NS;
        recovery->wanted = g_array_new(FALSE, FALSE, sizeof(uint64_t));
        recovery->link.data = recovery;
        g_mutex_init(&recovery->renewing);
        sw_map_init(&recovery->map, g_malloc0(count), count);
        g_hash_table_add(board.recoveries, recovery);
    }
    if (recovery)
        recovery->used_ns = sw_now_ns();
    return recovery ? recovery_ref(recovery) : NULL;
}

struct input *
recovery_input(struct recovery *recovery)
{
    LOCK_BOARD();
    return input_ref(recovery->input);
}

void
recovery_update(struct input *input)
{
    LOCK_BOARD();
    struct recovery *recovery = g_hash_table_lookup(board.recoveries, &input->file);

    if (recovery && input->sums && recovery->input->sums &&
        strcmp(input->record, recovery->input->record) == 0) {
        input_unref(recovery->input);
        recovery->input = input_ref(input);
    } else {
        g_hash_table_remove(board.recoveries, &input->file);
    }
}

/* The stand-in goes at once, since clients may still be reading what is about to be out of date. */
void
recovery_cancel(struct sw_gfid file)
{
    g_mutex_lock(&board.lock);
    const struct recovery *recovery = g_hash_table_lookup(board.recoveries, &file);
    bool has_stand_in = recovery && recovery->has_stand_in;
    struct sw_gfid stand_in = has_stand_in ? recovery->stand_in : (struct sw_gfid){0};

    g_hash_table_remove(board.recoveries, &file);
    g_mutex_unlock(&board.lock);
    if (has_stand_in)
        (void)recoverd.backend->discard(file, stand_in);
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
    g_array_set_size(recovery->wanted, 0);
    g_cond_broadcast(&board.progress);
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
        g_queue_push_head_link(&board.turns, &recovery->link);
    }
    if (!input->sums)
        recovery_fail(recovery, input->problem ? input->problem : SW_CAUSE_UNCHECKED);
    else if (sw_now_ns() - recovery->error_ns > FAILURE_NS)
        g_clear_pointer(&recovery->error, g_free);
    g_cond_signal(&board.work);
}

void
recovery_note_reader(struct recovery *recovery, const json_t *reader, uint64_t stripe)
{
    const char *host = sw_json_text(reader, "host");

    sw_map_note_read(&recovery->map, sw_hash(sw_json_count(reader, "pid"), host, strlen(host)),
                     stripe);
    if (!recovery->reader)
        recovery->reader = json_deep_copy(reader);
}

void
recovery_want(struct recovery *recovery, uint64_t first, uint64_t end)
{
    recovery->whole = false;
    recovery_activate(recovery);
    for (uint64_t stripe = first; stripe < end && !recovery->error; stripe++) {
        if (recovery->map.states[stripe] < SW_STRIPE_FETCHED) {
            sw_map_set(&recovery->map, stripe, SW_STRIPE_LOST);
            g_array_append_val(recovery->wanted, stripe);
        }
    }
}

void
recovery_wait(uint64_t deadline_ns)
{
    g_cond_wait_until(&board.progress, &board.lock, (gint64)(deadline_ns / 1000) + 1);
}

bool
recovery_adopt(struct sw_gfid file, struct sw_gfid stand_in)
{
    g_autoptr(recovery_t) recovery = NULL;

    g_mutex_lock(&board.lock);
    recovery = g_hash_table_lookup(board.recoveries, &file);
    recovery = recovery ? recovery_ref(recovery) : NULL;
    g_mutex_unlock(&board.lock);
    if (!recovery && !(recovery = recovery_get(file)))
        return false;

    g_autoptr(GMutexLocker) renewing = g_mutex_locker_new(&recovery->renewing);
    LOCK_BOARD();
    if (!recovery->has_stand_in && recovery->input->sums) {
        recovery->has_stand_in = recovery->resumed = true;
        recovery->stand_in = stand_in;
        recovery_activate(recovery);
    }
    return recovery->has_stand_in && sw_gfid_equal(recovery->stand_in, stand_in);
}

int
recovery_stand_in(struct recovery *recovery, struct sw_gfid *stand_in)
{
    g_autoptr(GMutexLocker) renewing = g_mutex_locker_new(&recovery->renewing);

    /* Both locks are held to change these, so either will do to read them. */
    *stand_in = recovery->stand_in;
    if (recovery->has_stand_in)
        return 0;
    g_autoptr(input_t) input = recovery_input(recovery);
    int rc = recoverd.backend->renew(input, stand_in);

    LOCK_BOARD();
    g_autofree char *name = input_name(recovery->input);
    recovery->has_stand_in = rc == 0;
    recovery->stand_in = *stand_in;
    board.total_recoveries += rc == 0;
    if (rc == 0)
        g_message("recovering %s", name);
    return rc;
}

void
recovery_lose_stand_in(struct recovery *recovery, struct sw_gfid stand_in)
{
    g_autoptr(GMutexLocker) renewing = g_mutex_locker_new(&recovery->renewing);
    LOCK_BOARD();

    if (recovery->has_stand_in && sw_gfid_equal(recovery->stand_in, stand_in)) {
        recovery->has_stand_in = recovery->resumed = false;
        sw_map_replace(&recovery->map, SW_STRIPE_PATCHED, SW_STRIPE_UNKNOWN);
        sw_map_replace(&recovery->map, SW_STRIPE_PRESENT, SW_STRIPE_UNKNOWN);
        g_cond_signal(&board.work);
    }
}

void
recovery_reconsider(struct recovery *recovery)
{
    recovery->whole = false;
    if (recovery->input->sums && board.may_settle)
        g_clear_pointer(&recovery->error, g_free);
    sw_map_replace(&recovery->map, SW_STRIPE_PRESENT, SW_STRIPE_UNKNOWN);
    if (board.may_settle)
        sw_map_replace(&recovery->map, SW_STRIPE_LOST, SW_STRIPE_UNKNOWN);
    g_cond_signal(&board.work);
}

void
board_reconsider(bool may_settle)
{
    GHashTableIter iterator;
    gpointer item;

    LOCK_BOARD();
    board.may_settle = may_settle;
    g_hash_table_iter_init(&iterator, board.recoveries);
    while (g_hash_table_iter_next(&iterator, &item, NULL))
        recovery_reconsider(item);
    g_cond_broadcast(&board.work);
}

static bool
is_done_with(const struct recovery *recovery)
{
    bool undamaged = recovery->map.totals[SW_STRIPE_PRESENT] == recovery->map.count &&
                     !recovery->has_stand_in && !board.may_settle;

    return (!recovery->active || recovery->whole || undamaged) &&
           sw_now_ns() - recovery->used_ns > LINGER_NS;
}

void
board_tend(unsigned *working, unsigned *failed)
{
    g_autoptr(GPtrArray) ended = g_ptr_array_new_with_free_func((GDestroyNotify)recovery_unref);
    GHashTableIter iterator;
    gpointer item;

    *working = *failed = 0;
    g_mutex_lock(&board.lock);
    g_hash_table_iter_init(&iterator, board.recoveries);
    while (g_hash_table_iter_next(&iterator, &item, NULL)) {
        struct recovery *recovery = item;

        if (recovery->error && recovery->input->sums &&
            sw_now_ns() - recovery->error_ns > recovery->retry_ns) {
            recovery->retry_ns = sw_min(2 * recovery->retry_ns, LONGEST_RETRY_NS);
            recovery_reconsider(recovery); /* what was lost may have come back during the fetch */
            recovery_activate(recovery);
        }
        if (is_done_with(recovery)) {
            g_ptr_array_add(ended, recovery_ref(recovery));
            g_hash_table_iter_remove(&iterator);
        } else if (recovery->active && !recovery->whole) {
            ++*(recovery->error ? failed : working);
        }
    }
    g_mutex_unlock(&board.lock);
    for (guint i = 0; i < ended->len; i++) {
        const struct recovery *recovery = ended->pdata[i];

        if (recovery->has_stand_in)
            (void)recoverd.backend->discard(recovery->file, recovery->stand_in);
    }
}

double
recovery_seconds_left(const struct recovery *recovery)
{
    return recovery->patched_bytes == 0
               ? -1
               : sw_map_expected_left(&recovery->map) * (double)SW_STRIPE_BYTES *
                     sw_seconds(recovery->busy_ns) / (double)recovery->patched_bytes;
}

json_t *
recovery_describe(const struct recovery *recovery)
{
    const struct sw_stripe_map *map = &recovery->map;
    const struct input *input = recovery->input;
    bool readable = recovery->whole || (sw_map_is_complete(map) && !board.may_settle);
    double seconds = readable ? 0 : recovery_seconds_left(recovery);
    g_autofree char *id = recoverd.backend->name_of(input->file);
    json_t *result = json_pack(
        "{ss so ss ss* so}", "file", id, "name",
        sw_json_printable(
            input->places->len ? g_array_index(input->places, struct sw_dentry, 0).name : ""),
        "state",
        recovery->error   ? "failed"
        : recovery->whole ? "whole"
        : readable        ? "patched"
                          : "recovering",
        "cause", recovery->error, "seconds_left", seconds < 0 ? json_null() : json_real(seconds));

    sw_json_set_count(result, "size_bytes", input->size);
    sw_json_set_count(result, "patched_bytes",
                      sw_min(map->totals[SW_STRIPE_PATCHED] * SW_STRIPE_BYTES, input->size));
    sw_json_set_count(result, "left_bytes",
                      (uint64_t)(sw_map_expected_left(map) * (double)SW_STRIPE_BYTES));
    sw_json_set_count(result, "fetched_bytes", recovery->fetched_bytes);
    return result;
}
