/* Accepts connections on a listening socket, and serves each on a thread of its own. */
#ifndef SW_COMMON_SERVER_H
#define SW_COMMON_SERVER_H

struct sw_service {
    const char *thread_name;
    unsigned max_connections; /* further clients wait until one ends */

    /* The server closes the descriptor once this returns. */
    void (*serve)(int fd, void *context);
    void *context;
};

struct sw_server;

/* Takes over the socket, even if it fails. A negative one is an error that is passed on. */
int sw_server_start(int listen_fd, struct sw_service service, struct sw_server **server);

/* Shuts all connections down and waits for their threads. Takes NULL too. */
void sw_server_stop(struct sw_server *server);

#endif
