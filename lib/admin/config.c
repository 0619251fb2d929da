#include "lib/admin/config.h"

#include "lib/base/io.h"
#include "lib/base/units.h"

#include <fcntl.h>
#include <ini.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_REDIS_PORT 6379
#define DAY_NS (86400 * SW_SECOND_NS)

struct key {
    const char *name;
    const char *preset;
    size_t offset;
    const char *expected;
    bool (*is_valid_text)(const char *text);         /* for text, */
    int (*parse)(const char *text, uint64_t *value); /* or for numbers */
    uint64_t low;
    uint64_t high;
    const char *zero; /* words, each between two bars, that mean 0 whatever the bounds */
};

char *
sw_config_split_address(const char *address, int *port)
{
    bool bracketed = address[0] == '[';
    const char *host = address + bracketed;
    size_t length = strcspn(host, bracketed ? "]" : ":");
    const char *rest = host + length + (bracketed && host[length]);
    guint64 number = DEFAULT_REDIS_PORT;

    if (length == 0 || strpbrk(address, " \t/@") || (bracketed && !host[length]) ||
        (*rest &&
         (*rest != ':' || !g_ascii_string_to_unsigned(rest + 1, 10, 1, UINT16_MAX, &number, NULL))))
        return NULL;
    *port = (int)number;
    return g_strndup(host, length);
}

static bool
is_address(const char *text)
{
    int port;
    g_autofree char *host = sw_config_split_address(text, &port);

    return text[0] == '/' || host;
}

static bool
is_optional_path(const char *text)
{
    return !text[0] || text[0] == '/';
}

static bool
is_cgroup(const char *text)
{
    return g_regex_match_simple("^[\\w-][\\w.-]*(/[\\w-][\\w.-]*)*$", text, G_REGEX_RAW, 0);
}

#define AT(member) offsetof(struct sw_config, member)

static const struct key keys[] = {
    {"version", "1", AT(version), "1, the only version that this Spillway reads",
     .parse = sw_parse_count, 1, 1},
    {"redis", "127.0.0.1:6379", AT(redis), "HOST:PORT or the path of a socket", is_address},
    {"redis-password-file", "", AT(redis_password_file), "an absolute path", is_optional_path},
    {"cgroup", "spillway", AT(cgroup), "a relative name such as spillway", is_cgroup},
    {"demotion-rate", "unlimited", AT(demotion_bytes_per_second),
     "a rate of at least 1M, such as 200M, or unlimited", .parse = sw_parse_rate, SW_MIB, INT64_MAX,
     "|0|unlimited|none|off|"},
    {"trim-rate", "256M", AT(trim_bytes_per_second), "a rate of at least 1M, such as 256M, or off",
     .parse = sw_parse_rate, SW_MIB, INT64_MAX, "|0|off|none|never|"},
    {"demoters", "4", AT(demoters), "a number from 1 to 32", .parse = sw_parse_count, 1,
     SW_MAX_DEMOTERS},
    {"quiet-time", "2s", AT(tiering.quiet_ns), "a time of up to a day, such as 2s",
     .parse = sw_parse_duration, 0, DAY_NS},
    {"max-defer-time", "30s", AT(tiering.max_defer_ns), "a time of up to a day, such as 30s",
     .parse = sw_parse_duration, 0, DAY_NS},
    {"demote-above", "50%", AT(tiering.demote_percent), "a whole percentage from 0% to 100%",
     .parse = sw_parse_percent, 0, 100},
    {"evict-above", "90%", AT(tiering.evict_percent), "a whole percentage from 1% to 100%",
     .parse = sw_parse_percent, 1, 100},
    {"period", "1h", AT(period_ns), "a time from 1s to 30d, such as 1h", .parse = sw_parse_duration,
     SW_SECOND_NS, 30 * DAY_NS},
};

static const struct key *
find_key(const char *name)
{
    g_autofree char *plain = g_strdelimit(g_ascii_strdown(name, -1), "_", '-');

    for (size_t i = 0; i < SW_COUNT(keys); i++) {
        if (strcmp(keys[i].name, plain) == 0)
            return &keys[i];
    }
    return NULL;
}

static bool
store(struct sw_config *config, const struct key *key, const char *text)
{
    char *field = (char *)config + key->offset;
    uint64_t value = 0;

    if (key->is_valid_text) {
        if (strlen(text) >= SW_CONFIG_TEXT_SIZE || !key->is_valid_text(text))
            return false;
        g_strlcpy(field, text, SW_CONFIG_TEXT_SIZE);
        return true;
    }

    g_autofree char *lower = g_ascii_strdown(text, -1);
    g_autofree char *word = g_strconcat("|", lower, "|", NULL);
    bool is_zero = key->zero && !strchr(text, '|') && strstr(key->zero, word);
    if (!is_zero && (key->parse(text, &value) < 0 || value < key->low || value > key->high))
        return false;
    memcpy(field, &value, sizeof(value));
    return true;
}

bool
sw_config_set(struct sw_config *config, const char *key, const char *value, GError **error)
{
    const struct key *found = find_key(key);
    g_autofree char *shown = sw_printable(found ? value : key);

    if (!found)
        return sw_fail(error, "there is no key \"%s\"", shown);
    if (!store(config, found, value))
        return sw_fail(error, "%s is \"%s\", but must be %s", found->name, shown, found->expected);
    return true;
}

struct reader {
    const char *next;
    int line;
    struct sw_config config;
    int set_on_line[SW_COUNT(keys)];
    GError *error;
};

/* inih alone would take an indented line for a continuation, and split a long one silently. */
static char *
next_line(char *buffer, int size, void *context)
{
    struct reader *reader = context;

    if (!*reader->next || reader->error)
        return NULL;
    reader->line++;
    const char *start = reader->next + strspn(reader->next, " \t");
    size_t length = strcspn(start, "\r\n");
    reader->next = start + length;
    reader->next += *reader->next == '\r';
    reader->next += *reader->next == '\n';

    for (size_t i = 0; i < length; i++) {
        if ((start[i] == '#' || start[i] == ';') && (i == 0 || g_ascii_isspace(start[i - 1])))
            length = i;
    }
    if (length >= (size_t)size) {
        sw_fail(&reader->error, "the line is longer than %d bytes", size - 1);
        return NULL;
    }
    memcpy(buffer, start, length);
    buffer[length] = '\0';
    return buffer;
}

static int
accept_pair(void *context, const char *section, const char *name, const char *value)
{
    struct reader *reader = context;
    const struct key *key = find_key(name);
    size_t length = strlen(value);
    bool quoted = length >= 2 && strchr("\"'", value[0]) && value[length - 1] == value[0];
    g_autofree char *bare = quoted ? g_strndup(value + 1, length - 2) : g_strdup(value);

    if (*section)
        return sw_fail(&reader->error, "the file has no sections: remove the line in brackets");
    if (key && reader->set_on_line[key - keys])
        return sw_fail(&reader->error, "%s was already set on line %d", key->name,
                       reader->set_on_line[key - keys]);
    if (key)
        reader->set_on_line[key - keys] = reader->line;
    return sw_config_set(&reader->config, name, bare, &reader->error);
}

bool
sw_config_parse(struct sw_config *config, const char *name, const char *text, size_t length,
                GError **error)
{
    if (length > SW_CONFIG_MAX_BYTES)
        return sw_fail(error, "%s: the file is larger than %d bytes", name, SW_CONFIG_MAX_BYTES);
    if (memchr(text, '\0', length))
        return sw_fail(error, "%s: the file is UTF-16 or not text: save it as UTF-8", name);

    /* Text pasted from a web page has no-break spaces. */
    g_autoptr(GString) plain = g_string_new_len(text, (gssize)length);
    g_string_replace(plain, "\xc2\xa0", " ", 0);
    const char *copy = plain->str;
    struct reader reader = {.next = copy + (g_str_has_prefix(copy, "\xef\xbb\xbf") ? 3 : 0)};
    for (size_t i = 0; i < SW_COUNT(keys); i++)
        store(&reader.config, &keys[i], keys[i].preset);

    int bad_line = ini_parse_stream(next_line, &reader, accept_pair, &reader);
    g_autoptr(GError) cause = reader.error;
    if (bad_line != 0 && (!cause || bad_line < reader.line))
        return sw_fail(error, "%s:%d: expected KEY = VALUE", name, bad_line);
    if (cause)
        return sw_fail(error, "%s:%d: %s", name, reader.line, cause->message);
    *config = reader.config;
    return true;
}

bool
sw_config_load(struct sw_config *config, GError **error)
{
    const char *chosen = g_getenv("SPILLWAY_CONFIG");
    const char *path = chosen ? chosen : SW_CONFIG_PATH;
    g_autofree char *text = g_malloc(SW_CONFIG_MAX_BYTES + 1);
    SW_AUTO_FD fd = sw_check(open(path, O_RDONLY | O_CLOEXEC));
    size_t length = 0;
    int count = fd == -ENOENT && !chosen ? 0 : fd;

    while (fd >= 0 &&
           (count = sw_check((int)read(fd, text + length, SW_CONFIG_MAX_BYTES + 1 - length))) > 0)
        length += (size_t)count;
    if (count < 0)
        return sw_fail(error, "%s: %s", path, g_strerror(-count));
    return sw_config_parse(config, path, text, length, error);
}
