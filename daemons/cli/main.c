#include "daemons/cli/cli.h"

#include "lib/base/io.h"

#include <locale.h>
#include <signal.h>
#include <unistd.h>

#define EXIT_USAGE 2

enum trait {
    FOR_USERS = 1,    /* needs neither root nor the configuration */
    NAMES_VOLUME = 2, /* its argument is a volume */
    RESTARTS = 4,     /* takes --yes */
    TAKES_PFS = 8,    /* takes --pfs */
};

static const struct command {
    const char *name;
    const char *arguments;
    unsigned least;
    unsigned most;
    unsigned traits;
    command_function *run;
    const char *summary;
    const char *details;
} commands[] = {
    {"enable", "[VOLUME]", 0, 1, NAMES_VOLUME | RESTARTS | TAKES_PFS, command_enable,
     "Turn a volume into a burst buffer",
     "Checks every server first, and changes nothing if a check fails. A started volume is\n"
     "restarted. Run it again after adding or removing bricks."},
    {"disable", "[VOLUME]", 0, 1, NAMES_VOLUME | RESTARTS, command_disable,
     "Return a volume to stock Gluster",
     "Refuses while any file has its bytes only on the PFS. Restarts the volume."},
    {"status", "[VOLUME]", 0, 1, NAMES_VOLUME, command_status, "Show the buffer's fill and health",
     "Succeeds even when the volume is unhealthy; `spillway doctor` does not."},
    {"doctor", "[VOLUME]", 0, 1, NAMES_VOLUME, command_doctor, "Check the whole set-up",
     "Repeats the checks of `spillway enable`, and fails if they or the status show a problem."},
    {"where", "PATH...", 1, UINT_MAX, FOR_USERS, command_where, "Show where a file's bytes are",
     "Works for any user, on any client."},
    {"drain", "[PATH...]", 0, UINT_MAX, 0, command_drain, "Make closed files durable on the PFS",
     "Returns once they are, and the PFS tree has caught up with renames, removals and\n"
     "attributes. Without a path, drains the whole volume."},
    {"evict", "PATH...", 1, UINT_MAX, 0, command_evict, "Drain files, then free their SSD copies",
     "The files stay in the volume and are read from the PFS. Directories are evicted whole."},
    {"recall", "PATH...", 1, UINT_MAX, 0, command_recall, "Bring evicted files back to the SSD",
     "They are evicted again when the space is needed."},
    {"release", "PATH...", 1, UINT_MAX, 0, command_release,
     "Drain files, then remove them from the volume",
     "Their copies stay on the PFS as ordinary files. Directories are released whole."},
    {"throttle", "[RATE]", 0, 1, 0, command_throttle, "Show or set the demotion rate",
     "RATE is per brick device, such as 200M, or unlimited. It holds on the volume's servers "
     "until\n"
     "spillwayd restarts or reloads; demotion-rate in spillway.conf is the lasting setting."},
};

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

static void
print_commands(void (*print)(const char *, ...))
{
    print("Usage: spillway COMMAND [OPTION...] [ARGUMENT...]\n\n");
    for (size_t i = 0; i < SW_COUNT(commands); i++)
        print("  %-8s %-10s %s\n", commands[i].name, commands[i].arguments, commands[i].summary);
    print(
        "\nEvery command takes --help and --json. Exit status: 0 done, 1 failed, 2 wrong usage.\n");
}

static bool
parse(const struct command *command, int argc, char **argv, struct invocation *call, GError **error)
{
    const struct {
        bool applies;
        GOptionEntry entry[2];
    } options[] = {
        {true, {{"json", 0, 0, G_OPTION_ARG_NONE, &call->json, "Print JSON", NULL}}},
        {true,
         {{G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &call->arguments, NULL, NULL}}},
        {!(command->traits & FOR_USERS),
         {{"volume", 0, 0, G_OPTION_ARG_FILENAME, &call->volume,
           "The volume, if more than one has Spillway", "NAME"}}},
        {command->traits & TAKES_PFS,
         {{"pfs", 0, 0, G_OPTION_ARG_FILENAME, &call->pfs,
           "The PFS directory that will mirror the volume; remembered", "DIRECTORY"}}},
        {command->traits & RESTARTS,
         {{"yes", 'y', 0, G_OPTION_ARG_NONE, &call->yes, "Do not ask before the restart", NULL}}},
    };
    g_autoptr(GOptionContext) context = g_option_context_new(command->arguments);
    g_autofree char *summary = g_strconcat(command->summary, ".\n", command->details, NULL);

    g_option_context_set_summary(context, summary);
    for (size_t i = 0; i < SW_COUNT(options); i++) {
        if (options[i].applies)
            g_option_context_add_main_entries(context, options[i].entry, NULL);
    }
    if (!g_option_context_parse(context, &argc, &argv, error))
        return false;
    if (!call->arguments)
        call->arguments = g_new0(char *, 1);

    unsigned count = g_strv_length(call->arguments);
    if (count < command->least || count > command->most)
        return sw_fail(error, "the arguments are %s", command->arguments);
    if ((command->traits & NAMES_VOLUME) && count == 1) {
        if (call->volume)
            return sw_fail(error, "the volume is named twice");
        call->volume = g_strdup(call->arguments[0]);
    }
    return true;
}

static bool
execute(const struct command *command, struct invocation *call, GError **error)
{
    if (!(command->traits & FOR_USERS)) {
        if (geteuid() != 0)
            return sw_fail(error, "only root can do this, on one of the volume's servers");
        if (!sw_config_load(&call->config, error))
            return false;
    }
    return command->run(call, error);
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
    if (call.misused || !execute(command, &call, &error)) {
        g_printerr("%s: %s\n", name, error->message);
        status = call.misused ? EXIT_USAGE : EXIT_FAILURE;
    }
    if (call.misused)
        g_printerr("See `%s --help`.\n", name);
    g_strfreev(call.arguments);
    g_free(call.volume);
    g_free(call.pfs);
    return status;
}

int
main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : NULL;

    (void)setlocale(LC_CTYPE, "C.UTF-8");
    (void)signal(SIGPIPE, SIG_IGN);
    if (name && g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, name)) {
        print_commands(g_print);
        return EXIT_SUCCESS;
    }
    if (name && strcmp(name, "--version") == 0) {
        g_print("spillway " PACKAGE_VERSION "\n");
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; name && i < SW_COUNT(commands); i++) {
        if (strcmp(commands[i].name, name) == 0)
            return run(&commands[i], argc - 1, argv + 1);
    }

    g_autofree char *shown = name ? sw_printable(name) : NULL;
    if (shown)
        g_printerr("spillway: there is no command \"%s\"\n", shown);
    print_commands(g_printerr);
    return EXIT_USAGE;
}
