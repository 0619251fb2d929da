#include "cli/buffer/coherence.h"

#include "lib/buffer/pfs/coherence_probe.h"
#include "lib/common/hex.h"
#include "lib/common/io.h"

#include <fcntl.h>

#define ROUNDS 3 /* a cache may expire between two looks by chance */

struct remedy {
    const char *type; /* a prefix of the mount's */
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

struct trial {
    const struct invocation *call;
    const struct volume *volume;
    const struct volume_brick *server;
    const char *pfs;
    int home_fd;
    bool misses_locks;
    bool misses_changes;
    char *type; /* of the server's mount */
};

static const struct remedy *
remedy_for(const char *type)
{
    const struct remedy *remedy = remedies;

    while (!g_str_has_prefix(type, remedy->type))
        remedy++;
    return remedy;
}

/* Has the server look at the trial's link, and make one with the same target for us to look at. */
static bool
compare_views(struct trial *trial, uint64_t id, const char *expected, GError **error)
{
    char answer[SW_TRIAL_TARGET_SIZE];
    g_autofree char *escaped = g_uri_escape_string(trial->pfs, "/", FALSE);
    g_autoptr(json_t) request = json_pack("{ss ss ss ss ss}", "op", "observe", "pfs", escaped,
                                          "volume_id", sw_gfid_text(trial->volume->id).text, "id",
                                          sw_id_text(id).text, "target", expected);
    g_autoptr(json_t) reply =
        cluster_ask(trial->call, trial->volume, trial->server, request, error);

    if (!reply)
        return false;
    sw_probe_get(trial->home_fd, id, SW_TRIAL_ANSWER, answer);
    g_free(trial->type);
    trial->type = g_strdup(sw_json_text(reply, "type"));
    trial->misses_locks |= json_is_false(json_object_get(reply, "locked"));
    trial->misses_changes |= !json_object_get(reply, "locked") ||
                             strcmp(sw_json_text(reply, "target"), expected) != 0 ||
                             strcmp(answer, expected) != 0;
    return true;
}

/* The link is absent, is made, and is replaced: the server must follow each step at once. */
static bool
run_round(struct trial *trial, GError **error)
{
    static const char *const targets[] = {"", "1 first", "1 second"};
    struct flock range = {.l_type = F_WRLCK, .l_len = 1};
    uint64_t id = sw_random_id();
    int fd = sw_probe_open(trial->home_fd, id, true);
    int rc = fd < 0 ? fd : sw_check(fcntl(fd, F_OFD_SETLK, &range));
    bool answered = true;

    for (size_t i = 0; rc == 0 && answered && i < SW_COUNT(targets); i++) {
        rc = sw_probe_put(trial->home_fd, id, SW_TRIAL_QUERY, targets[i]);
        answered = rc < 0 || compare_views(trial, id, targets[i], error);
    }
    sw_close(&fd); /* before the removal, or NFS would keep it under another name */
    sw_probe_remove(trial->home_fd, id);
    return rc < 0 ? sw_fail(error, "cannot try the PFS: %s", sw_pfs_strerror(rc)) : answered;
}

static void
check_server(struct trial trial, json_t *problems)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *host = sw_printable(trial.server->host);

    for (int i = 0; i < ROUNDS && !error; i++)
        run_round(&trial, &error);
    g_autofree char *type = trial.type;
    const struct remedy *remedy = remedy_for(type ? type : "");

    if (error)
        json_array_append_new(problems, sw_json_printable(error->message));
    if (trial.misses_locks)
        json_array_append_new(problems,
                              json_sprintf("%s does not see this server's locks on the PFS, so the "
                                           "two could change its tree at once: on both, %s",
                                           host, remedy->for_locks));
    if (trial.misses_changes)
        json_array_append_new(
            problems, json_sprintf("%s and this server see each other's changes to the PFS late, "
                                   "so files could get wrong names there: on every server, %s",
                                   host, remedy->for_lookups));
}

void
coherence_check(const struct invocation *call, const struct volume *volume, const char *pfs,
                json_t *problems)
{
    const struct sw_pfs target = {.root = pfs, .volume_id = volume->id};
    g_autoptr(GPtrArray) servers = cluster_servers(volume);
    g_autofree char *own_id = sw_server_id();
    SW_AUTO_FD home_fd = own_id && servers->len > 1 ? sw_pfs_open(&target) : -1;

    for (guint i = 0; home_fd >= 0 && i < servers->len; i++) {
        const struct volume_brick *server = servers->pdata[i];

        if (strcmp(server->server_id, own_id) != 0)
            check_server((struct trial){call, volume, server, pfs, .home_fd = home_fd}, problems);
    }
}
