#include "daemons/staging/staged.h"

#include <inttypes.h>

struct staged staged;

static uint64_t last_stamp;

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
key_split(const char *text, uint32_t *group, char name[SPILLWAY_MAX_NAME + 1])
{
    char *end;

    *group = (uint32_t)strtoul(text, &end, 10);
    g_autofree char *plain = *end == '/' ? g_uri_unescape_string(end + 1, NULL) : NULL;
    if (!plain || !*plain || strlen(plain) > SPILLWAY_MAX_NAME ||
        strcmp(key_of(*group, plain).text, text) != 0)
        return false;
    if (name)
        g_strlcpy(name, plain, SPILLWAY_MAX_NAME + 1);
    return true;
}

const char *
key_parse(const char *text, struct key *key)
{
    size_t length = strcspn(text, " ");
    uint32_t group;

    *key = (struct key){""};
    if (length >= sizeof(key->text))
        return NULL;
    memcpy(key->text, text, length);
    return key_split(key->text, &group, NULL) ? text + length : NULL;
}

char *
key_shown(const struct key *key)
{
    char name[SPILLWAY_MAX_NAME + 1] = "";
    uint32_t group;

    (void)key_split(key->text, &group, name);
    return sw_printable(name);
}

uint64_t
stamp_next(void)
{
    return last_stamp = sw_max(sw_unix_ns(), last_stamp + 1);
}

void
stamp_observe(uint64_t stamp)
{
    last_stamp = sw_max(last_stamp, stamp);
}

int
compare_numbers(gconstpointer a, gconstpointer b)
{
    return sw_order(*(const uint64_t *)a, *(const uint64_t *)b);
}

static GQuark
errno_domain(void)
{
    return g_quark_from_static_string("errno");
}

bool
refuse(GError **error, int code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(errno_domain(), code, format, arguments));
    va_end(arguments);
    return false;
}

int
errno_of(const GError *error)
{
    return error->domain == errno_domain() ? error->code : EIO;
}
