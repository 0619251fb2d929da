/* Asking spillwayd through a mount, which any user can do on any client. */
#ifndef SW_CLI_QUERY_H
#define SW_CLI_QUERY_H

#include "lib/program/rpc.h"

/* The daemon of the brick that has the path answers. A refusal becomes the error. */
json_t *ask(const char *path, const char *question, GError **error);

/* The same, of whichever translator has the prefix. */
json_t *ask_feature(const char *path, const char *prefix, const char *feature, const char *question,
                    GError **error);

#endif
