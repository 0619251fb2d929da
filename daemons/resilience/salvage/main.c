/*
 * spillway-salvage VOLUME keep|discard: the work of `spillway salvage`, which needs Gluster's
 * client library. It prints a JSON object on a line for each file, or one with only an error.
 */
#include "daemons/resilience/salvage/restore.h"
#include "lib/program/foreach.h"
#include "lib/program/gluster_client.h"
#include "lib/program/process.h"
#include "lib/program/rpc.h"

#include <sys/prctl.h>

static void
print_line(json_t *object)
{
    (void)json_dumpf(object, stdout, JSON_COMPACT);
    (void)puts("");
    (void)fflush(stdout);
    json_decref(object);
}

/* Exit handlers would free what Gluster's threads still use. */
_Noreturn static void
fail(const char *text)
{
    print_line(json_pack("{ss}", "error", text));
    _exit(EXIT_FAILURE);
}

static bool
all_bricks_are_up(struct sw_peers *peers)
{
    struct sw_membership membership;

    sw_peers_await_bricks(peers);
    sw_peers_membership(peers, &membership);
    return sw_membership_is_complete(&membership);
}

static void
salvage(struct glfs *volume, const struct lost_file *file, bool discards)
{
    static const char *const outcomes[] = {"restored", "present", "set aside"};
    struct description description = {0};
    struct restoration result = {0};
    int rc = lost_file_describe(file, &description) ? restore(volume, file, &description, &result)
                                                    : -ENOTRECOVERABLE;
    if (rc < 0 && !all_bricks_are_up(file->peers))
        fail("a brick went down: start it, and run this again");

    bool is_given_up = rc == -ENOTRECOVERABLE && discards;
    if ((rc == 0 || is_given_up) && !lost_file_discard(file))
        fail("a brick could not remove a manifest: see its log, and run this again");
    json_t *line =
        json_pack("{ss ss so* so* ss*}", "gfid", sw_gfid_text(file->gfid).text, "outcome",
                  rc == 0       ? outcomes[result.outcome]
                  : is_given_up ? "discarded"
                                : "failed",
                  "former_path", result.former_path ? sw_json_printable(result.former_path) : NULL,
                  "path", rc == 0 ? sw_json_printable(result.path) : NULL, "cause",
                  rc == 0                  ? NULL
                  : rc == -ENOTRECOVERABLE ? "too many of its shards are lost"
                                           : g_strerror(-rc));
    sw_json_set_count(line, "size_bytes", description.size);
    print_line(line);
    description_clear(&description);
    g_free(result.former_path);
    g_free(result.path);
}

int
main(int argc, char **argv)
{
    if (argc != 3) {
        g_printerr("%s is started by `spillway salvage`\n", argv[0]);
        return SW_EXIT_USAGE;
    }
    (void)prctl(PR_SET_PDEATHSIG, SIGKILL);

    struct _xlator *context = sw_gluster_context();
    struct sw_peers *peers =
        context ? sw_peers_start(&(struct sw_peers_setup){context, argv[1]}) : NULL;
    if (!peers)
        fail("cannot start Gluster's client library");
    GHashTable *files = all_bricks_are_up(peers) ? lost_files_find(peers) : NULL;
    if (!files)
        fail("every brick must be up: start or replace those that are down");
    struct glfs *volume = sw_gluster_connect(argv[1], true);
    if (!volume)
        fail("cannot connect to the volume");
    SW_FOREACH_KEY (struct lost_file, file, files)
        salvage(volume, file, strcmp(argv[2], "discard") == 0);
    _exit(EXIT_SUCCESS);
}
