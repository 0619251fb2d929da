#include "daemons/spillwayd/buffer/history.h"

#include "daemons/spillwayd/buffer/brick.h"
#include "daemons/spillwayd/buffer/jobs/queries.h"
#include "daemons/spillwayd/buffer/owners.h"

#define SAMPLES_PER_PERIOD 120
#define SHORTEST_STEP_NS (250 * SW_MILLISECOND_NS)
#define MAX_SAMPLES 2880
#define MAX_KEPT_BURSTS 2000

/* Times are Unix times. */
struct sample {
    uint64_t time_ns;
    uint64_t used_bytes;
    uint64_t dirty_bytes;
    uint64_t written_bytes;
    uint64_t demoted_bytes;
    uint64_t limit_bytes_per_second; /* the lowest since the sample before; 0 if there was none */
};

struct past_burst {
    uint64_t job; /* first, for hashing */
    uint64_t began_ns;
    uint64_t ended_ns;
    uint64_t bytes;
    uint32_t owner;
    json_t *name;
};

static void
free_burst(gpointer burst)
{
    json_decref(((struct past_burst *)burst)->name);
    g_free(burst);
}

void
history_init(struct history *history)
{
    *history = (struct history){.open = id_table_new(NULL, NULL)};
}

void
history_clear(struct history *history)
{
    g_queue_clear_full(&history->samples, g_free);
    g_queue_clear_full(&history->bursts, free_burst);
    g_hash_table_unref(history->open);
}

static void
record_burst(struct brick *brick, const struct sw_burst *burst, uint64_t now_ns)
{
    struct history *history = &brick->history;
    uint64_t id = sw_job_id(burst->job);
    struct past_burst *past = g_hash_table_lookup(history->open, &id);

    if (!past || past->began_ns != burst->began_ns) {
        const struct job *job = job_table_find(&brick->job_table, id);

        past = g_new(struct past_burst, 1);
        *past = (struct past_burst){id, burst->began_ns, now_ns, .owner = job->owner,
                                    .name = job_name(brick, job)};
        g_queue_push_tail(&history->bursts, past);
        g_hash_table_add(history->open, past);
    }
    past->ended_ns = past->bytes != burst->bytes ? now_ns : past->ended_ns;
    past->bytes = burst->bytes;

    if (history->bursts.length > MAX_KEPT_BURSTS) {
        struct past_burst *oldest = g_queue_pop_head(&history->bursts);

        if (g_hash_table_lookup(history->open, oldest) == oldest)
            g_hash_table_remove(history->open, oldest);
        free_burst(oldest);
    }
}

static uint64_t
stricter(uint64_t a, uint64_t b)
{
    return a && b ? sw_min(a, b) : sw_max(a, b);
}

/* The newest sample is overwritten on each call, until its time step is over. */
void
history_record(struct brick *brick)
{
    struct history *history = &brick->history;
    const struct sw_config *config = &brick->job_table.config;
    uint64_t step_ns = sw_max(config->period_ns / SAMPLES_PER_PERIOD, SHORTEST_STEP_NS);
    uint64_t now_ns = sw_unix_ns();

    for (uint32_t i = 0; i < brick->scheduler.count; i++)
        record_burst(brick, &brick->scheduler.bursts[i], now_ns);
    if (sw_now_ns() - history->begun_ns >= step_ns || history->samples.length < 2) {
        g_queue_push_tail(&history->samples, g_new0(struct sample, 1));
        history->begun_ns = sw_now_ns();
    }
    if (history->samples.length > MAX_SAMPLES)
        g_free(g_queue_pop_head(&history->samples));

    struct sample *last = g_queue_peek_tail(&history->samples);
    *last = (struct sample){
        now_ns,
        sw_sub_sat(brick->stats.capacity_bytes, brick->stats.available_bytes),
        brick->index.dirty_bytes,
        brick->totals.written,
        brick->totals.demoted,
        stricter(last->limit_bytes_per_second,
                 stricter(brick->pace.demote_bytes_per_second, config->demotion_bytes_per_second))};
}

void
history_describe(const struct history *history, uint32_t user, uint64_t span_ns, json_t *result)
{
    uint64_t since_ns = sw_sub_sat(sw_unix_ns(), span_ns);
    json_t *samples = json_array();
    json_t *bursts = json_array();

    for (const GList *link = history->samples.head; link; link = link->next) {
        const struct sample *sample = link->data;

        if (sample->time_ns >= since_ns || !link->next)
            json_array_append_new(samples, json_pack("{sf sI sI sI sI sI}", "time",
                                                     sw_seconds(sample->time_ns), "used",
                                                     (json_int_t)sample->used_bytes, "dirty",
                                                     (json_int_t)sample->dirty_bytes, "written",
                                                     (json_int_t)sample->written_bytes, "demoted",
                                                     (json_int_t)sample->demoted_bytes, "limit",
                                                     (json_int_t)sample->limit_bytes_per_second));
    }
    for (const GList *link = history->bursts.head; link; link = link->next) {
        const struct past_burst *burst = link->data;

        if (burst->ended_ns >= since_ns && burst->bytes > 0 && owners_may_see(user, burst->owner))
            json_array_append_new(
                bursts, json_pack("{sI sI so sf sf sI}", "job", (json_int_t)(burst->job >> 1),
                                  "owner", (json_int_t)burst->owner, "name", json_copy(burst->name),
                                  "began", sw_seconds(burst->began_ns), "ended",
                                  sw_seconds(burst->ended_ns), "bytes", (json_int_t)burst->bytes));
    }
    json_object_set_new(result, "samples", samples);
    json_object_set_new(result, "bursts", bursts);
}
