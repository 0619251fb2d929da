/* The one table of commands, from which parsing, help, the manual page and completion come. */
#ifndef SW_CLI_COMMANDS_H
#define SW_CLI_COMMANDS_H

#include "cli/cli.h"

#define YES_HELP "Do not ask before the restart"

enum trait {
    FOR_USERS = 1,    /* needs neither root nor the configuration */
    NAMES_VOLUME = 2, /* its argument is a volume */
    RESTARTS = 4,     /* takes --yes */
    NO_VOLUME = 8,    /* does not take --volume */
    CHECKS_ROOT = 16, /* with FOR_USERS: its daemon refuses all but root */
};

struct command {
    const char *name;
    const char *arguments;
    unsigned min_arguments;
    unsigned max_arguments;
    unsigned traits;
    command_function *run;
    const char *summary;
    const char *details;
    const struct option_row *options;
    const struct option_row *(*make_options)(void); /* for options that come from the features */
};

/* Ends with a NULL name. */
extern const struct command commands[];

static inline const struct option_row *
command_options(const struct command *command)
{
    return command->make_options ? command->make_options() : command->options;
}

static inline bool
command_needs_root(const struct command *command)
{
    return (command->traits & (FOR_USERS | CHECKS_ROOT)) != FOR_USERS;
}

/* argv[0] is the command's last word. The invocation starts as zeros, and must be cleared. */
bool invocation_parse(const struct command *command, int argc, char **argv, struct invocation *call,
                      GError **error);
void invocation_clear(struct invocation *call);

#endif
