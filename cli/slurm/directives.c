#include "cli/slurm/directives.h"

#include "cli/buffer/job_options.h"
#include "lib/common/io.h"
#include "lib/common/units.h"
#include "lib/program/suggestion.h"

#include <math.h>

#define NAME_RULE "^[A-Za-z0-9][\\w-]{0,62}\\z"
#define TYPES "scratch cache lustre xfs gfs2 raw"
#define TUNING                                                                                     \
    "pool profile requires optimization_strategy max_mds client_cache read_ahead write_window"

struct directive {
    struct directives *all;
    unsigned line;
    const char *verb;
    GHashTable *values;
};

static const char *
value(const struct directive *directive, const char *key)
{
    return g_hash_table_lookup(directive->values, key);
}

/* The word's position in a list with spaces between, or -1. */
static int
choose(const char *what, const char *typed, const char *list, GError **error)
{
    g_auto(GStrv) words = g_strsplit(list, " ", -1);
    g_autofree char *shown = sw_printable(typed);
    struct sw_spelling spelling = {typed};

    for (int i = 0; words[i]; i++) {
        if (g_ascii_strcasecmp(words[i], typed) == 0)
            return i;
        sw_spelling_offer(&spelling, words[i]);
    }
    sw_fail(error, "there is no %s \"%s\"; the nearest is %s", what, shown, spelling.nearest);
    return -1;
}

/* Unlike everywhere else, KB is 1000 here: that is what these scripts were written for. */
static bool
read_capacity(const char *text, uint64_t *bytes, GError **error)
{
    static const char prefixes[] = "KMGTP";
    g_autofree char *upper = g_ascii_strup(text, -1);
    g_autofree char *shown = sw_printable(text);
    char *unit = upper + strspn(upper, "0123456789. \t");
    const char *prefix = *unit ? strchr(prefixes, *unit) : NULL;

    if (sw_parse_size(text, bytes) < 0 || *bytes == 0)
        return sw_fail(error, "capacity is \"%s\", but must be a size such as 100GiB or 3.5TB",
                       shown);
    if (prefix && unit[1] == 'B')
        *bytes = (uint64_t)llround(g_ascii_strtod(upper, NULL) *
                                   pow(1000, (double)(prefix - prefixes + 1)));
    return true;
}

static bool
check_name(const char *name, GError **error)
{
    g_autofree char *shown = sw_printable(name);

    return g_regex_match_simple(NAME_RULE, name, G_REGEX_RAW, 0) && g_str_is_ascii(name)
               ? true
               : sw_fail(error, "name is \"%s\", but must be up to 63 letters, digits, - and _",
                         shown);
}

static bool
add_space(struct directives *all, enum space_kind kind, const char *prefix, const char *suffix,
          const char *name, GError **error)
{
    g_autofree char *variable = g_strdelimit(g_strconcat(prefix, suffix, NULL), "-", '_');

    for (guint i = 0; i < all->spaces->len; i++) {
        if (strcmp(g_array_index(all->spaces, struct space, i).variable, variable) == 0)
            return sw_fail(error, "an earlier directive has already defined %s", variable);
    }
    /* DataWarp's values end with one, and scripts count on it. */
    bool slash = !*suffix || g_str_has_suffix(prefix, "STRIPED_");
    g_array_append_vals(
        all->spaces, &(struct space){kind, g_steal_pointer(&variable), g_strdup(name), slash}, 1);
    return true;
}

static bool
add_datawarp_spaces(const struct directive *directive, bool is_cache, GError **error)
{
    static const char *const variables[2][3] = {
        {"DW_JOB_STRIPED", "DW_JOB_PRIVATE", "DW_JOB_LDBAL"},
        {"DW_JOB_STRIPED_CACHE", "DW_JOB_PRIVATE_CACHE", "DW_JOB_LDBAL_CACHE"}};
    static const char *const names[] = {"striped.dw", "private.dw", "ldbalance.dw"};
    const char *given = value(directive, "access_mode");
    const char *pfs = value(directive, "pfs");
    g_auto(GStrv) modes =
        g_regex_split_simple("\\([^)]*\\),?|,", given ? given : "striped", G_REGEX_RAW, 0);

    if (is_cache && (!pfs || pfs[0] != '/'))
        return sw_fail(error, "type=cache needs pfs=, with an absolute path");
    for (int i = 0; modes[i] && (i == 0 || *modes[i] || modes[i + 1]); i++) {
        int mode = choose("access_mode", modes[i], "striped private ldbalance", error);
        enum space_kind kind = is_cache ? SPACE_PFS : mode == 1 ? SPACE_PER_NODE : SPACE_SHARED;

        if (mode < 0 || !add_space(directive->all, kind, variables[is_cache][mode], "",
                                   is_cache ? pfs : names[mode], error))
            return false;
    }
    return true;
}

static bool
add_job_options(const struct directive *directive, GError **error)
{
    static const char *const keys[] = {"period", "keep", "pattern"};

    for (size_t i = 0; i < SW_COUNT(keys); i++) {
        const char *given = value(directive, keys[i]);

        if (given && !job_check_option(keys[i], given, error))
            return false;
        if (given)
            g_ptr_array_add(directive->all->job_options,
                            g_strconcat("--", keys[i], "=", given, NULL));
    }
    return true;
}

static bool
read_jobdw(const struct directive *directive, GError **error)
{
    enum {
        SCRATCH,
        CACHE,
        LUSTRE
    };
    struct directives *all = directive->all;
    const char *name = value(directive, "name");
    const char *given = value(directive, "type");
    int type = given ? choose("type", given, TYPES, error) : name ? LUSTRE : SCRATCH;
    uint64_t *total = type > LUSTRE ? &all->capacity_bytes_per_node : &all->capacity_bytes;
    uint64_t bytes = 0;

    if (type < 0 || !read_capacity(value(directive, "capacity"), &bytes, error) ||
        !add_job_options(directive, error))
        return false;
    *total = sw_min(*total + (type == CACHE ? 0 : bytes), INT64_MAX);
    if (type < LUSTRE)
        return add_datawarp_spaces(directive, type == CACHE, error);
    if (!name)
        return sw_fail(error, "that type needs name=");
    return check_name(name, error) && add_space(all, type == LUSTRE ? SPACE_SHARED : SPACE_PER_NODE,
                                                "DW_JOB_", name, name, error);
}

static bool
read_persistent(const struct directive *directive, GError **error)
{
    struct directives *all = directive->all;
    const char *name = value(directive, "name");
    const char *type = value(directive, "type");
    uint64_t bytes;

    if (!check_name(name, error) || (type && choose("type", type, TYPES, error) < 0) ||
        (value(directive, "capacity") &&
         !read_capacity(value(directive, "capacity"), &bytes, error)))
        return false;
    if (strcmp(directive->verb, "persistentdw") == 0)
        return add_space(all, SPACE_PERSISTENT, "DW_PERSISTENT_", name, name, error) &&
               add_space(all, SPACE_PERSISTENT, "DW_PERSISTENT_STRIPED_", name, name, error);
    g_ptr_array_add(g_str_has_prefix(directive->verb, "create") ? all->created : all->destroyed,
                    g_strdup(name));
    return true;
}

static bool
read_copy(const struct directive *directive, GError **error)
{
    const char *type = value(directive, "type");
    int kind = type ? choose("type", type, "file directory list", error) : COPY_EITHER;

    if (kind < 0)
        return false;
    if (kind != COPY_LIST && !value(directive, "destination"))
        return sw_fail(error, "%s needs destination=", directive->verb);
    g_array_append_vals(directive->all->copies,
                        &(struct copy){directive->line, g_str_has_suffix(directive->verb, "_in"),
                                       (enum copy_kind)kind, g_strdup(value(directive, "source")),
                                       g_strdup(value(directive, "destination"))},
                        1);
    return true;
}

/* The first of its keys is required. */
static const struct verb {
    const char *name;
    const char *keys;
    bool (*read)(const struct directive *directive, GError **error);
} verbs[] = {
    {"jobdw", "capacity type name access_mode pfs period keep pattern " TUNING, read_jobdw},
    {"persistentdw", "name requires client_cache", read_persistent},
    {"create_persistent", "name capacity type access access_mode " TUNING, read_persistent},
    {"destroy_persistent", "name hurry", read_persistent},
    {"stage_in", "source destination type", read_copy},
    {"stage_out", "source destination type", read_copy},
    {"copy_in", "source destination profile", read_copy},
    {"copy_out", "source destination profile", read_copy},
};

static const struct verb *
find_verb(const char *typed, GError **error)
{
    g_autoptr(GString) names = g_string_new(verbs[0].name);

    for (size_t i = 1; i < SW_COUNT(verbs); i++)
        g_string_append_printf(names, " %s", verbs[i].name);
    int index = choose("directive", typed, names->str, error);
    return index < 0 ? NULL : &verbs[index];
}

static bool
add_value(const struct directive *directive, const struct verb *verb, const char *word,
          GError **error)
{
    g_auto(GStrv) pair = g_strsplit(word, "=", 2);
    g_autofree char *key = g_ascii_strdown(pair[0] ? pair[0] : "", -1);
    g_autofree char *shown = sw_printable(word);
    bool has_value = pair[0] && pair[1] && *pair[1];

    if (!has_value && strcmp(key, "hurry") != 0)
        return sw_fail(error, "expected KEY=VALUE, with no space, but found \"%s\"", shown);
    if (choose("key", key, verb->keys, error) < 0)
        return false;
    return g_hash_table_insert(directive->values, g_strdup(key),
                               g_strdup(has_value ? pair[1] : "")) ||
           sw_fail(error, "%s is given twice", key);
}

static bool
read_directive(struct directives *all, unsigned line, const char *text, GError **error)
{
    g_autoptr(GHashTable) values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_auto(GStrv) words = NULL;

    if (++all->count > DIRECTIVES_MAX_COUNT || strlen(text) > DIRECTIVES_MAX_LINE)
        return sw_fail(error, "the limits are %d directives, of %d bytes each",
                       DIRECTIVES_MAX_COUNT, DIRECTIVES_MAX_LINE);
    if (!g_shell_parse_argv(text, NULL, &words, NULL))
        return sw_fail(error, "the directive is empty, or a quotation mark is not closed");
    const struct verb *verb = find_verb(words[0], error);
    if (!verb)
        return false;

    struct directive directive = {all, line, verb->name, values};
    g_autofree char *required = g_strndup(verb->keys, strcspn(verb->keys, " "));
    for (char **word = words + 1; *word; word++) {
        if (!add_value(&directive, verb, *word, error))
            return false;
    }
    return value(&directive, required) ? verb->read(&directive, error)
                                       : sw_fail(error, "%s needs %s=", verb->name, required);
}

/* What follows the prefix, or NULL for any other line. */
static const char *
body_of(const char *line)
{
    return (g_ascii_strncasecmp(line, "#DW", 3) == 0 || g_ascii_strncasecmp(line, "#BB", 3) == 0) &&
                   (!line[3] || g_ascii_isspace(line[3]))
               ? line + 3
               : NULL;
}

/* One that came after a command would be passed over, and its output never copied. A here-document
 * may hold another job's script, so the search ends at the first. */
static bool
check_commands(char *command, char *text, unsigned number, unsigned *line, GError **error)
{
    for (; command && !strstr(command, "<<"); command = strsep(&text, "\n"), number++) {
        const char *body = body_of(g_strstrip(command));
        g_auto(GStrv) words = g_strsplit_set(body ? body + strspn(body, " \t") : "", " \t", 2);

        if (words[0] && find_verb(words[0], NULL)) {
            *line = number;
            return sw_fail(error, "a directive must come before the script's first command");
        }
    }
    return true;
}

/* Leaves *line at the one that is wrong. A backslash joins a directive to the next. */
static bool
read_lines(struct directives *all, char *text, unsigned *line, GError **error)
{
    g_autoptr(GString) joined = g_string_new(NULL);
    char *start;

    for (unsigned number = 1; (start = strsep(&text, "\n")); number++) {
        const char *body = body_of(g_strstrip(start));

        if (!body && joined->len > 0)
            break;
        if (!body && *start && *start != '#')
            return check_commands(start, text, number, line, error);
        if (!body)
            continue;
        *line = joined->len > 0 ? *line : number;
        g_string_append(joined, body);
        if (g_str_has_suffix(body, "\\")) {
            joined->str[joined->len - 1] = ' ';
            continue;
        }
        if (!read_directive(all, *line, joined->str, error))
            return false;
        g_string_truncate(joined, 0);
    }
    return joined->len == 0 || sw_fail(error, "it ends with \\, but no directive follows");
}

const struct space *
directives_find_space(const struct directives *all, const char *path, const char **rest,
                      GError **error)
{
    if (path[0] != '$')
        return NULL;

    bool braced = path[1] == '{';
    const char *start = path + 1 + braced;
    size_t length =
        braced ? strcspn(start, "}") : strspn(start, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-");
    g_autofree char *variable = g_strdelimit(g_strndup(start, length), "-", '_');
    g_autofree char *shown = sw_printable(variable);
    struct sw_spelling spelling = {variable};

    *rest = start + length + (braced && start[length]);
    if (g_regex_match_simple("(^|/)\\.\\.(/|$)", *rest, G_REGEX_RAW, 0)) {
        sw_fail(error, "a path in $%s cannot have ..", shown);
        return NULL;
    }
    for (guint i = 0; i < all->spaces->len; i++) {
        const struct space *space = &g_array_index(all->spaces, struct space, i);

        if (strcmp(space->variable, variable) == 0)
            return space;
        sw_spelling_offer(&spelling, space->variable);
    }
    sw_fail(error, "no directive defines $%s, and the shell's variables are not known here%s%s",
            shown, spelling.nearest ? "; the nearest is $" : "",
            spelling.nearest ? spelling.nearest : "");
    return NULL;
}

static bool
check_end(const struct directives *all, const char *path, bool must_be_space, bool may_be_uri,
          GError **error)
{
    g_autofree char *shown = sw_printable(path);
    const char *rest = path;

    if (path[0] == '$' && !directives_find_space(all, path, &rest, error))
        return false;
    if (strchr(rest, '$'))
        return sw_fail(
            error, "%s: the shell's variables are not known here; use %%j, %%u, %%x or %%d", shown);
    if (path[0] != '$' && must_be_space)
        return sw_fail(error, "%s must begin with a variable such as $DW_JOB_STRIPED", shown);
    return strchr("$/", path[0]) || g_str_has_prefix(path, "%d") ||
           (may_be_uri && strstr(path, "://")) ||
           sw_fail(error, "%s must be an absolute path, or begin with %%d for the job's directory",
                   shown);
}

bool
directives_check_copy(const struct directives *all, const struct copy *copy, GError **error)
{
    if (copy->kind == COPY_LIST)
        return check_end(all, copy->source, false, false, error);
    return check_end(all, copy->source, !copy->inward, true, error) &&
           check_end(all, copy->destination, copy->inward, false, error);
}

static void
clear_space(gpointer item)
{
    g_free(((struct space *)item)->variable);
    g_free(((struct space *)item)->name);
}

static void
clear_copy(gpointer item)
{
    g_free(((struct copy *)item)->source);
    g_free(((struct copy *)item)->destination);
}

struct directives *
directives_parse(const char *name, const char *text, size_t length, GError **error)
{
    /* Slurm's copy of a script ends with a zero byte. UTF-16 has one in its first line. */
    if (length > 0 && memchr(text, '\n', strnlen(text, length)))
        length = strnlen(text, length);
    g_autofree char *plain = sw_text_plain(name, text, length, DIRECTIVES_MAX_BYTES, error);
    g_autoptr(directives_t) all = g_new(struct directives, 1);
    unsigned line = 0;

    *all = (struct directives){.spaces = g_array_new(FALSE, FALSE, sizeof(struct space)),
                               g_array_new(FALSE, FALSE, sizeof(struct copy)),
                               g_ptr_array_new_with_free_func(g_free),
                               g_ptr_array_new_with_free_func(g_free),
                               g_ptr_array_new_with_free_func(g_free)};
    g_array_set_clear_func(all->spaces, clear_space);
    g_array_set_clear_func(all->copies, clear_copy);
    if (!plain)
        return NULL;

    bool valid = read_lines(all, plain, &line, error);
    for (guint i = 0; valid && i < all->copies->len; i++) {
        line = g_array_index(all->copies, struct copy, i).line;
        valid = directives_check_copy(all, &g_array_index(all->copies, struct copy, i), error);
    }
    if (!valid)
        g_prefix_error(error, "%s:%u: ", name, line);
    return valid ? g_steal_pointer(&all) : NULL;
}

struct directives *
directives_load(const char *path, const char *name, GError **error)
{
    size_t length;
    g_autofree char *text = sw_text_read(path, DIRECTIVES_MAX_BYTES, &length, error);

    return text ? directives_parse(name, text, length, error) : NULL;
}

void
directives_free(struct directives *all)
{
    g_array_unref(all->spaces);
    g_array_unref(all->copies);
    g_ptr_array_unref(all->created);
    g_ptr_array_unref(all->destroyed);
    g_ptr_array_unref(all->job_options);
    g_free(all);
}
