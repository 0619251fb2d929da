/* Queries to the encoder of a file's brick, through the mount. */
#ifndef SW_CLI_RESILIENCE_QUERIES_H
#define SW_CLI_RESILIENCE_QUERIES_H

#include "cli/cli.h"

json_t *resilience_query(const char *path, const char *query, GError **error);

/* Asks about all of a file's chunks, page by page. Sums the counts, and keeps the least margins. */
json_t *resilience_query_chunks(const char *path, const char *verb, GError **error);

#endif
