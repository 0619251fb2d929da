/* Status, backup and restore. */
#include "daemons/staging/admin.h"

#include "daemons/staging/barrier.h"
#include "daemons/staging/publisher.h"

static uint64_t
undurable_bytes(const GQueue *queue)
{
    uint64_t bytes = 0;

    for (const GList *link = queue->head; link; link = link->next) {
        const struct piece *piece = link->data;
        bytes += piece->is_stored ? 0 : piece->extent->bytes;
    }
    return bytes;
}

json_t *
admin_describe_node(void)
{
    LOCK_STAGED();
    const struct {
        const char *key;
        uint64_t value;
    } counts[] = {
        {"budget_bytes", staged.config.staging_memory_bytes},
        {"used_bytes", arenas_used_bytes()},
        {"idle_bytes", arenas_idle_bytes()},
        {"undurable_bytes", undurable_bytes(&catalog_read) + undurable_bytes(&catalog_unread)},
        {"pieces", catalog_read.length + catalog_unread.length},
        {"puts", staged.counters.puts},
        {"gets", staged.counters.gets},
        {"memory_gets", staged.counters.memory_gets},
        {"stored_bytes", staged.counters.stored_bytes},
        {"prefetched_bytes", staged.counters.prefetched_bytes},
        {"registrations", staged.counters.registrations},
    };
    json_t *node =
        json_pack("{ss so so}", "id", staged.node_text, "host",
                  sw_json_printable(g_get_host_name()), "applications", sessions_describe());

    for (size_t i = 0; i < SW_COUNT(counts); i++)
        sw_json_set_count(node, counts[i].key, counts[i].value);
    return node;
}

/* Takes the reference. */
static bool
reply_with(struct call *call, json_t *result)
{
    g_autofree char *text = json_dumps(result, JSON_COMPACT);

    json_decref(result);
    return g_byte_array_append(call->payload, (guint8 *)text, (guint)strlen(text));
}

static void
hide_other_groups(json_t *node, const struct session *session)
{
    json_t *applications = json_object_get(node, "applications");

    for (size_t i = json_array_size(applications); session->user != 0 && i-- > 0;) {
        if (sw_json_count(json_array_get(applications, i), "group") != session->group)
            json_array_remove(applications, i);
    }
}

bool
admin_status(struct call *call, GError **error)
{
    g_autoptr(json_t) heard = publisher_nodes();
    json_t *nodes = json_pack("[o]", admin_describe_node());
    json_t *node;
    size_t i;

    json_array_foreach (heard, i, node) {
        if (strcmp(sw_json_text(node, "id"), staged.node_text) != 0)
            json_array_append(nodes, node);
    }
    json_array_foreach (nodes, i, node)
        hide_other_groups(node, call->session);
    return reply_with(call, json_pack("{ss sb so}", "volume", staged.volume, "healthy",
                                      heard != NULL, "nodes", nodes));
}

static bool
is_root(const struct call *call, GError **error)
{
    return call->session->user == 0 || refuse(error, EPERM, "only root can do this");
}

bool
admin_backup(struct call *call, GError **error)
{
    uint64_t nodes = 0;
    uint64_t pieces = 0;

    return is_root(call, error) && roll_call_backup(call->session, &nodes, &pieces, error) &&
           reply_with(call, json_pack("{sI sI}", "nodes", (json_int_t)nodes, "pieces",
                                      (json_int_t)pieces));
}

bool
admin_restore(struct call *call, GError **error)
{
    uint64_t pieces = 0;

    return is_root(call, error) && publisher_restore(&pieces, error) &&
           reply_with(call, json_pack("{sI}", "pieces", (json_int_t)pieces));
}
