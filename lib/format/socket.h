/* The translators' sockets: SOCK_SEQPACKET, inside the brick, where only root can reach them. */
#ifndef SW_SOCKET_H
#define SW_SOCKET_H

#include <sys/types.h>

/* Both return a socket. */
int sw_socket_listen(const char *brick, const char *name);
int sw_socket_connect(const char *brick, const char *name);

/* Returns the length of the reply, or -ENOTCONN. */
ssize_t sw_socket_call(int fd, const void *request, size_t length, void *reply, size_t size);

/* At any path, in place of whatever is there. The type is as for socket(). */
int sw_socket_listen_at(const char *path, int type);

#endif
