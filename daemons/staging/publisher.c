#include "daemons/staging/publisher.h"

#include "daemons/staging/admin.h"
#include "daemons/staging/directories.h"
#include "daemons/staging/index.h"
#include "daemons/staging/overwritten.h"
#include "daemons/staging/retention.h"
#include "daemons/staging/signature.h"
#include "daemons/staging/variable_record.h"

#include <inttypes.h>

#define GATHER_US 2000
#define BEAT_NS (500 * SW_MILLISECOND_NS)
#define LIFE_SECONDS 10
#define MAX_CHANGES 1000000
#define BATCH_COMMANDS 4096

enum kind {
    ADDED,
    REMOVED,
    RETAINED, /* `version` is the oldest that this node keeps */
};

struct change {
    enum kind kind;
    struct shelf shelf;
    struct record record;
};

static GArray *changes; /* these are under staged.lock */
static GCond queued;
static bool is_behind = true; /* changes have been lost on the way */

static GMutex working; /* keeps batches in order */

static void
enqueue(const struct change *change)
{
    if (!changes)
        changes = g_array_new(FALSE, FALSE, sizeof(*change));
    if (changes->len == 0)
        g_cond_signal(&queued);
    /* The queue is not cut in the middle of a put's parts. */
    if (changes->len < MAX_CHANGES ||
        g_array_index(changes, struct change, changes->len - 1).record.stamp ==
            change->record.stamp)
        g_array_append_vals(changes, change, 1);
    else
        is_behind = true;
}

void
publish_piece(const struct piece *piece)
{
    const struct variable *variable = piece->version->variable;

    enqueue(&(struct change){
        ADDED, {variable->key, variable->traits, piece->version->number}, piece->record});
}

void
publish_record(const struct shelf *shelf, const struct record *record)
{
    enqueue(&(struct change){ADDED, *shelf, *record});
}

void
publish_removal(const struct key *key, uint64_t version, const struct record *record)
{
    enqueue(&(struct change){REMOVED, {*key, .version = version}, *record});
}

void
publish_piece_removal(const struct piece *piece)
{
    if (piece->is_own)
        publish_removal(&piece->version->variable->key, piece->version->number, &piece->record);
}

void
publish_retention(const struct variable *variable)
{
    enqueue(&(struct change){RETAINED,
                             {variable->key, variable->traits, catalog_oldest_kept(variable)},
                             {.stamp = stamp_next()}});
}

static void
add_change(struct sw_batch *batch, const struct change *change)
{
    const struct shelf *shelf = &change->shelf;

    if (change->kind == ADDED) {
        g_autofree char *event = g_strdup_printf("put %s %" PRIu64 " %s", shelf->key.text,
                                                 shelf->version, record_text(&change->record).text);

        index_add(batch, &shelf->key, shelf->version, &change->record);
        index_tell(batch, event);
    } else if (change->kind != RETAINED) {
        index_remove(batch, &shelf->key, shelf->version, &change->record);
    }
}

/* In transactions that keep a put's parts together, so that the index has all of them or none. */
static bool
send_changes(const GArray *taken)
{
    g_auto(index_batch) batch = index_begin();

    for (guint i = 0; batch.redis && i < taken->len; i++) {
        const struct change *change = &g_array_index(taken, struct change, i);

        if (batch.commands == 0)
            sw_batch_add(&batch, "MULTI");
        add_change(&batch, change);
        if (i + 1 < taken->len &&
            (batch.commands < BATCH_COMMANDS || change[1].record.stamp == change->record.stamp))
            continue;
        sw_batch_add(&batch, "EXEC");
        if (!sw_batch_send(&batch))
            return false;
    }
    return batch.redis != NULL;
}

/* By the time of their puts, which keeps the parts of each together. */
static int
compare_changes(gconstpointer a, gconstpointer b)
{
    return sw_order(((const struct change *)a)->record.stamp,
                    ((const struct change *)b)->record.stamp);
}

static void
finish_changes(GArray *taken)
{
    g_autoptr(GHashTable) retained = g_hash_table_new(g_str_hash, g_str_equal);

    for (guint i = taken->len; i-- > 0;) {
        struct change *change = &g_array_index(taken, struct change, i);

        if (change->kind == ADDED)
            overwritten_free_later(&change->shelf, &change->record.box);
        else if (change->kind == RETAINED && g_hash_table_add(retained, change->shelf.key.text))
            retention_apply_everywhere(&change->shelf, change->record.stamp);
    }
}

static gboolean
publish_version(gpointer version, gpointer same, gpointer unused)
{
    g_autoptr(GPtrArray) pieces = catalog_search(version, NULL);

    for (guint i = 0; i < pieces->len; i++) {
        const struct piece *piece = pieces->pdata[i];

        if (piece->is_own && !(piece->extent && piece->is_stored))
            publish_piece(piece);
    }
    return FALSE;
}

static bool
publish_all(void)
{
    if (index_state() == INDEX_UNREACHABLE)
        return false;

    LOCK_STAGED();
    g_autoptr(GList) variables = catalog_variables();
    is_behind = false;
    for (const GList *item = variables; item; item = item->next)
        g_tree_foreach(((const struct variable *)item->data)->versions, publish_version, NULL);
    if (changes)
        g_array_sort(changes, compare_changes);
    return true;
}

static bool
check_behind(bool has_failed)
{
    LOCK_STAGED();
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

/* One node rebuilds an index that has been lost. If it fails, its claim runs out and another does.
 */
static void
beat(void)
{
    g_autoptr(json_t) status = admin_describe_node();
    g_autofree char *text = json_dumps(status, JSON_COMPACT);
    g_auto(index_batch) batch = index_begin();
    if (!batch.redis)
        return;

    sw_batch_add(&batch, "SADD %snodes %s", batch.prefix, staged.node_text);
    sw_batch_add(&batch, "SET %srestored 0 NX EX 60", batch.prefix);
    sw_batch_add(&batch, "SET %snode:%s %s EX %d", batch.prefix, staged.node_text, text,
                 LIFE_SECONDS);
    g_autoptr(redisReply) joined = sw_batch_next(&batch);
    g_autoptr(redisReply) claimed = sw_batch_next(&batch);
    (void)check_behind(!sw_batch_send(&batch) || !joined || joined->integer > 0);
    if (joined && joined->integer > 0)
        index_unsettle();
    if (claimed && claimed->type == REDIS_REPLY_STATUS)
        g_thread_unref(g_thread_new("restore", restore_in_background, NULL));
}

bool
publisher_flush(void)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&working);
    bool sent = !check_behind(false);

    if (!sent) {
        beat(); /* or its pieces would be taken for a dead node's */
        sent = publish_all();
    }
    g_mutex_lock(&staged.lock);
    g_autoptr(GArray) taken = g_steal_pointer(&changes);
    g_mutex_unlock(&staged.lock);
    if (taken) {
        sent = send_changes(taken) && sent;
        finish_changes(taken);
    }
    return !check_behind(!sent);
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
restore_version(const struct shelf *shelf, uint64_t *pieces, GError **error)
{
    g_autoptr(GArray) records = store_pieces(shelf, error);
    g_autoptr(GArray) added = g_array_new(FALSE, FALSE, sizeof(struct change));
    if (!records)
        return false;

    for (guint i = 0; i < records->len; i++)
        g_array_append_vals(
            added, &(struct change){ADDED, *shelf, g_array_index(records, struct record, i)}, 1);
    g_array_sort(added, compare_changes);
    if (!send_changes(added))
        return refuse(error, EHOSTUNREACH, "Redis is unreachable");
    finish_changes(added);
    *pieces += records->len;
    return true;
}

static bool
restore_variable(const struct key *key, uint64_t *pieces, GError **error)
{
    struct shelf shelf = {*key};
    int rc = traits_get(key, &shelf.traits);

    if (rc == -EBADMSG)
        g_warning("passing over %s: it is damaged, or from a newer Spillway", key->text);
    if (rc < 0)
        return rc == -EBADMSG || rc == -ENOENT || refuse_store(error, rc, "look");

    g_autoptr(GArray) numbers = store_versions(key, error);
    bool restored = numbers != NULL;
    for (guint i = 0; restored && i < numbers->len; i++) {
        shelf.version = g_array_index(numbers, uint64_t, i);
        restored = restore_version(&shelf, pieces, error);
    }
    return restored;
}

bool
publisher_restore(uint64_t *pieces, GError **error)
{
    (void)publisher_reload_secret();
    g_autoptr(GArray) keys = store_variables(ALL_GROUPS, error);
    bool restored = keys != NULL;

    *pieces = 0;
    for (guint i = 0; restored && i < keys->len; i++)
        restored = restore_variable(&g_array_index(keys, struct key, i), pieces, error);
    if (!restored)
        return false;

    g_auto(index_batch) batch = index_begin();
    if (batch.redis)
        sw_batch_add(&batch, "SET %srestored 1", batch.prefix);
    return (batch.commands > 0 && sw_batch_send(&batch)) ||
           refuse(error, EHOSTUNREACH, "Redis is unreachable");
}

static json_t *
list_nodes(bool *has_dead)
{
    g_auto(index_batch) batch = index_begin();
    g_autoptr(redisReply) members =
        batch.redis ? sw_redis_command(batch.redis, "SMEMBERS %snodes", batch.prefix) : NULL;
    json_t *nodes = members ? json_array() : NULL;

    for (size_t i = 0; members && i < members->elements; i++) {
        g_autoptr(redisReply) reply =
            sw_redis_command(batch.redis, "GET %snode:%s", batch.prefix, members->element[i]->str);

        *has_dead = *has_dead || (reply && !reply->str);
        if (reply && reply->str)
            json_array_append_new(nodes, json_loads(reply->str, 0, NULL));
        else if (reply)
            freeReplyObject(sw_redis_command(batch.redis, "SREM %snodes %s", batch.prefix,
                                             members->element[i]->str));
    }
    return nodes;
}

/* A node that has died may have written files that it did not publish. */
json_t *
publisher_nodes(void)
{
    bool has_dead = false;
    json_t *nodes = list_nodes(&has_dead);

    if (has_dead)
        index_request_rebuild();
    return nodes;
}

void
publisher_leave(void)
{
    g_auto(index_batch) batch = index_begin();
    if (!batch.redis)
        return;

    sw_batch_add(&batch, "SREM %snodes %s", batch.prefix, staged.node_text);
    sw_batch_add(&batch, "DEL %snode:%s", batch.prefix, staged.node_text);
    (void)sw_batch_send(&batch);
}

gpointer
publisher_main(gpointer unused)
{
    bool has_joined = false;

    for (uint64_t beat_ns = 0; !staged.stopping;) {
        /* This node's previous daemon may have written files that it did not publish. */
        if (!has_joined && (has_joined = index_state() != INDEX_UNREACHABLE))
            index_request_rebuild();
        if (sw_now_ns() >= beat_ns) {
            beat();
            beat_ns = sw_now_ns() + BEAT_NS;
            LOCK_STAGED();
            arenas_trim(sw_sub_sat(sw_now_ns(), ARENA_IDLE_NS));
        }
        (void)publisher_flush();

        g_mutex_lock(&staged.lock);
        while (!changes && g_cond_wait_until(&queued, &staged.lock, (gint64)(beat_ns / 1000)))
            continue;
        g_mutex_unlock(&staged.lock);
        g_usleep(GATHER_US);
    }
    return NULL;
}
