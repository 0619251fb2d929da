/* The translators' sockets: SOCK_SEQPACKET, inside the brick, where only root can reach them. */
#ifndef SW_COMMON_BRICK_SOCKET_H
#define SW_COMMON_BRICK_SOCKET_H

#include "lib/common/ipc.h"

/* Both return a socket. */
int sw_brick_listen(const char *brick, const char *name);
int sw_brick_connect(const char *brick, const char *name);

#endif
