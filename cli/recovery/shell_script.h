/*
 * The simple commands of a shell script, found without running any of it. Plain variables and cd
 * are followed. A word that depends on anything else is marked as unknown, and never guessed.
 */
#ifndef SW_CLI_RECOVERY_SHELL_SCRIPT_H
#define SW_CLI_RECOVERY_SHELL_SCRIPT_H

#include "lib/program/error.h"

#define SHELL_SCRIPT_MAX_BYTES (1 << 20)
#define SHELL_UNKNOWN "\x01" /* in a word, for text that only running the script would give */

struct shell_command {
    unsigned line;
    char **words;          /* expanded, and without redirections. A #DW line is a command too */
    const char *output;    /* the target of >, or NULL */
    const char *directory; /* the working directory, or an unknown word */
};

typedef void shell_visitor(const struct shell_command *command, void *context);

/* Returns 0, or the line at which it had to stop, as at an unclosed quotation. Lines end in LF. */
unsigned shell_script_read(const char *script, char **environment, const char *directory,
                           shell_visitor *visit, void *context);

/* Whether a list such as "if then else" has that word. */
bool shell_word_in(const char *word, const char *list);

#endif
