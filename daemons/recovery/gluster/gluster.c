#include "daemons/recovery/gluster/gluster.h"

#include "daemons/recovery/requests.h"
#include "lib/recovery/gluster/fail_fast.h"

#include <glusterfs/api/glfs.h>

#define GLUSTERD_PORT 24007
#define LISTING_BYTES (128 * SW_KIB)

/* libgfapi exports these for Gluster's own tools, and installs no header for them. */
xlator_t *glfs_active_subvol(glfs_t *fs);
void glfs_subvol_done(glfs_t *fs, xlator_t *subvol);

static glfs_t *client;
static xlator_t *api_xlator; /* what THIS must be for libgfapi's own work */

struct graph_ref
gluster_enter(void)
{
    THIS = api_xlator;
    sw_sync_fail_fast(true);
    xlator_t *graph = glfs_active_subvol(client);
    xlator_t *dht = graph;

    while (dht && strcmp(dht->type, "cluster/distribute") != 0)
        dht = dht->children ? FIRST_CHILD(dht) : NULL;
    if (!dht) {
        g_warning("the volume's graph has no distribute translator");
        _exit(EXIT_FAILURE);
    }
    return (struct graph_ref){{dht, graph->itable}, graph};
}

void
gluster_leave(struct graph_ref *ref)
{
    glfs_subvol_done(client, ref->graph);
}

int
gluster_list(const struct sw_volume *volume, inode_t *directory, entry_visitor *visit,
             void *context)
{
    SW_AUTO_LOC loc = {0};
    SW_AUTO_DICT *request = dict_new();
    int rc = sw_request_xattrs(request);

    fd_t *fd = rc < 0 || !directory ? NULL : fd_create(directory, 0);
    if (!fd)
        return rc < 0 ? rc : -ENOMEM;
    sw_loc_of(directory, &loc);
    rc = syncop_opendir(volume->dht, &loc, fd, NULL, NULL);
    rc = MIN(rc, 0);
    for (off_t offset = 0; rc == 0;) {
        gf_dirent_t entries;
        gf_dirent_t *entry;

        INIT_LIST_HEAD(&entries.list);
        int count =
            syncop_readdirp(volume->dht, fd, LISTING_BYTES, offset, &entries, request, NULL);
        rc = recoverd_is_stopping() ? -ECANCELED : MIN(count, 0);
        list_for_each_entry (entry, &entries.list, list) {
            offset = (off_t)entry->d_off;
            if (rc == 0 && !sw_is_dot_entry(entry))
                rc = visit(volume, directory, entry, context);
        }
        gf_dirent_free(&entries);
        if (count <= 0)
            break;
    }
    fd_unref(fd);
    return rc;
}

int
gluster_each_entry(const struct sw_volume *volume, struct sw_gfid directory, entry_visitor *visit,
                   void *context)
{
    SW_AUTO_LOOKUP found = {0};
    int rc = sw_sync_lookup(volume, directory, &found);

    return rc < 0 ? rc : gluster_list(volume, found.inode, visit, context);
}

/* Asks the bricks directly: distribute may have no layout for a directory that one lacks. */
int
gluster_path_of(const struct sw_volume *volume, struct sw_gfid gfid, char path[PATH_MAX])
{
    SW_AUTO_INODE *inode = sw_bare_inode(volume, gfid);
    int rc = inode ? -ESRCH : -ENOMEM;

    for (const xlator_list_t *brick = volume->dht->children; brick && inode && rc < 0;
         brick = brick->next) {
        int error = sw_sync_get_text(brick->xlator, inode, GET_ANCESTRY_PATH_KEY, path, PATH_MAX);
        rc = error == -ENOENT || error == -ESTALE ? rc : error;
    }
    return rc;
}

static bool
connect_to(const char *server, const char *volume, GError **error)
{
    g_autofree char *log = g_strdup_printf("/var/log/glusterfs/spillway-recoverd-%s.log", volume);

    client = *volume && !strchr(volume, '/') ? glfs_new(volume) : NULL;
    if (!client)
        return sw_fail(error, "name the volume as SERVER:/VOLUME, or where Lustre is mounted");
    if (glfs_set_volfile_server(client, "tcp", server, GLUSTERD_PORT) < 0 ||
        glfs_set_logging(client, log, GF_LOG_ERROR) < 0 || glfs_init(client) < 0)
        return sw_fail(error, "cannot reach volume %s on %s: is it started? See %s", volume, server,
                       log);

    xlator_t *graph = glfs_active_subvol(client);
    api_xlator = graph->ctx->root;
    glfs_subvol_done(client, graph);
    return true;
}

static char *
start(const char *name, GError **error)
{
    const char *colon = strrchr(name, ':');
    g_autofree char *server =
        colon ? g_strndup(name, (size_t)(colon - name)) : g_strdup("localhost");
    const char *volume = colon ? colon + 1 + (colon[1] == '/') : name;

    return connect_to(server, volume, error) ? g_strdup(volume) : NULL;
}

static char *
name_of(struct sw_gfid file)
{
    return g_strdup(sw_gfid_text(file).text);
}

static int
read_health(struct sw_health *health)
{
    USE_VOLUME();
    return sw_labels_read(volume, health);
}

static int
write_label(const struct sw_label *label)
{
    USE_VOLUME();
    return sw_labels_write(volume, label);
}

const struct backend gluster_backend = {
    .targets = "bricks",
    .answer = requests_answer,
    .name_of = name_of,
    .start = start,
    .read_health = read_health,
    .write_label = write_label,
    .inspect = layout_inspect,
    .list_stripes = layout_list_stripes,
    .read = layout_read,
    .read_copy = pfs_copy_read,
    .extent = layout_extent,
    .is_lost = layout_is_lost,
    .create_substitute = substitute_create,
    .patch = substitute_patch,
    .read_back = substitute_read,
    .describe = layout_describe,
    .restore = restore_stripe,
    .restore_path = restore_directories,
    .abandon = restore_abandon,
    .list_substitutes = substitute_list,
    .discard = substitute_discard,
    .each_report = reports_each,
    .each_input = layout_each_input,
};
