#include "cli/resilience/encoders.h"

#include "lib/common/units.h"
#include "lib/program/foreach.h"
#include "lib/resilience/reed_solomon.h"

#define START_TIMEOUT_NS (30 * SW_SECOND_NS)
#define STALL_NS (60 * SW_SECOND_NS)
#define SALVAGE_TEXT "some files have lost all their replicas: run `spillway salvage`"
#define PAUSE_US (G_USEC_PER_SEC / 10)

struct volume *
resilience_load_volume(struct invocation *call, GError **error)
{
    g_autoptr(volume_t) volume =
        require_admin(call, error) ? volume_load_in_use(call->volume, error) : NULL;

    if (!volume || volume_is_resilient(volume))
        return g_steal_pointer(&volume);
    sw_fail(error, "volume %s has no resilience: see `spillway enable --help`", volume->name);
    return NULL;
}

static bool
needs_salvage(const json_t *bricks)
{
    SW_FOREACH_JSON (brick, bricks) {
        if (json_is_true(json_object_get(brick, "needs_salvage")))
            return true;
    }
    return false;
}

json_t *
encoders_report(const struct invocation *call, const struct volume *volume, bool begin_scrub,
                GError **error)
{
    return cluster_report(call, volume, json_pack("{ss sb}", "op", "coders", "scrub", begin_scrub),
                          error);
}

/* Replicas count the same chunks, so each set is represented by the one that counts the most. */
static uint64_t
sum_of_sets(const struct volume *volume, const json_t *bricks, const char *key)
{
    g_autofree uint64_t *most = g_new0(uint64_t, volume->bricks->len);
    uint64_t sum = 0;

    SW_FOREACH_JSON (brick, bricks) {
        uint64_t *own = &most[sw_json_count(brick, "set") % volume->bricks->len];
        *own = sw_max(*own, sw_json_count(brick, key));
    }
    for (size_t i = 0; i < volume->bricks->len; i++)
        sum += most[i];
    return sum;
}

/* Reports the chunks that the member counts, if there are any. Returns whether there are. */
static bool
report_chunks(const json_t *resilience, const char *key, const char *text, json_t *problems)
{
    uint64_t count = sw_json_count(resilience, key);

    if (count > 0)
        json_array_append_new(problems,
                              json_sprintf("%" G_GUINT64_FORMAT " chunks %s", count, text));
    return count > 0;
}

static void
add_problems(const json_t *resilience, json_t *problems)
{
    g_autofree char *degraded = g_strdup_printf(
        "lack shards: they will be repaired within %s, or now by `spillway scrub`",
        sw_duration_text((double)sw_json_count(resilience, "repair_within_seconds")).text);

    if (json_is_true(json_object_get(resilience, "needs_salvage")))
        json_array_append_new(problems, json_string(SALVAGE_TEXT));
    report_chunks(resilience, "lost_chunks",
                  "cannot be read: start the bricks that are down, and see `spillway scrub`",
                  problems);
    if (!report_chunks(
            resilience, "stranded_chunks",
            "lack shards, and no brick can take them: start or replace the bricks that are down",
            problems))
        report_chunks(resilience, "degraded_chunks", degraded, problems);
    report_chunks(
        resilience, "misplaced_chunks",
        "have shards that must move to other bricks: commit no remove-brick until they have",
        problems);
    if (!cluster_all_true(json_object_get(resilience, "bricks"), "current"))
        json_array_append_new(
            problems,
            json_string(
                "the coded chunks are being counted again, after a start or a change of bricks"));
    if (!cluster_all_true(json_object_get(resilience, "bricks"), "healed"))
        json_array_append_new(
            problems,
            json_string("some replicas await healing: see `gluster volume heal VOLUME info`"));
    SW_FOREACH_JSON (brick, json_object_get(resilience, "bricks")) {
        if (json_object_get(brick, "error"))
            json_array_append_new(problems, json_sprintf("%s:%s: a chunk could not be changed: %s",
                                                         sw_json_text(brick, "host"),
                                                         sw_json_text(brick, "path"),
                                                         sw_json_text(brick, "error")));
    }
}

static json_t *
summarize(const struct volume *volume, json_t *bricks)
{
    static const char *const shared[] = {"user_bytes",       "stored_bytes",    "coded_bytes",
                                         "coded_chunks",     "degraded_chunks", "stranded_chunks",
                                         "misplaced_chunks", "lost_chunks",     "pending_chunks"};
    static const char *const own[] = {"encoded_bytes", "repaired_chunks", "degraded_reads",
                                      "failed_reads"};
    const char *code_text = volume_option(volume, RESILIENCE_OPTION ".code");
    const char *bound_text = volume_option(volume, RESILIENCE_OPTION ".bound");
    struct sw_code code = {0};
    uint64_t bound = 0;
    size_t i;

    (void)sw_code_parse(code_text ? code_text : "", &code);
    (void)sw_parse_percent(bound_text ? bound_text : "", &bound);
    json_t *result = json_pack("{ss si si sb}", "code", sw_code_text(code).text, "replicas",
                               volume->replicas, "bound_percent", (int)bound, "complete",
                               json_array_size(bricks) == volume->bricks->len &&
                                   cluster_all_true(bricks, "current"));
    for (i = 0; i < SW_COUNT(shared); i++)
        sw_json_set_count(result, shared[i], sum_of_sets(volume, bricks, shared[i]));
    for (i = 0; i < SW_COUNT(own); i++)
        sw_json_set_count(result, own[i], cluster_sum(bricks, own[i]));
    sw_json_set_count(result, "repair_within_seconds",
                      cluster_max(bricks, "repair_within_seconds"));

    json_object_set_new(result, "needs_salvage", json_boolean(needs_salvage(bricks)));

    double stored = (double)sw_json_count(result, "stored_bytes");
    json_object_set_new(result, "efficiency_percent",
                        stored > 0
                            ? json_real(100 * (double)sw_json_count(result, "user_bytes") / stored)
                            : json_null());
    json_object_set(result, "bricks", bricks);
    return result;
}

void
resilience_add_status(const struct invocation *call, const struct volume *volume, json_t *status)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) bricks = encoders_report(call, volume, false, &error);
    json_t *resilience = summarize(volume, bricks);
    json_t *problems = json_object_get(status, "problems");

    if (!volume_is_buffer(volume)) {
        sw_json_set_count(status, "capacity_bytes", cluster_sum(bricks, "capacity_bytes"));
        sw_json_set_count(status, "used_bytes", cluster_sum(bricks, "used_bytes"));
    }
    if (error && (!volume_is_buffer(volume) || json_array_size(problems) == 0))
        json_array_append_new(problems, json_string(error->message));
    if (g_strcmp0(volume_option(volume, DECODE_OPTION), "on") == 0)
        json_array_append_new(problems, json_string("`spillway disable` has not finished: run it "
                                                    "again, or `spillway enable --resilience`"));
    add_problems(resilience, problems);
    json_object_set_new(status, "resilience", resilience);
}

void
resilience_print_status(const json_t *resilience)
{
    const json_t *efficiency = json_object_get(resilience, "efficiency_percent");

    g_print("Resilience: %s of %s is coded (%s); the rest has %u copies\n",
            sw_size_text(sw_json_count(resilience, "coded_bytes")).text,
            sw_size_text(sw_json_count(resilience, "user_bytes")).text,
            sw_json_text(resilience, "code"), (unsigned)sw_json_count(resilience, "replicas"));
    if (json_is_number(efficiency))
        g_print("Storage efficiency: %.1f%%, for a bound of %u%%\n", json_number_value(efficiency),
                (unsigned)sw_json_count(resilience, "bound_percent"));
}

bool
encoders_await(const struct invocation *call, const struct volume *volume, GError **error)
{
    for (uint64_t start = sw_now_ns();; g_usleep(PAUSE_US)) {
        g_autoptr(GError) unreachable = NULL;
        g_autoptr(json_t) bricks = encoders_report(call, volume, false, &unreachable);

        if (!unreachable && cluster_all_true(bricks, "current"))
            return true;
        if (unreachable && sw_now_ns() - start > START_TIMEOUT_NS)
            return sw_fail(error, "%s", unreachable->message);
    }
}

static bool
has_scrubbed(const json_t *brick, const json_t *asked)
{
    return sw_json_count(json_object_get(brick, "scrub"), "number") >=
           sw_json_count(asked, "scrub_wanted");
}

json_t *
encoders_scrub(const struct invocation *call, const struct volume *volume, GError **error)
{
    g_autoptr(json_t) asked = encoders_report(call, volume, true, error);

    for (;; g_usleep(PAUSE_US)) {
        g_autoptr(json_t) bricks = encoders_report(call, volume, false, NULL);
        bool intact = json_array_size(bricks) == json_array_size(asked);
        bool done = true;

        for (size_t i = 0; intact && i < json_array_size(asked); i++) {
            const json_t *brick = json_array_get(bricks, i);

            intact = sw_json_count(brick, "run") == sw_json_count(json_array_get(asked, i), "run");
            done = done && has_scrubbed(brick, json_array_get(asked, i));
        }
        if (!intact) {
            g_clear_error(error);
            sw_fail(error, "a brick or spillwayd stopped or started meanwhile: run this again");
            return NULL;
        }
        if (done)
            return g_steal_pointer(&bricks);
    }
}

static bool
await_decoding(const struct invocation *call, const struct volume *volume, GError **error)
{
    uint64_t progress_ns = sw_now_ns();

    for (uint64_t least = UINT64_MAX;; g_usleep(PAUSE_US)) {
        g_autoptr(GError) unreachable = NULL;
        g_autoptr(json_t) bricks = encoders_report(call, volume, false, &unreachable);

        if (unreachable || cluster_sum(bricks, "lost_chunks") > 0)
            return sw_fail(error, "%s",
                           unreachable ? unreachable->message
                                       : "some chunks cannot be read: see `spillway status`");
        if (needs_salvage(bricks))
            return sw_fail(error, SALVAGE_TEXT);
        if (cluster_all_true(bricks, "decoded"))
            return true;
        if (cluster_sum(bricks, "coded_chunks") < least)
            progress_ns = sw_now_ns();
        least = sw_min(least, cluster_sum(bricks, "coded_chunks"));
        if (sw_now_ns() - progress_ns > STALL_NS)
            return sw_fail(
                error,
                "coded data is not coming back; the bricks may be too full. See `spillway status`");
    }
}

bool
encoders_decode_all(const struct invocation *call, const struct volume *volume, GError **error)
{
    if (!volume->started)
        return sw_fail(error,
                       "start the volume first: its coded data must go back to the replicas");
    if (!volume_run(volume, "set", DECODE_OPTION, "on", error))
        return false;
    if (!await_decoding(call, volume, error)) {
        (void)volume_run(volume, "set", DECODE_OPTION, "off", NULL);
        return false;
    }
    json_decref(encoders_scrub(call, volume, NULL)); /* its sweep removes the last shards */
    return true;
}
