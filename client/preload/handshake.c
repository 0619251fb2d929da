#include "client/preload/handshake.h"

#include "client/preload/gather.h"
#include "client/preload/ring.h"
#include "client/preload/window.h"
#include "lib/common/mapping.h"

#include <dlfcn.h>
#include <poll.h>
#include <string.h>
#include <sys/xattr.h>

#define REPLY_NS (5 * SW_SECOND_NS)
#define CONNECT_NS (3 * SW_SECOND_NS)

/* A firewall that drops one connection will drop those to the other bricks too. */
#define UNREACHABLE_NS (300 * SW_SECOND_NS)

#define MAX_NAME_BYTES                                                                             \
    (64 + SW_LEASE_MAX_REPLICAS * sizeof((struct sw_lease_ticket){0}.socket_name))

static int
read_ticket(int fd, const char *name, struct sw_lease_ticket *ticket)
{
    int rc = sw_check((int)fgetxattr(fd, name, ticket, sizeof(*ticket)));

    if (rc < 0)
        return rc;
    return rc == sizeof(*ticket) && ticket->version == SW_LEASE_PROTOCOL_VERSION &&
                   ticket->replica_count <= SW_LEASE_MAX_REPLICAS &&
                   ticket->socket_name[0] == '@' &&
                   memchr(ticket->socket_name, '\0', sizeof(ticket->socket_name))
               ? 0
               : -EOPNOTSUPP;
}

/* Any user can listen at an abstract name, on a host where the brick does not. */
static int
connect_locally(const struct sw_lease_ticket *ticket)
{
    SW_AUTO_FD fd = sw_ipc_connect(ticket->socket_name, SOCK_STREAM | SOCK_NONBLOCK);
    struct ucred peer;

    return fd >= 0 && sw_ipc_peer(fd, &peer) == 0 && peer.uid == 0 ? sw_steal(&fd) : -EREMOTE;
}

/* A connection that is refused fails at its first use. */
static int
connect_by_tcp(const union sw_lease_address *address)
{
    static _Atomic uint64_t unreachable_until_ns;

    if (address->any.sa_family == AF_UNSPEC || sw_now_ns() < unreachable_until_ns)
        return -EHOSTUNREACH;

    SW_AUTO_FD fd =
        sw_check(socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    int rc = fd < 0 ? fd : sw_check(connect(fd, &address->any, sizeof(*address)));
    if (rc == -EINPROGRESS)
        rc = sw_ipc_wait(fd, POLLOUT, sw_now_ns() + CONNECT_NS);
    if (rc == -ETIMEDOUT)
        unreachable_until_ns = sw_now_ns() + UNREACHABLE_NS;
    if (rc < 0)
        return rc;
    sw_connection_tune_tcp(fd);
    return sw_steal(&fd);
}

/* The module is installed beside this library. */
static const struct sw_tls_ops *
load_tls(void)
{
    static const struct sw_tls_ops *_Atomic ops;
    char path[PATH_MAX];
    Dl_info own;

    if (!ops && dladdr((void *)&ops, &own) && strchr(own.dli_fname, '/') &&
        sw_format(path, sizeof(path), "%.*s/" SW_TLS_MODULE,
                  (int)(strrchr(own.dli_fname, '/') - own.dli_fname), own.dli_fname) >= 0) {
        void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);

        ops = module ? dlsym(module, "sw_tls_ops") : NULL;
    }
    return ops;
}

static int
greet(struct lease *lease, const struct sw_lease_ticket *ticket, bool uses_tls)
{
    struct sw_lease_hello hello = {SW_LEASE_PROTOCOL_VERSION, ticket->id};
    uint8_t answer[sizeof(ticket->secrets.answer)];
    int rc = uses_tls && !load_tls()
                 ? -ELIBACC
                 : sw_connection_send(&lease->connection, SW_IPC_BYTES(&hello, sizeof(hello)));

    if (rc == 0 && uses_tls)
        rc = sw_connection_start_tls(&lease->connection, load_tls(), ticket->secrets.key, false);
    rc = rc < 0 ? rc : sw_connection_receive(&lease->connection, answer, sizeof(answer));
    return rc < 0 ? rc : memcmp(answer, ticket->secrets.answer, sizeof(answer)) == 0 ? 0 : -EACCES;
}

static int
map_memory(struct lease *lease, struct sw_lease_acceptance *acceptance)
{
    SW_AUTO_FD fd = -1;
    int rc = sw_ipc_receive(lease->socket.number, acceptance, sizeof(*acceptance), &fd,
                            sw_now_ns() + REPLY_NS);

    if (rc < 0 || fd < 0 || !(lease->memory = sw_shared_memory_map(fd, sizeof(*lease->memory))))
        return -EACCES;
    lease->page = &lease->memory->page;
    return 0;
}

/* The seek fails, and so leaves the position alone. */
static int
prove_descriptor(struct lease *lease, bool is_local, bool wants_ring)
{
    struct sw_lease_terms terms = {lease->writes, wants_ring ? ring_create(lease) : -1};
    struct sw_lease_acceptance acceptance = {0};

    (void)lseek(lease->fd, (off_t)lease->secret_offset, SEEK_DATA);
    int rc = sw_connection_send(&lease->connection, SW_IPC_BYTES(&terms, sizeof(terms)));
    if (rc == 0)
        rc = is_local ? map_memory(lease, &acceptance)
                      : sw_connection_receive(&lease->connection, &acceptance, sizeof(acceptance));
    if (!acceptance.has_ring)
        own_fd_close(&lease->ring_fd);
    return rc < 0 || acceptance.error < 0 ? -EACCES : 0;
}

static int
open_lease(struct lease *lease, const struct sw_lease_ticket *ticket, bool must_be_local)
{
    bool writes_replica = lease->writes && ticket->replica_count > 1;
    int socket = must_be_local && writes_replica ? -EREMOTE : connect_locally(ticket);
    bool is_local = socket >= 0;

    if (!is_local && !must_be_local) {
        lease->may_open_window = !ticket->needs_tls && window_prepare();
        socket = connect_by_tcp(&ticket->address);
    }
    int rc = own_fd_take(&lease->socket, socket);
    uint64_t patience_ns = lease->patience_ns;

    lease->connection.socket = lease->socket.number;
    lease->secret_offset = ticket->secrets.offset;
    lease->patience_ns = REPLY_NS;
    rc = rc < 0 ? rc : greet(lease, ticket, !is_local && ticket->needs_tls);
    rc = rc < 0 ? rc : prove_descriptor(lease, is_local, is_local && !writes_replica);
    lease->patience_ns = patience_ns;
    return rc;
}

/* One replica's failure says nothing of the mount. */
static int
open_other_replicas(struct lease *lease, char name[MAX_NAME_BYTES], struct sw_lease_ticket ticket)
{
    unsigned count = ticket.replica_count;

    while (lease->other_replicas + 1 < count) {
        struct lease *replica = lease + ++lease->other_replicas;
        size_t length = strlen(name);

        lease_init(replica, &(struct transfer){lease->fd, true}, lease->file);
        memcpy(name + length, ticket.socket_name, sizeof(ticket.socket_name));
        if (read_ticket(lease->fd, name, &ticket) < 0 || ticket.replica_count != count ||
            open_lease(replica, &ticket, false) < 0)
            return -EHOSTDOWN;
    }
    return 0;
}

/* The seek also lets the mount close the stripe's file. */
static void
release(struct lease *replica, bool is_on_stripe)
{
    if (is_on_stripe && replica->secret_offset && is_open_on(replica->fd, replica->file))
        (void)lseek(replica->fd, (off_t)replica->secret_offset, SEEK_DATA);
    lease_release(replica);
}

int
handshake_open(struct lease lease[SW_LEASE_MAX_REPLICAS], bool must_be_local)
{
    struct sw_lease_ticket ticket = {0};
    char name[MAX_NAME_BYTES] = SW_LEASE_XATTR;

    if (lease->stripe > 0)
        (void)sw_format(name, sizeof(name), SW_LEASE_STRIPE_XATTR, lease->stripe);

    int rc = read_ticket(lease->fd, name, &ticket);
    lease->stripe_bytes = ticket.stripe_bytes;
    lease->is_striped = ticket.is_striped;
    rc = rc < 0 ? rc : open_lease(lease, &ticket, must_be_local);
    rc = rc < 0 || !lease->writes ? rc : open_other_replicas(lease, name, ticket);
    FOR_EACH_REPLICA (replica, lease) {
        if (rc < 0)
            release(replica, lease->stripe > 0);
    }
    return rc;
}

void
handshake_close(struct lease *lease)
{
    struct sw_lease_reply reply;
    struct statx status;

    gather_settle(lease);
    if (lease->stripe > 0) {
        FOR_EACH_REPLICA (replica, lease) {
            if (lease_is_replicated(lease) &&
                lease_check(replica)) /* it must have seen the AGREE */
                (void)lease_ask(replica, (struct sw_lease_request){SW_LEASE_VERIFY}, &reply);
            release(replica, true);
        }
        return;
    }

    bool has_size =
        lease->writes && is_open_on(lease->fd, lease->file) && get_status(lease->fd, &status);
    FOR_EACH_REPLICA (replica, lease) {
        if (has_size && lease_check(replica))
            (void)lease_ask(replica, (struct sw_lease_request){SW_LEASE_CLOSE}, &reply);
        lease_release(replica);
    }
}
