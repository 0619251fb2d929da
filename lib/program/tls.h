/*
 * TLS for Redis. Before version 1.0, hiredis can only read and write a plain socket, so it gets
 * one, and a thread relays between that and OpenSSL until either side closes.
 */
#ifndef SW_PROGRAM_TLS_H
#define SW_PROGRAM_TLS_H

#include "lib/program/config.h"

/*
 * Takes a blocking socket that is connected to `host`, shakes hands within the socket's timeouts,
 * and verifies the server. Returns the plain socket, or -1. SIGPIPE must be ignored.
 */
int sw_tls_wrap(int server_fd, const struct sw_config *config, const char *host, GError **error);

#endif
