/*
 * Messages between processes, over connected sockets of any type. A peer that has gone is
 * -ENOTCONN. Deadlines are on the clock of sw_now_ns, and passing one is -ETIMEDOUT.
 */
#ifndef SW_COMMON_IPC_H
#define SW_COMMON_IPC_H

#include <stdint.h>
#include <sys/socket.h>
#include <sys/uio.h>

#define SW_NO_DEADLINE UINT64_MAX

/* A header, and a payload that may be empty. */
struct sw_ipc_message {
    struct iovec parts[2];
    const int *passed_fd; /* a descriptor to send along, or NULL */
};

#define SW_IPC_MESSAGE(header, header_bytes, payload, payload_bytes)                               \
    ((struct sw_ipc_message){                                                                      \
        {{(void *)(header), header_bytes}, {(void *)(payload), payload_bytes}}})
#define SW_IPC_BYTES(bytes, length) SW_IPC_MESSAGE(bytes, length, NULL, 0)

/*
 * Both return a Unix socket of that type. Listening replaces whatever is at the path. A path that
 * begins with @ is a name in the abstract namespace.
 */
int sw_ipc_listen(const char *path, int type);
int sw_ipc_connect(const char *path, int type);

/* Who is at the other end of a Unix socket. */
int sw_ipc_peer(int fd, struct ucred *peer);

int sw_ipc_send(int fd, struct sw_ipc_message message, uint64_t deadline_ns);

/* From a stream: exactly that many bytes, and unless passed_fd is NULL, a descriptor or -1. */
int sw_ipc_receive(int fd, void *buffer, size_t length, int *passed_fd, uint64_t deadline_ns);

/* One packet, or as much of a stream as has arrived. Returns its length. */
ssize_t sw_ipc_receive_packet(int fd, struct sw_ipc_message into, uint64_t deadline_ns);

/* Sends a packet, and waits for the one that answers it. */
ssize_t sw_ipc_call(int fd, struct sw_ipc_message request, struct sw_ipc_message reply);

/* Waits until poll() reports one of the events. */
int sw_ipc_wait(int fd, short events, uint64_t deadline_ns);

/* Returns a socket. The port may still have connections of a process that has ended. */
int sw_ipc_listen_tcp(const struct sockaddr *address, socklen_t length);

#endif
