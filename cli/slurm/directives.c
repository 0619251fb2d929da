#include "cli/slurm/directives.h"

#include "cli/buffer/job_options.h"
#include "cli/slurm/pattern.h"
#include "lib/common/io.h"
#include "lib/common/units.h"
#include "lib/program/suggestion.h"

#include <math.h>

#define NAME_RULE "^[A-Za-z0-9][\\w-]{0,62}\\z"
#define TYPES "scratch cache lustre xfs gfs2 raw"

enum type {
    TYPE_SCRATCH,
    TYPE_CACHE,
    TYPE_LUSTRE, /* the types after it give each node a directory of its own */
};

enum verb_bit {
    JOBDW = 1,
    USE_PERSISTENT = 2,
    CREATE = 4,
    DESTROY = 8,
    STAGE = 16,
    COPY = 32,
};

/* One directive's values. A text is NULL for a key that was not given. */
struct directive {
    struct directives *all;
    unsigned line;
    const char *verb;
    uint64_t capacity_bytes;
    int type; /* a position in the key's choices, or -1 */
    const char *name;
    const char *access_mode;
    const char *pfs;
    const char *source;
    const char *destination;
    const char *pattern;
    const char *job;
};

struct key {
    const char *name;
    unsigned verbs; /* that take it */
    unsigned required_by;

    /* Checks the value and stores it. With NULL, the key is accepted and ignored. */
    bool (*parse)(const struct key *key, const char *text, struct directive *directive,
                  GError **error);
    size_t offset; /* of its field */
    const char *choices;
    bool is_flag;     /* it needs no value */
    const char *note; /* for a user who gives it */
};

#define FIELD(type, key, directive) ((type *)((char *)(directive) + (key)->offset))

/* The word's position in a list of words with spaces between; or -1, with the nearest in the error.
 */
static int
choose(const char *what, const char *typed, const char *list, GError **error)
{
    g_auto(GStrv) words = g_strsplit(list, " ", -1);
    g_autofree char *shown = sw_printable(typed);
    struct sw_suggestion spelling = {typed};

    for (int i = 0; words[i]; i++) {
        if (g_ascii_strcasecmp(words[i], typed) == 0)
            return i;
        sw_suggestion_offer(&spelling, words[i]);
    }
    sw_fail(error, "there is no %s \"%s\"; the nearest is %s", what, shown, spelling.nearest);
    return -1;
}

static bool
parse_text(const struct key *key, const char *text, struct directive *directive, GError **error)
{
    *FIELD(const char *, key, directive) = g_string_chunk_insert(directive->all->strings, text);
    return true;
}

static bool
parse_choice(const struct key *key, const char *text, struct directive *directive, GError **error)
{
    return (*FIELD(int, key, directive) = choose(key->name, text, key->choices, error)) >= 0;
}

/* The option of `spillway job add` that has the key's name gives the bounds. */
static bool
parse_job_option(const struct key *key, const char *text, struct directive *directive,
                 GError **error)
{
    g_ptr_array_add(directive->all->job_options, g_strconcat("--", key->name, "=", text, NULL));
    return job_options_check(key->name, text, error);
}

/* Unlike everywhere else, KB is 1000 bytes here, as it is to DataWarp and Rabbit. */
static bool
parse_size(const struct key *key, const char *text, struct directive *directive, GError **error)
{
    static const char prefixes[] = "KMGTP";
    uint64_t *bytes = FIELD(uint64_t, key, directive);
    g_autofree char *upper = g_ascii_strup(text, -1);
    g_autofree char *shown = sw_printable(text);
    char *unit = upper + strspn(upper, "0123456789. \t");
    const char *prefix = *unit ? strchr(prefixes, *unit) : NULL;

    if (sw_parse_size(text, bytes) < 0 || *bytes == 0)
        return sw_fail(error, "%s is \"%s\", but must be a size such as 100GiB or 3.5TB", key->name,
                       shown);
    if (prefix && unit[1] == 'B')
        *bytes = (uint64_t)llround(g_ascii_strtod(upper, NULL) *
                                   pow(1000, (double)(prefix - prefixes + 1)));
    return true;
}

#define NO_SWAP "swap has no effect: the nodes get no swap space from the buffer"
#define DEMOTED_LATER(key)                                                                         \
    key " has no effect: files are demoted in the background, and drained when the job ends or "   \
        "runs `spillway drain`"
#define AT(member) offsetof(struct directive, member)

/* Every key of every directive. A new one is a row here, and a field if it has a value to keep. */
static const struct key keys[] = {
    {"capacity", JOBDW | CREATE, JOBDW, parse_size, AT(capacity_bytes)},
    {"name", JOBDW | USE_PERSISTENT | CREATE | DESTROY, USE_PERSISTENT | CREATE | DESTROY,
     parse_text, AT(name)},
    {"source", STAGE | COPY, STAGE | COPY, parse_text, AT(source)},
    {"destination", STAGE | COPY, 0, parse_text, AT(destination)},
    {"type", JOBDW | CREATE, 0, parse_choice, AT(type), TYPES},
    {"type", STAGE, 0, parse_choice, AT(type), "file directory list"},
    {"access_mode", JOBDW | CREATE, 0, parse_text, AT(access_mode)},
    {"pfs", JOBDW, 0, parse_text, AT(pfs)},
    {"period", JOBDW, 0, parse_job_option},
    {"keep", JOBDW, 0, parse_job_option},
    {"pattern", JOBDW, 0, parse_text, AT(pattern)},
    {"job", STAGE | COPY, 0, parse_text, AT(job)},
    {"access", JOBDW, 0, parse_text, AT(access_mode)}, /* as srun's --bb spells it */

    {"swap", JOBDW, .note = NO_SWAP},
    {"sync_on_close", JOBDW | CREATE, .note = DEMOTED_LATER("sync_on_close")},
    {"sync_to_pfs", JOBDW | CREATE, .note = DEMOTED_LATER("sync_to_pfs")},
    {"modified_threshold", JOBDW | CREATE, .note = DEMOTED_LATER("modified_threshold")},

    /* These tune other systems. */
    {"access", CREATE},
    {"hurry", DESTROY, .is_flag = true},
    {"pool", JOBDW | CREATE},
    {"profile", JOBDW | CREATE | COPY},
    {"requires", JOBDW | USE_PERSISTENT | CREATE},
    {"optimization_strategy", JOBDW | CREATE},
    {"max_mds", JOBDW | CREATE},
    {"client_cache", JOBDW | USE_PERSISTENT | CREATE},
    {"read_ahead", JOBDW | CREATE},
    {"write_window", JOBDW | CREATE},
};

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

    for (const struct space *space = FIRST_SPACE(all); space->variable; space++) {
        if (strcmp(space->variable, variable) == 0)
            return sw_fail(error, "an earlier directive has already defined %s", variable);
    }
    /* The values of DataWarp's variables end with a slash, and scripts rely on it. */
    bool slash = !*suffix || g_str_has_suffix(prefix, "STRIPED_");
    g_array_append_vals(
        all->spaces,
        &(struct space){kind, g_string_chunk_insert(all->strings, variable), name, slash}, 1);
    return true;
}

static bool
add_datawarp_spaces(const struct directive *directive, bool is_cache, GError **error)
{
    static const char *const variables[2][3] = {
        {"DW_JOB_STRIPED", "DW_JOB_PRIVATE", "DW_JOB_LDBAL"},
        {"DW_JOB_STRIPED_CACHE", "DW_JOB_PRIVATE_CACHE", "DW_JOB_LDBAL_CACHE"}};
    static const char *const names[] = {"striped.dw", "private.dw", "ldbalance.dw"};
    const char *given = directive->access_mode;
    const char *pfs = directive->pfs;
    /* As in striped(MFS=1G,MFC=9),private. What is in brackets is ignored. */
    g_auto(GStrv) modes =
        g_regex_split_simple("\\([^)]*\\),?|,", given ? given : "striped", G_REGEX_RAW, 0);

    if (is_cache && (!pfs || pfs[0] != '/'))
        return sw_fail(error, "type=cache needs pfs=, with an absolute path");
    for (int i = 0; modes[i] && (i == 0 || *modes[i] || modes[i + 1]); i++) {
        int mode = choose("access_mode", modes[i], "striped private ldbalance", error);
        enum space_kind kind = is_cache ? SPACE_PFS : mode == 1 ? SPACE_PER_NODE : SPACE_SHARED;

        if ((size_t)mode >= SW_COUNT(names) ||
            !add_space(directive->all, kind, variables[is_cache][mode], "",
                       is_cache ? pfs : names[mode], error))
            return false;
    }
    return true;
}

static bool
add_spaces(const struct directive *directive, GError **error)
{
    struct directives *all = directive->all;
    const char *name = directive->name;
    int type = directive->type >= 0 ? directive->type : name ? TYPE_LUSTRE : TYPE_SCRATCH;
    uint64_t *total = type > TYPE_LUSTRE ? &all->capacity_bytes_per_node : &all->capacity_bytes;

    *total = sw_min(*total + (type == TYPE_CACHE ? 0 : directive->capacity_bytes), INT64_MAX);
    if (type < TYPE_LUSTRE)
        return add_datawarp_spaces(directive, type == TYPE_CACHE, error);
    if (!name)
        return sw_fail(error, "that type needs name=");
    return check_name(name, error) &&
           add_space(all, type == TYPE_LUSTRE ? SPACE_SHARED : SPACE_PER_NODE, "DW_JOB_", name,
                     name, error);
}

static bool
add_jobdw(const struct directive *directive, GError **error)
{
    struct directives *all = directive->all;
    guint first = all->spaces->len;

    return add_spaces(directive, error) &&
           (!directive->pattern ||
            pattern_add(all, FIRST_SPACE(all) + first, directive->pattern, directive->line, error));
}

static bool
add_persistent(const struct directive *directive, GError **error)
{
    struct directives *all = directive->all;
    const char *name = directive->name;

    if (!check_name(name, error))
        return false;
    if (strcmp(directive->verb, "persistentdw") == 0)
        return add_space(all, SPACE_PERSISTENT, "DW_PERSISTENT_", name, name, error) &&
               add_space(all, SPACE_PERSISTENT, "DW_PERSISTENT_STRIPED_", name, name, error);
    g_ptr_array_add(g_str_has_prefix(directive->verb, "create") ? all->created : all->destroyed,
                    (char *)name);
    return true;
}

static bool
add_copy(const struct directive *directive, GError **error)
{
    enum copy_kind kind = directive->type >= 0 ? (enum copy_kind)directive->type : COPY_EITHER;

    if (kind != COPY_LIST && !directive->destination)
        return sw_fail(error, "%s needs destination=", directive->verb);
    g_array_append_vals(directive->all->copies,
                        &(struct copy){directive->line, g_str_has_suffix(directive->verb, "_in"),
                                       kind, directive->source, directive->destination,
                                       directive->job},
                        1);
    return true;
}

static const struct verb {
    const char *name;
    enum verb_bit bit;
    bool (*add)(const struct directive *directive, GError **error);
    const char *note; /* for one that is only accepted, whatever follows it */
} verbs[] = {
    {"jobdw", JOBDW, add_jobdw},
    {"persistentdw", USE_PERSISTENT, add_persistent},
    {"create_persistent", CREATE, add_persistent},
    {"destroy_persistent", DESTROY, add_persistent},
    {"stage_in", STAGE, add_copy},
    {"stage_out", STAGE, add_copy},
    {"copy_in", COPY, add_copy},
    {"copy_out", COPY, add_copy},
    {"swap", .note = NO_SWAP},
    {"container", .note = "container has no effect: no container is started on the servers"},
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

/* Puts the value of a KEY=VALUE word at its key's index. */
static bool
read_word(const struct verb *verb, const char *word, const char *values[SW_COUNT(keys)],
          GError **error)
{
    g_autofree char *name = g_ascii_strdown(word, (gssize)strcspn(word, "="));
    const char *value = strchr(word, '=') ? strchr(word, '=') + 1 : "";
    struct sw_suggestion spelling = {name};
    const struct key *key = NULL;

    for (size_t i = 0; i < SW_COUNT(keys); i++) {
        if (!(keys[i].verbs & verb->bit))
            continue;
        sw_suggestion_offer(&spelling, keys[i].name);
        key = strcmp(keys[i].name, name) == 0 ? &keys[i] : key;
    }
    g_autofree char *shown = sw_printable(*value ? name : word);
    if (!*value && !(key && key->is_flag))
        return sw_fail(error, "expected KEY=VALUE, with no space, but found \"%s\"", shown);
    if (!key)
        return sw_fail(error, "there is no key \"%s\"; the nearest is %s", shown, spelling.nearest);
    if (values[key - keys])
        return sw_fail(error, "%s is given twice", key->name);
    values[key - keys] = value;
    return true;
}

static bool
read_directive(struct directives *all, unsigned line, const char *text, GError **error)
{
    const char *values[SW_COUNT(keys)] = {0};
    g_auto(GStrv) words = NULL;

    if (++all->count > DIRECTIVES_MAX_COUNT || strlen(text) > DIRECTIVES_MAX_LINE)
        return sw_fail(error, "the limits are %d directives, of %d bytes each",
                       DIRECTIVES_MAX_COUNT, DIRECTIVES_MAX_LINE);
    if (!g_shell_parse_argv(text, NULL, &words, NULL))
        return sw_fail(error, "the directive is empty, or a quotation mark is not closed");
    const struct verb *verb = find_verb(words[0], error);
    if (verb && verb->note)
        directives_note(all, line, verb->note);
    if (!verb || verb->note)
        return verb != NULL;

    struct directive directive = {all, line, verb->name, .type = -1};
    for (char **word = words + 1; *word; word++) {
        if (!read_word(verb, *word, values, error))
            return false;
    }
    for (size_t i = 0; i < SW_COUNT(keys); i++) {
        if (!values[i] && (keys[i].required_by & verb->bit))
            return sw_fail(error, "%s needs %s=", verb->name, keys[i].name);
        if (values[i] && keys[i].note)
            directives_note(all, line, keys[i].note);
        if (values[i] && keys[i].parse && !keys[i].parse(&keys[i], values[i], &directive, error))
            return false;
    }
    return verb->add(&directive, error);
}

/* What follows #DW or #BB, or NULL for any other line. */
static const char *
body_of(const char *line)
{
    return (g_ascii_strncasecmp(line, "#DW", 3) == 0 || g_ascii_strncasecmp(line, "#BB", 3) == 0) &&
                   (!line[3] || g_ascii_isspace(line[3]))
               ? line + 3
               : NULL;
}

/* The word that ends the here-document which a command begins; or NULL. The caller frees it. */
static char *
find_delimiter(const char *command)
{
    const char *word = command[0] == '#' ? NULL : strstr(command, "<<");

    if (!word || word[2] == '<')
        return NULL;
    word += 2 + strspn(word + 2, "- \t'\"\\");
    return g_ascii_isdigit(*word) ? NULL : g_strndup(word, strcspn(word, " \t'\";|&<>)"));
}

/*
 * Refuses a directive after the first command: Slurm would ignore it, and its output would never be
 * copied. Here-documents are skipped, since they may hold another job's script.
 */
static bool
check_rest_of_script(char *command, char *text, unsigned number, unsigned *line, GError **error)
{
    g_autofree char *delimiter = NULL;

    for (; command; command = strsep(&text, "\n"), number++) {
        const char *body = body_of(g_strstrip(command));
        g_auto(GStrv) words = g_strsplit_set(body ? body + strspn(body, " \t") : "", " \t", 2);

        if (delimiter) {
            if (strcmp(command, delimiter) == 0)
                g_clear_pointer(&delimiter, g_free);
        } else if (words[0] && find_verb(words[0], NULL)) {
            *line = number;
            return sw_fail(error, "a directive must come before the script's first command");
        } else {
            delimiter = find_delimiter(command);
        }
    }
    return true;
}

/* On failure, *line is the number of the faulty line. A final backslash continues a directive. */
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
            return check_rest_of_script(start, text, number, line, error);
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
    struct sw_suggestion spelling = {variable};

    *rest = start + length + (braced && start[length]);
    if (g_regex_match_simple("(^|/)\\.\\.(/|$)", *rest, G_REGEX_RAW, 0)) {
        sw_fail(error, "a path in $%s cannot have ..", shown);
        return NULL;
    }
    for (const struct space *space = FIRST_SPACE(all); space->variable; space++) {
        if (strcmp(space->variable, variable) == 0)
            return space;
        sw_suggestion_offer(&spelling, space->variable);
    }
    sw_fail(error, "no directive defines $%s, and the shell's variables are not known here%s%s",
            shown, spelling.nearest ? "; the nearest is $" : "",
            spelling.nearest ? spelling.nearest : "");
    return NULL;
}

static bool
check_path(const struct directives *all, const char *path, bool must_be_space, bool may_be_uri,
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

/* The nodes of two jobs differ, and all jobs see the same persistent buffer or cache. */
static bool
check_earlier_job(const struct directives *all, const struct copy *copy, GError **error)
{
    const char *rest;
    const struct space *space = directives_find_space(all, copy->source, &rest, NULL);
    uint64_t id;

    if (sw_parse_count(copy->job, &id) < 0 && g_ascii_strcasecmp(copy->job, "previous") != 0)
        return sw_fail(error, "job must be a job's id, or previous");
    return (copy->inward && copy->kind != COPY_LIST && space && space->kind == SPACE_SHARED) ||
           sw_fail(error, "job= is for staging in a source that begins with a variable such as "
                          "$DW_JOB_STRIPED, which all of that job's nodes shared");
}

bool
directives_check_copy(const struct directives *all, const struct copy *copy, GError **error)
{
    if (copy->job && !check_earlier_job(all, copy, error))
        return false;
    if (copy->kind == COPY_LIST)
        return check_path(all, copy->source, false, false, error);
    return check_path(all, copy->source, !copy->inward, true, error) &&
           check_path(all, copy->destination, copy->inward, false, error);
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

    *all = (struct directives){.strings = g_string_chunk_new(256),
                               .spaces = g_array_new(TRUE, FALSE, sizeof(struct space)),
                               .copies = g_array_new(FALSE, FALSE, sizeof(struct copy)),
                               .created = g_ptr_array_new(),
                               .destroyed = g_ptr_array_new(),
                               .job_options = g_ptr_array_new_with_free_func(g_free),
                               .notes = g_ptr_array_new_with_free_func(g_free)};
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
    g_string_chunk_free(all->strings);
    g_array_unref(all->spaces);
    g_array_unref(all->copies);
    g_ptr_array_unref(all->created);
    g_ptr_array_unref(all->destroyed);
    g_ptr_array_unref(all->job_options);
    g_ptr_array_unref(all->notes);
    g_free(all);
}

void
directives_note(struct directives *all, unsigned line, const char *text)
{
    g_ptr_array_add(all->notes, g_strdup_printf("line %u: %s", line, text));
}

uint64_t
directives_capacity(const struct directives *directives, uint64_t nodes)
{
    nodes = sw_max(nodes, 1);
    return sw_min(directives->capacity_bytes +
                      sw_min(directives->capacity_bytes_per_node, INT64_MAX / nodes) * nodes,
                  INT64_MAX);
}
