#include "xlators/buffer/tier/lease/server.h"

#include "lib/common/ipc.h"
#include "xlators/buffer/tier/lease/grant.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#define MAX_LEASES 1024
#define MESSAGE_NS (5 * SW_SECOND_NS)

struct tier_lease_server {
    char address[64];
    struct sw_server *server;
    _Atomic unsigned connections;

    pthread_mutex_t lock; /* guards the list. A file's mutex is taken inside it */
    struct list_head challenges;
};

struct challenge {
    struct list_head link;
    uint64_t offset;
    struct tier_lease *lease;
};

/* A lease would change one replica alone. glusterd's store is current even after an add-brick. */
static bool
is_unreplicated(const struct tier *tier)
{
    char path[PATH_MAX];
    char settings[512] = "";
    int rc =
        sw_format(path, sizeof(path), SW_GLUSTERD_DIRECTORY "/vols/%s/info", tier->self.volume);
    SW_AUTO_FD fd = rc < 0 ? rc : open(path, O_RDONLY | O_CLOEXEC);

    return fd >= 0 && read(fd, settings, sizeof(settings) - 1) > 0 &&
           strstr(settings, "\nreplica_count=1\n");
}

void
tier_lease_server_tell_address(call_frame_t *frame)
{
    const struct tier *tier = frame->this->private;

    if (tier->lease_server->connections >= MAX_LEASES)
        default_getxattr_failure_cbk(frame, EBUSY);
    else if (!is_unreplicated(tier))
        default_getxattr_failure_cbk(frame, EOPNOTSUPP);
    else
        sw_reply_with_text(frame, SW_LEASE_XATTR, tier->lease_server->address);
}

bool
tier_lease_server_take_proof(struct tier *tier, const call_stub_t *seek)
{
    struct tier_lease_server *server = tier->lease_server;
    fd_t *fd = seek->args.fd;
    struct challenge *challenge;

    if ((uint64_t)seek->args.offset <= SW_MAX_FILE_BYTES)
        return false;
    struct tier_file *file = sw_file_of(tier->table, fd->inode, fd->inode->gfid);
    if (!file || fd_is_anonymous(fd) || !seek->frame->root->client)
        return false;

    SW_LOCK_SCOPE(&server->lock);
    list_for_each_entry (challenge, &server->challenges, link) {
        struct tier_lease *lease = challenge->lease;

        if (challenge->offset == (uint64_t)seek->args.offset && !lease->fd) {
            lease->fd = fd_ref(fd);
            lease->client = gf_client_ref(seek->frame->root->client);
            lease->file = sw_file_ref(file);
            tier_lease_attach(lease);
            return true;
        }
    }
    return false;
}

/* Afterwards lease->fd is the descriptor that the holder has proved, or NULL. */
static int
challenge_holder(struct tier_lease_server *server, int socket, struct tier_lease *lease,
                 struct sw_lease_request *request)
{
    struct challenge challenge = {.offset = SW_MAX_FILE_BYTES | sw_random_id() >> 2, lease};
    struct sw_lease_challenge message = {SW_LEASE_PROTOCOL_VERSION, challenge.offset};
    uint64_t deadline_ns = sw_now_ns() + MESSAGE_NS;

    pthread_mutex_lock(&server->lock);
    list_add_tail(&challenge.link, &server->challenges);
    pthread_mutex_unlock(&server->lock);
    int rc = sw_ipc_send(socket, SW_IPC_BYTES(&message, sizeof(message)), deadline_ns);
    rc = rc < 0 ? rc : sw_ipc_receive(socket, request, sizeof(*request), NULL, deadline_ns);
    SW_LOCK_SCOPE(&server->lock);
    list_del(&challenge.link);
    return rc;
}

static int
check_request(const struct tier_lease *lease, const struct sw_lease_request *request)
{
    if (request->version != SW_LEASE_PROTOCOL_VERSION)
        return -EPROTO;
    if (!lease->fd)
        return -EACCES;

    int access = lease->fd->flags & O_ACCMODE;
    if (access != O_RDWR && access != (request->writes ? O_WRONLY : O_RDONLY))
        return -EBADF;
    if (request->writes && (lease->fd->flags & (O_APPEND | O_DSYNC)))
        return -EOPNOTSUPP;
    return is_unreplicated(lease->file->tier) ? 0 : -EOPNOTSUPP;
}

static bool
has_ended(struct tier_lease *lease)
{
    eventfd_t recalls;

    SW_LOCK_SCOPE(&lease->file->base.lock);
    (void)eventfd_read(lease->wake_fd, &recalls);
    return lease->has_ended;
}

/* A grant ends at its term, at a recall, or when the holder says anything or goes. */
static void
serve_grants(struct tier_lease *lease, int socket)
{
    int rc = 0;

    while (rc == 0 && !has_ended(lease)) {
        struct sw_lease_need need;
        struct pollfd events[] = {{socket, POLLIN}, {lease->wake_fd, POLLIN}};

        if (poll(events, SW_COUNT(events), -1) <= 0 || events[0].revents == 0)
            continue;
        rc = sw_ipc_receive(socket, &need, sizeof(need), NULL, sw_now_ns() + MESSAGE_NS);
        if (rc < 0)
            break;

        struct sw_lease_grant grant = tier_grant_begin(lease, need);
        rc = sw_ipc_send(socket, SW_IPC_BYTES(&grant, sizeof(grant)), 0);
        if (rc == 0 && grant.error == 0)
            (void)poll(events, SW_COUNT(events), TIER_GRANT_TERM_NS / SW_MILLISECOND_NS);
        tier_grant_end(lease);
    }
}

static void
serve_lease(struct tier *tier, int socket, struct tier_lease *lease, int page_fd)
{
    struct sw_lease_request request;

    if (challenge_holder(tier->lease_server, socket, lease, &request) < 0)
        return;
    int rc = check_request(lease, &request);
    rc = rc < 0 ? rc : tier_ring_take(&lease->ring, socket, &request, tier->session);
    if (rc == 0 && request.writes)
        tier_lease_set_writes(lease);

    struct sw_lease_reply reply = {rc};
    struct sw_ipc_message message = SW_IPC_BYTES(&reply, sizeof(reply));
    message.passed_fd = rc < 0 ? NULL : &page_fd;
    if (sw_ipc_send(socket, message, sw_now_ns() + MESSAGE_NS) == 0 && rc == 0)
        serve_grants(lease, socket);
    if (rc == 0)
        tier_ring_release(&lease->ring);
}

/* Sealed, because the brick would get SIGBUS from a page that the holder had truncated. */
static struct sw_lease_page *
map_page(int fd)
{
    if (fd < 0 || ftruncate(fd, sizeof(struct sw_lease_page)) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
        return MAP_FAILED;
    return mmap(NULL, sizeof(struct sw_lease_page), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
}

static void
serve(int socket, void *context)
{
    struct tier *tier = context;
    SW_AUTO_FD page_fd = memfd_create("spillway-lease", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    SW_AUTO_FD wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct tier_lease lease = {map_page(page_fd), wake_fd, .changed = PTHREAD_COND_INITIALIZER};

    if (lease.page == MAP_FAILED)
        return;
    THIS = tier->xlator;
    tier->lease_server->connections++;
    if (wake_fd >= 0)
        serve_lease(tier, socket, &lease, page_fd);
    lease.page->has_ended = true;
    if (lease.fd) {
        tier_lease_detach(&lease);
        sw_file_put(lease.file);
        gf_client_unref(lease.client);
        fd_unref(lease.fd);
    }
    (void)munmap(lease.page, sizeof(*lease.page));
    tier->lease_server->connections--;
}

int
tier_lease_server_start(struct tier *tier)
{
    struct tier_lease_server *server = sw_allocate(tier->xlator, sw_mt_state, sizeof(*server));
    if (!server)
        return -ENOMEM;

    tier->lease_server = server;
    pthread_mutex_init(&server->lock, NULL);
    INIT_LIST_HEAD(&server->challenges);
    (void)sw_format(server->address, sizeof(server->address), "@spillway-lease-%016" PRIx64,
                    sw_random_id());
    return sw_server_start(sw_ipc_listen(server->address, SOCK_STREAM),
                           (struct sw_service){"glfs_swlease", MAX_LEASES, serve, tier},
                           &server->server);
}

void
tier_lease_server_stop(struct tier *tier)
{
    if (tier->lease_server)
        sw_server_stop(tier->lease_server->server);
    GF_FREE(tier->lease_server);
    tier->lease_server = NULL;
}
