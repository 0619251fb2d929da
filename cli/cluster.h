/* Asking the daemon on each of a volume's servers. */
#ifndef SW_CLI_CLUSTER_H
#define SW_CLI_CLUSTER_H

#include "cli/cli.h"
#include "cli/volume.h"

/* The first brick of each server, which has that server's host and id. The array borrows them. */
GPtrArray *cluster_servers(const struct volume *volume);

/* Adds the volume's name to the request, and the server's to an error. */
json_t *cluster_ask(const struct invocation *call, const struct volume *volume,
                    const struct volume_brick *server, json_t *request, GError **error);

/* Calls the function for each element, in many threads, and waits for all. */
void cluster_in_parallel(GArray *elements, GFunc function, gpointer context);

struct cluster_answer {
    const struct volume_brick *server;
    json_t *request;
    json_t *reply; /* or NULL, and then there is an error */
    GError *error;
};

/* Asks all servers at once. The request may be an array, with one for each of cluster_servers. */
GArray *cluster_ask_all(const struct invocation *call, const struct volume *volume,
                        const json_t *request);

/* Returns whether there is a reply. Otherwise it gives its error, unless `error` has one already.
 */
bool cluster_has_replied(const struct cluster_answer *answer, GError **error);

/* Asks every server, even after one has failed. Takes the request's reference. */
bool cluster_tell(const struct invocation *call, const struct volume *volume, json_t *request,
                  GError **error);

/* Sends the request once for each brick, with its path, until one fails. Takes the reference. */
bool cluster_tell_bricks(const struct invocation *call, const struct volume *volume,
                         json_t *request, GError **error);

/*
 * Appends to `found` what the reply says of each of the server's bricks, with its host. Fails if
 * it leaves one out: that brick is down, and an answer without it would be wrong.
 */
bool cluster_collect(const struct volume *volume, const struct volume_brick *server,
                     const json_t *reply, json_t *found, GError **error);

/*
 * Returns a report for each brick that answers; the error is about the first that does not. Takes
 * the request's reference.
 */
json_t *cluster_report(const struct invocation *call, const struct volume *volume, json_t *request,
                       GError **error);

/* These work on the bricks' reports. */
char *cluster_brick_name(const json_t *brick); /* HOST:PATH; the caller frees it */
bool cluster_all_true(const json_t *bricks, const char *key);
uint64_t cluster_sum(const json_t *bricks, const char *key);
uint64_t cluster_max(const json_t *bricks, const char *key);

/* The first that has the member, and unless `text` is NULL, has that text in it; or NULL. */
json_t *cluster_find(const json_t *bricks, const char *key, const char *text);

#endif
