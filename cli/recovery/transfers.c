#include "cli/recovery/transfers.h"

#include "lib/common/io.h"
#include "lib/program/key_file.h"
#include "lib/recovery/source/uri.h"

#include <glob.h>

#define MAX_TRANSFERS 100000

/* A command's arguments, with its options taken apart. */
struct call {
    const struct script_command *command;
    GArray *transfers;
    GPtrArray *operands;
    GHashTable *options; /* "-x" or "--name" -> all its values */
};

static const char *
option(const struct call *call, const char *letter, const char *name, guint index)
{
    const GPtrArray *values = g_hash_table_lookup(call->options, letter);

    values = values ? values : g_hash_table_lookup(call->options, name);
    return values && index < values->len ? values->pdata[index] : NULL;
}

static void
add_problem(const struct call *call, const char *problem)
{
    g_array_append_vals(call->transfers,
                        &(struct transfer){call->command->line, .problem = g_strdup(problem)}, 1);
}

static char *
absolute(const struct call *call, const char *path)
{
    return g_canonicalize_filename(path, call->command->directory);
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
    g_auto(sw_uri_t) parts = {0};

    if (call->transfers->len > MAX_TRANSFERS)
        return;
    if (strstr(from, SCRIPT_UNKNOWN) || strstr(to, SCRIPT_UNKNOWN)) {
        add_problem(call, "a name in it is known only when the script runs");
        return;
    }
    g_autofree char *uri = sw_uri_normalize(from, &error);
    if (!uri || !sw_uri_split(uri, &parts)) {
        add_problem(call, error ? error->message : "its source is no valid URI");
    } else if (*parts.host && strchr(parts.path, '*')) {
        add_problem(call, "only the remote host can expand its pattern");
    } else {
        g_autofree char *name = g_path_get_basename(parts.path);
        struct transfer transfer = {call->command->line, g_steal_pointer(&uri),
                                    g_build_filename(to, into ? name : NULL, NULL)};
        g_array_append_val(call->transfers, transfer);
    }
}

/* A tree that is already there is taken for the copy, unless it holds one. */
static bool
goes_into(const struct call *call, const char *source, const char *destination, bool tree)
{
    g_autofree char *to = absolute(call, destination);
    g_autofree char *name = g_path_get_basename(source);
    g_autofree char *inside = g_build_filename(to, name, NULL);

    return g_str_has_suffix(destination, "/") || g_str_has_suffix(destination, ".") ||
           g_file_test(tree ? inside : to, tree ? G_FILE_TEST_EXISTS : G_FILE_TEST_IS_DIR);
}

static bool
is_remote(const char *operand)
{
    return operand[strcspn(operand, ":/")] == ':';
}

/* [USER@]HOST:PATH, as sftp would fetch it. */
static char *
ssh_uri(const char *operand, const char *port)
{
    const char *path = strchr(operand, ':') + 1;

    if (g_str_has_prefix(operand, "scp://"))
        return g_strconcat("sftp", path - 1, NULL);
    if (g_str_has_prefix(path, "//"))
        return g_strdup(operand);
    g_autofree char *host = g_strndup(operand, (size_t)(path - 1 - operand));
    g_autofree char *escaped = g_uri_escape_string(path + (*path == ':' || *path == '/') +
                                                       (g_str_has_prefix(path, "~/") ? 2 : 0),
                                                   "/*", FALSE);
    if (strstr(operand, SCRIPT_UNKNOWN))
        return g_strdup(SCRIPT_UNKNOWN);
    if (*path == ':')
        return g_strconcat("rsync://", host, "/", escaped, NULL);
    return g_strconcat("sftp://", host, port ? ":" : "", port ? port : "",
                       *path == '/' ? "/" : "/~/", escaped, NULL);
}

static void
add_local(const struct call *call, const char *source, const char *destination, bool into)
{
    g_autofree char *pattern = absolute(call, source);
    glob_t found;

    if (!strpbrk(source, "*?[") || strstr(pattern, SCRIPT_UNKNOWN) ||
        g_file_test(pattern, G_FILE_TEST_EXISTS)) {
        add(call, pattern, destination, into);
    } else if (glob(pattern, 0, NULL, &found) == 0) {
        for (size_t i = 0; i < found.gl_pathc; i++)
            add(call, found.gl_pathv[i], destination, true);
        globfree(&found);
    } else {
        add_problem(call, "no file matches its pattern");
    }
}

/* cp, scp and rsync. */
static void
copies(const struct call *call, const char *program)
{
    bool is_cp = strcmp(program, "cp") == 0;
    bool is_rsync = strcmp(program, "rsync") == 0;
    const char *target = is_cp ? option(call, "-t", "--target-directory", 0) : NULL;
    bool tree = option(call, "-r", "--recursive", 0) || option(call, "-a", "--archive", 0) ||
                (is_cp && option(call, "-R", "", 0));
    guint count = call->operands->len - (!target && call->operands->len > 0);
    const char *destination = target || count == 0 ? target : call->operands->pdata[count];

    for (guint i = 0; i < count && (is_cp || !is_remote(destination)); i++) {
        const char *source = call->operands->pdata[i];
        bool contents = g_str_has_suffix(source, is_rsync ? "/" : "/.") ||
                        option(call, is_cp ? "-T" : "", "--no-target-directory", 0);
        g_autofree char *local = absolute(call, source);
        bool is_tree = tree && !g_file_test(local, G_FILE_TEST_IS_REGULAR);
        bool into =
            !contents && (target || count > 1 || goes_into(call, source, destination, is_tree) ||
                          (is_rsync && g_file_test(local, G_FILE_TEST_IS_DIR)));

        if (is_cp || !is_remote(source)) {
            add_local(call, source, destination, into);
            continue;
        }
        g_autofree char *uri = ssh_uri(source, is_rsync ? NULL : option(call, "-P", "", 0));
        add(call, uri, destination, into);
    }
}

static char *
with_scheme(const char *url)
{
    return g_strconcat(strstr(url, "://") ? "" : "http://", url, NULL);
}

static void
curl(const struct call *call, const char *program)
{
    const char *directory = option(call, "", "--output-dir", 0);

    if (option(call, "", "--url", 0))
        g_ptr_array_add(call->operands, (char *)option(call, "", "--url", 0));
    for (guint i = 0; i < call->operands->len && !option(call, "-T", "--upload-file", 0); i++) {
        g_autofree char *url = with_scheme(call->operands->pdata[i]);
        const char *name = option(call, "-o", "--output", i);
        g_autofree char *path =
            g_build_filename(directory ? directory : "", name ? name : ".", NULL);

        if (name ? strcmp(name, "-") != 0
                 : option(call, "-O", "--remote-name", 0) ||
                       option(call, "", "--remote-name-all", 0))
            add(call, url, path, !name);
        else if (call->command->output)
            add(call, url, call->command->output, false);
    }
}

static void
wget(const struct call *call, const char *program)
{
    const char *name = option(call, "-O", "--output-document", 0);
    const char *directory = option(call, "-P", "--directory-prefix", 0);

    if (option(call, "-i", "--input-file", 0) || option(call, "-r", "--recursive", 0) ||
        option(call, "-m", "--mirror", 0)) {
        add_problem(call, "what it fetches is known only when the script runs");
        return;
    }
    bool piped = g_strcmp0(name, "-") == 0;
    for (guint i = 0; i < call->operands->len && (!piped || call->command->output); i++) {
        g_autofree char *url = with_scheme(call->operands->pdata[i]);

        add(call, url,
            piped       ? call->command->output
            : name      ? name
            : directory ? directory
                        : ".",
            !name);
    }
}

/* Its long options have one dash, and its two URLs come last. */
static void
globus(const struct call *call, const char *program)
{
    guint count = g_strv_length(call->command->words);
    const char *source = count < 3 ? "" : call->command->words[count - 2];
    const char *destination = call->command->words[count - 1];
    g_autofree char *path =
        strstr(destination, ":/") ? sw_uri_local_path(destination) : g_strdup(destination);

    if (*source == '-' || strstr(destination, SCRIPT_UNKNOWN))
        add_problem(call, "what it fetches is known only when the script runs");
    else if (path && *source)
        add(call, source, path,
            g_str_has_suffix(destination, "/") && !g_str_has_suffix(source, "/"));
}

static void
directive(const struct call *call, const char *program)
{
    const char *source = NULL;
    const char *destination = NULL;
    const char *type = "";

    for (guint i = 0; i < call->operands->len; i++) {
        const char *word = call->operands->pdata[i];
        const char *value = strchr(word, '=');

        source = g_ascii_strncasecmp(word, "source=", 7) == 0 ? value + 1 : source;
        destination = g_ascii_strncasecmp(word, "destination=", 12) == 0 ? value + 1 : destination;
        type = g_ascii_strncasecmp(word, "type=", 5) == 0 ? value + 1 : type;
    }
    if (call->operands->len == 0 || g_ascii_strcasecmp(call->operands->pdata[0], "stage_in") != 0)
        return;
    if (!source || !destination || g_ascii_strcasecmp(type, "list") == 0)
        add_problem(call, "it needs source= and destination=, and the type file or directory");
    else
        add(call, source, destination,
            g_ascii_strcasecmp(type, "directory") != 0 &&
                goes_into(call, source, destination, false));
}

static const struct program {
    const char *name;
    void (*read)(const struct call *call, const char *program);
    const char *letters; /* the options that take a value */
    const char *names;
} programs[] = {
    {"cp", copies, "tS", " target-directory suffix "},
    {"scp", copies, "cDFiJloPSX", ""},
    {"rsync", copies, "eBfMT",
     " rsh exclude include filter exclude-from include-from files-from rsync-path bwlimit timeout"
     " port chmod chown log-file password-file partial-dir temp-dir link-dest max-size min-size "},
    {"curl", curl, "AbcCdDeEFHKmoPQrtTuUwxXyYz",
     " output output-dir url user header retry retry-delay retry-max-time max-time connect-timeout"
     " continue-at limit-rate netrc-file key pubkey cert cacert capath config proxy request data"
     " user-agent referer cookie cookie-jar write-out upload-file range oauth2-bearer max-redirs "},
    {"wget", wget, "aABDeiIlnoOPQRtTUwX",
     " output-document directory-prefix output-file input-file tries timeout wait user password"
     " http-user http-password ftp-user ftp-password header user-agent limit-rate progress level "},
    {"globus-url-copy", globus, "", ""},
    {"#DW", directive, "", ""},
    {"#BB", directive, "", ""},
};

static void
add_option(struct call *call, char *name, const char *value)
{
    GPtrArray *values = g_hash_table_lookup(call->options, name);

    values = values ? g_ptr_array_ref(values) : g_ptr_array_new();
    g_ptr_array_add(values, (char *)(value ? value : ""));
    g_hash_table_replace(call->options, name, values);
}

/* Returns how many words it took. */
static size_t
take_option(struct call *call, const struct program *program, char **words)
{
    const char *word = words[0];

    if (word[1] == '-') {
        size_t length = strcspn(word, "=");
        g_autofree char *framed = g_strdup_printf(" %s ", word + 2);
        bool takes_next = words[1] && strstr(program->names, framed);

        add_option(call, g_strndup(word, length),
                   word[length] ? word + length + 1
                   : takes_next ? words[1]
                                : "");
        return 1 + takes_next;
    }
    for (word++; *word; word++) {
        bool has_value = strchr(program->letters, *word);

        add_option(call, g_strdup_printf("-%c", *word),
                   !has_value ? ""
                   : word[1]  ? word + 1
                              : words[1]);
        if (has_value)
            return 1 + (!word[1] && words[1]);
    }
    return 1;
}

static const struct program *
find_program(const char *word)
{
    const char *name = strrchr(word, '/') ? strrchr(word, '/') + 1 : word;

    for (size_t i = 0; i < SW_COUNT(programs); i++) {
        if ((*name == '#' ? g_ascii_strcasecmp : strcmp)(name, programs[i].name) == 0)
            return &programs[i];
    }
    return NULL;
}

static void
visit(const struct script_command *command, void *transfers)
{
    static const char *const launchers[] = {"command", "env",     "exec",  "ionice", "mpiexec",
                                            "mpirun",  "nice",    "nohup", "srun",   "sudo",
                                            "time",    "timeout", NULL};
    g_autofree char *first = g_path_get_basename(command->words[0]);
    const struct program *program = find_program(command->words[0]);
    char **words = command->words + 1;

    while (!program && *words && g_strv_contains(launchers, first))
        program = find_program(*words++);
    if (!program)
        return;

    g_autoptr(GPtrArray) operands = g_ptr_array_new();
    g_autoptr(GHashTable) options =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    struct call call = {command, transfers, operands, options};
    for (bool plain = false; *words;) {
        if (plain || **words != '-' || !(*words)[1])
            g_ptr_array_add(operands, *words++);
        else if ((plain = strcmp(*words, "--") == 0))
            words++;
        else
            words += take_option(&call, program, words);
    }
    program->read(&call, program->name);
}

static void
clear_transfer(gpointer item)
{
    struct transfer *transfer = item;

    g_free(transfer->uri);
    g_free(transfer->destination);
    g_free(transfer->problem);
}

GArray *
transfers_find(const char *name, const char *text, size_t length, char **environment,
               const char *directory, GError **error)
{
    g_autofree char *plain = sw_text_plain(name, text, length, SCRIPT_MAX_BYTES, error);
    if (!plain)
        return NULL;

    g_autoptr(GArray) transfers = g_array_new(FALSE, FALSE, sizeof(struct transfer));
    g_array_set_clear_func(transfers, clear_transfer);
    script_read(plain, environment, directory, visit, transfers);
    if (transfers->len <= MAX_TRANSFERS)
        return g_steal_pointer(&transfers);
    sw_fail(error, "%s makes more than %d transfers", name, MAX_TRANSFERS);
    return NULL;
}
