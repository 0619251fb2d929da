/*
 * What commands ask of a whole burst buffer. Root on a server or head node asks the daemons itself.
 * For everyone else, one daemon does that, and they get only their own part.
 */
#ifndef SW_CLI_BUFFER_REQUESTS_H
#define SW_CLI_BUFFER_REQUESTS_H

#include "cli/cli.h"
#include "cli/volume.h"
#include "lib/program/mount_table.h"

/* It has one of the two pointers. */
typedef struct buffer {
    const struct invocation *call;
    struct volume *volume;
    struct mounted_path *mount;
} buffer_t;

/* Whether the caller is root, on a host that can reach the servers. */
bool buffer_is_reachable(void);

/* The structure starts as zeros. Without a name, there must be only one burst buffer. */
bool buffer_open(struct buffer *buffer, struct invocation *call, const char *name, GError **error);
void buffer_clear(struct buffer *buffer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(buffer_t, buffer_clear)

/*
 * Takes the request's reference. Its "op" is one of:
 *
 *   status                  "all_features" -> as `spillway status --json`
 *   activity, undrained     -> "bricks", "replicas", and "problem" if a brick is missing
 *   drain, evict, release   "paths" -> "files", "open_files", "open_file"
 */
json_t *buffer_ask(const struct buffer *buffer, json_t *request, GError **error);

#endif
