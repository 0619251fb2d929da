#include "cli/recovery/shell_script.h"

#define MAX_WORD_BYTES 4096 /* so that variables cannot double without end */
#define NAME_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_"

struct reader {
    const char *at;
    unsigned line;
    char **environment;
    GHashTable *variables;
    char *directory;
    GQueue here_ends; /* the words that end this line's here-documents */
    script_visitor *visit;
    void *context;

    GPtrArray *words; /* of the command so far */
    char *output;
    unsigned first_line;
};

static char
take(struct reader *reader)
{
    reader->line += *reader->at == '\n';
    return (char)(*reader->at ? *reader->at++ : '\0');
}

static void
append_variable(const struct reader *reader, GString *word, const char *name, const char *otherwise)
{
    const char *value = g_hash_table_lookup(reader->variables, name);

    if (!value)
        value = strcmp(name, "PWD") == 0 ? reader->directory
                                         : g_environ_getenv(reader->environment, name);
    g_string_append(word, value && (*value || !otherwise) ? value
                          : otherwise                     ? otherwise
                                                          : SCRIPT_UNKNOWN);
}

/* Returns what lies before the matching end. */
static char *
take_enclosed(struct reader *reader, char open, char close)
{
    const char *start = reader->at;

    for (unsigned depth = 1; *reader->at; take(reader)) {
        if (*reader->at == close && --depth == 0)
            break;
        depth += *reader->at == open && open != close;
    }
    char *inside = g_strndup(start, (size_t)(reader->at - start));
    take(reader);
    return inside;
}

/* After a $. */
static void
expand(struct reader *reader, GString *word)
{
    size_t length = strspn(reader->at, NAME_CHARACTERS);

    if (length > 0) {
        g_autofree char *name = g_strndup(reader->at, length);
        reader->at += length;
        append_variable(reader, word, name, NULL);
    } else if (*reader->at == '{' || *reader->at == '(') {
        char open = take(reader);
        g_autofree char *inside = take_enclosed(reader, open, open == '{' ? '}' : ')');
        char *rest = inside + strspn(inside, NAME_CHARACTERS);
        bool has_default = g_str_has_prefix(rest, ":-") && !strpbrk(rest, "$`\"'");

        if (open == '(' || (*rest && !has_default)) {
            g_string_append(word, SCRIPT_UNKNOWN);
            return;
        }
        *rest = '\0';
        append_variable(reader, word, inside, has_default ? rest + 2 : NULL);
    } else {
        g_string_append(word, *reader->at && strchr("@*#?$!-", *reader->at)
                                  ? (take(reader), SCRIPT_UNKNOWN)
                                  : "$");
    }
}

static char *
take_word(struct reader *reader)
{
    GString *word = g_string_new(NULL);
    bool quoted = false;

    if (reader->at[0] == '~' && strchr("/ \t\n;", reader->at[1])) {
        take(reader);
        append_variable(reader, word, "HOME", NULL);
    }
    while (*reader->at && (quoted || !strchr(" \t\n;&|()<>", *reader->at))) {
        char next = take(reader);
        g_autofree char *inside =
            (next == '\'' && !quoted) || next == '`' ? take_enclosed(reader, next, next) : NULL;

        if (inside)
            g_string_append(word, next == '`' ? SCRIPT_UNKNOWN : inside);
        else if (next == '"')
            quoted = !quoted;
        else if (next == '$')
            expand(reader, word);
        else if (next == '\\' && *reader->at == '\n')
            take(reader);
        else if (next == '\\' && *reader->at && (!quoted || strchr("$`\"\\", *reader->at)))
            g_string_append_c(word, take(reader));
        else
            g_string_append_c(word, next);
        if (word->len > MAX_WORD_BYTES)
            g_string_assign(word, SCRIPT_UNKNOWN);
    }
    return g_string_free(word, FALSE);
}

static bool
assign(struct reader *reader, const char *word)
{
    size_t length = strspn(word, NAME_CHARACTERS);
    bool appends = g_str_has_prefix(word + length, "+=");

    if (length == 0 || (word[length] != '=' && !appends))
        return false;
    g_hash_table_replace(reader->variables, g_strndup(word, length),
                         g_strdup(appends ? SCRIPT_UNKNOWN : word + length + 1));
    return true;
}

static bool
is_one_of(const char *word, const char *words)
{
    g_autofree char *framed = g_strconcat(" ", word, " ", NULL);

    return !strchr(word, ' ') && strstr(words, framed);
}

static void
change_directory(struct reader *reader, const char *to)
{
    g_autofree char *from = reader->directory;

    reader->directory = !to || *to == '-' || strlen(from) > MAX_WORD_BYTES ||
                                strstr(to, SCRIPT_UNKNOWN) ||
                                (*to != '/' && strstr(from, SCRIPT_UNKNOWN))
                            ? g_strdup("/" SCRIPT_UNKNOWN)
                            : g_canonicalize_filename(to, from);
}

static void
end_command(struct reader *reader)
{
    g_ptr_array_add(reader->words, NULL);
    char **words = (char **)reader->words->pdata;

    while (*words &&
           (is_one_of(*words,
                      " ! { if then else elif while until do export declare local readonly ") ||
            assign(reader, *words)))
        words++;
    if (*words && is_one_of(*words, " cd pushd popd "))
        change_directory(reader, words[1]);
    else if (*words && words[1] && is_one_of(*words, " for read select "))
        g_hash_table_replace(reader->variables,
                             g_strdup(words[1 + (words[1][0] == '-' && words[2])]),
                             g_strdup(SCRIPT_UNKNOWN));
    else if (*words)
        reader->visit(
            &(struct script_command){reader->first_line, words, reader->output, reader->directory},
            reader->context);
    g_ptr_array_set_size(reader->words, 0);
    g_clear_pointer(&reader->output, g_free);
}

static void
skip_here_documents(struct reader *reader)
{
    while (reader->here_ends.length > 0 && *reader->at) {
        g_autofree char *line = take_enclosed(reader, '\n', '\n');

        if (strcmp(line + strspn(line, "\t"), g_queue_peek_head(&reader->here_ends)) == 0)
            g_free(g_queue_pop_head(&reader->here_ends));
    }
}

static void
redirect(struct reader *reader)
{
    size_t digits = strspn(reader->at, G_CSET_DIGITS);
    size_t length = digits + strspn(reader->at + digits, "<>&|");
    g_autofree char *sign = g_strndup(reader->at, length);

    reader->at += length;
    reader->at += strcmp(sign, "<<") == 0 && *reader->at == '-';
    reader->at += strspn(reader->at, " \t");
    g_autofree char *target = take_word(reader);
    if (strcmp(sign, "<<") == 0) {
        g_queue_push_tail(&reader->here_ends, g_steal_pointer(&target));
    } else if (is_one_of(sign, " > 1> >| ")) {
        g_free(reader->output);
        reader->output = g_steal_pointer(&target);
    }
}

static bool
is_directive(const struct reader *reader)
{
    return reader->words->len == 0 &&
           (g_ascii_strncasecmp(reader->at, "#DW", 3) == 0 ||
            g_ascii_strncasecmp(reader->at, "#BB", 3) == 0) &&
           (reader->at[3] == ' ' || reader->at[3] == '\t');
}

static void
step(struct reader *reader)
{
    const char *at = reader->at;
    char after_digits = at[strspn(at, G_CSET_DIGITS)];

    if (*at == ' ' || *at == '\t') {
        take(reader);
    } else if (g_str_has_prefix(at, "\\\n")) {
        reader->at++;
        take(reader);
    } else if (*at == '#' && !is_directive(reader)) {
        reader->at += strcspn(at, "\n");
    } else if (after_digits == '<' || after_digits == '>' || g_str_has_prefix(at, "&>")) {
        redirect(reader);
    } else if (strchr("\n;&|()", *at)) {
        end_command(reader);
        if (take(reader) == '\n')
            skip_here_documents(reader);
    } else {
        reader->first_line = reader->words->len ? reader->first_line : reader->line;
        g_ptr_array_add(reader->words, take_word(reader));
    }
}

void
script_read(const char *text, char **environment, const char *directory, script_visitor *visit,
            void *context)
{
    g_autoptr(GHashTable) variables =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    struct reader reader = {text,         1,     environment, variables, g_strdup(directory),
                            G_QUEUE_INIT, visit, context,     words};

    while (*reader.at)
        step(&reader);
    end_command(&reader);
    g_queue_clear_full(&reader.here_ends, g_free);
    g_free(reader.directory);
}
