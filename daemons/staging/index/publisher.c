#include "daemons/staging/index/index.h"

#include "daemons/staging/cleanup/cleanup.h"
#include "daemons/staging/transfer/transfer.h"
#include "daemons/staging/volume/volume.h"
#include "lib/program/foreach.h"

#define BATCH_DELAY_US 2000
#define HEARTBEAT_NS (500 * SW_MILLISECOND_NS)
#define MAX_CHANGES 1000000
#define BATCH_COMMANDS 4096

enum kind {
    ADDED,
    REMOVED,
    RETAINED, /* `version` is the oldest that this node keeps */
};

struct change {
    enum kind kind;
    struct version_ref ref;
    struct piece_record record;
};

static GArray *changes; /* these are under broker.lock */
static GCond queued;
static bool is_behind = true; /* the index lacks changes, so all must be published again */

static GMutex flush_lock; /* keeps batches in order */

static void
enqueue(const struct change *change)
{
    if (!changes)
        changes = g_array_new(FALSE, FALSE, sizeof(*change));
    if (changes->len == 0)
        g_cond_signal(&queued);
    /* A full queue still takes the rest of a put's parts, so that no put is published in part. */
    if (changes->len < MAX_CHANGES ||
        g_array_index(changes, struct change, changes->len - 1).record.timestamp ==
            change->record.timestamp)
        g_array_append_vals(changes, change, 1);
    else
        is_behind = true;
}

void
publisher_add_piece(const struct piece *piece)
{
    enqueue(&(struct change){ADDED, piece_table_ref(piece->version), piece->record});
}

void
publisher_add(const struct version_ref *ref, const struct piece_record *record)
{
    enqueue(&(struct change){ADDED, *ref, *record});
}

void
publisher_remove(const struct key *key, uint64_t version, const struct piece_record *record)
{
    enqueue(&(struct change){REMOVED, {*key, .version = version}, *record});
}

void
publisher_remove_piece(const struct piece *piece)
{
    if (piece->is_own)
        publisher_remove(&piece->version->variable->key, piece->version->number, &piece->record);
}

void
publisher_apply_retention(const struct variable *variable)
{
    enqueue(&(struct change){RETAINED,
                             {variable->key, variable->metadata, piece_table_oldest_kept(variable)},
                             {.timestamp = broker_next_timestamp()}});
}

/* In transactions that keep a put's parts together, so that the index has all of them or none. */
static bool
send_changes(const GArray *taken)
{
    g_auto(index_batch) batch = index_begin();

    for (guint i = 0; batch.redis && i < taken->len; i++) {
        const struct change *change = &g_array_index(taken, struct change, i);

        if (batch.commands == 0)
            sw_redis_batch_add(&batch, "MULTI");
        if (change->kind == ADDED)
            index_add(&batch, &change->ref.key, change->ref.version, &change->record);
        else if (change->kind == REMOVED)
            index_remove(&batch, &change->ref.key, change->ref.version, &change->record);
        if (i + 1 < taken->len && (batch.commands < BATCH_COMMANDS ||
                                   change[1].record.timestamp == change->record.timestamp))
            continue;
        sw_redis_batch_add(&batch, "EXEC");
        if (!sw_redis_batch_send(&batch))
            return false;
    }
    return batch.redis != NULL;
}

/* By the time of their puts, which keeps the parts of each together. */
static int
compare_changes(gconstpointer a, gconstpointer b)
{
    return sw_order(((const struct change *)a)->record.timestamp,
                    ((const struct change *)b)->record.timestamp);
}

static void
start_cleanup(GArray *taken)
{
    g_autoptr(GHashTable) retained = g_hash_table_new(g_str_hash, g_str_equal);

    for (guint i = taken->len; i-- > 0;) {
        struct change *change = &g_array_index(taken, struct change, i);

        if (change->kind == ADDED)
            overwritten_free_files(&change->ref, &change->record.box);
        else if (change->kind == RETAINED && g_hash_table_add(retained, change->ref.key.text))
            retention_apply_everywhere(&change->ref, change->record.timestamp);
    }
}

static gboolean
publish_version(gpointer version, gpointer same, gpointer unused)
{
    g_autoptr(GPtrArray) pieces = piece_table_search(version, NULL);

    SW_FOREACH_POINTER (const struct piece, piece, pieces) {
        if (piece->is_own && !(piece->extent && piece->is_stored))
            publisher_add_piece(piece);
    }
    return FALSE;
}

static bool
publish_all(void)
{
    if (index_state() == INDEX_UNREACHABLE)
        return false;

    LOCK_SCOPE(&broker.lock);
    g_autoptr(GList) variables = piece_table_variables();
    is_behind = false;
    for (const GList *item = variables; item; item = item->next)
        g_tree_foreach(((const struct variable *)item->data)->versions, publish_version, NULL);
    if (changes)
        g_array_sort(changes, compare_changes);
    return true;
}

/* Notes a failure, and returns whether all pieces must be published again. */
static bool
check_behind(bool has_failed)
{
    LOCK_SCOPE(&broker.lock);
    is_behind = is_behind || has_failed;
    return is_behind;
}

static gpointer
restore_in_background(gpointer unused)
{
    g_autoptr(GError) error = NULL;
    uint64_t pieces;

    if (!publisher_restore(&pieces, &error))
        g_warning("cannot rebuild the index: %s", error->message);
    return NULL;
}

static void
send_heartbeat(void)
{
    struct heartbeat result = membership_send_heartbeat();

    (void)check_behind(result.must_republish);
    if (result.must_rebuild)
        g_thread_unref(g_thread_new("restore", restore_in_background, NULL));
}

void
publisher_flush(void)
{
    LOCK_SCOPE(&flush_lock);
    bool sent = !check_behind(false);

    if (!sent) {
        send_heartbeat(); /* first, or readers would ignore its pieces as a dead node's */
        sent = publish_all();
    }
    g_mutex_lock(&broker.lock);
    g_autoptr(GArray) taken = g_steal_pointer(&changes);
    g_mutex_unlock(&broker.lock);
    if (taken) {
        sent = send_changes(taken) && sent;
        start_cleanup(taken);
    }
    (void)check_behind(!sent);
}

bool
publisher_reload_secret(void)
{
    bool has_changed = false;

    if (signature_load_secret(&has_changed, NULL) && has_changed) {
        (void)check_behind(true);
        index_request_rebuild();
    }
    return has_changed;
}

static bool
restore_version(const struct version_ref *ref, uint64_t *pieces, GError **error)
{
    g_autoptr(GArray) records = scan_pieces(ref, error);
    g_autoptr(GArray) added = g_array_new(FALSE, FALSE, sizeof(struct change));
    if (!records)
        return false;

    for (guint i = 0; i < records->len; i++)
        g_array_append_vals(added, &(struct change){ADDED, *ref, *record_at(records, i)}, 1);
    g_array_sort(added, compare_changes);
    if (!send_changes(added))
        return broker_fail(error, EHOSTUNREACH, "Redis is unreachable");
    start_cleanup(added);
    *pieces += records->len;
    return true;
}

static bool
restore_variable(const struct key *key, uint64_t *pieces, GError **error)
{
    struct version_ref ref = {*key};
    int rc = metadata_get(key, &ref.metadata);

    if (rc == -EBADMSG)
        g_warning("skipping %s: it is damaged, or from a newer Spillway", key->text);
    if (rc < 0)
        return rc == -EBADMSG || rc == -ENOENT || store_fail(error, rc, "look");

    g_autoptr(GArray) numbers = scan_versions(key, error);
    bool restored = numbers != NULL;
    for (guint i = 0; restored && i < numbers->len; i++) {
        ref.version = g_array_index(numbers, uint64_t, i);
        restored = restore_version(&ref, pieces, error);
    }
    return restored;
}

bool
publisher_restore(uint64_t *pieces, GError **error)
{
    (void)publisher_reload_secret();
    g_autoptr(GArray) keys = scan_variables(ALL_GROUPS, error);
    bool restored = keys != NULL;

    *pieces = 0;
    for (guint i = 0; restored && i < keys->len; i++)
        restored = restore_variable(&g_array_index(keys, struct key, i), pieces, error);
    if (!restored)
        return false;

    g_autoptr(redisReply) reply = index_command("SET %srestored 1", index_prefix());
    return reply || broker_fail(error, EHOSTUNREACH, "Redis is unreachable");
}

gpointer
publisher_main(gpointer unused)
{
    bool has_joined = false;

    for (uint64_t heartbeat_ns = 0; !broker.stopping;) {
        /* This node's previous broker may have written files that it did not publish. */
        if (!has_joined && (has_joined = index_state() != INDEX_UNREACHABLE))
            index_request_rebuild();
        if (sw_now_ns() >= heartbeat_ns) {
            send_heartbeat();
            sender_spill_due();
            heartbeat_ns = sw_now_ns() + HEARTBEAT_NS;
            LOCK_SCOPE(&broker.lock);
            arena_trim(sw_sub_sat(sw_now_ns(), ARENA_IDLE_NS));
        }
        publisher_flush();

        g_mutex_lock(&broker.lock);
        while (!changes && g_cond_wait_until(&queued, &broker.lock, (gint64)(heartbeat_ns / 1000)))
            continue;
        g_mutex_unlock(&broker.lock);
        g_usleep(BATCH_DELAY_US);
    }
    return NULL;
}
