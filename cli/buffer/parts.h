/* A file's parts, which the bricks keep and recall separately: its stripes, or else itself. */
#ifndef SW_CLI_BUFFER_PARTS_H
#define SW_CLI_BUFFER_PARTS_H

#include "cli/buffer/stripes.h"
#include "cli/cli.h"

/* The regular files at and below the arguments, provided that all are the caller's. */
GPtrArray *parts_list_own_files(const struct invocation *call, GError **error);

/* A struct stripe for each brick, with the bytes of all the file's parts there. */
GArray *parts_list_shares(const char *path);

json_t *parts_query(const char *path, const struct stripe *part, const char *question,
                    GError **error);

/* Has the bricks recall the files in this order, and waits for each. */
bool parts_recall(const GPtrArray *files, GError **error);

bool parts_have_stub(const char *path);

#endif
