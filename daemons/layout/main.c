#include "daemons/layout/builder.h"
#include "lib/buffer/tier_protocol.h"
#include "lib/common/hex.h"
#include "lib/program/helper.h"

#include <sys/statvfs.h>

#define POLL_US 50000
#define POLLS_PER_RELOAD 100
#define EXPIRY_INTERVAL_NS SW_SECOND_NS
#define MIN_BACKOFF_NS (5 * SW_SECOND_NS)    /* between automatic builds of one file */
#define MAX_BACKOFF_NS (3600 * SW_SECOND_NS) /* the backoff doubles up to this */
#define MAX_FILES 16384
#define QUERY_THREADS 4
#define MARGIN_PERCENT 3 /* of fill: replicas are evicted this much earlier than files */

struct builder builder;

static void
free_file(gpointer item)
{
    g_hash_table_unref(((struct file_state *)item)->unpaid);
    g_free(item);
}

static gboolean
is_idle(gpointer item, gpointer unused, gpointer before_ns)
{
    const struct file_state *file = item;

    return !file->requested && !file->building && file->touched_ns < *(uint64_t *)before_ns;
}

struct file_state *
builder_file(struct sw_gfid gfid)
{
    struct file_state *file = g_hash_table_lookup(builder.files, &gfid);

    for (uint64_t age_ns = SW_DAY_NS;
         !file && age_ns > 0 && g_hash_table_size(builder.files) >= MAX_FILES; age_ns /= 16)
        g_hash_table_foreach_remove(builder.files, is_idle,
                                    &(uint64_t){sw_sub_sat(sw_now_ns(), age_ns)});
    if (!file) {
        file = g_new(struct file_state, 1);
        *file = (struct file_state){
            gfid, .backoff_ns = MIN_BACKOFF_NS,
            .unpaid = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free)};
        g_hash_table_add(builder.files, file);
    }
    file->touched_ns = sw_now_ns();
    return file;
}

static struct file_state *
start_next_build(void)
{
    struct file_state *chosen = NULL;
    GHashTableIter iterator;
    gpointer item;

    LOCK_SCOPE(&builder.lock);
    g_hash_table_iter_init(&iterator, builder.files);
    while (!builder.clearing && g_hash_table_iter_next(&iterator, &item, NULL)) {
        struct file_state *file = item;

        if (file->requested || (!chosen && file->was_read && builder.report.automatic &&
                                file->next_automatic_ns <= sw_now_ns()))
            chosen = file;
    }
    if (chosen) {
        chosen->building = true;
        chosen->requested = chosen->was_read = false;
    }
    return chosen;
}

/* Backs off, or a file that is written and read in turn would be copied again and again. */
static void
build_file(struct file_state *file)
{
    uint64_t built = 0;
    int rc = building_run(file->gfid, &built);

    LOCK_SCOPE(&builder.lock);
    file->building = false;
    file->error = rc;
    file->built += built;
    if (sw_now_ns() > file->next_automatic_ns + MAX_BACKOFF_NS)
        file->backoff_ns = MIN_BACKOFF_NS;
    if (built > 0 || rc < 0) {
        file->next_automatic_ns = sw_now_ns() + file->backoff_ns;
        file->backoff_ns = sw_min(2 * file->backoff_ns, MAX_BACKOFF_NS);
    }
}

static void
calibrate_if_requested(void)
{
    g_mutex_lock(&builder.lock);
    bool requested = builder.calibrating;
    g_mutex_unlock(&builder.lock);
    if (!requested)
        return;

    int rc = calibration_run();
    LOCK_SCOPE(&builder.lock);
    builder.calibration_error = rc;
    builder.calibrating = false;
}

static gpointer
build_loop(gpointer unused)
{
    for (uint64_t next_expiry_ns = 0;;) {
        struct file_state *file = start_next_build();

        if (file)
            build_file(file);
        else
            g_usleep(POLL_US);
        calibrate_if_requested();
        if (sw_now_ns() >= next_expiry_ns) {
            expiry_run();
            next_expiry_ns = sw_now_ns() + EXPIRY_INTERVAL_NS;
        }
    }
    return NULL;
}

static json_t *
describe(const json_t *request)
{
    const struct sw_layout_report *report = &builder.report;
    struct statvfs fs = {0};

    (void)statvfs(builder.brick, &fs);
    LOCK_SCOPE(&builder.lock);
    struct sw_id_text id = sw_id_text(report->brick_id);
    if (strcmp(sw_json_text(request, "volume"), report->volume) != 0)
        return json_object();
    if (strcmp(sw_json_text(request, "calibrate"), id.text) == 0)
        builder.calibrating = true;
    if (json_object_get(request, "clear"))
        builder.clearing = json_is_true(json_object_get(request, "clear"));

    json_t *result = json_pack(
        "{ss so so sb sb sb sb ss*}", "id", id.text, "path", sw_json_printable(builder.brick),
        "costs", calibration_json(), "calibrated", builder.is_calibrated, "automatic",
        report->automatic != 0, "settled", !builder.calibrating, "clear",
        builder.clearing && builder.is_clear, "calibration_error",
        builder.calibration_error ? g_strerror(-builder.calibration_error) : NULL);
    sw_json_set_count(result, "capacity_bytes", fs.f_blocks * fs.f_frsize);
    sw_json_set_count(result, "used_bytes", (fs.f_blocks - fs.f_bfree) * fs.f_frsize);
    sw_json_set_count(result, "budget_bytes", report->budget_bytes);
    sw_json_set_count(result, "replica_bytes", report->used_bytes);
    sw_json_set_count(result, "served_bytes", report->served_bytes);
    sw_json_set_count(result, "replicas", builder.replicas);
    return result;
}

static void
answer_query(gpointer item, gpointer unused)
{
    g_autofree struct sw_query *query = item;
    g_autoptr(json_t) answer = queries_answer(query);
    g_autofree char *text = json_dumps(answer, JSON_COMPACT | JSON_REAL_PRECISION(4));

    (void)translator_answer(query->id, text ? text : "");
    translator_disconnect();
}

/* The share of the brick that replicas should leave free for a burst buffer; 0 without one. */
static uint64_t
free_percent(void)
{
    SW_AUTO_FD tier_fd = sw_tier_connect(builder.brick);
    struct sw_config config;

    return tier_fd >= 0 && sw_config_load(&config, NULL)
               ? 100 - config.tiering.evict_percent + MARGIN_PERCENT
               : 0;
}

static int
poll_brick(uint64_t percent, GThreadPool *query_pool)
{
    static struct sw_layout_reply reply;
    const struct sw_layout_report *report = &reply.report;
    int rc = translator_call(SW_LAYOUT_POLL, (struct sw_gfid){0}, percent, &reply);
    if (rc < 0)
        return rc;

    LOCK_SCOPE(&builder.lock);
    builder.report = *report;
    for (uint32_t i = 0; report->automatic && i < report->read_file_count; i++)
        builder_file(report->read_files[i])->was_read = true;
    for (uint32_t i = 0; i < report->query_count; i++)
        g_thread_pool_push(query_pool, g_memdup2(&report->queries[i], sizeof(report->queries[i])),
                           NULL);
    return 0;
}

/* Exits when the brick does. */
int
main(int argc, char **argv)
{
    const char *brick = sw_helper_init(argc, argv);
    GThreadPool *query_pool = g_thread_pool_new(answer_query, NULL, QUERY_THREADS, FALSE, NULL);

    builder.brick = brick;
    builder.files = g_hash_table_new_full(sw_gfid_key_hash, sw_gfid_key_equal, free_file, NULL);
    calibration_load();
    building_remove_unfinished();

    uint64_t percent = free_percent();
    int rc = poll_brick(percent, query_pool);
    if (rc == 0) {
        builder.first_report = builder.report;
        g_thread_unref(g_thread_new("build", build_loop, NULL));
        sw_helper_serve(builder.brick, SW_LAYOUT_BUILDER_SOCKET, describe);
    }
    for (unsigned polls = 1; rc == 0; rc = poll_brick(percent, query_pool)) {
        g_usleep(POLL_US);
        percent = polls++ % POLLS_PER_RELOAD == 0 ? free_percent() : percent;
    }
    if (rc == -EPROTO) {
        g_warning("%s: its translator is of another Spillway version: restart the brick", brick);
        sleep(10); /* spillwayd restarts this process, which would fail again at once */
    }
    _exit(EXIT_FAILURE); /* exit handlers would free what libgfapi's threads still use */
}
