/* The transfers that a job script's staging commands would make. */
#ifndef SW_CLI_RECOVERY_TRANSFERS_H
#define SW_CLI_RECOVERY_TRANSFERS_H

#include "cli/recovery/shell_script.h"

struct transfer {
    unsigned line;
    char *uri;         /* these two are NULL if there is a problem */
    char *destination; /* of the file, or of the tree's root */
    char *problem;
    bool is_contested; /* another transfer has the same destination, and a different source */
};

/* An array of struct transfer. The file system is used only for directories and patterns. */
GArray *transfers_find(const char *name, const char *text, size_t length, char **environment,
                       const char *directory, GError **error);

#endif
