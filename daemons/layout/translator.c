#include "daemons/layout/builder.h"
#include "lib/common/brick_socket.h"

#include <fcntl.h>

static _Thread_local int connection = -1;

static int
exchange(const struct sw_layout_request *request, size_t length, struct sw_layout_reply *reply)
{
    g_autofree struct sw_layout_reply *own = reply ? NULL : g_new(struct sw_layout_reply, 1);

    reply = reply ? reply : own;
    if (connection < 0)
        connection = sw_brick_connect(arranger.brick, SW_LAYOUT_SOCKET);
    if (connection < 0 || sw_ipc_call(connection, SW_IPC_BYTES(request, length),
                                      SW_IPC_BYTES(reply, sizeof(*reply))) < 0) {
        layout_hang_up();
        return -ENOTCONN;
    }
    return reply->version == SW_LAYOUT_VERSION ? reply->error : -EPROTO;
}

void
layout_hang_up(void)
{
    sw_close(&connection);
}

int
layout_call(enum sw_layout_op op, struct sw_gfid gfid, uint64_t number,
            struct sw_layout_reply *reply)
{
    struct sw_layout_request request = {SW_LAYOUT_VERSION, (uint8_t)op, gfid, number};

    return exchange(&request, sizeof(request), reply);
}

int
layout_answer(uint64_t question, const char *text)
{
    size_t length = sw_min(strlen(text), SW_ANSWER_MAX_BYTES);
    g_autofree struct sw_layout_request *request = g_malloc0(sizeof(*request) + length + 1);

    *request = (struct sw_layout_request){SW_LAYOUT_VERSION, SW_LAYOUT_ANSWER, .number = question};
    g_strlcpy((char *)(request + 1), text, length + 1);
    return exchange(request, sizeof(*request) + length, NULL);
}

static GArray *
fetch(enum sw_layout_op op, struct sw_gfid gfid, size_t item_size)
{
    g_autofree struct sw_layout_reply *reply = g_new(struct sw_layout_reply, 1);
    g_autoptr(GByteArray) bytes = g_byte_array_new();

    do {
        if (layout_call(op, gfid, bytes->len, reply) < 0)
            return NULL;
        g_byte_array_append(bytes, (const guint8 *)reply->page, (guint)reply->length);
    } while (reply->length > 0);
    return g_array_append_vals(g_array_new(FALSE, FALSE, (guint)item_size), bytes->data,
                               (guint)(bytes->len / item_size));
}

GArray *
layout_replicas(struct sw_gfid gfid)
{
    return fetch(SW_LAYOUT_LIST, gfid, sizeof(struct sw_replica_state));
}

char *
replica_path(struct sw_gfid gfid, uint64_t id, bool is_draft)
{
    return g_build_filename(arranger.brick, SW_BRICK_LAYOUTS,
                            sw_replica_name(gfid, id, is_draft).text, NULL);
}

double
measured_gain(const struct sw_replica_state *state)
{
    const struct sw_replica_header *header = &state->header;

    if (header->baseline_bytes == 0 || state->served_ns == 0 ||
        2 * state->served_bytes < header->baseline_bytes)
        return 0;
    return (double)header->baseline_ns / (double)header->baseline_bytes *
           (double)state->served_bytes / (double)state->served_ns;
}

static struct sw_indexed *
index_replica(struct sw_lookup *lookup, const struct sw_replica_state *state)
{
    g_autofree char *path = replica_path(state->gfid, state->id, false);
    SW_AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    struct sw_replica replica;

    if (fd < 0 || sw_replica_read(fd, &replica) < 0)
        return NULL;
    struct sw_indexed *indexed = sw_lookup_add(lookup, &replica, lookup);
    free(replica.patterns);
    return indexed;
}

static void
copy_failure(gpointer key, gpointer value, gpointer failures)
{
    g_hash_table_insert(failures, g_memdup2(key, sizeof(uint64_t)),
                        g_memdup2(value, sizeof(double)));
}

int
advice_make(struct sw_gfid gfid, struct advice *advice)
{
    g_autoptr(GHashTable) failures =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
    g_autoptr(GPtrArray) indexed = g_ptr_array_new();
    struct sw_lookup existing = {0};

    if (sw_brick_kind(arranger.brick, gfid, &advice->status) != SW_KIND_FILE)
        return -ENOENT;
    advice->accesses = fetch(SW_LAYOUT_TRACE, gfid, sizeof(struct sw_access));
    advice->replicas = layout_replicas(gfid);
    if (!advice->accesses || !advice->replicas)
        return -ENOTCONN;

    g_mutex_lock(&arranger.lock);
    struct outlook outlook = {arranger.costs, MAX(arranger.servers, 1),
                              (uint64_t)advice->status.st_size, &existing, failures};
    g_hash_table_foreach(arranger_dossier(gfid)->failures, copy_failure, failures);
    g_mutex_unlock(&arranger.lock);

    for (guint i = 0; i < advice->replicas->len; i++)
        g_ptr_array_add(
            indexed,
            index_replica(&existing, &g_array_index(advice->replicas, struct sw_replica_state, i)));
    advice->readings = analyse((struct sw_access *)(void *)advice->accesses->data,
                               advice->accesses->len, &outlook);
    for (guint i = 0; i < indexed->len; i++) {
        if (indexed->pdata[i])
            sw_lookup_remove(&existing, indexed->pdata[i]);
    }
    return 0;
}

void
advice_clear(struct advice *advice)
{
    g_clear_pointer(&advice->accesses, g_array_unref);
    g_clear_pointer(&advice->replicas, g_array_unref);
    g_clear_pointer(&advice->readings, g_ptr_array_unref);
}
