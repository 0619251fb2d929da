/*
 * Each server has a random secret, in a file of glusterd's directory that only root can read, and
 * glusterd copies that file to the other servers. Only the server that it is named after changes a
 * file, so servers need not agree on anything. See docs/guide/security.md.
 *
 * A volume's own password would not do: glusterd gives it to any client, in a brick's volfile.
 */
#ifndef SW_PROGRAM_SECRET_H
#define SW_PROGRAM_SECRET_H

#include "lib/common/brick.h"
#include "lib/program/error.h"

#define SW_SECRET_BYTES 32
#define SW_SECRET_PREFIX "spillway-" /* of a file's name; then come the server's UUID and this: */
#define SW_SECRET_SUFFIX ".secret"
#define SW_SECRET_ADVICE                                                                           \
    "If this is not one of the servers, copy one of their files " SW_GLUSTERD_DIRECTORY            \
    "/" SW_SECRET_PREFIX "*" SW_SECRET_SUFFIX " here, and set secret-file in spillway.conf"

struct sw_secret {
    struct sw_gfid server;
    unsigned char bytes[SW_SECRET_BYTES];
};

/* This server's glusterd UUID, which the caller frees; or NULL. */
char *sw_server_id(void);

bool sw_secret_parse(const char *text, struct sw_secret *secret);

/* Refuses a file that others than its owner have access to. */
bool sw_secret_read(const char *path, struct sw_secret *secret, GError **error);

/* Reads any server's secret, from glusterd's directory. */
bool sw_secret_of(struct sw_gfid server, struct sw_secret *secret, GError **error);

/* Reads this server's secret, and makes one if there is none. */
bool sw_secret_own(struct sw_secret *secret, GError **error);

/* Has glusterd copy this server's secret to all the peers that are connected. */
bool sw_secret_send(const struct sw_secret *own, GError **error);

#endif
