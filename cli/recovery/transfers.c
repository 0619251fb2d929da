/* A table says what each transfer command's options mean. A command with any other is reported. */
#include "cli/recovery/transfers.h"

#include "lib/common/io.h"
#include "lib/program/text_file.h"
#include "lib/recovery/source/uri.h"

#include <glob.h>

#define MAX_TRANSFERS 100000
#define NEEDS_RUNNING "a name in it is known only when the script runs"

/* The words that may come before a command: launchers, their options, numbers and assignments. */
#define LAUNCHERS "command env exec ionice mpiexec mpirun nice nohup srun sudo time timeout"
#define LAUNCHER_WORD "^(?!-[CD]|--chdir|-+wdir)(-|[0-9]|\\w+=)"

enum option {
    IGNORED,
    RECURSIVE,
    NOT_INTO,    /* the destination is never a directory to copy into */
    REMOTE_NAME, /* the file is named after its URL */
    REMOTE_NAME_ALL,
    IGNORED_WITH_VALUE,
    URL,
    OUTPUT,
    DIRECTORY,
    PORT,
    OPTION_KINDS,
};

struct call {
    const struct shell_command *command;
    GArray *transfers;
    const char *program;
    GPtrArray *operands;
    GPtrArray *outputs; /* the value of each OUTPUT option, and NULL for each REMOTE_NAME */
    const char *values[OPTION_KINDS];
    unsigned counts[OPTION_KINDS];
};

static void
add_problem(const struct call *call, const char *problem)
{
    g_array_append_vals(call->transfers,
                        &(struct transfer){call->command->line, .problem = g_strdup(problem)}, 1);
}

static char *
absolute(const struct call *call, const char *path)
{
    g_autofree char *joined =
        g_build_filename(*path == '/' ? "" : call->command->directory, path, NULL);

    return strstr(joined, SHELL_UNKNOWN) ? g_strdup(SHELL_UNKNOWN)
                                         : g_canonicalize_filename(joined, "/");
}

/* `into` says that the destination is a directory, whether or not it exists yet. */
static void
add(const struct call *call, const char *source, const char *destination, bool into)
{
    g_autofree char *from = strstr(source, "://") || g_str_has_prefix(source, "file:")
                                ? g_strdup(source)
                                : absolute(call, source);
    g_autofree char *to = absolute(call, destination);
    g_autoptr(GError) error = NULL;
    g_autofree char *uri = sw_uri_normalize(from, &error);
    g_auto(sw_uri_t) parts = {0};

    if (call->transfers->len > MAX_TRANSFERS)
        return;
    if (strstr(from, SHELL_UNKNOWN) || strpbrk(destination, "*?[") || *to != '/') {
        add_problem(call, NEEDS_RUNNING);
    } else if (!uri || !sw_uri_split(uri, &parts)) {
        add_problem(call, error ? error->message : "its source is no valid URI");
    } else if (*parts.host && strpbrk(parts.path, "*?[{")) {
        add_problem(call, "only the remote host can expand its pattern");
    } else {
        g_autofree char *name = g_path_get_basename(parts.path);
        struct transfer transfer = {call->command->line, g_steal_pointer(&uri),
                                    g_build_filename(to, into ? name : NULL, NULL)};
        g_array_append_val(call->transfers, transfer);
    }
}

/* The script may have run already. So an existing directory is taken for the copy of a tree, unless
 * it holds something of the tree's name. */
static bool
goes_into(const struct call *call, const char *source, const char *destination, bool is_tree)
{
    g_autofree char *to = absolute(call, destination);
    g_autofree char *name = g_path_get_basename(source);
    g_autofree char *inside = g_build_filename(to, name, NULL);

    return g_str_has_suffix(destination, "/") || g_str_has_suffix(destination, ".") ||
           g_file_test(is_tree ? inside : to, is_tree ? G_FILE_TEST_EXISTS : G_FILE_TEST_IS_DIR);
}

/* [USER@]HOST:PATH or HOST::MODULE as a URI; NULL for a local path. */
static char *
remote_uri(const struct call *call, const char *operand)
{
    const char *path = operand + strcspn(operand, ":/");
    const char *port = call->values[PORT];

    if (*path++ != ':' || strcmp(call->program, "cp") == 0)
        return NULL;
    if (g_str_has_prefix(path, "//"))
        return g_str_has_prefix(operand, "scp:") ? g_strconcat("sftp:", path, NULL)
                                                 : g_strdup(operand);
    g_autofree char *escaped = g_uri_escape_string(
        path + (g_str_has_prefix(path, "~/") ? 2 : *path == ':' || *path == '/'), "/", FALSE);
    return g_strdup_printf("%s://%.*s%s%s%s%s", *path == ':' ? "rsync" : "sftp",
                           (int)(path - 1 - operand), operand, port ? ":" : "", port ? port : "",
                           *path == '/' || *path == ':' ? "/" : "/~/", escaped);
}

/* cp, scp and rsync. */
static void
read_copy(const struct call *call)
{
    bool is_rsync = strcmp(call->program, "rsync") == 0;
    const char *target = call->values[DIRECTORY];
    guint count = call->operands->len - !target;
    const char *destination = target ? target : call->operands->pdata[count];
    g_autofree char *upload = remote_uri(call, destination);

    for (guint i = 0; i < count && !upload; i++) {
        const char *source = call->operands->pdata[i];
        g_autofree char *uri = remote_uri(call, source);
        g_autofree char *local = absolute(call, source);
        bool is_tree = call->counts[RECURSIVE] && !g_file_test(local, G_FILE_TEST_IS_REGULAR);
        bool into = !call->counts[NOT_INTO] && !g_str_has_suffix(source, is_rsync ? "/" : "/.") &&
                    (target || count > 1 || goes_into(call, source, destination, is_tree) ||
                     (is_rsync && g_file_test(local, G_FILE_TEST_IS_DIR)));
        glob_t found = {0};

        if (uri || *local != '/' || !strpbrk(source, "*?[") ||
            g_file_test(local, G_FILE_TEST_EXISTS))
            add(call, uri ? uri : local, destination, into);
        else if (glob(local, 0, NULL, &found) != 0)
            add_problem(call, "no file matches its pattern");
        for (size_t j = 0; j < found.gl_pathc; j++)
            add(call, found.gl_pathv[j], destination, into || found.gl_pathc > 1);
        globfree(&found);
    }
}

/* curl pairs its outputs with its URLs in order; wget has one output for all of them. */
static void
read_download(const struct call *call)
{
    bool is_wget = strcmp(call->program, "wget") == 0;
    bool all_named_by_url = is_wget ? !call->outputs->len : call->counts[REMOTE_NAME_ALL];
    const char *directory = is_wget && call->outputs->len ? NULL : call->values[DIRECTORY];

    for (guint i = 0; i < call->operands->len; i++) {
        const char *operand = call->operands->pdata[i];
        const char *name = is_wget                  ? call->values[OUTPUT]
                           : i < call->outputs->len ? call->outputs->pdata[i]
                                                    : NULL;
        bool named_by_url = !name && (i < call->outputs->len || all_named_by_url);
        bool is_printed = !named_by_url && (!name || strcmp(name, "-") == 0);
        g_autofree char *url = g_strconcat(strstr(operand, "://") ? "" : "http://", operand, NULL);
        g_autofree char *path =
            g_build_filename(directory ? directory : "", name ? name : ".", NULL);

        if (is_printed && !call->command->output)
            continue;
        /* The two programs differ in the name that they make of a URL with a query or an escape. */
        if (named_by_url ? !g_regex_match_simple("^[^?]*/[^/?%]+$", url, G_REGEX_RAW, 0)
                         : (is_wget || is_printed) && call->operands->len > 1) {
            add_problem(call, "cannot tell which file gets which download");
            return;
        }
        add(call, url, is_printed ? call->command->output : path, named_by_url);
    }
}

static void
read_globus(const struct call *call)
{
    const char *source = call->operands->pdata[0];
    const char *destination = call->operands->pdata[call->operands->len - 1];
    g_autofree char *path =
        strstr(destination, ":/") ? sw_uri_local_path(destination) : g_strdup(destination);

    if (path && call->operands->len == 2)
        add(call, source, path,
            g_str_has_suffix(destination, "/") && !g_str_has_suffix(source, "/"));
}

static const char *
directive_value(const struct call *call, const char *key)
{
    for (guint i = call->operands->len; i-- > 0;) {
        if (g_ascii_strncasecmp(call->operands->pdata[i], key, strlen(key)) == 0)
            return (const char *)call->operands->pdata[i] + strlen(key);
    }
    return "";
}

static void
read_directive(const struct call *call)
{
    const char *source = directive_value(call, "source=");
    const char *destination = directive_value(call, "destination=");
    const char *type = directive_value(call, "type=");

    if (!*source || !*destination || g_ascii_strcasecmp(type, "list") == 0)
        add_problem(call, "it needs source= and destination=, and the type file or directory");
    else
        add(call, source, destination,
            g_ascii_strcasecmp(type, "directory") != 0 &&
                goes_into(call, source, destination, false));
}

/* clang-format off */
static const struct program {
    const char *name;
    void (*read)(const struct call *call);
    const char *options[OPTION_KINDS];
} programs[] = {
    {"cp", read_copy, {
        "-d -f -i -L -n -p -P -u -v --force --no-clobber --preserve --reflink --sparse --update "
          "--verbose", [RECURSIVE] = "-a -r -R --archive --recursive",
        [NOT_INTO] = "-T --no-target-directory", [DIRECTORY] = "-t --target-directory"}},
    {"scp", read_copy, {
        "-4 -6 -B -C -O -p -q -v", [RECURSIVE] = "-r", [PORT] = "-P",
        [IGNORED_WITH_VALUE] = "-c -i -J -l -o"}},
    {"rsync", read_copy, {
        "-A -c -g -h -H -l -L -o -p -P -q -S -t -u -v -W -X -z --checksum --compress --delete "
          "--info --inplace --partial --progress --quiet --stats --update --verbose",
        [RECURSIVE] = "-a -r --archive --recursive",
        [IGNORED_WITH_VALUE] = "-e --bwlimit --chmod --exclude --include --rsh --timeout"}},
    {"curl", read_download, {
        "-# -f -k -L -n -R -s -S -v --create-dirs --fail --insecure --location --netrc --silent "
          "--show-error", [REMOTE_NAME] = "-O --remote-name", [OUTPUT] = "-o --output",
        [REMOTE_NAME_ALL] = "--remote-name-all", [URL] = "--url",
        [DIRECTORY] = "--output-dir", [IGNORED_WITH_VALUE] =
        "-A -C -H -m -u -x --cacert --cert --connect-timeout --header "
          "--key --limit-rate --max-time --netrc-file --retry --user"}},
    {"wget", read_download, {
        "-c -N -nc -nv -q -v --continue --no-check-certificate --no-verbose --progress --quiet",
        [OUTPUT] = "-O --output-document", [DIRECTORY] = "-P --directory-prefix",
        [IGNORED_WITH_VALUE] = "-a -o -t -T -U --header --limit-rate --timeout --tries --user"}},
    {"globus-url-copy", read_globus, {
        "-cd -fast -q -r -rst -sync -v -vb", [IGNORED_WITH_VALUE] = "-bs -cc -p -tcp-bs"}},
    {"#DW", read_directive},
    {"#BB", read_directive},
};
/* clang-format on */

static enum option
find_option(const struct program *program, const char *name)
{
    enum option kind = IGNORED;

    while (kind < OPTION_KINDS && !shell_word_in(name, program->options[kind]))
        kind++;
    return kind;
}

/* Reads --name=VALUE, --name VALUE or a cluster such as -fo VALUE. Returns the number of words that
 * it took, or 0 if the table lacks an option. */
static size_t
read_option(struct call *call, const struct program *program, char **words)
{
    g_autofree char *whole = g_strndup(*words, strcspn(*words, "="));
    bool is_long = whole[1] == '-' || find_option(program, whole) < OPTION_KINDS;

    for (const char *at = *words + 1; *at; at++) {
        enum option kind = find_option(program, is_long ? whole : (char[]){'-', *at, '\0'});
        const char *value = is_long ? *words + strlen(whole) : at + 1;

        if (kind == OPTION_KINDS)
            return 0;
        call->counts[kind]++;
        call->values[kind] = *value ? value + is_long : words[1];
        if (kind == URL && call->values[URL])
            g_ptr_array_add(call->operands, (char *)call->values[URL]);
        if (kind == OUTPUT || kind == REMOTE_NAME)
            g_ptr_array_add(call->outputs, kind == OUTPUT ? (char *)call->values[OUTPUT] : NULL);
        if (is_long || kind >= IGNORED_WITH_VALUE)
            return 1 + (kind >= IGNORED_WITH_VALUE && !*value && words[1]);
    }
    return 1;
}

static const struct program *
find_program(char **words)
{
    g_autofree char *name = g_path_get_basename(*words);

    for (size_t i = 0; i < SW_COUNT(programs); i++) {
        if (*name == '#' ? g_ascii_strcasecmp(name, programs[i].name) == 0 && words[1] &&
                               g_ascii_strcasecmp(words[1], "stage_in") == 0
                         : strcmp(name, programs[i].name) == 0)
            return &programs[i];
    }
    return NULL;
}

static void
visit(const struct shell_command *command, void *transfers)
{
    const struct program *program = NULL;
    const char *problem = NULL;
    char **words = command->words;

    for (bool launched = false; *words && !(program = find_program(words)); words++) {
        g_autofree char *name = g_path_get_basename(*words);

        if (shell_word_in(name, LAUNCHERS))
            launched = true;
        else if (!g_regex_match_simple(LAUNCHER_WORD, *words, G_REGEX_RAW, 0))
            problem = "cannot tell what its launcher runs, or where";
        if (problem && !launched)
            return;
    }
    if (!program)
        return;

    g_autoptr(GPtrArray) operands = g_ptr_array_new();
    g_autoptr(GPtrArray) outputs = g_ptr_array_new();
    struct call call = {command, transfers, program->name, operands, outputs};
    size_t taken = 1;
    for (bool has_options = true; !problem && *(words += taken);) {
        taken = 1;
        if (has_options && strcmp(*words, "--") == 0)
            has_options = false;
        else if (has_options && **words == '-' && (*words)[1])
            problem = (taken = read_option(&call, program, words))
                          ? NULL
                          : "it has an option that the scan does not know";
        else if (strstr(*words, SHELL_UNKNOWN))
            problem = NEEDS_RUNNING;
        else
            g_ptr_array_add(operands, *words);
    }
    if (problem)
        add_problem(&call, problem);
    else if (operands->len > 0)
        program->read(&call);
}

static void
clear_transfer(gpointer item)
{
    struct transfer *transfer = item;

    g_free(transfer->uri);
    g_free(transfer->destination);
    g_free(transfer->problem);
}

static void
mark_contested(GArray *transfers)
{
    g_autoptr(GHashTable) sources = g_hash_table_new(g_str_hash, g_str_equal);

    /* The first pass leaves each destination's source, or "" if it has several. */
    for (guint i = 0; i < 2 * transfers->len; i++) {
        struct transfer *transfer = &g_array_index(transfers, struct transfer, i % transfers->len);
        const char *other =
            transfer->uri ? g_hash_table_lookup(sources, transfer->destination) : NULL;

        transfer->is_contested = other && strcmp(other, transfer->uri) != 0;
        if (transfer->uri)
            g_hash_table_insert(sources, transfer->destination,
                                transfer->is_contested ? "" : transfer->uri);
    }
}

GArray *
transfers_find(const char *name, const char *text, size_t length, char **environment,
               const char *directory, GError **error)
{
    g_autofree char *plain = sw_text_plain(name, text, length, SHELL_SCRIPT_MAX_BYTES, error);
    if (!plain)
        return NULL;

    g_autoptr(GArray) transfers = g_array_new(FALSE, FALSE, sizeof(struct transfer));
    g_array_set_clear_func(transfers, clear_transfer);
    struct shell_command last = {
        shell_script_read(plain, environment, directory, visit, transfers)};
    if (last.line)
        add_problem(&(struct call){&last, transfers}, "cannot read the script from here on");
    mark_contested(transfers);
    if (transfers->len <= MAX_TRANSFERS)
        return g_steal_pointer(&transfers);
    sw_fail(error, "%s makes more than %d transfers", name, MAX_TRANSFERS);
    return NULL;
}
