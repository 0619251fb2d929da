#include "daemons/staged/publisher.h"

#include "daemons/staged/admin.h"
#include "daemons/staged/index.h"

#include <fcntl.h>
#include <inttypes.h>

#define GATHER_US 2000
#define BEAT_NS (500 * SW_MILLISECOND_NS)
#define LIFE_SECONDS 10
#define MAX_CHANGES 1000000
#define BATCH_COMMANDS 4096

enum kind {
    ADDED,
    REMOVED,
    UNLINKED, /* removed, and its file is to go too */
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
    is_behind = is_behind || changes->len == MAX_CHANGES;
    if (changes->len < MAX_CHANGES)
        g_array_append_vals(changes, change, 1);
}

void
publish_piece(const struct piece *piece)
{
    const struct variable *variable = piece->version->variable;

    enqueue(&(struct change){
        ADDED, {variable->key, variable->traits, piece->version->number}, piece->record});
}

void
publish_removal(const struct key *key, uint64_t version, const struct record *record, bool and_file)
{
    enqueue(&(struct change){and_file ? UNLINKED : REMOVED, {*key, .version = version}, *record});
}

void
publish_retention(const struct variable *variable)
{
    enqueue(&(struct change){RETAINED,
                             {variable->key, variable->traits, catalog_oldest_kept(variable)},
                             {.stamp = sw_unix_ns()}});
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

static bool
send_changes(const GArray *taken)
{
    g_auto(index_batch) batch = index_begin();

    for (guint i = 0; batch.redis && i < taken->len; i++) {
        add_change(&batch, &g_array_index(taken, struct change, i));
        if (batch.commands >= BATCH_COMMANDS && !sw_batch_send(&batch))
            return false;
    }
    return batch.redis && sw_batch_send(&batch);
}

/* Work in the volume, which can be slow. */
static void
remove_files(gpointer item, gpointer unused)
{
    g_autofree struct change *change = item;
    g_autoptr(GError) error = NULL;

    if (change->kind == UNLINKED) {
        g_autofree char *path = store_path(&change->shelf);
        SW_AUTO_FD fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

        store_unlink(fd, &change->record);
    } else if (!store_forget(&change->shelf.key, 0, change->shelf.version - 1, change->record.stamp,
                             &error)) {
        g_warning("%s", error->message);
    }
}

static void
remove_later(const struct change *change)
{
    static GThreadPool *pool;

    if (!pool)
        pool = g_thread_pool_new(remove_files, NULL, 1, FALSE, NULL);
    g_thread_pool_push(pool, g_memdup2(change, sizeof(*change)), NULL);
}

/* Other nodes may have newer versions than this one has. */
static void
retain(struct change *change)
{
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    struct shelf *shelf = &change->shelf;

    if (index_versions(&shelf->key, 0, SPILLWAY_ALL_VERSIONS, numbers) &&
        numbers->len >= shelf->traits.keep)
        shelf->version = sw_max(
            shelf->version, g_array_index(numbers, uint64_t, numbers->len - shelf->traits.keep));
    if (shelf->version == 0 ||
        (numbers->len > 0 && g_array_index(numbers, uint64_t, 0) >= shelf->version))
        return;
    (void)index_forget(&shelf->key, 0, shelf->version - 1, change->record.stamp);
    remove_later(change);
}

static void
finish_changes(GArray *taken)
{
    g_autoptr(GHashTable) retained = g_hash_table_new(g_str_hash, g_str_equal);

    for (guint i = taken->len; i-- > 0;) {
        struct change *change = &g_array_index(taken, struct change, i);

        if (change->kind == UNLINKED)
            remove_later(change);
        else if (change->kind == RETAINED && g_hash_table_add(retained, change->shelf.key.text))
            retain(change);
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

/* Returns the variables, as shelves. */
static GArray *
publish_all(void)
{
    GArray *shelves = g_array_new(FALSE, FALSE, sizeof(struct shelf));

    LOCK_STAGED();
    g_autoptr(GList) variables = catalog_variables();
    is_behind = false;
    for (const GList *item = variables; item; item = item->next) {
        const struct variable *variable = item->data;

        g_array_append_vals(shelves, &(struct shelf){variable->key, variable->traits}, 1);
        g_tree_foreach(variable->versions, publish_version, NULL);
    }
    return shelves;
}

static bool
catch_up(void)
{
    g_auto(index_batch) batch = index_begin();
    g_autoptr(GArray) shelves = batch.redis ? publish_all() : NULL;

    for (guint i = 0; shelves && i < shelves->len; i++)
        index_offer_traits(&batch, &g_array_index(shelves, struct shelf, i).key,
                           &g_array_index(shelves, struct shelf, i).traits);
    return batch.redis && sw_batch_send(&batch);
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
        sent = catch_up();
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

struct restoration {
    uint64_t pieces;
    bool failed;
};

static void
restore_piece(const struct shelf *shelf, const struct record *record, void *context)
{
    struct restoration *restoration = context;
    g_auto(index_batch) batch = index_begin();

    if (batch.redis) {
        index_offer_traits(&batch, &shelf->key, &shelf->traits);
        add_change(&batch, &(struct change){ADDED, *shelf, *record});
    }
    restoration->failed = restoration->failed || !batch.redis || !sw_batch_send(&batch);
    restoration->pieces++;
}

bool
publisher_restore(uint64_t *pieces, GError **error)
{
    struct restoration restoration = {0};

    if (!store_scan(NULL, 0, SPILLWAY_ALL_VERSIONS, restore_piece, &restoration, error))
        return false;
    *pieces = restoration.pieces;

    g_auto(index_batch) batch = index_begin();
    if (batch.redis && !restoration.failed)
        sw_batch_add(&batch, "SET %srestored 1", batch.prefix);
    return (batch.commands > 0 && sw_batch_send(&batch)) ||
           refuse(error, EHOSTUNREACH, "Redis is unreachable");
}

json_t *
publisher_nodes(void)
{
    g_auto(index_batch) batch = index_begin();
    g_autoptr(redisReply) members =
        batch.redis ? sw_redis_command(batch.redis, "SMEMBERS %snodes", batch.prefix) : NULL;
    json_t *nodes = members ? json_array() : NULL;

    for (size_t i = 0; members && i < members->elements; i++) {
        g_autoptr(redisReply) reply =
            sw_redis_command(batch.redis, "GET %snode:%s", batch.prefix, members->element[i]->str);

        if (reply && reply->str)
            json_array_append_new(nodes, json_loads(reply->str, 0, NULL));
        else if (reply)
            freeReplyObject(sw_redis_command(batch.redis, "SREM %snodes %s", batch.prefix,
                                             members->element[i]->str));
    }
    return nodes;
}

void
publisher_leave(void)
{
    g_auto(index_batch) batch = index_begin();

    if (batch.redis)
        freeReplyObject(
            sw_redis_command(batch.redis, "DEL %snode:%s", batch.prefix, staged.node_text));
}

gpointer
publisher_main(gpointer unused)
{
    for (uint64_t beat_ns = 0; !staged.stopping;) {
        if (sw_now_ns() >= beat_ns) {
            beat();
            beat_ns = sw_now_ns() + BEAT_NS;
            LOCK_STAGED();
            arenas_trim(sw_less(sw_now_ns(), ARENA_IDLE_NS));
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
