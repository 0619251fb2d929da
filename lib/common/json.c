#include "lib/common/json.h"

#include "lib/common/hex.h"
#include "lib/common/io.h"

#include <string.h>

const char *
sw_json_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "";
}

double
sw_json_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

uint64_t
sw_json_count(const json_t *object, const char *key)
{
    json_int_t count = json_integer_value(json_object_get(object, key));

    return count < 0 ? 0 : (uint64_t)count;
}

void
sw_json_set_count(json_t *object, const char *key, uint64_t count)
{
    json_object_set_new(object, key, json_integer((json_int_t)sw_min(count, INT64_MAX)));
}

struct sw_gfid
sw_json_gfid(const json_t *object, const char *key)
{
    struct sw_gfid gfid;

    return sw_gfid_parse(sw_json_text(object, key), &gfid) ? gfid : (struct sw_gfid){0};
}

void
sw_json_set_gfid(json_t *object, const char *key, struct sw_gfid gfid)
{
    json_object_set_new(object, key, json_string(sw_gfid_text(gfid).text));
}

json_t *
sw_json_hex(const void *bytes, size_t length)
{
    char *text = malloc(2 * length + 1);

    if (text)
        sw_hex(bytes, length, text);
    json_t *string = json_string(text);
    free(text);
    return string;
}

ssize_t
sw_json_unhex(const json_t *string, void *bytes, size_t size)
{
    return json_is_string(string)
               ? sw_unhex(json_string_value(string), json_string_length(string), bytes, size)
               : -EINVAL;
}

json_t *
sw_json_dentry(const struct sw_dentry *dentry)
{
    char text[SW_DENTRY_TEXT_SIZE];

    sw_dentry_format(dentry, text);
    return sw_json_hex(text, strlen(text));
}

int
sw_dentry_from_json(const json_t *string, struct sw_dentry *dentry)
{
    char text[SW_DENTRY_TEXT_SIZE] = "";

    return sw_json_unhex(string, text, sizeof(text) - 1) < 0 ? -EINVAL
                                                             : sw_dentry_parse(text, dentry);
}
