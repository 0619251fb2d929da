/*
 * Requests from `spillway` to spillwayd: one JSON object each way. The daemon on this server is
 * reached over its socket, so a single server needs no Redis; the others through a Redis list.
 * There, a request and its reply are signed with the sender's secret, and the request has an id and
 * a challenge from the daemon, so that it is carried out only once, and only while it is new.
 */
#ifndef SW_PROGRAM_RPC_H
#define SW_PROGRAM_RPC_H

#include "lib/common/brick.h"
#include "lib/common/json.h"
#include "lib/program/config.h"
#include "lib/program/secret.h"

#define SW_RPC_VERSION 1
#define SW_RPC_SOCKET SW_RUN_DIRECTORY "/daemon"
#define SW_RPC_MAX_BYTES (16 << 20)

/* The reply to a request that fails its checks. It is unsigned, so it only prompts a retry. */
#define SW_RPC_REFUSED "1 refused"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* Returns the reply. A reply with an "error" member becomes the error. */
json_t *sw_rpc_call(const struct sw_config *config, const char *server_id, json_t *request,
                    GError **error);

/*
 * For a daemon that is not there, but may just have been started: pauses, and returns whether to
 * try again. A process waits for three seconds in all.
 */
bool sw_await_daemon_start(void);

/* The socket transport. A message ends where the sender shuts its side down. */
int sw_rpc_send(int fd, const json_t *message);
json_t *sw_rpc_receive(int fd);

json_t *sw_json_device(const struct sw_device *device);
struct sw_device sw_device_from_json(const json_t *object);

/* A JSON string from any bytes, by way of sw_printable. */
json_t *sw_json_printable(const char *text);

#endif
