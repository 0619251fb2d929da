#include "cli/commands.h"
#include "cli/volume.h"
#include "lib/common/io.h"
#include "lib/program/process.h"
#include "lib/program/suggestion.h"

#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define YES_HELP "Do not ask before the restart"

void
print_json(json_t *result)
{
    g_autofree char *text = json_dumps(result, 0);

    g_print("%s\n", text);
    json_decref(result);
}

void
print_result(const struct invocation *call, json_t *result, const char *format, ...)
{
    va_list arguments;

    if (call->json) {
        print_json(result);
        return;
    }
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_print("%s\n", text);
    json_decref(result);
}

bool
print_document(const struct invocation *call, const GString *text, GError **error)
{
    const char *path = option_text(call, "output");
    g_autofree char *shown = sw_printable(path ? path : "");
    struct stat status;

    /* A new file is renamed into place, which would replace a device or a link. */
    if (path && lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return sw_fail(error, "%s is not a regular file: leave --output out, and redirect", shown);
    if (path && !g_file_set_contents(path, text->str, (gssize)text->len, error))
        return false;
    if (path && call->json)
        print_json(json_pack("{ss}", "output", shown));
    else if (!path)
        print_result(call, json_pack("{ss}", "text", text->str), "%s", text->str);
    return true;
}

static void
print_commands(void (*print)(const char *, ...))
{
    print("Usage: spillway COMMAND [OPTION...] [ARGUMENT...]\n\n");
    for (const struct command *command = commands; command->name; command++)
        print("  %-15s %-17s %s\n", command->name, command->arguments, command->summary);
    print(
        "\nEvery command takes --help and --json. Exit status: 0 done, 1 failed, 2 wrong usage.\n");
}

static GOptionContext *
describe(const struct command *command, struct invocation *call)
{
    const struct {
        bool applies;
        GOptionEntry entry[2];
    } options[] = {
        {true, {{"json", 0, 0, G_OPTION_ARG_NONE, &call->json, "Print JSON", NULL}}},
        {true,
         {{G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &call->arguments, NULL, NULL}}},
        {!(command->traits & NO_VOLUME),
         {{"volume", 0, 0, G_OPTION_ARG_FILENAME, &call->volume,
           "The volume, if more than one has Spillway", "NAME"}}},
        {command->traits & RESTARTS,
         {{"yes", 'y', 0, G_OPTION_ARG_NONE, &call->yes, YES_HELP, NULL}}},
    };
    GOptionContext *context = g_option_context_new(command->arguments);
    g_autofree char *summary = g_strconcat(command->summary, ".\n", command->details, NULL);

    g_option_context_set_summary(context, summary);
    for (size_t i = 0; i < SW_COUNT(options); i++) {
        if (options[i].applies)
            g_option_context_add_main_entries(context, options[i].entry, NULL);
    }
    call->options = command->options;
    for (size_t i = 0; call->options && call->options[i].argument; i++) {
        const struct option_row *row = &call->options[i];
        const GOptionEntry valued = {
            row->key.name, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &call->values[i], row->help,
            row->argument};
        const GOptionEntry flag = {row->key.name,   0,        0, G_OPTION_ARG_NONE,
                                   &call->flags[i], row->help};
        const GOptionEntry entry[2] = {*row->argument ? valued : flag};

        g_option_context_add_main_entries(context, entry, NULL);
    }
    return context;
}

/* In the form that help2man reads. */
static void
print_manual(void)
{
    g_print("Usage: spillway COMMAND [OPTION...] [ARGUMENT...]\n\n"
            "Runs a GlusterFS volume as a burst buffer, and manages Spillway's other features.\n"
            "Every command takes --help and --json, and those on a volume --volume NAME. The exit\n"
            "status is 0 for done, 1 for failed and 2 for wrong usage.\n\n*Commands*\n");
    for (const struct command *command = commands; command->name; command++) {
        g_autofree char *title = g_strjoin(" ", command->name, command->arguments, NULL);

        g_print("\nspillway %s:\n\n%s.\n%s\n\n", g_strchomp(title), command->summary,
                command->details);
        for (const struct option_row *row = command->options; row && row->argument; row++)
            g_print("  --%s%s%s  %s\n", row->key.name, *row->argument ? "=" : "", row->argument,
                    row->help);
        if (command->traits & RESTARTS)
            g_print("  -y, --yes  " YES_HELP "\n");
    }
}

static bool
parse(const struct command *command, int argc, char **argv, struct invocation *call, GError **error)
{
    g_autoptr(GOptionContext) context = describe(command, call);

    if (!g_option_context_parse(context, &argc, &argv, error))
        return false;
    if (!call->arguments)
        call->arguments = g_new0(char *, 1);

    unsigned count = g_strv_length(call->arguments);
    if (count < command->least || count > command->most)
        return sw_fail(error, "the arguments are %s",
                       command->most ? command->arguments : "options only");
    if ((command->traits & NAMES_VOLUME) && count == 1) {
        if (call->volume)
            return sw_fail(error, "the volume is named twice");
        call->volume = g_strdup(call->arguments[0]);
    }
    return true;
}

static int
option_index(const struct invocation *call, const char *name)
{
    for (int i = 0; call->options[i].argument; i++) {
        if (strcmp(call->options[i].key.name, name) == 0)
            return i;
    }
    return -1;
}

char **
option_list(const struct invocation *call, const char *name)
{
    return option_index(call, name) < 0 ? NULL : call->values[option_index(call, name)];
}

const char *
option_text(const struct invocation *call, const char *name)
{
    char **values = option_list(call, name);

    return values ? values[g_strv_length(values) - 1] : NULL;
}

bool
option_flag(const struct invocation *call, const char *name)
{
    return option_index(call, name) >= 0 && call->flags[option_index(call, name)];
}

bool
read_options(const struct invocation *call, void *settings, GError **error)
{
    for (size_t i = 0; call->options[i].argument; i++) {
        const struct sw_key *key = &call->options[i].key;

        if (call->values[i] && key->parse &&
            !sw_settings_set(key, settings, option_text(call, key->name), error)) {
            g_prefix_error(error, "--");
            return false;
        }
    }
    return true;
}

bool
become_admin(struct invocation *call, GError **error)
{
    if (geteuid() != 0)
        return sw_fail(error, "only root can do this, on one of the volume's servers");
    if (!sw_config_load(&call->config, error))
        return false;
    volume_use_server(call->config.gluster_server);
    return true;
}

static bool
execute(const struct command *command, struct invocation *call, GError **error)
{
    return ((command->traits & FOR_USERS) || become_admin(call, error)) &&
           command->run(call, error);
}

/* A pipe's reader may stop when it has seen enough. */
static bool
is_all_printed(GError **error)
{
    struct stat status;

    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           (fstat(STDOUT_FILENO, &status) == 0 && S_ISFIFO(status.st_mode)) ||
           sw_fail(error, "the output is not complete: it could not be written");
}

static int
run(const struct command *command, int argc, char **argv)
{
    g_autofree char *name = g_strconcat("spillway ", command->name, NULL);
    g_autoptr(GError) error = NULL;
    struct invocation call = {0};
    int status = EXIT_SUCCESS;

    g_set_prgname(name);
    call.misused = !parse(command, argc, argv, &call, &error);
    if (call.misused || !execute(command, &call, &error) || !is_all_printed(&error)) {
        g_printerr("%s: %s\n", name, error->message);
        status = call.misused ? SW_EXIT_USAGE : EXIT_FAILURE;
    }
    if (call.misused)
        g_printerr("See `%s --help`.\n", name);
    g_strfreev(call.arguments);
    g_free(call.volume);
    for (size_t i = 0; i < MAX_OPTIONS; i++)
        g_strfreev(call.values[i]);
    return status;
}

static bool
begins_commands(const char *word)
{
    g_autofree char *prefix = g_strconcat(word, " ", NULL);
    const struct command *command = commands;

    while (command->name && !g_str_has_prefix(command->name, prefix))
        command++;
    return command->name;
}

int
main(int argc, char **argv)
{
    int words = argc > 2 && begins_commands(argv[1]) ? 2 : 1;
    g_autofree char *name =
        argc > 1 ? g_strjoin(" ", argv[1], words > 1 ? argv[2] : NULL, NULL) : NULL;
    struct sw_spelling spelling = {name};

    (void)setlocale(LC_CTYPE, "C.UTF-8");
    (void)signal(SIGPIPE, SIG_IGN);
    if (!name) {
        print_commands(g_printerr);
        return SW_EXIT_USAGE;
    }
    if (g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, argv[words])) {
        print_commands(g_print);
        return EXIT_SUCCESS;
    }
    if (strcmp(name, "--help-all") == 0) {
        print_manual();
        return EXIT_SUCCESS;
    }
    if (strcmp(name, "--version") == 0) {
        g_print("spillway " PACKAGE_VERSION "\n");
        return EXIT_SUCCESS;
    }
    for (const struct command *command = commands; command->name; command++) {
        if (strcmp(command->name, name) == 0)
            return run(command, argc - words, argv + words);
        sw_spelling_offer(&spelling, command->name);
    }

    g_autofree char *shown = sw_printable(name);
    g_printerr("spillway: there is no command \"%s\"; the nearest is %s. See `spillway --help`.\n",
               shown, spelling.nearest);
    return SW_EXIT_USAGE;
}
