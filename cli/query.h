/* Asking spillwayd through a mount, which any user can do on any client. */
#ifndef SW_CLI_QUERY_H
#define SW_CLI_QUERY_H

#include "lib/program/rpc.h"

/* Asks the daemon of the brick that has the path. An "error" in its answer becomes the error. */
json_t *query_tier(const char *path, const char *question, GError **error);

/* The same, through the translator that has that attribute prefix. `feature` is for messages. */
json_t *query_feature(const char *path, const char *prefix, const char *feature,
                      const char *question, GError **error);

#endif
