#include "daemons/layout/builder.h"
#include "lib/buffer/tier_protocol.h"
#include "lib/common/hex.h"
#include "lib/program/helper.h"

#include <sys/statvfs.h>

#define POLL_US 50000
#define POLLS_PER_RELOAD 100
#define UPKEEP_NS SW_SECOND_NS
#define FIRST_PAUSE_NS (5 * SW_SECOND_NS)   /* after an automatic build of a file */
#define LAST_PAUSE_NS (3600 * SW_SECOND_NS) /* up to which that doubles */
#define MAX_DOSSIERS 16384
#define ANSWERERS 4
#define MARGIN_PERCENT 3 /* by which replicas give way before a burst buffer evicts */

struct arranger arranger;

static void
free_dossier(gpointer item)
{
    g_hash_table_unref(((struct dossier *)item)->failures);
    g_free(item);
}

static gboolean
is_idle(gpointer item, gpointer unused, gpointer before_ns)
{
    const struct dossier *dossier = item;

    return !dossier->asked && !dossier->building && dossier->touched_ns < *(uint64_t *)before_ns;
}

struct dossier *
arranger_dossier(struct sw_gfid gfid)
{
    struct dossier *dossier = g_hash_table_lookup(arranger.dossiers, &gfid);

    for (uint64_t age_ns = SW_DAY_NS;
         !dossier && age_ns > 0 && g_hash_table_size(arranger.dossiers) >= MAX_DOSSIERS;
         age_ns /= 16)
        g_hash_table_foreach_remove(arranger.dossiers, is_idle,
                                    &(uint64_t){sw_sub_sat(sw_now_ns(), age_ns)});
    if (!dossier) {
        dossier = g_new(struct dossier, 1);
        *dossier = (struct dossier){
            gfid, .pause_ns = FIRST_PAUSE_NS,
            .failures = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free)};
        g_hash_table_add(arranger.dossiers, dossier);
    }
    dossier->touched_ns = sw_now_ns();
    return dossier;
}

static struct dossier *
take_work(void)
{
    struct dossier *chosen = NULL;
    GHashTableIter iterator;
    gpointer item;

    LOCK_SCOPE(&arranger.lock);
    g_hash_table_iter_init(&iterator, arranger.dossiers);
    while (!arranger.clearing && g_hash_table_iter_next(&iterator, &item, NULL)) {
        struct dossier *dossier = item;

        if (dossier->asked || (!chosen && dossier->was_read && arranger.news.automatic &&
                               dossier->next_automatic_ns <= sw_now_ns()))
            chosen = dossier;
    }
    if (chosen) {
        chosen->building = true;
        chosen->asked = chosen->was_read = false;
    }
    return chosen;
}

/* A file that is written and read in turn would otherwise be copied for ever, and in vain. */
static void
work_on(struct dossier *dossier)
{
    uint64_t built = 0;
    int rc = build_advised(dossier->gfid, &built);

    LOCK_SCOPE(&arranger.lock);
    dossier->building = false;
    dossier->error = rc;
    dossier->built += built;
    if (sw_now_ns() > dossier->next_automatic_ns + LAST_PAUSE_NS)
        dossier->pause_ns = FIRST_PAUSE_NS;
    if (built > 0 || rc < 0) {
        dossier->next_automatic_ns = sw_now_ns() + dossier->pause_ns;
        dossier->pause_ns = sw_min(2 * dossier->pause_ns, LAST_PAUSE_NS);
    }
}

static void
calibrate_if_asked(void)
{
    g_mutex_lock(&arranger.lock);
    bool asked = arranger.calibrating;
    g_mutex_unlock(&arranger.lock);
    if (!asked)
        return;

    int rc = costs_calibrate();
    LOCK_SCOPE(&arranger.lock);
    arranger.calibration_error = rc;
    arranger.calibrating = false;
}

static gpointer
labour(gpointer unused)
{
    for (uint64_t next_upkeep_ns = 0;;) {
        struct dossier *dossier = take_work();

        if (dossier)
            work_on(dossier);
        else
            g_usleep(POLL_US);
        calibrate_if_asked();
        if (sw_now_ns() >= next_upkeep_ns) {
            upkeep();
            next_upkeep_ns = sw_now_ns() + UPKEEP_NS;
        }
    }
    return NULL;
}

static json_t *
describe(const json_t *request)
{
    const struct sw_layout_news *news = &arranger.news;
    struct statvfs fs = {0};

    (void)statvfs(arranger.brick, &fs);
    LOCK_SCOPE(&arranger.lock);
    struct sw_id_text id = sw_id_text(news->brick_id);
    if (strcmp(sw_json_text(request, "volume"), news->volume) != 0)
        return json_object();
    if (strcmp(sw_json_text(request, "calibrate"), id.text) == 0)
        arranger.calibrating = true;
    if (json_object_get(request, "clear"))
        arranger.clearing = json_is_true(json_object_get(request, "clear"));

    json_t *result = json_pack(
        "{ss so so sb sb sb sb ss*}", "id", id.text, "path", sw_json_printable(arranger.brick),
        "costs", costs_json(), "calibrated", arranger.is_calibrated, "automatic",
        news->automatic != 0, "settled", !arranger.calibrating, "clear",
        arranger.clearing && arranger.is_clear, "calibration_error",
        arranger.calibration_error ? g_strerror(-arranger.calibration_error) : NULL);
    sw_json_set_count(result, "capacity_bytes", fs.f_blocks * fs.f_frsize);
    sw_json_set_count(result, "used_bytes", (fs.f_blocks - fs.f_bfree) * fs.f_frsize);
    sw_json_set_count(result, "budget_bytes", news->budget_bytes);
    sw_json_set_count(result, "replica_bytes", news->used_bytes);
    sw_json_set_count(result, "served_bytes", news->served_bytes);
    sw_json_set_count(result, "replicas", arranger.replicas);
    return result;
}

static void
answer_question(gpointer item, gpointer unused)
{
    g_autofree struct sw_query *question = item;
    g_autoptr(json_t) answer = arranger_answer(question);
    g_autofree char *text = json_dumps(answer, JSON_COMPACT | JSON_REAL_PRECISION(4));

    (void)layout_answer(question->id, text ? text : "");
    layout_hang_up();
}

static uint64_t
free_percent(void)
{
    SW_AUTO_FD tier_fd = sw_tier_connect(arranger.brick);
    struct sw_config config;

    return tier_fd >= 0 && sw_config_load(&config, NULL)
               ? 100 - config.tiering.evict_percent + MARGIN_PERCENT
               : 0;
}

static int
poll_brick(uint64_t percent, GThreadPool *answerers)
{
    static struct sw_layout_reply reply;
    const struct sw_layout_news *news = &reply.news;
    int rc = layout_call(SW_LAYOUT_POLL, (struct sw_gfid){0}, percent, &reply);
    if (rc < 0)
        return rc;

    LOCK_SCOPE(&arranger.lock);
    arranger.news = *news;
    for (uint32_t i = 0; news->automatic && i < news->count; i++)
        arranger_dossier(news->read_files[i])->was_read = true;
    for (uint32_t i = 0; i < news->query_count; i++)
        g_thread_pool_push(answerers, g_memdup2(&news->queries[i], sizeof(news->queries[i])), NULL);
    return 0;
}

/* It ends with its brick. */
int
main(int argc, char **argv)
{
    const char *brick = sw_helper_init(argc, argv);
    GThreadPool *answerers = g_thread_pool_new(answer_question, NULL, ANSWERERS, FALSE, NULL);

    arranger.brick = brick;
    arranger.dossiers =
        g_hash_table_new_full(sw_gfid_key_hash, sw_gfid_key_equal, free_dossier, NULL);
    costs_load();
    discard_drafts();

    uint64_t percent = free_percent();
    int rc = poll_brick(percent, answerers);
    if (rc == 0) {
        g_thread_unref(g_thread_new("labour", labour, NULL));
        sw_helper_serve(arranger.brick, SW_LAYOUT_BUILDER_SOCKET, describe);
    }
    for (unsigned polls = 1; rc == 0; rc = poll_brick(percent, answerers)) {
        g_usleep(POLL_US);
        percent = polls++ % POLLS_PER_RELOAD == 0 ? free_percent() : percent;
    }
    if (rc == -EPROTO) {
        g_warning("%s: its translator is of another Spillway version: restart the brick", brick);
        sleep(10); /* its successor will fare no better */
    }
    _exit(EXIT_FAILURE); /* exit handlers would pull the ground from under Gluster's threads */
}
