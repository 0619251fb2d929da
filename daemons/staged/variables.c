/* Listing variables, deleting them, and their settings. */
#include "daemons/staged/admin.h"

#include "daemons/staged/finding.h"
#include "daemons/staged/index.h"
#include "daemons/staged/publisher.h"
#include "daemons/staged/roll_call.h"
#include "daemons/staged/writing.h"

#define UNTOLD                                                                                     \
    "it is done here and in the volume, but Redis is unreachable, so other nodes have not heard: " \
    "do it again later"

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
list_variable(struct call *call, const char *key)
{
    uint64_t wanted = call->request->version;
    struct shelf shelf = {0};

    g_strlcpy(shelf.key.text, key, sizeof(shelf.key.text));
    if (!find_variable(&shelf.key, NULL, &shelf.traits) || shelf.traits.type == 0)
        return;

    g_autoptr(GArray) numbers =
        find_versions(&shelf.key, wanted == SPILLWAY_ALL_VERSIONS ? 0 : wanted, wanted);
    for (guint i = 0; i < numbers->len; i++) {
        shelf.version = g_array_index(numbers, uint64_t, i);
        list_version(call, &shelf);
    }
}

static int
compare_keys(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

bool
admin_list(struct call *call, GError **error)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);

    roll_call_sync(call->session);
    if (call->request->name[0])
        g_ptr_array_add(keys, g_strdup(call->key.text));
    else if (!index_variables(call->session->group, keys))
        return refuse(error, EHOSTUNREACH,
                      "Redis is unreachable, so only a variable that is named can be listed");
    g_ptr_array_sort(keys, compare_keys);
    for (guint i = 0; i < keys->len; i++)
        list_variable(call, keys->pdata[i]);
    return true;
}

bool
admin_delete(struct call *call, GError **error)
{
    uint64_t last = call->request->version;
    uint64_t first = last == SPILLWAY_ALL_VERSIONS ? 0 : last;
    uint64_t until_ns = sw_unix_ns();
    struct traits traits;

    roll_call_sync(call->session); /* or a put could reach the index after its deletion */
    if (!find_variable(&call->key, NULL, &traits))
        return true;
    if (call->session->user != 0 && !write_claim(call, &traits, error))
        return false;

    g_mutex_lock(&staged.lock);
    catalog_forget(&call->key, first, last, UINT64_MAX);
    g_mutex_unlock(&staged.lock);
    (void)publisher_flush();
    /* The files first: the index could be made again from them. */
    return store_forget(&call->key, first, last, until_ns, error) &&
           (index_forget(&call->key, first, last, until_ns) || refuse(error, EHOSTUNREACH, UNTOLD));
}

bool
admin_retain(struct call *call, GError **error)
{
    struct traits traits;

    if (!write_claim(call, &traits, error))
        return false;
    traits.keep = call->request->number;
    if (!store_set_traits(&call->key, &traits, error))
        return false;

    bool told = index_set_keep(&call->key, traits.keep);
    g_mutex_lock(&staged.lock);
    struct variable *variable = catalog_declare(&call->key, &traits);
    variable->traits.keep = traits.keep;
    apply_retention(variable);
    g_mutex_unlock(&staged.lock);
    (void)publisher_flush();
    return told || refuse(error, EHOSTUNREACH, UNTOLD);
}

bool
admin_protect(struct call *call, GError **error)
{
    struct traits traits;

    return write_claim(call, &traits, error) &&
           store_set_class(&call->key, &traits, call->request->text, error);
}
