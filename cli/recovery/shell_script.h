/* The simple commands of a shell script, read without running any of it. */
#ifndef SW_CLI_RECOVERY_SHELL_SCRIPT_H
#define SW_CLI_RECOVERY_SHELL_SCRIPT_H

#include "lib/program/error.h"

#define SCRIPT_MAX_BYTES (1 << 20)

/* Stands in a word for what only running the script would tell. */
#define SCRIPT_UNKNOWN "\x01"

struct script_command {
    unsigned line;
    char **words;          /* expanded, and without assignments; a #DW line is a command too */
    const char *output;    /* where > sends it, or NULL */
    const char *directory; /* as the script's cd commands leave it */
};

typedef void script_visitor(const struct script_command *command, void *context);

/* Variables that the script does not set are looked up in `environment`. Its lines end in LF. */
void script_read(const char *text, char **environment, const char *directory, script_visitor *visit,
                 void *context);

#endif
