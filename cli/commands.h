/* The one table of commands, from which parsing, help, the manual page and completion come. */
#ifndef SW_CLI_COMMANDS_H
#define SW_CLI_COMMANDS_H

#include "cli/cli.h"

enum trait {
    FOR_USERS = 1,    /* needs neither root nor the configuration */
    NAMES_VOLUME = 2, /* its argument is a volume */
    RESTARTS = 4,     /* takes --yes */
    NO_VOLUME = 8,    /* does not take --volume */
};

struct command {
    const char *name;
    const char *arguments;
    unsigned least;
    unsigned most;
    unsigned traits;
    command_function *run;
    const char *summary;
    const char *details;
    const struct option_row *options;
};

/* Ends with a NULL name. */
extern const struct command commands[];

#endif
