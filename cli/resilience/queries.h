/* Questions to the coder of a file's brick, through the mount. */
#ifndef SW_CLI_RESILIENCE_QUERIES_H
#define SW_CLI_RESILIENCE_QUERIES_H

#include "cli/cli.h"

json_t *inquire(const char *path, const char *question, GError **error);

/* Asks about all of a file's chunks, and adds up the answers; of margins it keeps the least. */
json_t *inquire_of_chunks(const char *path, const char *verb, GError **error);

#endif
