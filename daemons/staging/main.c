#include "daemons/staging/events.h"
#include "daemons/staging/publisher.h"
#include "daemons/staging/session.h"
#include "daemons/staging/signature.h"
#include "daemons/staging/spill.h"
#include "lib/common/brick_socket.h"
#include "lib/program/mount_table.h"
#include "lib/program/process.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/socket.h>

#define MEMORY_SHARE 4 /* the budget's default is this part of the node's memory */

static gboolean
on_connection(gint listen_fd, GIOCondition condition, gpointer unused)
{
    int fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC);

    if (fd >= 0)
        session_start(fd);
    else
        g_usleep(G_USEC_PER_SEC / 100); /* out of descriptors */
    return G_SOURCE_CONTINUE;
}

/* Any user may connect. The lock lasts as long as the process. */
static bool
listen_to_clients(const char *path, GError **error)
{
    g_autofree char *directory = g_path_get_dirname(path);
    g_autofree char *lock_path = g_strconcat(path, ".lock", NULL);
    int rc =
        sw_ensure_directory(AT_FDCWD, directory, S_IRWXU | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH);

    rc = rc < 0 ? rc : sw_check(open(lock_path, O_RDONLY | O_CREAT | O_CLOEXEC, S_IRUSR));
    if (rc >= 0 && flock(rc, LOCK_EX | LOCK_NB) < 0)
        return sw_fail(error, "spillway-staged is already running at %s", path);

    int fd = rc < 0 ? rc : sw_ipc_listen(path, SOCK_STREAM);
    rc = fd < 0 ? fd : sw_check(chmod(path, DEFFILEMODE));
    if (rc < 0)
        return sw_fail(error, "cannot listen at %s: %s", path, g_strerror(-rc));
    g_unix_fd_add(fd, G_IO_IN, on_connection, NULL);
    return true;
}

static bool
prepare(const char *argument, GError **error)
{
    if (geteuid() != 0)
        return sw_fail(error, "only root can run it");
    g_autoptr(mounted_path_t) mount =
        sw_config_load(&staged.config, error) ? mount_resolve(argument, true, error) : NULL;
    if (!mount)
        return false;
    if (!mount->is_mount_point)
        return sw_fail(error, "name the mount point itself");

    staged.mount = g_steal_pointer(&mount->absolute);
    staged.volume = g_steal_pointer(&mount->volume);
    staged.node = sw_random_id();
    (void)sw_format(staged.node_text, sizeof(staged.node_text), "%016" PRIx64, staged.node);
    if (staged.config.staging_memory_bytes == 0)
        staged.config.staging_memory_bytes =
            (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE) / MEMORY_SHARE;
    (void)umask(S_IWGRP | S_IWOTH);
    catalog_start();

    bool is_new;
    return signature_load_secret(&is_new, error) &&
           listen_to_clients(staged.config.staging_socket, error);
}

/* Nothing that was put is lost to an orderly stop. */
static bool
serve(GError **error)
{
    g_autoptr(GMainLoop) loop = sw_main_loop_new();
    GThread *publisher = g_thread_new("publisher", publisher_main, NULL);
    GThread *events = g_thread_new("events", events_main, NULL);
    uint64_t pieces;

    g_message("spillway-staged " PACKAGE_VERSION " started");
    g_main_loop_run(loop);

    (void)unlink(staged.config.staging_socket);
    g_mutex_lock(&staged.lock);
    staged.stopping = true;
    bool stored = room_store_all(&pieces, error);
    g_mutex_unlock(&staged.lock);
    g_thread_join(publisher);
    g_thread_join(events);
    (void)publisher_flush();
    publisher_leave();
    return stored;
}

int
main(int argc, char **argv)
{
    gboolean version = FALSE;
    const GOptionEntry options[] = {
        {"version", 0, 0, G_OPTION_ARG_NONE, &version, "Show the version", NULL}, {0}};
    g_autoptr(GOptionContext) context = g_option_context_new("MOUNT");
    g_autoptr(GError) error = NULL;

    sw_become_daemon();
    g_option_context_set_summary(
        context,
        "Stages arrays for the applications on this node, in shared memory and in the volume that\n"
        "is mounted at MOUNT. Stays in the foreground and logs to standard error. Reads\n"
        "$SPILLWAY_CONFIG, or else " SW_CONFIG_PATH ".");
    g_option_context_add_main_entries(context, options, NULL);
    if (!g_option_context_parse(context, &argc, &argv, &error) || (argc != 2 && !version)) {
        g_printerr("spillway-staged: %s. See --help\n",
                   error ? error->message : "Name the volume's mount point");
        return SW_EXIT_USAGE;
    }
    if (version) {
        g_print("spillway-staged " PACKAGE_VERSION "\n");
        return EXIT_SUCCESS;
    }
    if (prepare(argv[1], &error) && serve(&error))
        return EXIT_SUCCESS;
    g_printerr("spillway-staged: %s\n", error->message);
    return EXIT_FAILURE;
}
