/* Requests to the brick's layout translator. */
#include "daemons/layout/builder.h"
#include "lib/common/brick_socket.h"

static _Thread_local int connection = -1;

static int
exchange(struct sw_layout_request request, const char *text, struct sw_layout_reply *reply)
{
    g_autofree struct sw_layout_reply *own = reply ? NULL : g_new(struct sw_layout_reply, 1);

    reply = reply ? reply : own;
    if (connection < 0)
        connection = sw_brick_connect(builder.brick, SW_LAYOUT_SOCKET);
    if (connection < 0 || sw_ipc_call(connection,
                                      SW_IPC_MESSAGE(&request, sizeof(request), text,
                                                     sw_min(strlen(text), SW_ANSWER_MAX_BYTES)),
                                      SW_IPC_BYTES(reply, sizeof(*reply))) < 0) {
        translator_disconnect();
        return -ENOTCONN;
    }
    return reply->version == SW_LAYOUT_VERSION ? reply->error : -EPROTO;
}

void
translator_disconnect(void)
{
    sw_close(&connection);
}

int
translator_call(enum sw_layout_op op, struct sw_gfid gfid, uint64_t number,
                struct sw_layout_reply *reply)
{
    return exchange((struct sw_layout_request){SW_LAYOUT_VERSION, (uint8_t)op, gfid, number}, "",
                    reply);
}

int
translator_answer(uint64_t query, const char *text)
{
    struct sw_layout_request request = {SW_LAYOUT_VERSION, SW_LAYOUT_ANSWER, .number = query};

    return exchange(request, text, NULL);
}

static GArray *
fetch(enum sw_layout_op op, struct sw_gfid gfid, size_t item_size)
{
    g_autofree struct sw_layout_reply *reply = g_new(struct sw_layout_reply, 1);
    g_autoptr(GByteArray) bytes = g_byte_array_new();

    do {
        if (translator_call(op, gfid, bytes->len, reply) < 0)
            return NULL;
        g_byte_array_append(bytes, (const guint8 *)reply->page, (guint)reply->length);
    } while (reply->length > 0);
    return g_array_append_vals(g_array_new(FALSE, FALSE, (guint)item_size), bytes->data,
                               (guint)(bytes->len / item_size));
}

GArray *
translator_list_replicas(struct sw_gfid gfid)
{
    return fetch(SW_LAYOUT_LIST, gfid, sizeof(struct sw_replica_state));
}

GArray *
translator_copy_trace(struct sw_gfid gfid)
{
    return fetch(SW_LAYOUT_TRACE, gfid, sizeof(struct sw_access));
}
