#include "daemons/resilience/manifests.h"
#include "daemons/resilience/queries.h"
#include "daemons/resilience/scrub.h"
#include "daemons/resilience/sweep.h"
#include "lib/common/brick_socket.h"
#include "lib/program/gluster_client.h"
#include "lib/program/helper.h"
#include "lib/resilience/manifest.h"

#include <sys/resource.h>
#include <sys/statvfs.h>

#define HEAL_INDEX ".glusterfs/indices/xattrop"
#define POLL_NS (50 * SW_MILLISECOND_NS)
#define QUICK_POLL_NS SW_MILLISECOND_NS /* while a command asks about one file after another */
#define FAILURE_PAUSE_NS (10 * SW_SECOND_NS)
#define MAX_EVENTS 1000000
#define QUERY_THREADS 8
#define NICENESS 10

static char *volume;
static _Atomic uint64_t answered_ns;

static void
answer_query(gpointer item, gpointer unused)
{
    g_autofree struct sw_query *query = item;
    g_autoptr(json_t) answer = queries_answer(query);
    g_autofree char *text = json_dumps(answer, JSON_COMPACT);
    SW_AUTO_FD fd = sw_brick_connect(encoder.brick, SW_RESILIENCE_SOCKET);

    answered_ns = sw_now_ns();
    if (fd >= 0 && text)
        (void)sw_message_call(fd,
                              &(struct sw_message){.op = SW_MSG_ANSWER,
                                                   .offset = query->id,
                                                   .length = (uint32_t)strlen(text)},
                              text);
}

/* Stops at the first name, except for the xattrop-* file that the heal index always has. */
static int
find_entry(int directory_fd, const char *name, void *unused)
{
    return !g_str_has_prefix(name, "xattrop");
}

static bool
is_empty(const char *directory)
{
    int rc = encoder_each_name(directory, find_entry, NULL);

    return rc == 0 || rc == -ENOENT;
}

/* `decoded` stays true once it is: while decoding, the translator refuses every commit. */
static json_t *
describe(bool begin_scrub)
{
    g_autofree struct topology *topology = topology_now();
    struct statvfs fs = {0};
    bool has_lost_files = sweep_has_found_lost_files();

    (void)statvfs(encoder.brick, &fs);
    LOCK_SCOPE(&encoder.lock);
    json_t *result =
        json_pack("{so sb sb sb so*}", "path", sw_json_printable(encoder.brick), "current",
                  encoder.stats && encoder.stats_digest == topology_digest(topology), "decoded",
                  encoder.settings.decoding && is_empty(SW_BRICK_MAPS), "healed",
                  is_empty(HEAL_INDEX), "scrub", json_deep_copy(encoder.scrub));
    json_object_update_new(result, json_deep_copy(encoder.stats));
    json_object_set_new(result, "least_loaded", json_boolean(topology_is_least_loaded(topology)));
    json_object_set_new(result, "needs_salvage", json_boolean(has_lost_files));
    sw_json_set_count(result, "run", (uint64_t)getpid());
    sw_json_set_count(result, "capacity_bytes", fs.f_blocks * fs.f_frsize);
    sw_json_set_count(result, "used_bytes", (fs.f_blocks - fs.f_bfree) * fs.f_frsize);
    sw_json_set_count(result, "encoded_bytes", encoder.encoded_bytes);
    sw_json_set_count(result, "repaired_chunks", encoder.repaired_chunks);
    sw_json_set_count(result, "degraded_reads", encoder.degraded_reads);
    sw_json_set_count(result, "failed_reads", encoder.failed_reads);
    if (begin_scrub) {
        encoder.scrubs_wanted = encoder.scrubs_begun + 1;
        g_cond_signal(&encoder.changed);
    }
    sw_json_set_count(result, "scrub_wanted", encoder.scrubs_wanted);
    return result;
}

static json_t *
answer_daemon(const json_t *request)
{
    return strcmp(sw_json_text(request, "volume"), volume) == 0
               ? describe(json_is_true(json_object_get(request, "scrub")))
               : json_object();
}

static int
poll_translator(int fd, struct sw_encoder_poll *polled)
{
    int rc = sw_message_call(fd, &(struct sw_message){.op = SW_MSG_POLL, .length = sizeof(*polled)},
                             polled);
    if (rc < 0)
        return rc;

    for (uint32_t i = 0; i < polled->count; i++)
        manifests_note_change(polled->events[i].gfid);
    if (polled->overflowed)
        manifests_note_lost_events();

    LOCK_SCOPE(&encoder.lock);
    encoder.settings = polled->settings;
    encoder.degraded_reads = polled->degraded_reads;
    encoder.failed_reads = polled->failed_reads;
    encoder.overflowed =
        encoder.overflowed || polled->overflowed || encoder.events->len > MAX_EVENTS;
    for (uint32_t i = 0; i < polled->count && encoder.events->len <= MAX_EVENTS; i++)
        g_array_append_vals(encoder.events, &(struct timed_event){polled->events[i], sw_now_ns()},
                            1);
    return 0;
}

static bool
start(const struct sw_encoder_poll *polled)
{
    struct _xlator *context = sw_gluster_context();

    volume = g_strdup(polled->volume);
    encoder.id = polled->id;
    encoder.manifests_fd = sw_brick_open_directory(encoder.brick, SW_BRICK_MANIFESTS);
    encoder.peers = context ? sw_peers_start(&(struct sw_peers_setup){context, volume}) : NULL;
    if (!encoder.peers) {
        g_warning("%s: its encoder cannot start Gluster's client library", encoder.brick);
        return false;
    }
    g_thread_unref(g_thread_new("encode", encode_loop_main, NULL));
    g_thread_unref(g_thread_new("manifests", manifests_main, NULL));
    g_thread_unref(g_thread_new("scrub", scrub_main, NULL));
    sw_helper_serve(encoder.brick, SW_ENCODER_SOCKET, answer_daemon);
    return true;
}

/* Polls the translator, and exits when the brick stops. */
int
main(int argc, char **argv)
{
    const char *brick = sw_helper_init(argc, argv);
    static struct sw_encoder_poll polled;
    GThreadPool *query_pool = g_thread_pool_new(answer_query, NULL, QUERY_THREADS, FALSE, NULL);
    int fd = sw_brick_connect(brick, SW_RESILIENCE_SOCKET);

    (void)setpriority(PRIO_PROCESS, 0, NICENESS);
    encoder.brick = brick;
    encoder.events = g_array_new(FALSE, FALSE, sizeof(struct timed_event));

    int rc = fd < 0 ? fd : poll_translator(fd, &polled);
    for (bool started = rc == 0 && start(&polled); started && rc == 0;
         rc = poll_translator(fd, &polled)) {
        for (uint32_t i = 0; i < polled.query_count; i++)
            g_thread_pool_push(query_pool, g_memdup2(&polled.queries[i], sizeof(polled.queries[i])),
                               NULL);
        if (polled.query_count > 0)
            answered_ns = sw_now_ns();
        if (!polled.more)
            g_usleep((sw_now_ns() < answered_ns + POLL_NS ? QUICK_POLL_NS : POLL_NS) / 1000);
    }
    if (rc == -EPROTO)
        g_warning("%s: its translator is of another Spillway version: restart the brick", brick);
    if (rc == 0 || rc == -EPROTO)
        g_usleep(FAILURE_PAUSE_NS / 1000); /* a restart at once would fail in the same way */
    _exit(EXIT_FAILURE); /* exit handlers would free what Gluster's threads still use */
}
