#include "cli/commands.h"
#include "lib/program/process.h"
#include "lib/program/suggestion.h"

#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static void
print_commands(void (*print)(const char *, ...))
{
    print("Usage: spillway COMMAND [OPTION...] [ARGUMENT...]\n\n");
    for (const struct command *command = commands; command->name; command++)
        print("  %-15s %-17s %s%s\n", command->name, command->arguments, command->summary,
              command_needs_root(command) ? " (root)" : "");
    print(
        "\nEvery command takes --help and --json. Exit status: 0 done, 1 failed, 2 wrong usage.\n");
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

        g_print("\nspillway %s:\n\n%s.\n%s%s\n\n", g_strchomp(title), command->summary,
                command->details, command_needs_root(command) ? " Needs root." : "");
        for (const struct option_row *row = command_options(command); row && row->argument; row++)
            g_print("  --%s%s%s  %s\n", row->key.name, *row->argument ? "=" : "", row->argument,
                    row->help);
        if (command->traits & RESTARTS)
            g_print("  -y, --yes  " YES_HELP "\n");
    }
}

/* Failing to write to a pipe is no error: a reader such as `head` may stop early. */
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
    call.misused = !invocation_parse(command, argc, argv, &call, &error);
    if (call.misused || (!(command->traits & FOR_USERS) && !require_admin(&call, &error)) ||
        !command->run(&call, &error) || !is_all_printed(&error)) {
        g_printerr("%s: %s\n", name, error->message);
        status = call.misused ? SW_EXIT_USAGE : EXIT_FAILURE;
    }
    if (call.misused)
        g_printerr("See `%s --help`.\n", name);
    invocation_clear(&call);
    return status;
}

/* Whether the word begins commands of two words, as "job" does. */
static bool
is_command_group(const char *word)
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
    int words = argc > 2 && is_command_group(argv[1]) ? 2 : 1;
    g_autofree char *name =
        argc > 1 ? g_strjoin(" ", argv[1], words > 1 ? argv[2] : NULL, NULL) : NULL;
    struct sw_suggestion spelling = {name};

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
        sw_suggestion_offer(&spelling, command->name);
    }

    g_autofree char *shown = sw_printable(name);
    g_printerr("spillway: there is no command \"%s\"; the nearest is %s. See `spillway --help`.\n",
               shown, spelling.nearest);
    return SW_EXIT_USAGE;
}
