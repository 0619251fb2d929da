/* A command line, parsed by its row of the command table. */
#include "cli/commands.h"
#include "cli/gluster.h"
#include "lib/common/io.h"

#include <unistd.h>

static GOptionContext *
new_option_context(const struct command *command, struct invocation *call)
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
    g_autofree char *summary =
        g_strconcat(command->summary, ".\n", command->details,
                    command_needs_root(command) ? "\nNeeds root." : NULL, NULL);

    g_option_context_set_summary(context, summary);
    for (size_t i = 0; i < SW_COUNT(options); i++) {
        if (options[i].applies)
            g_option_context_add_main_entries(context, options[i].entry, NULL);
    }
    call->options = command_options(command);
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

bool
invocation_parse(const struct command *command, int argc, char **argv, struct invocation *call,
                 GError **error)
{
    g_autoptr(GOptionContext) context = new_option_context(command, call);

    if (!g_option_context_parse(context, &argc, &argv, error))
        return false;
    if (!call->arguments)
        call->arguments = g_new0(char *, 1);

    unsigned count = g_strv_length(call->arguments);
    if (count < command->min_arguments || count > command->max_arguments)
        return sw_fail(error, "the arguments are %s",
                       command->max_arguments ? command->arguments : "options only");
    if ((command->traits & NAMES_VOLUME) && count == 1) {
        if (call->volume)
            return sw_fail(error, "the volume is named twice");
        call->volume = g_strdup(call->arguments[0]);
    }
    return true;
}

void
invocation_clear(struct invocation *call)
{
    g_strfreev(call->arguments);
    g_free(call->volume);
    for (size_t i = 0; i < MAX_OPTIONS; i++)
        g_strfreev(call->values[i]);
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
            !sw_key_file_set(key, settings, option_text(call, key->name), error)) {
            g_prefix_error(error, "--");
            return false;
        }
    }
    return true;
}

bool
require_admin(struct invocation *call, GError **error)
{
    if (geteuid() != 0)
        return sw_fail(error, "only root can do this, on one of the volume's servers");
    if (!sw_config_load(&call->config, error))
        return false;
    gluster_use_server(call->config.gluster_server);
    return true;
}
