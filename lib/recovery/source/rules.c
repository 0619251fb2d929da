#include "lib/recovery/source/rules.h"

#include "lib/common/io.h"
#include "lib/program/key_file.h"
#include "lib/recovery/source/schemes.h"
#include "lib/recovery/source/uri.h"

#include <unistd.h>

#define SCHEME_NAME(scheme, transport) scheme,
#define PREFIX                                                                                     \
    "^(?:([a-z][a-z0-9+.-]*)://(\\*|(?:\\*\\.)?[a-z0-9_.-]+|\\[[0-9a-f:.]+\\]|)"                   \
    "(?::(\\*|[1-9][0-9]{0,4}))?)?(/[^?*]*|)$"

static void
clear_rule(gpointer item)
{
    struct sw_rule *rule = item;

    g_free(rule->scheme);
    g_free(rule->host);
    g_free(rule->port);
    g_free(rule->path);
    g_free(rule->command);
}

/* Normalizes as libcurl does for a URI, which rewrites addresses and drops a default port. */
static void
normalize_address(struct sw_rule *rule, const char *host, const char *port)
{
    g_autofree char *uri = g_strconcat(rule->scheme, "://", *host == '*' ? "host" : host,
                                       g_ascii_isdigit(*port) ? ":" : NULL, port, NULL);
    g_auto(sw_uri_t) parts = {0};

    if (*host && strcmp(rule->scheme, "file") != 0 && sw_uri_split(uri, &parts)) {
        rule->host = *host == '*' ? g_ascii_strdown(host, -1) : g_strdup(parts.host);
        rule->port = g_strdup(*port == '*' ? port : parts.port);
    } else if (!*host && !*port && strcmp(rule->scheme, "file") == 0) {
        rule->host = g_strdup("");
    }
}

static bool
parse_rule(const char *line, struct sw_rule *rule, GError **error)
{
    g_auto(GStrv) words = NULL;
    if (!g_shell_parse_argv(line, NULL, &words, NULL))
        return sw_fail(error, "a quotation does not end");
    if (words[1] && (words[2] || words[1][0] != '/'))
        return sw_fail(error, "only the absolute path of a command may follow the source");

    g_auto(GStrv) fields =
        g_regex_split_simple(PREFIX, words[0], G_REGEX_RAW | G_REGEX_CASELESS, 0);
    if (g_strv_length(fields) >= 5 && (*fields[1] || *fields[4])) {
        rule->scheme = g_ascii_strdown(*fields[1] ? fields[1] : "file", -1);
        rule->path = *fields[1] ? g_uri_unescape_string(fields[4], NULL) : g_strdup(fields[4]);
        normalize_address(rule, fields[2], fields[3]);
    }
    if (!rule->host || !rule->path)
        return sw_fail(error, "expected a directory such as /home, or a prefix such as "
                              "https://*.example.org/data");
    for (size_t end = strlen(rule->path); end > 0 && rule->path[end - 1] == '/'; end--)
        rule->path[end - 1] = '\0';
    rule->command = g_strdup(words[1]);
    return rule->command ||
           g_strv_contains((const char *[]){SW_SOURCE_SCHEMES(SCHEME_NAME) NULL}, rule->scheme) ||
           sw_fail(error, "%s needs a command after it", rule->scheme);
}

GArray *
sw_rules_parse(const char *name, const char *text, size_t length, GError **error)
{
    g_autofree char *plain = sw_text_plain(name, text, length, SW_CONFIG_MAX_BYTES, error);
    if (!plain)
        return NULL;

    g_auto(GStrv) lines = g_strsplit(plain, "\n", -1);
    g_autoptr(GArray) rules = g_array_new(FALSE, TRUE, sizeof(struct sw_rule));
    g_array_set_clear_func(rules, clear_rule);
    for (unsigned i = 0; lines[i]; i++) {
        const char *line = g_strstrip(lines[i]);
        if (!*line || *line == '#')
            continue;

        g_array_set_size(rules, rules->len + 1);
        if (!parse_rule(line, &g_array_index(rules, struct sw_rule, rules->len - 1), error)) {
            g_prefix_error(error, "%s:%u: ", name, i + 1);
            return NULL;
        }
    }
    return g_steal_pointer(&rules);
}

char *
sw_rules_read(const char *path, GError **error)
{
    size_t length;

    if (access(path, F_OK) < 0 && errno == ENOENT)
        return g_strdup("");
    g_autofree char *text = sw_text_read(path, SW_CONFIG_MAX_BYTES, &length, error);
    return text ? sw_text_plain(path, text, length, SW_CONFIG_MAX_BYTES, error) : NULL;
}

GArray *
sw_rules_load(const char *path, GError **error)
{
    g_autofree char *text = sw_rules_read(path, error);

    return text ? sw_rules_parse(path, text, strlen(text), error) : NULL;
}

static bool
allows(const struct sw_rule *rule, const struct sw_uri *uri)
{
    bool local = !*uri->host;
    g_autofree char *resolved = local ? realpath(rule->path, NULL) : NULL;

    return strcmp(rule->scheme, uri->scheme) == 0 &&
           (*rule->host == '*' ? g_str_has_suffix(uri->host, rule->host + 1)
                               : strcmp(uri->host, rule->host) == 0) &&
           (g_strcmp0(rule->port, "*") == 0 || g_strcmp0(rule->port, uri->port) == 0) &&
           (sw_is_within(uri->path, rule->path) || (resolved && sw_is_within(uri->path, resolved)));
}

const struct sw_rule *
sw_rules_match(const GArray *rules, const char *uri)
{
    g_auto(sw_uri_t) parts = {0};

    /*
     * A server may treat .. as the parent even if it is encoded, or beside a backslash or
     * semicolon.
     */
    if (!sw_uri_split(uri, &parts) ||
        g_regex_match_simple("[/\\\\]\\.\\.([/\\\\;]|$)", parts.path, G_REGEX_RAW, 0))
        return NULL;
    for (guint i = 0; i < rules->len; i++) {
        if (allows(&g_array_index(rules, struct sw_rule, i), &parts))
            return &g_array_index(rules, struct sw_rule, i);
    }
    return NULL;
}
