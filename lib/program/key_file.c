#include "lib/program/key_file.h"

#include "lib/common/io.h"
#include "lib/program/suggestion.h"

#include <ini.h>
#include <string.h>

const struct sw_key *
sw_key_file_find(const struct sw_key *keys, const char *name, GError **error)
{
    g_autofree char *plain = g_strdelimit(g_ascii_strdown(name, -1), "_", '-');
    g_autofree char *shown = sw_printable(name);
    struct sw_suggestion spelling = {plain};

    for (const struct sw_key *key = keys; key->name; key++) {
        if (strcmp(key->name, plain) == 0)
            return key;
    }
    for (const struct sw_key *key = keys; key->name; key++)
        sw_suggestion_offer(&spelling, key->name);
    sw_fail(error, "there is no key \"%s\"; the nearest is %s", shown, spelling.nearest);
    return NULL;
}

/* The word's position in the list, or -1. */
static int
find_word(const char *words, const char *text)
{
    g_autofree char *lower = g_strdelimit(g_ascii_strdown(text, -1), "_", '-');
    g_autofree char *word = g_strconcat("|", lower, "|", NULL);
    const char *found = words && !strchr(text, '|') ? strstr(words, word) : NULL;
    int position = found ? 0 : -1;

    for (; found && words < found; words++)
        position += *words == '|';
    return position;
}

char *
sw_key_file_word(const char *choices, uint64_t position)
{
    g_auto(GStrv) words = g_strsplit(choices + 1, "|", -1);

    return g_strdup(position < g_strv_length(words) ? words[position] : "");
}

static bool
store(const struct sw_key *key, void *settings, const char *text)
{
    char *field = (char *)settings + key->offset;
    int choice = find_word(key->choices, text);
    uint64_t value = (uint64_t)MAX(choice, 0);

    if (key->is_valid_text) {
        if (strlen(text) >= SW_CONFIG_TEXT_SIZE || !key->is_valid_text(text))
            return false;
        g_strlcpy(field, text, SW_CONFIG_TEXT_SIZE);
        return true;
    }
    if (key->choices ? choice < 0
                     : find_word(key->zero, text) < 0 &&
                           (key->parse(text, &value) < 0 || value < key->low || value > key->high))
        return false;
    memcpy(field, &value, sizeof(value));
    return true;
}

void
sw_key_file_preset(const struct sw_key *keys, void *settings)
{
    for (; keys->name; keys++) {
        if (keys->preset)
            store(keys, settings, keys->preset);
    }
}

bool
sw_key_file_set(const struct sw_key *key, void *settings, const char *value, GError **error)
{
    g_autofree char *shown = sw_printable(value);

    return store(key, settings, value) ||
           sw_fail(error, "%s is \"%s\", but must be %s", key->name, shown, key->expected);
}

struct reader {
    const struct sw_key *keys;
    sw_setting_visitor *accept;
    void *context;
    const char *next;
    int line;
    GHashTable *set_on_line; /* of each key */
    GError *error;
};

/*
 * Feeds inih one line, without indentation or comment. inih would take an indented line for a
 * continuation, and silently split a long one. GKeyFile is no substitute: it reports no line
 * numbers or repeated keys, and knows neither comments after a value nor KEY: VALUE.
 */
static char *
next_line(char *buffer, int size, void *context)
{
    struct reader *reader = context;

    if (!*reader->next || reader->error)
        return NULL;
    reader->line++;
    const char *start = reader->next + strspn(reader->next, " \t");
    size_t length = strcspn(start, "\n");
    reader->next = start + length;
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
    size_t length = strlen(value);
    bool quoted = length >= 2 && strchr("\"'", value[0]) && value[length - 1] == value[0];
    g_autofree char *bare = quoted ? g_strndup(value + 1, length - 2) : g_strdup(value);

    if (*section)
        return sw_fail(&reader->error, "the file has no sections: remove the line in brackets");
    const struct sw_key *key = sw_key_file_find(reader->keys, name, &reader->error);
    if (!key)
        return false;
    int earlier = GPOINTER_TO_INT(g_hash_table_lookup(reader->set_on_line, key));
    if (earlier)
        return sw_fail(&reader->error, "%s was already set on line %d", key->name, earlier);
    g_hash_table_insert(reader->set_on_line, (gpointer)key, GINT_TO_POINTER(reader->line));
    return reader->accept(key, bare, reader->context, &reader->error);
}

bool
sw_key_file_parse(const struct sw_key *keys, const char *name, const char *text, size_t length,
                  sw_setting_visitor *accept, void *context, GError **error)
{
    g_autofree char *plain = sw_text_plain(name, text, length, SW_CONFIG_MAX_BYTES, error);
    if (!plain)
        return false;

    g_autoptr(GHashTable) set_on_line = g_hash_table_new(NULL, NULL);
    struct reader reader = {keys, accept, context, .set_on_line = set_on_line, .next = plain};

    int bad_line = ini_parse_stream(next_line, &reader, accept_pair, &reader);
    g_autoptr(GError) cause = reader.error;
    if (bad_line != 0 && (!cause || bad_line < reader.line))
        return sw_fail(error, "%s:%d: expected KEY = VALUE", name, bad_line);
    if (cause)
        return sw_fail(error, "%s:%d: %s", name, reader.line, cause->message);
    return true;
}
