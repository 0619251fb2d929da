/* spillway fsck. */
#include "cli/buffer/orphans.h"
#include "cli/resilience/encoders.h"
#include "cli/task.h"
#include "lib/program/foreach.h"
#include "lib/resilience/membership.h"

#include <inttypes.h>

#define RETRY_US 200000

const struct option_row fsck_options[] = {
    {"", "Mend what can be mended", {"repair"}},
    {"", "Read every PFS copy, and not only those that look changed", {"deep"}},
    {"", "Go on where an interrupted check stopped", {"resume"}},
    {NULL},
};

struct totals {
    json_t *findings;
    uint64_t files;
    uint64_t faults;
    uint64_t repaired;
    uint64_t lost_files;
};

/* Adds a finding about the volume as a whole. Takes the problem's reference. */
static void
add_finding(struct totals *totals, const char *kind, json_t *problem, bool repaired)
{
    json_array_append_new(totals->findings, json_pack("{ss ss so sb}", "path", "/", "kind", kind,
                                                      "problem", problem, "repaired", repaired));
    totals->faults++;
    totals->repaired += repaired;
}

static void
add_brick(struct totals *totals, const json_t *brick)
{
    g_autofree char *name = cluster_brick_name(brick);

    SW_FOREACH_JSON (finding, json_object_get(brick, "findings")) {
        json_object_set_new(finding, "brick", json_string(name));
        json_array_append(totals->findings, finding);
    }
    totals->files += sw_json_count(brick, "checked_files");
    totals->faults += sw_json_count(brick, "faults");
    totals->repaired += sw_json_count(brick, "repaired");
    totals->lost_files += sw_json_count(brick, "lost_files");
}

static bool
check_buffer(const struct invocation *call, const struct volume *volume, struct totals *totals,
             GError **error)
{
    bool repair = option_flag(call, "repair");
    json_t *request = json_pack("{ss sb sb}", "goal", repair ? "repair" : "check", "deep",
                                option_flag(call, "deep"), "resume", option_flag(call, "resume"));
    g_autoptr(json_t) bricks = task_run_once(call, volume, request, error);
    struct orphans orphans;

    if (!bricks || !orphans_find(call, volume, repair, &orphans, error))
        return false;
    for (size_t i = 0; i < json_array_size(bricks); i++)
        add_brick(totals, json_array_get(bricks, i));
    if (orphans.bricks > 0)
        add_finding(
            totals, "orphans",
            json_sprintf("the PFS has hidden copies of %" PRIu64 " bricks that are gone%s",
                         orphans.bricks,
                         orphans.kept_files
                             ? "; those that have no other name are now in " SW_PFS_HIDDEN_DIRECTORY
                               "/" SW_PFS_LOST
                             : ""),
            repair);
    return true;
}

/* The shards of a brick that has just restarted count as absent until each encoder reaches it. */
static uint64_t
count_damaged_chunks(const struct invocation *call, const struct volume *volume, GError **error)
{
    for (uint64_t start_ns = sw_now_ns(); encoders_await(call, volume, error); g_usleep(RETRY_US)) {
        g_autoptr(json_t) bricks = encoders_report(call, volume, false, error);
        uint64_t count =
            cluster_sum(bricks, "lost_chunks") + cluster_sum(bricks, "degraded_chunks");

        if (count == 0 || *error || sw_now_ns() - start_ns > SW_RECONNECT_NS)
            return count;
    }
    return 0;
}

static bool
check_shards(const struct invocation *call, const struct volume *volume, struct totals *totals,
             GError **error)
{
    bool repair = option_flag(call, "repair");
    uint64_t before = count_damaged_chunks(call, volume, error);
    g_autoptr(json_t) bricks = !*error && repair ? encoders_scrub(call, volume, error) : NULL;
    uint64_t after = repair ? 0 : before;

    SW_FOREACH_JSON (brick, bricks)
        after += sw_json_count(json_object_get(brick, "scrub"), "unrepaired_chunks");
    if (before + after > 0)
        add_finding(totals, "shards", json_string("coded chunks lack shards: see `spillway scrub`"),
                    after == 0);
    return !*error;
}

static void
print_findings(const struct totals *totals)
{
    SW_FOREACH_JSON (finding, totals->findings)
        g_print("%s: %s%s\n", sw_json_text(finding, "path"), sw_json_text(finding, "problem"),
                json_is_true(json_object_get(finding, "repaired")) ? " (repaired)" : "");
    if (totals->faults > json_array_size(totals->findings))
        g_print("And %" PRIu64 " more. spillwayd's log names every lost file.\n",
                totals->faults - json_array_size(totals->findings));
}

bool
command_fsck(struct invocation *call, GError **error)
{
    g_autoptr(volume_t) volume = volume_load_in_use(call->volume, error);
    g_autoptr(json_t) findings = json_array();
    struct totals totals = {findings};

    if (!volume || (volume_is_buffer(volume) && !check_buffer(call, volume, &totals, error)) ||
        (volume_is_resilient(volume) && !check_shards(call, volume, &totals, error)))
        return false;
    if (!call->json)
        print_findings(&totals);
    print_result(call,
                 json_pack("{ss sb sI sI sI sI sO}", "volume", volume->name, "consistent",
                           totals.faults == totals.repaired, "files", (json_int_t)totals.files,
                           "faults", (json_int_t)totals.faults, "repaired",
                           (json_int_t)totals.repaired, "lost_files", (json_int_t)totals.lost_files,
                           "findings", findings),
                 "Checked %" PRIu64 " files: %" PRIu64 " faults, %" PRIu64 " repaired.",
                 totals.files, totals.faults, totals.repaired);
    return totals.faults == totals.repaired ||
           sw_fail(error, "volume %s is not consistent: %s", volume->name,
                   option_flag(call, "repair") ? "put lost files back at their PFS paths from a "
                                                 "backup and run this again, or remove them"
                                               : "run `spillway fsck --repair`");
}
