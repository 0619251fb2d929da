#include "xlators/buffer/tier/lease/listener.h"

#include "lib/common/ipc.h"

#include <netdb.h>

/* glusterd's default range for bricks, which a site's firewall has open. */
#define FIRST_PORT 49152
#define LAST_PORT 60999

_Static_assert(offsetof(struct sockaddr_in, sin_port) == offsetof(struct sockaddr_in6, sin6_port),
               "either family's port can be set through the other");

static int
resolve(const char *host, const char *port, struct addrinfo hints, union sw_lease_address *address)
{
    struct addrinfo *found;

    if (getaddrinfo(host, port, &hints, &found) != 0)
        return -EADDRNOTAVAIL;
    memcpy(address, found->ai_addr, sw_min(found->ai_addrlen, sizeof(*address)));
    freeaddrinfo(found);
    return 0;
}

static const char *
option_text(dict_t *options, char *name, const char *unset)
{
    char *text;

    return dict_get_str(options, name, &text) == 0 ? text : unset;
}

int
tier_listener_open(struct tier_listener *listener, xlator_t *this)
{
    dict_t *options = ((xlator_t *)this->graph->first)->options;
    const char *host = option_text(options, "transport.socket.bind-address", NULL);
    const char *family = option_text(options, "transport.address-family", "inet");
    union sw_lease_address address = {0};

    listener->is_wildcard = !host;
    listener->needs_tls = dict_get_str_boolean(options, "transport.socket.ssl-enabled", false) != 0;

    int rc =
        resolve(host, "0",
                (struct addrinfo){AI_PASSIVE, strcasecmp(family, "inet6") == 0 ? AF_INET6 : AF_INET,
                                  SOCK_STREAM},
                &address);
    int fd = rc < 0 ? rc : -EADDRINUSE;
    for (uint16_t port = FIRST_PORT; fd == -EADDRINUSE && port <= LAST_PORT; port++) {
        address.v4.sin_port = htons(port);
        fd = sw_ipc_listen_tcp(&address.any, sizeof(address));
    }
    if (fd >= 0)
        listener->address = address;
    return fd;
}

/* The client is named as ADDRESS:PORT. Connecting a datagram socket only looks up the route. */
static int
find_route(const call_frame_t *frame, union sw_lease_address *own, union sw_lease_address *peer)
{
    char host[sizeof(frame->root->identifier) + 1] = "";

    memcpy(host, frame->root->identifier, sizeof(frame->root->identifier));
    char *port = strrchr(host, ':');
    if (!port)
        return -EADDRNOTAVAIL;
    *port++ = '\0';

    int rc = resolve(host, port, (struct addrinfo){AI_NUMERICHOST | AI_NUMERICSERV}, peer);
    SW_AUTO_FD fd =
        rc < 0 ? rc : sw_check(socket(peer->any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    rc = fd < 0 ? fd : sw_check(connect(fd, &peer->any, sizeof(*peer)));
    return rc < 0 ? rc : sw_check(getsockname(fd, &own->any, &(socklen_t){sizeof(*own)}));
}

union sw_lease_address
tier_listener_address_for(const struct tier_listener *listener, const call_frame_t *frame)
{
    union sw_lease_address own = {0};

    if (!listener->is_wildcard || listener->address.any.sa_family == AF_UNSPEC)
        return listener->address;
    if (find_route(frame, &own, &(union sw_lease_address){0}) == 0)
        own.v4.sin_port = listener->address.v4.sin_port;
    return own;
}

/* The route to one of this host's own addresses starts at that address. */
bool
tier_listener_is_from_elsewhere(const call_frame_t *frame)
{
    union sw_lease_address own = {0};
    union sw_lease_address peer = {0};

    if (find_route(frame, &own, &peer) < 0)
        return false;
    return own.any.sa_family == AF_INET
               ? own.v4.sin_addr.s_addr != peer.v4.sin_addr.s_addr
               : !IN6_ARE_ADDR_EQUAL(&own.v6.sin6_addr, &peer.v6.sin6_addr);
}
