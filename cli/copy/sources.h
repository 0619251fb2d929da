/* What the source of a copy stands for. */
#ifndef SW_CLI_COPY_SOURCES_H
#define SW_CLI_COPY_SOURCES_H

#include "lib/program/error.h"

#define SOURCES_NO_MATCH "nothing matches " /* begins the error */

/* Whether it is a path with wildcards, and no file has that very name. */
bool sources_is_pattern(const char *source);

/* The absolute paths that a pattern matches. It is an error if none does, or two have one name. */
char **sources_expand(const char *pattern, GError **error);

/* The name that a path or a URI gets inside a directory: decoded, and without a query. */
char *sources_name(const char *source, GError **error);

#endif
