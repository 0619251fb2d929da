#include "daemons/buffer/importer/importer.h"
#include "lib/common/brick_socket.h"
#include "lib/common/server.h"
#include "lib/program/gluster_client.h"
#include "lib/program/helper.h"

#include <glib.h>
#include <poll.h>

#define MAX_CONNECTIONS 128
#define LIST_RETRIES 5
#define SWEEP_NS (200 * SW_MILLISECOND_NS)

static struct sw_hello self;

/* At the start other bricks may not be up yet, and a client that misses one waits 3 s for it. */
static struct glfs *
connect_on_first_use(void)
{
    static GMutex lock;
    static struct glfs *client;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    if (!client && pthread_setname_np(pthread_self(), SW_IMPORTER_NAME) == 0)
        client = sw_gluster_connect(self.volume, true);
    return client;
}

static int
list_once(const struct session *session, struct sw_gfid gfid)
{
    AUTO_ENTRY directory = {0};
    SW_AUTO_FD fd = -1;
    int rc = open_place(session, gfid, 0, &directory, &fd);

    return rc < 0 ? rc : follow_listing(&(struct place){session, &directory, fd});
}

/* Some bricks lack the directory for a moment, if an importer tries to forget it as it is opened.
 */
static int
list(const struct session *session, struct sw_gfid gfid)
{
    int rc = list_once(session, gfid);

    for (int retry = 0; (rc == -ENOENT || rc == -ESTALE || rc == -EIO) && retry < LIST_RETRIES;
         retry++) {
        (void)usleep(10000U << retry);
        rc = list_once(session, gfid);
    }
    return rc;
}

/* Without a request, it frees inodes. */
static int
perform(const struct sw_import_request *request)
{
    struct sw_pfs pfs = sw_pfs_of(&self);
    struct glfs *client = connect_on_first_use();
    AUTO_VOLUME volume = {0};
    int rc = client ? volume_open(client, self.volume, &volume) : -ENOTCONN;
    rc = rc < 0 ? rc : await_replicas(&volume, self.brick);
    SW_AUTO_FD hidden_fd = rc < 0 ? rc : sw_pfs_open(&pfs);
    struct session session = {self.brick, &pfs, &volume, hidden_fd};

    /* A file that was only imported can be forgotten without the PFS. */
    if (rc == 0 && request && request->op == SW_IMPORT_FORGET)
        return forget_object(&session, request->gfid, request->reason);
    if (hidden_fd < 0)
        return hidden_fd;
    if (!request)
        return free_inodes(&session);

    switch (request->op) {
    case SW_IMPORT_NAME:
        return follow_dentry(&session, &request->dentry, NULL, 0);
    case SW_IMPORT_NAME_ONCE:
        return follow_dentry(&session, &request->dentry, &request->gfid, 0);
    case SW_IMPORT_DIRECTORY:
        return follow_directory(&session, request->gfid, 0);
    case SW_IMPORT_LIST:
        return list(&session, request->gfid);
    case SW_IMPORT_CONFIRM_NAME:
        return confirm_name(&volume, request);
    case SW_IMPORT_CONFIRM_ATTRIBUTES:
        return confirm_attributes(&volume, self.brick, request->gfid);
    default:
        return -EPROTO;
    }
}

static void
serve(int fd, void *unused)
{
    struct sw_import_request request;
    ssize_t length =
        sw_ipc_receive_packet(fd, SW_IPC_BYTES(&request, sizeof(request)), SW_NO_DEADLINE);
    int32_t result = length == sizeof(request) && request.version == SW_IMPORT_PROTOCOL_VERSION
                         ? perform(&request)
                         : -EPROTO;

    (void)sw_ipc_send(fd, SW_IPC_BYTES(&result, sizeof(result)), SW_NO_DEADLINE);
}

int
main(int argc, char **argv)
{
    static struct sw_server *server;
    const char *brick = sw_helper_init(argc, argv);
    struct pollfd tier = {sw_tier_connect(brick), POLLIN};
    struct sw_reply reply;

    if (tier.fd < 0 || sw_tier_call(tier.fd, (struct sw_request){.op = SW_OP_HELLO}, &reply) < 0)
        return 1;
    self = reply.hello;
    if (sw_server_start(sw_brick_listen(brick, SW_IMPORTER_SOCKET),
                        (struct sw_service){"import", MAX_CONNECTIONS, serve}, &server) < 0)
        _exit(1);

    /* It ends with its brick, which may come back with other options. */
    for (uint64_t rest_ns = SWEEP_NS; poll(&tier, 1, (int)(rest_ns / SW_MILLISECOND_NS)) <= 0;) {
        uint64_t start_ns = sw_now_ns();
        bool is_in_vain = needs_inodes(brick) && perform(NULL) <= 0;

        rest_ns =
            SWEEP_NS + (is_in_vain ? rest_after_idle_sweep(brick, sw_now_ns() - start_ns) : 0);
    }
    _exit(0); /* exit handlers would free what libgfapi's threads still use */
}
