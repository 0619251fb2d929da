#include "daemons/staging/key.h"

#include "lib/program/error.h"

#include <inttypes.h>

/* A leading dot is escaped too, so that no name is "." or "..", or hidden. */
struct key
key_of(uint32_t group, const char *name)
{
    g_autofree char *escaped = g_uri_escape_string(name + (*name == '.'), NULL, FALSE);
    struct key key = {""};

    (void)sw_format(key.text, sizeof(key.text), "%" PRIu32 "/%s%s", group,
                    *name == '.' ? "%2E" : "", escaped);
    return key;
}

uint32_t
key_group(const struct key *key)
{
    return (uint32_t)strtoul(key->text, NULL, 10);
}

bool
key_unescape(const char *text, char name[SPILLWAY_MAX_NAME + 1])
{
    char *end;
    uint32_t group = (uint32_t)strtoul(text, &end, 10);
    g_autofree char *plain = *end == '/' ? g_uri_unescape_string(end + 1, NULL) : NULL;

    if (!plain || !*plain || strlen(plain) > SPILLWAY_MAX_NAME ||
        strcmp(key_of(group, plain).text, text) != 0)
        return false;
    if (name)
        g_strlcpy(name, plain, SPILLWAY_MAX_NAME + 1);
    return true;
}

const char *
key_parse(const char *text, struct key *key)
{
    size_t length = strcspn(text, " ");

    *key = (struct key){""};
    if (length >= sizeof(key->text))
        return NULL;
    memcpy(key->text, text, length);
    return key_unescape(key->text, NULL) ? text + length : NULL;
}

char *
key_printable(const struct key *key)
{
    char name[SPILLWAY_MAX_NAME + 1] = "";

    (void)key_unescape(key->text, name);
    return sw_printable(name);
}
