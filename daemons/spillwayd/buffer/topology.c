#include "daemons/spillwayd/buffer/topology.h"

#include "lib/common/io.h"
#include "lib/program/rpc.h"

#define GROUP "glusterd"

/* glusterd's files are lines of KEY=VALUE. NULL if one cannot be read. */
static GKeyFile *
load(const char *path)
{
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_autofree char *queues = NULL;

    if (!g_file_get_contents(path, &queues, NULL, NULL))
        return NULL;
    g_autofree char *text = g_strconcat("[" GROUP "]\n", queues, NULL);
    return g_key_file_load_from_data(file, text, strlen(text), G_KEY_FILE_NONE, NULL)
               ? g_steal_pointer(&file)
               : NULL;
}

static bool
has_value(GKeyFile *file, const char *key, const char *value)
{
    g_autofree char *found = file ? g_key_file_get_value(file, GROUP, key, NULL) : NULL;

    return found && g_strcmp0(found, value) == 0;
}

void
topology_update(struct volume_topology *topology, const struct sw_hello *brick)
{
    g_autofree char *directory =
        g_build_filename(SW_GLUSTERD_DIRECTORY, "vols", brick->volume, NULL);
    g_autofree char *path = g_build_filename(directory, "info", NULL);
    struct stat status;

    if (stat(path, &status) < 0 || sw_timespec_ns(status.st_ctim) == topology->read_ns)
        return;
    g_autoptr(GKeyFile) info = load(path);
    g_autofree char *server_id = sw_server_id();
    if (!info)
        return;

    int count = g_key_file_get_integer(info, GROUP, "count", NULL);
    int replica_count = g_key_file_get_integer(info, GROUP, "replica_count", NULL);
    struct volume_topology found = {(unsigned)MAX(count, 0), (unsigned)MAX(replica_count, 1),
                                    UINT_MAX, .read_ns = sw_timespec_ns(status.st_ctim)};
    for (unsigned i = 0; i < found.brick_count; i++) {
        g_autofree char *key = g_strdup_printf("brick-%u", i);
        g_autofree char *name = g_key_file_get_value(info, GROUP, key, NULL);
        g_autofree char *brick_path = g_build_filename(directory, "bricks", name, NULL);
        g_autoptr(GKeyFile) described = load(brick_path);

        if (!has_value(described, "uuid", server_id))
            continue;
        found.local_count++;
        if (has_value(described, "path", brick->brick))
            found.position = i;
    }
    if (found.position != UINT_MAX)
        *topology = found;
}
