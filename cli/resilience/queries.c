#include "cli/resilience/queries.h"

#include "cli/query.h"
#include "lib/resilience/protocol.h"

json_t *
resilience_query(const char *path, const char *query, GError **error)
{
    return query_feature(path, SW_PROTECT_PREFIX, "resilience", query, error);
}

static void
merge(json_t *total, json_t *page)
{
    const char *key;
    json_t *value;

    json_object_foreach (page, key, value) {
        const json_t *before = json_object_get(total, key);
        json_int_t a = json_integer_value(before);
        json_int_t b = json_integer_value(value);
        bool adds = g_str_has_suffix(key, "_bytes") || g_str_has_suffix(key, "_chunks") ||
                    g_str_has_suffix(key, "_shards");

        json_object_set_new(total, key,
                            json_is_integer(before) ? json_integer(adds ? a + b : MIN(a, b))
                                                    : json_incref(value));
    }
}

json_t *
resilience_query_chunks(const char *path, const char *verb, GError **error)
{
    g_autoptr(json_t) total = json_object();

    for (uint64_t next = 0;;) {
        g_autofree char *query = g_strdup_printf("%s.%" G_GUINT64_FORMAT, verb, next);
        g_autoptr(json_t) page = resilience_query(path, query, error);
        if (!page)
            return NULL;

        next = sw_json_count(page, "next");
        bool last = json_object_del(page, "next") != 0;
        merge(total, page);
        if (last)
            return g_steal_pointer(&total);
    }
}
