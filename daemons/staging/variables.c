/* Listing variables, deleting them, and their settings. */
#include "daemons/staging/admin.h"

#include "daemons/staging/barrier.h"
#include "daemons/staging/deletions.h"
#include "daemons/staging/directories.h"
#include "daemons/staging/index.h"
#include "daemons/staging/lookup.h"
#include "daemons/staging/publisher.h"
#include "daemons/staging/put.h"
#include "daemons/staging/retention.h"

#define UNTOLD                                                                                     \
    "it is done in the volume, but Redis is unreachable and may still list it: do it again later"

static void
list_version(struct call *call, const struct shelf *shelf)
{
    g_autoptr(GArray) records = find_records(shelf);
    struct spillway_entry entry = {
        .version = shelf->version, shelf->traits.type, shelf->traits.owner};
    uint32_t group;

    (void)key_split(shelf->key.text, &group, entry.name);
    for (guint i = 0; i < records->len; i++) {
        const struct record *record = &g_array_index(records, struct record, i);
        uint64_t bytes = sw_box_elements(&record->box) * sw_type_of(entry.type)->bytes;

        if (record->box.dimensions != shelf->traits.dimensions)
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
    struct shelf shelf = {*key};

    if (!find_variable(key, &shelf.traits) || shelf.traits.type == 0)
        return;

    g_autoptr(GArray) numbers =
        find_versions(&shelf.key, wanted == SPILLWAY_ALL_VERSIONS ? 0 : wanted, wanted);
    for (guint i = 0; i < numbers->len; i++) {
        shelf.version = g_array_index(numbers, uint64_t, i);
        list_version(call, &shelf);
    }
}

bool
admin_list(struct call *call, GError **error)
{
    (void)roll_call_sync(call->session);
    if (call->request->name[0]) {
        list_variable(call, &call->key);
        return true;
    }
    if (index_state() == INDEX_UNREACHABLE)
        return refuse(error, EHOSTUNREACH,
                      "Redis is unreachable, so only a variable that is named can be listed");

    g_autoptr(GArray) keys = store_variables(call->session->group, error);
    for (guint i = 0; keys && i < keys->len; i++)
        list_variable(call, &g_array_index(keys, struct key, i));
    return keys != NULL;
}

bool
admin_delete(struct call *call, GError **error)
{
    uint64_t last = call->request->version;
    struct deletion deletion = {call->key, last == SPILLWAY_ALL_VERSIONS ? 0 : last, last};
    struct traits traits;

    (void)roll_call_sync(call->session); /* or a put could reach the index after its deletion */
    g_mutex_lock(&staged.lock);
    deletion.until_ns = stamp_next();
    g_mutex_unlock(&staged.lock);

    int rc = reload_variable(&call->key, &traits);
    if (rc == -ENOENT) { /* an earlier deletion may not have reached the index */
        (void)index_forget(&call->key, deletion.first, last, deletion.until_ns);
        return true;
    }
    if (rc < 0)
        return refuse_store(error, rc, "look");
    if ((call->session->user != 0 && !check_owner(call, &traits, error)) ||
        !deletions_add(&deletion, error))
        return false;

    g_mutex_lock(&staged.lock);
    catalog_forget(&call->key, deletion.first, last, deletion.until_ns, NULL);
    g_mutex_unlock(&staged.lock);
    (void)publisher_flush();
    /* The files first: the index could be made again from them. */
    if (!store_forget(&call->key, deletion.first, last, deletion.until_ns, error))
        return false;
    if (!index_forget(&call->key, deletion.first, last, deletion.until_ns))
        return refuse(error, EHOSTUNREACH, UNTOLD);
    if (last == SPILLWAY_ALL_VERSIONS) /* so that any node can make it anew at once */
        (void)roll_call_sync(call->session);
    return true;
}

bool
admin_retain(struct call *call, GError **error)
{
    struct traits offered = {call->session->user, .keep = call->request->number};
    g_autofree char *event = g_strconcat("keep ", call->key.text, NULL);
    struct traits traits;
    bool is_change = reload_variable(&call->key, &traits) < 0 || traits.keep != offered.keep;

    if (!write_claim(call, &offered, true, &traits, error))
        return false;
    if (is_change && index_send(event) && traits.type != 0)
        (void)roll_call_sync(call->session); /* so that no node goes on deleting by the old one */

    g_mutex_lock(&staged.lock);
    const struct variable *variable = catalog_find(&call->key);
    if (variable)
        retention_apply(variable);
    g_mutex_unlock(&staged.lock);
    (void)publisher_flush();
    return true;
}

bool
admin_protect(struct call *call, GError **error)
{
    struct traits traits;

    return write_claim(call, &(struct traits){call->session->user}, false, &traits, error) &&
           store_set_class(&call->key, call->request->text, error);
}
