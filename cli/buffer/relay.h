/* The user's side of lib/buffer/relay_protocol.h. */
#ifndef SW_CLI_BUFFER_RELAY_H
#define SW_CLI_BUFFER_RELAY_H

#include "cli/cli.h"

/* Shows the progress that comes before the reply. */
json_t *relay_call(const struct invocation *call, const char *mount, const json_t *request,
                   GError **error);

#endif
