#include "daemons/cli/cli.h"

#include "lib/admin/process.h"
#include "lib/base/io.h"

#include <locale.h>
#include <signal.h>
#include <unistd.h>

#define ANY_USER "Works for any user, on any client."
#define ANY_OWNER "Works for the owner and for root, on any client."
#define ON_NODE "Works on any node that runs spillway-staged."
#define OF_GROUP                                                                                   \
    ON_NODE "\nVariables are those of your group, or of the one in $SPILLWAY_STAGING_GROUP."

enum trait {
    FOR_USERS = 1,    /* needs neither root nor the configuration */
    NAMES_VOLUME = 2, /* its argument is a volume */
    RESTARTS = 4,     /* takes --yes */
    NO_VOLUME = 8,    /* does not take --volume */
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
    const struct option_row *options;
} commands[] = {
    {"enable", "[VOLUME]", 0, 1, NAMES_VOLUME | RESTARTS, command_enable,
     "Add a burst buffer or another feature to a volume",
     "Checks every server first, and changes nothing if a check fails. A started volume is\n"
     "restarted if it gains a translator. Run it again to change settings, and after adding or\n"
     "removing bricks.",
     enable_options},
    {"disable", "[VOLUME]", 0, 1, NAMES_VOLUME | RESTARTS, command_disable,
     "Return a volume to stock Gluster",
     "Without --recall, refuses while any file has its bytes only on the PFS. First brings coded "
     "data\nback to the replicas. Restarts the volume, unless it had only recovery.",
     disable_options},
    {"status", "[VOLUME]", 0, 1, NAMES_VOLUME, command_status, "Show the buffer's fill and health",
     "Succeeds even when the volume is unhealthy; `spillway doctor` does not."},
    {"doctor", "[VOLUME]", 0, 1, NAMES_VOLUME, command_doctor, "Check the whole set-up",
     "Repeats the checks of `spillway enable`, and fails if they or the status show a problem."},
    {"where", "PATH...", 1, UINT_MAX, FOR_USERS | NO_VOLUME, command_where,
     "Show where a file's bytes are, and why", ANY_USER},
    {"job add", "NAME", 1, 1, FOR_USERS | NO_VOLUME, command_job_add,
     "Register a job on its directory",
     "Nodes and period are learned from its writes unless given. Adding it again changes "
     "its\nsettings. " ANY_OWNER,
     job_add_options},
    {"job list", "", 0, 0, FOR_USERS, command_job_list, "Show your jobs, or as root all",
     "A figure after ~ was learned from the job's writes. " ANY_USER},
    {"job remove", "NAME", 1, 1, FOR_USERS, command_job_remove, "Forget a job, and leave its files",
     ANY_OWNER, job_name_options},
    {"job fail", "NAME", 1, 1, FOR_USERS, command_job_fail, "Report that a job has failed",
     "Its failure rate is corrected by the reports. " ANY_OWNER, job_name_options},
    {"pin", "PATH...", 1, UINT_MAX, FOR_USERS | NO_VOLUME, command_pin, "Keep files on the SSD",
     "Returns once they are there. A directory stands for the files that are in it "
     "now.\n" ANY_OWNER},
    {"unpin", "PATH...", 1, UINT_MAX, FOR_USERS | NO_VOLUME, command_unpin,
     "Let pinned files be evicted again", ANY_OWNER},
    {"prefetch", "PATH...", 1, UINT_MAX, FOR_USERS | NO_VOLUME, command_prefetch,
     "Bring files to the SSD ahead of a restart",
     "Makes room for them, and returns once they are there. For one period they are the last\nto "
     "leave. " ANY_OWNER},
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
    {"fsck", "[VOLUME]", 0, 1, NAMES_VOLUME, command_fsck,
     "Compare the bricks with the PFS and Redis",
     "The volume can stay in use. Fails unless all is consistent, or has been made so.",
     fsck_options},
    {"restore", "[DIRECTORY]", 0, 1, 0, command_restore,
     "Add what the PFS has and the volume lacks, as stubs",
     "For the whole of a mounted volume, or below one of its directories. Returns once the "
     "files\nhave been read for their checksums. Run it again to go on after an interruption."},
    {"exempt", "[VOLUME]", 0, 1, NAMES_VOLUME, command_exempt,
     "List what a purge of the PFS must leave alone", "The hidden directory comes first.",
     exempt_options},
    {"throttle", "[RATE]", 0, 1, 0, command_throttle, "Show or set the rate of background copying",
     "RATE is per brick device, such as 200M, or unlimited. It holds on the volume's servers "
     "until\n"
     "spillwayd restarts or reloads; demotion-rate in spillway.conf is the lasting setting."},
    {"calibrate", "[VOLUME]", 0, 1, NAMES_VOLUME, command_calibrate,
     "Measure what demotion costs writes, and what reads cost",
     "Loads every brick and the PFS fully for about ten seconds, so run it on an idle volume.\nThe "
     "result is kept on each brick."},
    {"plan", "", 0, 0, FOR_USERS, command_plan, "Show how much load a buffer can take",
     "With --capacity, --write-max, --write-min and --demote-max, anyone can run it "
     "anywhere.\nOtherwise what is not given is the calibrated volume's.",
     plan_options},
    {"stage-in", "URI DEST", 2, 2, FOR_USERS | NO_VOLUME, command_stage_in,
     "Copy job input into a volume, and record its source",
     "URI may be a path, and a local directory is copied whole. Run it again to go on after an\n"
     "interruption. Returns once the files can be recovered, or warns. " ANY_USER,
     stage_in_options},
    {"source set", "PATH URI", 2, 2, FOR_USERS | NO_VOLUME, command_source_set,
     "Record the source of input that is already there",
     "A directory's files have their sources below URI. " ANY_OWNER, source_set_options},
    {"source show", "PATH...", 1, UINT_MAX, FOR_USERS | NO_VOLUME, command_source_show,
     "Show files' sources, and whether they can be recovered", ANY_USER},
    {"source scan", "JOBSCRIPT", 1, 1, FOR_USERS | NO_VOLUME, command_source_scan,
     "Find the staging commands in a job script",
     "Knows cp, scp, rsync, curl, wget, globus-url-copy and #DW stage_in. Runs none of the script.",
     source_scan_options},
    {"recover", "[PATH...]", 0, UINT_MAX, FOR_USERS, command_recover,
     "Check job input, and fetch what is lost of it",
     "Returns once all of it can be read, as a job's prolog needs. " ANY_USER, recover_options},
    {"protect", "PATH...", 1, UINT_MAX, FOR_USERS | NO_VOLUME, command_protect,
     "Show how many failures files survive, or set their class",
     "A directory's class holds for all below it. Anyone can look; the owner and root can change.",
     protect_options},
    {"scrub", "[PATH...]", 0, UINT_MAX, FOR_USERS, command_scrub,
     "Verify erasure-coded data, and repair it",
     "Fails if anything could not be repaired. Without a path it covers the volume, and needs "
     "root\non a server."},
    {"layout show", "PATH...", 1, UINT_MAX, FOR_USERS | NO_VOLUME, command_layout_show,
     "Draw how files are read, and list their replicas",
     "Gives each replica's predicted and measured gain. " ANY_USER},
    {"layout advise", "PATH...", 1, UINT_MAX, FOR_USERS | NO_VOLUME, command_layout_advise,
     "Say which partial replicas would pay", "Changes nothing. " ANY_USER},
    {"layout build", "PATH...", 1, UINT_MAX, FOR_USERS | NO_VOLUME, command_layout_build,
     "Build the advised replicas", "Returns once they exist. " ANY_USER},
    {"layout drop", "PATH...", 1, UINT_MAX, FOR_USERS | NO_VOLUME, command_layout_drop,
     "Remove files' replicas, and forget their reads", ANY_OWNER},
    {"staging ls", "[NAME]", 0, 1, FOR_USERS | NO_VOLUME, command_staging_ls, "List staged arrays",
     OF_GROUP},
    {"staging put", "NAME VERSION FILE", 3, 3, FOR_USERS | NO_VOLUME, command_staging_put,
     "Stage the array in an .npy file", OF_GROUP, staging_put_options},
    {"staging get", "NAME VERSION FILE", 3, 3, FOR_USERS | NO_VOLUME, command_staging_get,
     "Write a staged array to an .npy file",
     "VERSION may be latest, and FILE - for standard output. " OF_GROUP, staging_get_options},
    {"staging persist", "NAME VERSION", 2, 2, FOR_USERS | NO_VOLUME, command_staging_persist,
     "Make a version durable, and one .npy file in the volume",
     "Prints the file's path. " OF_GROUP},
    {"staging rm", "NAME [VERSION]", 1, 2, FOR_USERS | NO_VOLUME, command_staging_rm,
     "Delete a version, or a whole variable", OF_GROUP},
    {"staging set", "NAME", 1, 1, FOR_USERS | NO_VOLUME, command_staging_set,
     "Set a variable's retention or redundancy class", OF_GROUP, staging_set_options},
    {"staging status", "", 0, 0, FOR_USERS | NO_VOLUME, command_staging_status,
     "Show the staging nodes and their applications", ON_NODE},
    {"staging backup", "", 0, 0, FOR_USERS | NO_VOLUME, command_staging_backup,
     "Write all nodes' staged arrays to the volume", "Needs root. " ON_NODE},
    {"staging restore", "", 0, 0, FOR_USERS | NO_VOLUME, command_staging_restore,
     "Index all the staged arrays that the volume has", "Needs root. " ON_NODE},
    {"simulate", "SCENARIO", 1, 1, FOR_USERS | NO_VOLUME, command_simulate,
     "Run the policies on a simulated system",
     "Needs no volume. docs/simulator.md describes the file."},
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
        print("  %-15s %-17s %s\n", commands[i].name, commands[i].arguments, commands[i].summary);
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
        {!(command->traits & NO_VOLUME),
         {{"volume", 0, 0, G_OPTION_ARG_FILENAME, &call->volume,
           "The volume, if more than one has Spillway", "NAME"}}},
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
    return sw_config_load(&call->config, error);
}

static bool
execute(const struct command *command, struct invocation *call, GError **error)
{
    return ((command->traits & FOR_USERS) || become_admin(call, error)) &&
           command->run(call, error);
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

int
main(int argc, char **argv)
{
    int words =
        argc > 2 && g_strv_contains((const char *[]){"job", "layout", "source", "staging", NULL},
                                    argv[1])
            ? 2
            : 1;
    g_autofree char *name =
        argc > 1 ? g_strjoin(" ", argv[1], words > 1 ? argv[2] : NULL, NULL) : NULL;

    (void)setlocale(LC_CTYPE, "C.UTF-8");
    (void)signal(SIGPIPE, SIG_IGN);
    if (name && g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, argv[words])) {
        print_commands(g_print);
        return EXIT_SUCCESS;
    }
    if (name && strcmp(name, "--version") == 0) {
        g_print("spillway " PACKAGE_VERSION "\n");
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; name && i < SW_COUNT(commands); i++) {
        if (strcmp(commands[i].name, name) == 0)
            return run(&commands[i], argc - words, argv + words);
    }

    g_autofree char *shown = name ? sw_printable(name) : NULL;
    if (shown)
        g_printerr("spillway: there is no command \"%s\"\n", shown);
    print_commands(g_printerr);
    return SW_EXIT_USAGE;
}
