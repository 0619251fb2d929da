#include "daemons/resilience/encode_loop.h"
#include "daemons/resilience/lease_batch.h"
#include "daemons/resilience/queries.h"
#include "daemons/resilience/scrub.h"
#include "lib/common/brick_socket.h"
#include "lib/program/gluster_client.h"
#include "lib/program/helper.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

#define HEAL_INDEX ".glusterfs/indices/xattrop"
#define POLL_NS (50 * SW_MILLISECOND_NS)
#define QUICK_POLL_NS SW_MILLISECOND_NS /* while a command asks about one file after another */
#define FAILURE_PAUSE_NS (10 * SW_SECOND_NS)
#define MAX_EVENTS 1000000
#define ANSWERERS 8
#define NICENESS 10

struct coder coder;

static char *volume;
static _Atomic uint64_t answered_ns;

static void
answer_question(gpointer item, gpointer unused)
{
    g_autofree struct sw_query *question = item;
    g_autoptr(json_t) answer = coder_answer(question);
    g_autofree char *text = json_dumps(answer, JSON_COMPACT);
    SW_AUTO_FD fd = sw_brick_connect(coder.brick, SW_RESILIENCE_SOCKET);

    answered_ns = sw_now_ns();
    if (fd >= 0 && text)
        (void)sw_message_call(fd,
                              &(struct sw_message){.op = SW_MSG_ANSWER,
                                                   .offset = question->id,
                                                   .length = (uint32_t)strlen(text)},
                              text);
}

/* Stops at the first name, but for the one that replication's index always has. */
static int
find_entry(int directory_fd, const char *name, void *unused)
{
    return !g_str_has_prefix(name, "xattrop");
}

static bool
is_empty(const char *directory)
{
    g_autofree char *path = g_build_filename(coder.brick, directory, NULL);
    int rc = sw_each_name(AT_FDCWD, path, find_entry, NULL);

    return rc == 0 || rc == -ENOENT;
}

/* `decoded` may be relied on: a translator that is decoding makes no new map of any use. */
static json_t *
describe(bool begin_scrub)
{
    g_autofree struct scene *scene = scene_now();
    struct statvfs fs = {0};

    (void)statvfs(coder.brick, &fs);
    LOCK_SCOPE(&coder.lock);
    json_t *result =
        json_pack("{so sb sb sb so*}", "path", sw_json_printable(coder.brick), "current",
                  coder.figures && coder.figures_digest == scene_digest(scene), "decoded",
                  coder.settings.decoding && is_empty(SW_BRICK_MAPS), "healed",
                  is_empty(HEAL_INDEX), "scrub", json_deep_copy(coder.scrub));
    json_object_update_new(result, json_deep_copy(coder.figures));
    json_object_set_new(result, "least_loaded", json_boolean(is_least_loaded(scene)));
    sw_json_set_count(result, "run", (uint64_t)getpid());
    sw_json_set_count(result, "capacity_bytes", fs.f_blocks * fs.f_frsize);
    sw_json_set_count(result, "used_bytes", (fs.f_blocks - fs.f_bfree) * fs.f_frsize);
    sw_json_set_count(result, "encoded_bytes", coder.encoded_bytes);
    sw_json_set_count(result, "repaired_chunks", coder.repaired_chunks);
    sw_json_set_count(result, "degraded_reads", coder.degraded_reads);
    sw_json_set_count(result, "failed_reads", coder.failed_reads);
    if (begin_scrub) {
        coder.scrubs_wanted = coder.scrubs_begun + 1;
        g_cond_signal(&coder.changed);
    }
    sw_json_set_count(result, "scrub_wanted", coder.scrubs_wanted);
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
take_news(int fd, struct sw_news *news)
{
    int rc =
        sw_message_call(fd, &(struct sw_message){.op = SW_MSG_NEWS, .length = sizeof(*news)}, news);
    if (rc < 0)
        return rc;

    LOCK_SCOPE(&coder.lock);
    coder.settings = news->settings;
    coder.degraded_reads = news->degraded_reads;
    coder.failed_reads = news->failed_reads;
    coder.overflowed = coder.overflowed || news->overflowed || coder.events->len > MAX_EVENTS;
    for (uint32_t i = 0; i < news->count && coder.events->len <= MAX_EVENTS; i++)
        g_array_append_vals(coder.events, &(struct timed_event){news->events[i], sw_now_ns()}, 1);
    return 0;
}

static bool
start(const struct sw_news *news)
{
    struct _xlator *context = sw_gluster_context();

    volume = g_strdup(news->volume);
    coder.id = news->id;
    coder.peers = context ? sw_peers_start(&(struct sw_peers_setup){context, volume}) : NULL;
    if (!coder.peers) {
        g_warning("%s: its coder cannot start Gluster's client library", coder.brick);
        return false;
    }
    g_thread_unref(g_thread_new("labour", labour_main, NULL));
    g_thread_unref(g_thread_new("patrol", patrol_main, NULL));
    sw_helper_serve(coder.brick, SW_ENCODER_SOCKET, answer_daemon);
    return true;
}

/* It ends with its brick. */
int
main(int argc, char **argv)
{
    const char *brick = sw_helper_init(argc, argv);
    static struct sw_news news;
    GThreadPool *answerers = g_thread_pool_new(answer_question, NULL, ANSWERERS, FALSE, NULL);
    int fd = sw_brick_connect(brick, SW_RESILIENCE_SOCKET);

    (void)setpriority(PRIO_PROCESS, 0, NICENESS);
    coder.brick = brick;
    coder.events = g_array_new(FALSE, FALSE, sizeof(struct timed_event));

    int rc = fd < 0 ? fd : take_news(fd, &news);
    for (bool started = rc == 0 && start(&news); started && rc == 0; rc = take_news(fd, &news)) {
        for (uint32_t i = 0; i < news.query_count; i++)
            g_thread_pool_push(answerers, g_memdup2(&news.queries[i], sizeof(news.queries[i])),
                               NULL);
        if (news.query_count > 0)
            answered_ns = sw_now_ns();
        if (!news.more)
            g_usleep((sw_now_ns() < answered_ns + POLL_NS ? QUICK_POLL_NS : POLL_NS) / 1000);
    }
    if (rc == -EPROTO)
        g_warning("%s: its translator is of another Spillway version: restart the brick", brick);
    if (rc == 0 || rc == -EPROTO)
        g_usleep(FAILURE_PAUSE_NS / 1000); /* its successor will fare no better */
    _exit(EXIT_FAILURE); /* exit handlers would pull the ground from under Gluster's threads */
}
