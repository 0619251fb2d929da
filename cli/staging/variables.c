/* spillway staging ls, rm, set and persist. */
#include "cli/staging/common.h"
#include "lib/common/units.h"

#include <inttypes.h>

const struct option_row staging_set_options[] = {
    {"N",
     "Keep only the newest versions; all by default",
     {"keep", NULL, 0, "a number, or all", .parse = sw_parse_count, 1, SPILLWAY_MAX_INDEX,
      "|all|0|"}},
    {"CLASS", "For what goes to the volume: a code such as RS(6,4), never, or inherit", {"class"}},
    {NULL},
};

static json_t *
entry_json(const struct spillway_entry *entry)
{
    json_t *result =
        json_pack("{so ss so}", "name", sw_json_printable(entry->name), "type",
                  sw_type_of(entry->type)->name, "box", staging_box_json(&entry->bounds));

    sw_json_set_count(result, "version", entry->version);
    sw_json_set_count(result, "owner", entry->owner);
    sw_json_set_count(result, "pieces", entry->pieces);
    sw_json_set_count(result, "bytes", entry->bytes);
    sw_json_set_count(result, "durable_bytes", entry->durable_bytes);
    return result;
}

bool
command_staging_ls(struct invocation *call, GError **error)
{
    g_autoptr(spillway_staging) staging = staging_attach(error);
    g_autofree struct spillway_entry *entries = NULL;
    g_autoptr(json_t) versions = json_array();
    size_t count;

    if (!staging || !staging_check(spillway_staging_list(staging, call->arguments[0],
                                                         SPILLWAY_ALL_VERSIONS, &entries, &count),
                                   error))
        return false;
    if (!call->json)
        g_print("%-20s %8s %-10s %7s %10s %10s  %s\n", "name", "version", "type", "pieces", "size",
                "durable", "box");
    for (const struct spillway_entry *entry = entries; entry < entries + count; entry++) {
        g_autofree char *name = sw_printable(entry->name);

        if (call->json)
            json_array_append_new(versions, entry_json(entry));
        else
            g_print("%-20s %8" PRIu64 " %-10s %7" PRIu64 " %10s %10s  [%s]\n", name, entry->version,
                    sw_type_of(entry->type)->name, entry->pieces, sw_size_text(entry->bytes).text,
                    sw_size_text(entry->durable_bytes).text, sw_box_text(&entry->bounds).text);
    }
    if (call->json)
        print_json(json_pack("{sO}", "versions", versions));
    return true;
}

static bool
report(const struct invocation *call, const char *verb)
{
    g_autofree char *name = sw_printable(call->arguments[0]);

    print_result(call, json_pack("{ss}", "name", name), "%s %s.", verb, name);
    return true;
}

bool
command_staging_rm(struct invocation *call, GError **error)
{
    const char *name = call->arguments[0];
    uint64_t version = SPILLWAY_ALL_VERSIONS;
    struct spillway_entry entry;

    if (call->arguments[1] && !staging_version(call, call->arguments[1], false, &version, error))
        return false;
    g_autoptr(spillway_staging) staging = staging_attach(error);
    return staging &&
           (!call->arguments[1] ||
            staging_check(sw_client_entry(staging, name, version, &entry), error)) &&
           staging_check(spillway_staging_delete(staging, name, version), error) &&
           report(call, call->arguments[1] ? "Deleted that version of" : "Deleted all of");
}

bool
command_staging_set(struct invocation *call, GError **error)
{
    const char *class = option_text(call, "class");
    bool keeps = option_text(call, "keep") != NULL;
    uint64_t keep = 0;

    call->misused = !read_options(call, &keep, error) ||
                    (!class && !keeps && !sw_fail(error, "give --keep or --class"));
    g_autoptr(spillway_staging) staging = call->misused ? NULL : staging_attach(error);
    return staging &&
           (!class ||
            staging_check(spillway_staging_protect(staging, call->arguments[0], class), error)) &&
           (!keeps ||
            staging_check(spillway_staging_retain(staging, call->arguments[0], keep), error)) &&
           report(call, "Changed");
}

bool
command_staging_persist(struct invocation *call, GError **error)
{
    g_autofree char *path = NULL;
    uint64_t version;

    if (!staging_version(call, call->arguments[1], true, &version, error))
        return false;
    g_autoptr(spillway_staging) staging = staging_attach(error);
    if (!staging ||
        !staging_check(spillway_staging_persist(staging, call->arguments[0], version, &path),
                       error))
        return false;
    print_result(call, json_pack("{so}", "path", sw_json_printable(path)), "%s", path);
    return true;
}
