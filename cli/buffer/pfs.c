#include "cli/buffer/pfs.h"

#include "cli/problems.h"
#include "lib/buffer/pfs/coherence_probe.h"
#include "lib/common/hex.h"
#include "lib/common/io.h"
#include "lib/program/mount_table.h"

#include <fcntl.h>

#define ROUNDS 3 /* in one round, a cache of names may expire just in time by chance */

struct remedy {
    const char *type; /* a prefix of the file system's type */
    const char *for_locks;
    const char *for_lookups;
};

static const struct remedy remedies[] = {
    {"nfs", "mount it with lock and local_lock=none, not nolock", "mount it with lookupcache=none"},
    {"lustre", "mount it with flock, not localflock", "mount it without nolock"},
    {"fuse.glusterfs", "mount the same volume everywhere",
     "mount it with entry-timeout=0,attribute-timeout=0, and set performance.stat-prefetch and "
     "performance.nl-cache off on its volume"},
    {"", "mount it with locks that hold between clients", "mount it without a cache of names"},
};

/* A test of whether another server sees this one's locks and changes on the PFS. */
struct probe {
    const struct invocation *call;
    const struct volume *volume;
    const struct volume_brick *server;
    int hidden_fd;
    bool misses_locks;
    bool misses_changes;
    char *type; /* of the server's mount */
};

struct sw_pfs
pfs_of_volume(const struct volume *volume)
{
    const char *root = volume_option(volume, TIER_OPTION ".pfs");

    return (struct sw_pfs){root ? root : "", volume->id};
}

int
pfs_open_hidden(const struct volume *volume, GError **error)
{
    struct sw_pfs pfs = pfs_of_volume(volume);
    int fd = sw_pfs_open(&pfs);

    if (fd < 0)
        sw_fail(error, "cannot use the PFS at %s: %s", pfs.root, sw_pfs_strerror(fd));
    return MAX(fd, -1);
}

static const struct remedy *
remedy_for(const char *type)
{
    const struct remedy *remedy = remedies;

    while (!g_str_has_prefix(type, remedy->type))
        remedy++;
    return remedy;
}

/* The server reads the probe's symbolic link, and makes one with the same target for us to read. */
static bool
compare_views(struct probe *probe, uint64_t id, const char *expected, GError **error)
{
    char answer[SW_PROBE_TARGET_SIZE];
    g_autofree char *escaped = g_uri_escape_string(pfs_of_volume(probe->volume).root, "/", FALSE);
    g_autoptr(json_t) request = json_pack("{ss ss ss ss ss}", "op", "observe", "pfs", escaped,
                                          "volume_id", sw_gfid_text(probe->volume->id).text, "id",
                                          sw_id_text(id).text, "target", expected);
    g_autoptr(json_t) reply =
        cluster_ask(probe->call, probe->volume, probe->server, request, error);

    if (!reply)
        return false;
    sw_probe_get(probe->hidden_fd, id, SW_PROBE_ANSWER, answer);
    g_free(probe->type);
    probe->type = g_strdup(sw_json_text(reply, "type"));
    probe->misses_locks |= json_is_false(json_object_get(reply, "locked"));
    probe->misses_changes |= !json_object_get(reply, "locked") ||
                             strcmp(sw_json_text(reply, "target"), expected) != 0 ||
                             strcmp(answer, expected) != 0;
    return true;
}

/* The link is absent, is made, and is replaced: the server must follow each step at once. */
static bool
run_round(struct probe *probe, GError **error)
{
    static const char *const targets[] = {"", "1 first", "1 second"};
    struct flock range = {.l_type = F_WRLCK, .l_len = 1};
    uint64_t id = sw_random_id();
    int fd = sw_probe_open(probe->hidden_fd, id, true);
    int rc = fd < 0 ? fd : sw_check(fcntl(fd, F_OFD_SETLK, &range));
    bool answered = true;

    for (size_t i = 0; rc == 0 && answered && i < SW_COUNT(targets); i++) {
        rc = sw_probe_put(probe->hidden_fd, id, SW_PROBE_QUERY, targets[i]);
        answered = rc < 0 || compare_views(probe, id, targets[i], error);
    }
    sw_close(&fd); /* before the removal, or NFS would keep it under another name */
    sw_probe_remove(probe->hidden_fd, id);
    return rc < 0 ? sw_fail(error, "cannot try the PFS: %s", sw_pfs_strerror(rc)) : answered;
}

static void
check_coherence(struct probe probe, json_t *problems)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *host = sw_printable(probe.server->host);

    for (int i = 0; i < ROUNDS && !error; i++)
        run_round(&probe, &error);
    g_autofree char *type = probe.type;
    const struct remedy *remedy = remedy_for(type ? type : "");

    if (error)
        problems_add(problems, "%s", error->message);
    if (probe.misses_locks)
        problems_add(problems,
                     "%s does not see this server's locks on the PFS, so the "
                     "two could change its tree at once: on both, %s",
                     host, remedy->for_locks);
    if (probe.misses_changes)
        problems_add(problems,
                     "%s and this server see each other's changes to the PFS late, "
                     "so files could get wrong names there: on every server, %s",
                     host, remedy->for_lookups);
}

static void
check_brick(const struct volume_brick *brick, const char *own_id, const char *pfs, json_t *problems)
{
    g_autofree char *reserved = g_build_filename(brick->path, SW_PFS_HIDDEN_DIRECTORY, NULL);
    g_autofree char *shown = sw_printable(brick->path);

    if (sw_is_within(pfs, brick->path) || sw_is_within(brick->path, pfs))
        problems_add(problems, "the PFS directory and brick %s overlap", shown);
    else if (g_strcmp0(brick->server_id, own_id) == 0 && g_file_test(reserved, G_FILE_TEST_EXISTS))
        problems_add(problems,
                     "brick %s has " SW_PFS_HIDDEN_DIRECTORY " at its top: rename it in the "
                     "volume, since Spillway needs that name on the PFS",
                     shown);
}

/* A PFS that is a Gluster volume on the buffer's own servers must survive the loss of one. */
static void
check_redundancy(const struct volume *volume, const char *pfs, json_t *problems)
{
    g_autofree char *name = mount_volume_of(pfs);
    g_autoptr(volume_t) other = name ? volume_load(name, NULL) : NULL;
    bool shares = false;

    for (guint i = 0; other && i < other->bricks->len; i++) {
        for (guint j = 0; j < volume->bricks->len; j++)
            shares |=
                strcmp(volume_brick(other, i)->server_id, volume_brick(volume, j)->server_id) == 0;
    }
    if (shares && !other->replicated && !other->dispersed)
        problems_add(problems,
                     "the PFS is volume %s, on the same servers and with one copy, so a lost "
                     "server would take drained files with it: make that volume replicated",
                     name);
}

void
pfs_check(const struct invocation *call, const struct volume *volume, bool has_marker,
          json_t *problems)
{
    const struct sw_pfs pfs = pfs_of_volume(volume);
    g_autofree char *own_id = sw_server_id();
    g_autofree char *escaped = g_uri_escape_string(pfs.root, "/", FALSE);
    g_autoptr(GPtrArray) servers = cluster_servers(volume);
    g_autoptr(json_t) request = json_pack("{ss ss ss sb sb}", "op", "probe", "pfs", escaped,
                                          "volume_id", sw_gfid_text(volume->id).text, "prepared",
                                          has_marker, "shared", servers->len > 1);
    size_t before = json_array_size(problems);

    for (guint i = 0; i < volume->bricks->len; i++)
        check_brick(volume_brick(volume, i), own_id, pfs.root, problems);
    check_redundancy(volume, pfs.root, problems);
    if (json_array_size(problems) > before)
        return; /* probing would write into a brick */

    bool all_answer = true;
    for (guint i = 0; i < servers->len; i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(json_t) reply = cluster_ask(call, volume, servers->pdata[i], request, &error);

        all_answer = all_answer && reply;
        if (!reply)
            problems_add(problems, "%s", error->message);
    }
    SW_AUTO_FD hidden_fd =
        has_marker && all_answer && own_id && servers->len > 1 ? sw_pfs_open(&pfs) : -1;
    for (guint i = 0; hidden_fd >= 0 && i < servers->len; i++) {
        const struct volume_brick *server = servers->pdata[i];

        if (strcmp(server->server_id, own_id) != 0)
            check_coherence((struct probe){call, volume, server, hidden_fd}, problems);
    }
}
