/* Asking the daemon on each of a volume's servers. */
#ifndef SW_CLI_CLUSTER_H
#define SW_CLI_CLUSTER_H

#include "cli/cli.h"
#include "cli/volume.h"

/* One brick for each server, to stand for it. The array borrows them. */
GPtrArray *cluster_servers(const struct volume *volume);

/* Adds the volume to the request, and the server to an error. */
json_t *cluster_ask(const struct invocation *call, const struct volume *volume,
                    const struct volume_brick *server, json_t *request, GError **error);

/* Asks every server, even after one has failed. Takes the request's reference. */
bool cluster_tell(const struct invocation *call, const struct volume *volume, json_t *request,
                  GError **error);

/*
 * Appends to `found` what the reply says of each of the server's bricks, with its host. Fails if
 * it leaves one out: that brick is down, and an answer without it would be wrong.
 */
bool cluster_collect(const struct volume *volume, const struct volume_brick *server,
                     const json_t *reply, json_t *found, GError **error);

/* One object for each brick that answers; the error is about the first that does not. Takes the
 * request's reference. */
json_t *cluster_report(const struct invocation *call, const struct volume *volume, json_t *request,
                       GError **error);

char *cluster_brick_name(const json_t *brick); /* HOST:PATH; the caller frees it */
bool cluster_all_say(const json_t *bricks, const char *key);
uint64_t cluster_sum(const json_t *bricks, const char *key);
uint64_t cluster_most(const json_t *bricks, const char *key);

/* The burst buffer's part of the status. */
json_t *cluster_status(const struct invocation *call, const struct volume *volume);

#endif
