#include "lib/program/helper.h"

#include "lib/common/brick_socket.h"
#include "lib/common/server.h"
#include "lib/program/process.h"

#include <signal.h>
#include <sys/prctl.h>

#define MAX_CONNECTIONS 1

static json_t *(*answer_request)(const json_t *request);

char *
sw_helper_path(const char *program)
{
    const char *directory = g_getenv("SPILLWAY_LIBEXEC");

    return g_build_filename(directory ? directory : SW_LIBEXEC_DIRECTORY, program, NULL);
}

const char *
sw_helper_init(int argc, char **argv)
{
    if (argc != 2 || argv[1][0] != '/') {
        g_printerr("%s is started by spillwayd, with the path of a brick\n", argv[0]);
        exit(SW_EXIT_USAGE);
    }
    (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
    sw_become_daemon();
    return argv[1];
}

static void
serve(int fd, void *unused)
{
    g_autoptr(json_t) request = sw_rpc_receive(fd);
    g_autoptr(json_t) reply = request ? answer_request(request) : NULL;

    if (reply)
        (void)sw_rpc_send(fd, reply);
}

void
sw_helper_serve(const char *brick, const char *socket, json_t *(*answer)(const json_t *request))
{
    static struct sw_server *server;

    answer_request = answer;
    int rc = sw_server_start(sw_brick_listen(brick, socket),
                             (struct sw_service){"status", MAX_CONNECTIONS, serve}, &server);
    if (rc < 0)
        g_warning("%s: cannot listen on its socket %s: %s", brick, socket, g_strerror(-rc));
}
