/*
 * The rule: split the text into commands, replace the variables in each, and leave the quoting to
 * g_shell_parse_argv. Only an assignment or cd that is certain to run gives a known value; one in a
 * branch, a loop or a subshell makes it unknown. A function can be called at any time, so no
 * variable is known within braces, and one that is assigned there stays unknown. The working
 * directory is the variable PWD.
 */
#include "cli/recovery/shell_script.h"

#define MAX_VALUE_BYTES 4096 /* so that variables cannot double without end */
#define ALWAYS_UNKNOWN SHELL_UNKNOWN SHELL_UNKNOWN
#define REDIRECT_MARK "\x02"
#define KEYWORDS "! { } builtin case command do done elif else esac fi function if then until while"
#define FLAGS (G_REGEX_RAW | G_REGEX_DOTALL)

/* clang-format off */
#define VARIABLE "\\$(?|([A-Za-z_]\\w*)|\\{([A-Za-z_]\\w*)(?::-([^}]*))?\\})"
#define PARENTHESES "(\\((?:[^()]++|(?-1))*+\\))"
#define SUBSTITUTION "(?:\\$|(?<==)|(?=\\(\\())" PARENTHESES "|\\$\\{[^}]*+\\}|`[^`]*+`"
#define DOUBLE_QUOTED "\"(?:" SUBSTITUTION "|\\\\.|[^\"])*+\""
#define HERE_DOCUMENT "<<-?[ \\t]*['\"\\\\]?(\\w++)[^\\n]*+(?:\\n[^\\n]*+)*?\\n\\t*\\g{-1}(?=\\n)"
#define COMMENT "(?<!\\S)#[^\\n]*+"
#define REDIRECT "(?:(?<!\\S)[0-9]|&)?(?:<<<|<(?!<)&?|>[>&|]?)"
#define LITERAL "\\\\.|'[^']*+'"

/* The text of one command, and the operator that ends it. */
#define COMMAND "((?:" LITERAL "|" DOUBLE_QUOTED "|" SUBSTITUTION "|" HERE_DOCUMENT "|" COMMENT \
                "|" REDIRECT "|\\$(?![({])|[^\\n;&|()<'\"`$])*+)(?<end>&&|\\|\\||[\\n;&|()]|\\z)"

/* What replace() is called for, inside double quotes and outside them. */
#define QUOTED_SPECIAL "\\\\.(*SKIP)(*FAIL)|" VARIABLE "|" SUBSTITUTION "|\\$"
#define SPECIAL "'[^']*+'(*SKIP)(*FAIL)|" QUOTED_SPECIAL "|" DOUBLE_QUOTED "|" HERE_DOCUMENT "|" \
                COMMENT "|" REDIRECT "|(?<![^\\s=])~[^\\s/]*|\\{(?=\\S)"
/* clang-format on */

struct reader {
    GRegex *special;
    GRegex *quoted_special;
    shell_visitor *visit;
    void *context;
    char **environment;
    GHashTable *variables;
    int blocks; /* that are open: if, case and do */
    int braces;
    int subshells;
    bool is_conditional; /* the command may not run, or is part of a pipeline */
};

bool
shell_word_in(const char *word, const char *list)
{
    g_auto(GStrv) words = g_strsplit(list ? list : "", " ", -1);

    return g_strv_contains((const char *const *)words, word);
}

static const char *
value_of(const struct reader *reader, const char *name, const char *fallback)
{
    const char *value = g_hash_table_lookup(reader->variables, name);

    value = value ? value : g_environ_getenv(reader->environment, name);
    /* Slurm sets its variables only once the job runs. */
    if (fallback && (!value || !*value) && !g_str_has_prefix(name, "SLURM_"))
        value = strpbrk(fallback, "$`~") ? NULL : fallback;
    return value && !reader->braces ? value : SHELL_UNKNOWN;
}

static void
assign(struct reader *reader, const char *name, const char *value)
{
    if (reader->braces ||
        g_strcmp0(g_hash_table_lookup(reader->variables, name), ALWAYS_UNKNOWN) == 0)
        value = ALWAYS_UNKNOWN;
    else if (reader->blocks || reader->subshells || reader->is_conditional ||
             strlen(value) > MAX_VALUE_BYTES || strstr(value, ALWAYS_UNKNOWN))
        value = SHELL_UNKNOWN;
    g_hash_table_replace(reader->variables, g_strdup(name), g_strdup(value));
}

/* Expands a variable, drops a comment, or marks a redirection. All else becomes unknown. */
static gboolean
replace(const GMatchInfo *match, GString *result, gpointer context)
{
    const struct reader *reader = context;
    g_auto(GStrv) groups = g_match_info_fetch_all(match);
    const char *text = groups[0];
    const char *value = SHELL_UNKNOWN;

    if (*text == '"') {
        g_autofree char *quoted =
            g_regex_replace_eval(reader->quoted_special, text, -1, 0, 0, replace, context, NULL);
        g_string_append(result, quoted ? quoted : SHELL_UNKNOWN);
    } else if (!strchr("$`({~#", *text)) {
        g_string_append_printf(result, " " REDIRECT_MARK "%s ", strchr(text, '\n') ? "< _" : text);
    } else if (*text != '#') {
        bool is_quoted = g_match_info_get_regex(match) == reader->quoted_special;

        if (strcmp(text, "~") == 0)
            value = value_of(reader, "HOME", NULL);
        else if (groups[1] && *groups[1])
            value = value_of(reader, groups[1], groups[2] && *groups[2] ? groups[2] : NULL);
        g_string_append(result,
                        strpbrk(value, is_quoted ? "\"\\" : "\"\\'# \t\n") ? SHELL_UNKNOWN : value);
    }
    return FALSE;
}

/* Returns the words that follow a command's leading keywords. */
static char **
skip_keywords(struct reader *reader, char **words)
{
    for (; *words && shell_word_in(*words, KEYWORDS); words++) {
        reader->blocks +=
            shell_word_in(*words, "if case do") - shell_word_in(*words, "fi esac done");
        reader->braces += shell_word_in(*words, "{") - shell_word_in(*words, "}");
        words += words[1] && shell_word_in(*words, "function case");
    }
    return words;
}

static bool
is_assignment(const char *word)
{
    return g_regex_match_simple("^\\w+(\\[.*\\])?\\+?=", word, FLAGS, 0);
}

/* Follows a command's effect on variables. Returns false if it is none of those that have one. */
static bool
follow_variables(struct reader *reader, char **words, const char *text)
{
    bool declares = shell_word_in(*words, "export declare typeset local readonly");
    const char *last = words[g_strv_length(words) - 1];

    if (shell_word_in(*words, "cd pushd popd")) {
        const char *from = *last == '/' ? "" : value_of(reader, "PWD", NULL);
        g_autofree char *to = g_strconcat(from, "/", last, NULL);
        bool is_known =
            words[1] && !words[2] && !strchr("+-", *last) && !strpbrk(to, "*?[" SHELL_UNKNOWN);
        g_autofree char *path = g_canonicalize_filename(to + (*last == '/'), "/");

        assign(reader, "PWD", is_known ? path : SHELL_UNKNOWN);
    } else if (words[declares] == last && g_regex_match_simple("^\\w+=", last, FLAGS, 0)) {
        g_auto(GStrv) sides = g_strsplit(last, "=", 2);

        assign(reader, sides[0], sides[1]);
    } else if (declares ||
               shell_word_in(*words, "for select read readarray mapfile getopts let unset") ||
               g_str_has_prefix(text, "((") || (is_assignment(*words) && is_assignment(last))) {
        /* Any name in it may be one that it sets, unless it follows a $. */
        g_auto(GStrv) names = g_regex_split_simple("\\$\\{?\\w+|\\W", text, FLAGS, 0);

        for (char **name = names; *name; name++)
            assign(reader, *name, SHELL_UNKNOWN);
    } else {
        return false;
    }
    return true;
}

/* Returns whether a command that follows this one's && can be expected to run. */
static bool
read_command(struct reader *reader, const char *text, unsigned line)
{
    bool is_directive = g_regex_match_simple("^#(DW|BB)\\s", text, FLAGS | G_REGEX_CASELESS, 0);
    g_autofree char *escaped = g_strconcat(is_directive ? "\\" : "", text, NULL);
    g_autofree char *expanded =
        g_regex_replace_eval(reader->special, escaped, -1, 0, 0, replace, reader, NULL);
    g_auto(GStrv) parsed = NULL;
    if (!expanded || !g_shell_parse_argv(expanded, NULL, &parsed, NULL))
        return false;

    g_autofree char **kept = g_new0(char *, g_strv_length(parsed) + 1);
    struct shell_command command = {line};
    for (char **word = parsed, **to = kept; *word; word++) {
        if (**word != *REDIRECT_MARK)
            *to++ = *word;
        else if (word[1] && shell_word_in(*word++ + 1, "> 1> >|"))
            command.output = *word;
    }
    command.words = skip_keywords(reader, kept);
    command.directory = value_of(reader, "PWD", NULL);
    if (*command.words && !follow_variables(reader, command.words, text))
        reader->visit(&command, reader->context);
    return *command.words && shell_word_in(*command.words, "cd pushd mkdir export");
}

unsigned
shell_script_read(const char *script, char **environment, const char *directory,
                  shell_visitor *visit, void *context)
{
    g_autoptr(GRegex) command = g_regex_new(COMMAND, FLAGS | G_REGEX_ANCHORED, 0, NULL);
    g_autoptr(GRegex) special = g_regex_new(SPECIAL, FLAGS, 0, NULL);
    g_autoptr(GRegex) quoted_special = g_regex_new(QUOTED_SPECIAL, FLAGS, 0, NULL);
    g_autoptr(GHashTable) variables =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    struct reader reader = {special, quoted_special, visit, context, environment, variables};
    unsigned line = 1;

    assign(&reader, "PWD", directory);
    for (const char *at = script, *limit = at + strlen(at); at < limit;) {
        g_autoptr(GMatchInfo) match = NULL;
        if (!g_regex_match_full(command, at, limit - at, 0, 0, &match, NULL))
            return line;
        g_autofree char *text = g_match_info_fetch(match, 1);
        g_autofree char *end = g_match_info_fetch_named(match, "end");
        const char *next = at + strlen(text) + strlen(end);

        reader.is_conditional |= shell_word_in(end, "| &");
        bool goes_on = read_command(&reader, g_strchug(text), line) && !reader.is_conditional;
        if (*end != '\n' || (*text && *text != '#')) /* a list goes on past an empty line */
            reader.is_conditional = shell_word_in(end, goes_on ? "| ||" : "| || &&");
        if (!reader.blocks) /* in a case, a ) also ends a pattern */
            reader.subshells += (*end == '(') - (*end == ')');
        for (; at < next; at++)
            line += *at == '\n';
    }
    return 0;
}
