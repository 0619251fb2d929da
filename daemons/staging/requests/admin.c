/* Requests that list, delete and configure variables; and status, backup and restore. */
#include "daemons/staging/requests/session.h"

#include "daemons/staging/cleanup/cleanup.h"
#include "daemons/staging/index/index.h"
#include "daemons/staging/search/search.h"
#include "lib/program/foreach.h"

static void
list_version(struct call *call, const struct version_ref *ref)
{
    g_autoptr(GArray) records = lookup_records(ref);
    struct spillway_entry entry = {
        .version = ref->version, ref->metadata.type, ref->metadata.owner};

    (void)key_unescape(ref->key.text, entry.name);
    for (guint i = 0; i < records->len; i++) {
        const struct piece_record *record = record_at(records, i);
        uint64_t bytes = sw_box_bytes(&record->box, entry.type);

        if (record->box.dimensions != ref->metadata.dimensions)
            continue;
        sw_box_include(&entry.bounds, &record->box);
        entry.pieces++;
        entry.bytes += bytes;
        entry.durable_bytes += record->node == 0 ? bytes : 0;
    }
    if (entry.pieces > 0)
        g_byte_array_append(call->payload, (guint8 *)&entry, sizeof(entry));
}

static void
list_variable(struct call *call, const struct key *key)
{
    uint64_t wanted = call->request->version;
    struct version_ref ref = {*key};

    if (!lookup_variable(key, &ref.metadata) || ref.metadata.type == 0)
        return;

    g_autoptr(GArray) numbers =
        lookup_versions(&ref.key, wanted == SPILLWAY_ALL_VERSIONS ? 0 : wanted, wanted);
    for (guint i = 0; i < numbers->len; i++) {
        ref.version = g_array_index(numbers, uint64_t, i);
        list_version(call, &ref);
    }
}

bool
admin_list(struct call *call, GError **error)
{
    (void)barrier_sync(call->session);
    if (call->request->name[0]) {
        list_variable(call, &call->key);
        return true;
    }
    if (index_state() == INDEX_UNREACHABLE)
        return broker_fail(error, EHOSTUNREACH,
                           "Redis is unreachable, so only a variable that is named can be listed");

    g_autoptr(GArray) keys = scan_variables(call->session->group, error);
    for (guint i = 0; keys && i < keys->len; i++)
        list_variable(call, &g_array_index(keys, struct key, i));
    return keys != NULL;
}

bool
admin_delete(struct call *call, GError **error)
{
    uint64_t last = call->request->version;
    struct deletion deletion = {call->key, last == SPILLWAY_ALL_VERSIONS ? 0 : last, last};
    struct metadata metadata;

    (void)barrier_sync(call->session); /* or a put could reach the index after its deletion */
    g_mutex_lock(&broker.lock);
    deletion.until_ns = broker_next_timestamp();
    g_mutex_unlock(&broker.lock);

    int rc = lookup_reload_variable(&call->key, &metadata);
    if (rc == -ENOENT) { /* an earlier deletion may not have reached the index */
        (void)index_delete(&deletion);
        return true;
    }
    if (rc < 0)
        return store_fail(error, rc, "look");
    if ((call->session->user != 0 && !session_check_owner(call, &metadata, error)) ||
        !deletions_log(&deletion, error))
        return false;

    g_mutex_lock(&broker.lock);
    piece_table_delete(&deletion, NULL);
    g_mutex_unlock(&broker.lock);
    publisher_flush();
    /* The files go before the index entries, which a rebuild could restore from them. */
    if (!deletions_remove_files(&deletion, error))
        return false;
    if (!index_delete(&deletion))
        return broker_fail(
            error, EHOSTUNREACH,
            "it is done in the volume, but Redis is unreachable and may still list it: "
            "do it again later");
    if (last == SPILLWAY_ALL_VERSIONS) /* so that any node can create it again at once */
        (void)barrier_sync(call->session);
    return true;
}

bool
admin_retain(struct call *call, GError **error)
{
    struct metadata wanted = {call->session->user, .keep = call->request->number};
    g_autofree char *event = g_strconcat("keep ", call->key.text, NULL);
    struct metadata metadata;
    bool is_change =
        lookup_reload_variable(&call->key, &metadata) < 0 || metadata.keep != wanted.keep;

    if (!session_claim_variable(call, &wanted, true, &metadata, error))
        return false;
    if (is_change && index_send_event(event) && metadata.type != 0)
        (void)barrier_sync(call->session); /* so that no node deletes by the old retention */

    g_mutex_lock(&broker.lock);
    const struct variable *variable = piece_table_find(&call->key);
    if (variable)
        retention_apply(variable);
    g_mutex_unlock(&broker.lock);
    publisher_flush();
    return true;
}

bool
admin_protect(struct call *call, GError **error)
{
    struct metadata metadata;

    return session_claim_variable(call, &(struct metadata){call->session->user}, false, &metadata,
                                  error) &&
           store_set_class(&call->key, call->request->text, error);
}

/* Sends the JSON as the payload, and drops the reference to it. */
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
    g_autoptr(json_t) others = membership_list();
    json_t *nodes = json_pack("[o]", broker_describe());

    SW_FOREACH_JSON (node, others) {
        if (strcmp(sw_json_text(node, "id"), broker.node_text) != 0)
            json_array_append(nodes, node);
    }
    SW_FOREACH_JSON (node, nodes)
        hide_other_groups(node, call->session);
    return reply_with(call, json_pack("{ss sb so}", "volume", broker.volume, "healthy",
                                      others != NULL, "nodes", nodes));
}

bool
admin_backup(struct call *call, GError **error)
{
    uint64_t nodes = 0;
    uint64_t pieces = 0;

    return barrier_backup(call->session, &nodes, &pieces, error) &&
           reply_with(call, json_pack("{sI sI}", "nodes", (json_int_t)nodes, "pieces",
                                      (json_int_t)pieces));
}

bool
admin_restore(struct call *call, GError **error)
{
    uint64_t pieces = 0;

    return publisher_restore(&pieces, error) &&
           reply_with(call, json_pack("{sI}", "pieces", (json_int_t)pieces));
}
