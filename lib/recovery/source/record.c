#include "lib/recovery/source/record.h"

#include "lib/program/rpc.h"
#include "lib/recovery/source/uri.h"

#include <openssl/sha.h>

#define VERSION_PREFIX "1 "

void
sw_source_clear(struct sw_source *source)
{
    g_free(source->credentials);
    for (size_t i = 0; i < source->mirror_count; i++)
        g_free(source->mirrors[i].uri);
    *source = (struct sw_source){0};
}

static bool
add_mirror(struct sw_source *source, const json_t *item, GError **error)
{
    const char *uri = sw_json_text(item, "uri");
    struct sw_mirror *mirror = &source->mirrors[source->mirror_count];

    if (!strstr(uri, "://") || g_strlcpy(mirror->validator, sw_json_text(item, "validator"),
                                         SW_VALIDATOR_SIZE) >= SW_VALIDATOR_SIZE)
        return sw_fail(error, "its record has a damaged source");
    mirror->uri = sw_uri_normalize(uri, error);
    source->mirror_count += mirror->uri != NULL;
    return mirror->uri != NULL;
}

bool
sw_source_parse(const char *text, struct sw_source *source, GError **error)
{
    if (!g_str_has_prefix(text, VERSION_PREFIX))
        return sw_fail(error, "its record is damaged, or of a newer Spillway");

    g_autoptr(json_t) record = strlen(text) > SW_RECORD_MAX_BYTES
                                   ? NULL
                                   : json_loads(text + strlen(VERSION_PREFIX), 0, NULL);
    const json_t *mirrors = json_object_get(record, "mirrors");
    const char *credentials = sw_json_text(record, "credentials");
    size_t count = json_array_size(mirrors);

    source->size = sw_json_count(record, "size");
    if (count == 0 || count > SW_MAX_MIRRORS || source->size > SW_INPUT_MAX_BYTES ||
        (*credentials && *credentials != '/') ||
        sw_json_unhex(json_object_get(record, "sums"), &source->sums, sizeof(source->sums)) !=
            sizeof(source->sums))
        return sw_fail(error, "its record is damaged");
    source->credentials = *credentials ? g_strdup(credentials) : NULL;
    for (size_t i = 0; i < count; i++) {
        if (!add_mirror(source, json_array_get(mirrors, i), error))
            return false;
    }
    return true;
}

char *
sw_source_format(const struct sw_source *source, GError **error)
{
    json_t *mirrors = json_array();
    g_autoptr(json_t) record =
        json_pack("{sI so so}", "size", (json_int_t)source->size, "sums",
                  sw_json_hex(&source->sums, sizeof(source->sums)), "mirrors", mirrors);

    for (size_t i = 0; i < source->mirror_count; i++)
        json_array_append_new(mirrors, json_pack("{ss ss}", "uri", source->mirrors[i].uri,
                                                 "validator", source->mirrors[i].validator));
    if (source->credentials &&
        json_object_set_new(record, "credentials", json_string(source->credentials)) < 0) {
        sw_fail(error, "the path of the credentials is not UTF-8");
        return NULL;
    }
    g_autofree char *text = json_dumps(record, JSON_COMPACT);
    if (strlen(VERSION_PREFIX) + strlen(text) <= SW_RECORD_MAX_BYTES)
        return g_strconcat(VERSION_PREFIX, text, NULL);
    sw_fail(error, "its sources' names would make a record of more than %d bytes",
            SW_RECORD_MAX_BYTES);
    return NULL;
}

struct sw_sum
sw_sum_of(const void *bytes, size_t length)
{
    struct sw_sum sum;

    if (!SHA256(bytes, length, sum.bytes))
        g_error("OpenSSL has no SHA-256");
    return sum;
}

struct sw_sum
sw_sum_of_file(const struct sw_sum *segment_sums, uint64_t size)
{
    return sw_sum_of(segment_sums, sw_segment_count(size) * sizeof(*segment_sums));
}

bool
sw_sum_equal(struct sw_sum a, struct sw_sum b)
{
    return memcmp(&a, &b, sizeof(a)) == 0;
}
