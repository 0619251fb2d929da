#include "cli/simulator/simulation.h"

#include "cli/simulator/belady.h"
#include "lib/common/io.h"

#include <math.h>

static int
compare_times(gconstpointer a, gconstpointer b, gpointer unused)
{
    return sw_order_real(((const struct event *)a)->time, ((const struct event *)b)->time);
}

void
simulation_schedule(struct simulation *sim, struct event *event, double time)
{
    g_clear_pointer(&event->position, g_sequence_remove);
    event->time = time;
    if (isfinite(time))
        event->position = g_sequence_insert_sorted(sim->events, event, compare_times, NULL);
}

uint64_t
simulation_ns(const struct simulation *sim)
{
    return (uint64_t)fmin(round(sim->now * (double)SW_SECOND_NS), (double)INT64_MAX);
}

static double
share_bytes(const struct scenario *scenario)
{
    return floor((double)scenario->checkpoint_bytes / (double)scenario->stripe);
}

static void
begin_checkpoint(struct event *event)
{
    struct job *job = (struct job *)event;
    const struct scenario *scenario = job->sim->scenario;

    job->began = job->sim->now;
    job->unfinished_shares = scenario->stripe;
    sw_burst_history_add(
        &job->burst_history,
        (struct sw_burst_record){simulation_ns(job->sim), (uint64_t)share_bytes(scenario)}, 0);
    job->period_ns = sw_burst_history_period(&job->burst_history);
    for (uint64_t i = 0; i < scenario->stripe; i++)
        server_write(&job->shares[i], share_bytes(scenario));
}

/* A checkpoint's wait and stall are those of its share that finishes last. */
void
simulation_share_done(struct share *share)
{
    struct job *job = share->job;
    struct simulation *sim = job->sim;
    struct outcome *outcome = sim->outcome;

    if (--job->unfinished_shares > 0)
        return;
    if (job->due >= sim->measured_from) {
        outcome->checkpoints++;
        outcome->stalled_checkpoints += share->stall_seconds > 0;
        outcome->latency_seconds += sim->now - job->began;
        outcome->worst_seconds = fmax(outcome->worst_seconds, sim->now - job->began);
        outcome->wait_seconds += share->wait_seconds;
        outcome->stall_seconds += share->stall_seconds;
    }
    for (uint64_t i = 0; i < sim->scenario->stripe; i++)
        server_promote(&job->shares[i]);
    job->can_restart = true;
    job->used = sim->now;
    job->due += job->interval;
    /* Thirds of a period may add up to a little less than one. */
    if (job->due < sim->end - job->interval * 1e-9)
        simulation_schedule(sim, &job->checkpoint, fmax(job->due, sim->now));
}

static void
await_failure(struct job *job)
{
    struct simulation *sim = job->sim;
    double time = sim->now - log(1 - g_rand_double(sim->random)) / job->failures_per_second;

    simulation_schedule(sim, &job->failure, time < sim->end ? time : INFINITY);
}

/* A restart takes no time and no bandwidth here: it only asks where the checkpoint is. */
static void
fail(struct event *event)
{
    struct job *job = (struct job *)((char *)event - offsetof(struct job, failure));
    struct simulation *sim = job->sim;
    bool hit = true;

    for (uint64_t i = 0; job->can_restart && i < sim->scenario->stripe; i++)
        hit = server_read(&job->shares[i]) && hit;
    if (job->can_restart && sim->now >= sim->measured_from) {
        sim->outcome->restarts++;
        sim->outcome->hits += hit;
        sim->outcome->hits_knowing_rates += job->is_among_riskiest;
        sim->outcome->hits_knowing_failures += belady_holds(sim->belady, job->used, sim->now);
    }
    job->used = sim->now;
    await_failure(job);
}

/* Jobs get servers in rotation, so that they are equally loaded. */
static void
start_job(struct simulation *sim, struct job *job, uint64_t number, struct server **servers)
{
    const struct scenario *scenario = sim->scenario;
    double interval =
        sw_seconds(scenario->period_ns) / (double)scenario_frequency(scenario, number);
    double mtbf_ns =
        (double)scenario->mtbf_min_ns +
        g_rand_double(sim->random) * (double)(scenario->mtbf_max_ns - scenario->mtbf_min_ns);

    *job = (struct job){.checkpoint.handle = begin_checkpoint,
                        .failure.handle = fail,
                        .sim = sim,
                        .number = number,
                        .interval = interval,
                        .due = interval * (double)scenario->spread_percent / 100 * (double)number /
                               (double)scenario->jobs,
                        .failures_per_second = sw_failure_rate(1, (uint64_t)mtbf_ns, 0, 0),
                        .shares = g_new0(struct share, scenario->stripe)};
    for (uint64_t i = 0; i < scenario->stripe; i++) {
        job->shares[i].job = job;
        server_add(servers[(number * scenario->stripe + i) % scenario->servers], &job->shares[i]);
    }
    simulation_schedule(sim, &job->checkpoint, job->due);
    await_failure(job);
}

/* How many whole checkpoints all servers hold, up to one for each job. */
static uint64_t
count_slots(const struct scenario *scenario)
{
    uint64_t on_server = scenario->capacity_bytes / (uint64_t)share_bytes(scenario);

    return sw_min(on_server * scenario->servers / scenario->stripe, scenario->jobs);
}

static int
riskiest_first(gconstpointer a, gconstpointer b)
{
    return sw_order_real((*(struct job *const *)b)->failures_per_second,
                         (*(struct job *const *)a)->failures_per_second);
}

static void
mark_riskiest(const struct scenario *scenario, struct job *jobs)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();

    for (uint64_t i = 0; i < scenario->jobs; i++)
        g_ptr_array_add(sorted, &jobs[i]);
    g_ptr_array_sort(sorted, riskiest_first);
    for (uint64_t i = 0; i < count_slots(scenario); i++)
        ((struct job *)sorted->pdata[i])->is_among_riskiest = true;
}

void
simulation_run(const struct scenario *scenario, uint64_t seed, struct outcome *outcome)
{
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)seed);
    g_autoptr(GSequence) events = g_sequence_new(NULL);
    g_autofree struct server **servers = g_malloc_n(scenario->servers, sizeof(void *));
    g_autofree struct job *jobs = g_new(struct job, scenario->jobs);
    double period = sw_seconds(scenario->period_ns);
    struct simulation sim = {scenario,
                             outcome,
                             random,
                             events,
                             .measured_from = period * (double)scenario->warm_up_periods,
                             .end =
                                 period * (double)(scenario->warm_up_periods + scenario->periods),
                             .belady = belady_create(count_slots(scenario))};

    for (uint64_t i = 0; i < scenario->servers; i++)
        servers[i] = server_create(&sim);
    for (uint64_t i = 0; i < scenario->jobs; i++)
        start_job(&sim, &jobs[i], i, servers);
    mark_riskiest(scenario, jobs);
    while (!g_sequence_is_empty(events)) {
        struct event *event = g_sequence_get(g_sequence_get_begin_iter(events));

        sim.now = event->time;
        simulation_schedule(&sim, event, INFINITY);
        event->handle(event);
    }
    for (uint64_t i = 0; i < scenario->servers; i++)
        server_destroy(servers[i]);
    for (uint64_t i = 0; i < scenario->jobs; i++)
        g_free(jobs[i].shares);
    belady_destroy(sim.belady);
}
