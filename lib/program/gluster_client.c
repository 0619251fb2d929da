#include "lib/program/gluster_client.h"

#include "lib/common/io.h"

#include <glusterfs/xlator.h>

#include <glusterfs/api/glfs.h>
#include <sys/mman.h>

#define GLUSTERD_SOCKET "/var/run/glusterd.socket"

/* Any graph starts the threads, and this one needs no server. The parser insists on an option. */
xlator_t *
sw_gluster_context(void)
{
    static const char graph[] =
        "volume spillway\n type debug/sink\n option unused on\nend-volume\n";
    SW_AUTO_FD fd = memfd_create("volfile", MFD_CLOEXEC);

    if (fd < 0 || sw_write_all(fd, graph, strlen(graph), 0) < 0)
        return NULL;

    glfs_t *fs = glfs_new("spillway");
    if (!fs || glfs_set_volfile(fs, sw_fd_path(fd, NULL).text) < 0 ||
        glfs_set_logging(fs, "/dev/stderr", GF_LOG_CRITICAL) < 0 || glfs_init(fs) < 0)
        return NULL;
    return glfs_active_subvol(fs);
}

glfs_t *
sw_gluster_connect(const char *volume, bool asks_all_bricks)
{
    glfs_t *fs = glfs_new(volume);

    if (fs && glfs_set_volfile_server(fs, "unix", GLUSTERD_SOCKET, 0) == 0 &&
        (!asks_all_bricks || glfs_set_xlator_option(fs, "*-dht", "lookup-optimize", "off") == 0) &&
        glfs_set_xlator_option(fs, "*-md-cache", "md-cache-timeout", "0") == 0 &&
        glfs_set_xlator_option(fs, "*-pause", "exempt", "on") == 0 &&
        glfs_set_logging(fs, "/dev/null", 0) == 0 && glfs_init(fs) == 0)
        return fs;
    if (fs)
        (void)glfs_fini(fs);
    return NULL;
}
