#include "xlators/buffer/tier/lease/server.h"

#include "lib/common/mapping.h"
#include "lib/recovery/protocol.h"
#include "xlators/buffer/tier/lease/lease.h"
#include "xlators/buffer/tier/lease/listener.h"
#include "xlators/buffer/tier/lease/replica.h"
#include "xlators/buffer/tier/lease/session.h"
#include "xlators/common/stripe_messages.h"
#include "xlators/offload/held_call.h"

#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/xattr.h>

#define MAX_LEASES 1024
#define HANDSHAKE_NS (5 * SW_SECOND_NS)

struct tier_lease_server {
    uint8_t key[32]; /* of this run of the brick, so that no ticket has to be remembered */
    char socket_name[sizeof((struct sw_lease_ticket){0}.socket_name)];
    struct tier_listener listener;
    struct sw_server *local;
    struct sw_server *remote;
    _Atomic unsigned connections;

    pthread_mutex_t lock; /* guards the list. A file's mutex is taken inside it */
    struct list_head unproved;

    pthread_mutex_t launcher_lock;
    int launcher;
};

static int
derive_secrets(const struct tier_lease_server *server, uint64_t id,
               struct sw_lease_secrets *secrets)
{
    _Static_assert(sizeof(*secrets) == 512 / 8, "the secrets are one digest");
    if (!HMAC(EVP_sha512(), server->key, sizeof(server->key), (uint8_t *)&id, sizeof(id),
              (uint8_t *)secrets, NULL))
        return -ENOMEM;
    secrets->offset = SW_MAX_FILE_BYTES | secrets->offset >> 2;
    return 0;
}

void
tier_lease_server_give_ticket(call_frame_t *frame, const inode_t *inode, const char *name)
{
    const struct tier *tier = frame->this->private;
    const struct tier_lease_server *server = tier->lease_server;
    int replicas = tier_replica_count(tier, inode);
    struct sw_lease_ticket ticket = {SW_LEASE_PROTOCOL_VERSION, sw_random_id(),
                                     .address = tier_listener_address_for(&server->listener, frame),
                                     .needs_tls = server->listener.needs_tls,
                                     .replica_count = (uint16_t)replicas};
    int rc = strstr(name, server->socket_name)   ? -ESTALE /* which Gluster does not log */
             : server->connections >= MAX_LEASES ? -EBUSY
             : replicas < 0                      ? replicas
                            : derive_secrets(server, ticket.id, &ticket.secrets);

    memcpy(ticket.socket_name, server->socket_name, sizeof(ticket.socket_name));
    if (rc < 0)
        default_getxattr_failure_cbk(frame, -rc);
    else
        sw_reply_with_bytes(frame, name, &ticket, sizeof(ticket));
}

/* The stripe translator vouches for the mode of the holder's descriptor of the whole file. */
static void
set_descriptor(struct tier_lease *lease, const call_stub_t *seek)
{
    fd_t *fd = seek->args.fd;
    struct sw_stripe_proof proof;
    bool is_stripe =
        seek->frame->root->uid == 0 &&
        sw_get_message(seek->args.xdata, SW_STRIPE_PROOF_KEY, &proof, sizeof(proof)) == 0;

    lease->fd = fd_ref(fd);
    lease->call_fd = is_stripe ? fd_anonymous(fd->inode) : fd_ref(fd);
    lease->flags = is_stripe ? proof.flags : (uint64_t)fd->flags;
    lease->stripe_bytes = is_stripe ? proof.stripe_bytes : 0;
}

static bool
take_proof(struct tier_lease_server *server, struct tier_file *file, const call_stub_t *seek)
{
    struct tier_lease *lease;

    SW_LOCK_SCOPE(&server->lock);
    list_for_each_entry (lease, &server->unproved, link) {
        if (lease->secret_offset == (uint64_t)seek->args.offset) {
            list_del(&lease->link);
            set_descriptor(lease, seek);
            lease->client = gf_client_ref(seek->frame->root->client);
            lease->file = sw_file_ref(file);
            tier_lease_attach(lease);
            return true;
        }
    }
    return false;
}

bool
tier_lease_server_take_seek(struct tier *tier, call_stub_t *seek)
{
    fd_t *fd = seek->args.fd;

    if ((uint64_t)seek->args.offset <= SW_MAX_FILE_BYTES)
        return false;
    struct tier_file *file = sw_file_of(tier->table, fd->inode, fd->inode->gfid);
    if (!file || fd_is_anonymous(fd) || !seek->frame->root->client)
        return false;

    int ended = tier_leases_end(file, seek);
    if (ended == 0 && !take_proof(tier->lease_server, file, seek))
        return false;
    if (ended != -EINPROGRESS) {
        seek->args_cbk.offset = -1; /* the kernel refuses it; Gluster would log an error */
        call_unwind_error(seek, 0, 0);
    }
    return true;
}

static int
await_handshake(struct sw_connection *connection, short events)
{
    const struct tier_lease *lease = caa_container_of(connection, struct tier_lease, connection);

    return sw_now_ns() >= lease->handshake_deadline_ns
               ? -ETIMEDOUT
               : sw_ipc_wait(connection->socket, events, lease->handshake_deadline_ns);
}

static int
greet(const struct tier_lease_server *server, struct tier_lease *lease,
      struct sw_lease_secrets *secrets)
{
    struct sw_lease_hello hello;
    int rc = sw_connection_receive(&lease->connection, &hello, sizeof(hello));

    if (rc < 0 || hello.version != SW_LEASE_PROTOCOL_VERSION)
        return -EPROTO;
    rc = derive_secrets(server, hello.ticket_id, secrets);
    if (rc == 0 && !lease->is_local && server->listener.needs_tls)
        rc = sw_connection_start_tls(&lease->connection, &sw_tls_ops, secrets->key, true);
    return rc;
}

/* Afterwards lease->fd is the descriptor that the holder has proved, or NULL. */
static int
await_proof(struct tier_lease_server *server, struct tier_lease *lease,
            const struct sw_lease_secrets *secrets, struct sw_lease_terms *terms)
{
    pthread_mutex_lock(&server->lock);
    lease->secret_offset = secrets->offset;
    list_add_tail(&lease->link, &server->unproved);
    pthread_mutex_unlock(&server->lock);
    int rc = sw_connection_send(&lease->connection,
                                SW_IPC_BYTES(secrets->answer, sizeof(secrets->answer)));
    rc = rc < 0 ? rc : sw_connection_receive(&lease->connection, terms, sizeof(*terms));

    SW_LOCK_SCOPE(&server->lock);
    if (!lease->fd)
        list_del(&lease->link);
    return rc;
}

static bool
has_xattr(int fd, const char *name)
{
    return fgetxattr(fd, name, NULL, 0) >= 0 || errno != ENODATA;
}

/* Its translator is in the client. That has an unfinished file's bytes, and reports changes to
 * inputs. */
static bool
needs_recovery(struct tier_file *file, bool writes)
{
    SW_AUTO_FD fd = tier_file_open(file);

    return fd < 0 || has_xattr(fd, SW_UNFINISHED_XATTR) ||
           (writes && has_xattr(fd, SW_SOURCE_XATTR) && !has_xattr(fd, SW_MODIFIED_XATTR));
}

static int
accept_terms(struct tier_lease *lease, const struct sw_lease_terms *terms)
{
    if (!lease->call_fd)
        return -EACCES;

    uint64_t access = lease->flags & O_ACCMODE;
    if (access != O_RDWR && access != (terms->writes ? O_WRONLY : O_RDONLY))
        return -EBADF;
    if (terms->writes && (lease->flags & O_DSYNC))
        return -EOPNOTSUPP;
    if (needs_recovery(lease->file, terms->writes))
        return -EBUSY;

    int replicas = tier_replica_count(lease->file->tier, lease->fd->inode);
    if ((replicas > 1 || lease->stripe_bytes > 0) && terms->writes && (lease->flags & O_APPEND))
        return -EOPNOTSUPP;
    return replicas < 0 ? replicas : tier_lease_set_terms(lease, terms->writes, replicas > 1);
}

static int
accept_holder(struct tier *tier, struct tier_lease *lease, int memory_fd)
{
    struct sw_lease_secrets secrets;
    struct sw_lease_terms terms;
    int rc = greet(tier->lease_server, lease, &secrets);

    rc = rc < 0 ? rc : await_proof(tier->lease_server, lease, &secrets, &terms);
    if (rc < 0)
        return rc;

    struct sw_lease_acceptance acceptance = {accept_terms(lease, &terms)};
    struct sw_ipc_message message = SW_IPC_BYTES(&acceptance, sizeof(acceptance));
    if (acceptance.error == 0 && lease->is_local) {
        acceptance.has_ring =
            !tier_lease_writes_replica(lease) && !tier_lease_appends(lease) &&
            tier_ring_take(&lease->ring, lease->connection.socket, &terms, tier->session) == 0;
        message.passed_fd = &memory_fd;
        return sw_ipc_send(lease->connection.socket, message, lease->handshake_deadline_ns);
    }
    rc = sw_connection_send(&lease->connection, message);
    return rc < 0 ? rc : acceptance.error;
}

static void
serve(struct tier *tier, int socket, struct sw_lease_page *page, int memory_fd)
{
    SW_AUTO_FD wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct tier_lease lease = {.connection = {socket, await_handshake},
                               .handshake_deadline_ns = sw_now_ns() + HANDSHAKE_NS,
                               .page = page,
                               .is_local = memory_fd >= 0,
                               .wake_fd = wake_fd,
                               .ring.fd = -1,
                               .helper_socket = -1,
                               .changed = PTHREAD_COND_INITIALIZER,
                               .fds = {-1, -1}};

    THIS = tier->xlator;
    INIT_LIST_HEAD(&lease.fences);
    page->gathered = SW_LEASE_GATHER_CLOSED | SW_LEASE_GATHER_WRITTEN;
    tier->lease_server->connections++;
    if (wake_fd >= 0 && accept_holder(tier, &lease, memory_fd) == 0)
        tier_session_run(&lease);
    page->has_ended = true;
    tier_ring_release(&lease.ring);
    sw_connection_end_tls(&lease.connection);
    if (lease.fd) {
        tier_lease_detach(&lease);
        sw_file_put(lease.file);
        gf_client_unref(lease.client);
        fd_unref(lease.fd);
    }
    if (lease.call_fd)
        fd_unref(lease.call_fd);
    tier->lease_server->connections--;
}

static void
serve_local(int socket, void *tier)
{
    SW_AUTO_FD fd = sw_shared_memory_create(sizeof(struct sw_lease_memory));
    struct sw_lease_memory *memory = fd < 0 ? NULL : sw_shared_memory_map(fd, sizeof(*memory));

    if (memory) {
        serve(tier, socket, &memory->page, fd);
        (void)munmap(memory, sizeof(*memory));
    }
}

static void
serve_remote(int socket, void *tier)
{
    sw_connection_tune_tcp(socket);
    serve(tier, socket, &(struct sw_lease_page){0}, -1);
}

int
tier_lease_server_start_helper(struct tier *tier, struct sw_rdma_setup setup, char **memory)
{
    struct tier_lease_server *server = tier->lease_server;

    SW_LOCK_SCOPE(&server->launcher_lock);
    if (server->launcher < 0)
        server->launcher = sw_rdma_launch();
    int rc = server->launcher < 0 ? server->launcher
                                  : sw_rdma_start_helper(server->launcher, setup, memory);
    if (rc < 0)
        sw_close(&server->launcher);
    return rc;
}

int
tier_lease_server_start(struct tier *tier)
{
    struct tier_lease_server *server = sw_allocate(tier->xlator, sw_mt_state, sizeof(*server));
    if (!server)
        return -ENOMEM;

    tier->lease_server = server;
    pthread_mutex_init(&server->lock, NULL);
    pthread_mutex_init(&server->launcher_lock, NULL);
    INIT_LIST_HEAD(&server->unproved);
    server->launcher = -1;
    if (RAND_bytes(server->key, sizeof(server->key)) != 1)
        return -EIO;

    int rc = sw_server_start(tier_listener_open(&server->listener, tier->xlator),
                             (struct sw_service){"glfs_swchannel", MAX_LEASES, serve_remote, tier},
                             &server->remote);
    if (rc < 0)
        tier_log(tier, WARNING, NO_CHANNEL,
                 "cannot listen for leases, so other hosts use only their mounts: %s",
                 strerror(-rc));
    (void)sw_format(server->socket_name, sizeof(server->socket_name), "@spillway-lease-%016" PRIx64,
                    sw_random_id());
    return sw_server_start(sw_ipc_listen(server->socket_name, SOCK_STREAM),
                           (struct sw_service){"glfs_swlease", MAX_LEASES, serve_local, tier},
                           &server->local);
}

void
tier_lease_server_stop(struct tier *tier)
{
    struct tier_lease_server *server = tier->lease_server;

    if (!server)
        return;
    sw_server_stop(server->local);
    sw_server_stop(server->remote);
    sw_close(&server->launcher);
    GF_FREE(server);
    tier->lease_server = NULL;
}
