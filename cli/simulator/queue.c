#include "cli/simulator/queue.h"

#include "cli/simulator/runs.h"

#include <math.h>

#define BACKFILL_DEPTH 100
#define MAX_REQUEUES 100
#define MAX_JOB_RUNS 1e8

static bool
is_any(const char *text)
{
    return true;
}

#define AT(member) offsetof(struct queue_scenario, member)

static const struct sw_key keys[] = {
    COMMON_KEYS,
    {"trace", "", AT(trace), "a path", is_any},
    COUNT("jobs", "10000", jobs, 1, 1000000),
    PERCENT("load", "75%", load_percent, 1, 100),
    COUNT("nodes", "512", nodes, 1, 100000),
    COUNT("processors-per-node", "2", processors_per_node, 1, 100000),
    COUNT("targets", "144", targets, 1, 10000),
    COUNT("stripe-count", "4", stripe_count, 1, 10000),
    TIME("target-mtbf", "1y", target_mtbf_ns, 3600),
    {"on-failure", "recover", AT(on_failure), "ignore, requeue or recover",
     .choices = "|ignore|requeue|recover|"},
    TIME("recovery-time", "30s", recovery_ns, 0),
    {NULL},
};

bool
queue_is_studied(const char *text, size_t length)
{
    g_autofree char *plain = sw_text_plain("", text, length, SW_CONFIG_MAX_BYTES, NULL);

    return plain && g_regex_match_simple("^\\h*study\\h*[=:][^#;\\n]*queue", plain,
                                         G_REGEX_RAW | G_REGEX_CASELESS | G_REGEX_MULTILINE, 0);
}

static const char *
check_run(void *item, double *job_runs)
{
    const struct queue_scenario *run = item;

    *job_runs += (double)run->repeats * (run->trace[0] ? 1e5 : (double)run->jobs);
    if (run->study != 1)
        return "it can have only one study";
    if (run->stripe_count > run->targets)
        return "stripe-count must be at most targets";
    if (run->target_mtbf_ns / run->targets < 60 * SW_SECOND_NS)
        return "more than one target would fail each minute";
    if (run->recovery_ns > run->target_mtbf_ns / run->stripe_count / 2)
        return "jobs would fail faster than they recover";
    return *job_runs > MAX_JOB_RUNS ? "it would take too long: use fewer runs, repeats or jobs"
                                    : NULL;
}

GArray *
queue_parse(const char *name, const char *text, size_t length, GError **error)
{
    return runs_parse(keys, sizeof(struct queue_scenario), check_run, name, text, length, error);
}

struct job {
    struct trace_job given;
    uint64_t nodes;
    uint64_t first_target; /* its input is striped over those that follow */
    double queued;
    double waited;
    double began;
    double ends;
    unsigned failures;
};

struct machine {
    const struct queue_scenario *scenario;
    struct queue_outcome *outcome;
    GQueue waiting;
    GPtrArray *running; /* in order of expected_end */
    uint64_t free_nodes;
    double now;
};

static double
exponential(GRand *random, double mean)
{
    return -mean * log(1 - g_rand_double(random));
}

/*
 * A job has a power of two of nodes, up to half the machine, and runs for a minute to twelve hours.
 * Both are drawn evenly on a log scale.
 */
static GArray *
generate_trace(const struct queue_scenario *scenario, GRand *random)
{
    GArray *trace = g_array_new(FALSE, FALSE, sizeof(struct trace_job));
    int sizes = (int)sw_max(g_bit_storage(scenario->nodes), 2) - 1;
    double time = 0;
    double work = 0;

    for (uint64_t i = 0; i < scenario->jobs; i++) {
        double runs = 60 * pow(720, g_rand_double(random));
        double nodes = ldexp(1, g_rand_int_range(random, 0, sizes));
        struct trace_job job = {time += exponential(random, 1), runs,
                                runs * g_rand_double_range(random, 1, 3),
                                nodes * (double)scenario->processors_per_node};

        work += runs * nodes;
        g_array_append_val(trace, job);
    }
    for (guint i = 0; i < trace->len; i++)
        g_array_index(trace, struct trace_job, i).submitted *=
            work / (double)scenario->nodes / ((double)scenario->load_percent / 100) / time;
    return trace;
}

static double
expected_end(const struct job *job)
{
    return fmax(job->began + job->given.requested, job->ends);
}

static void
start(struct machine *machine, GList *link)
{
    struct job *job = link->data;
    guint position = machine->running->len;

    g_queue_delete_link(&machine->waiting, link);
    job->waited += machine->now - job->queued;
    job->began = machine->now;
    job->ends = machine->now + job->given.runs;
    machine->free_nodes -= job->nodes;
    while (position > 0 && expected_end(machine->running->pdata[position - 1]) > expected_end(job))
        position--;
    g_ptr_array_insert(machine->running, (gint)position, job);
}

/* EASY backfill: a job may overtake the first in the queue if that cannot delay the first. */
static void
schedule(struct machine *machine)
{
    const struct job *first;

    while ((first = g_queue_peek_head(&machine->waiting)) && first->nodes <= machine->free_nodes)
        start(machine, machine->waiting.head);
    if (!first)
        return;

    uint64_t nodes = machine->free_nodes;
    double reserved = machine->now;
    for (guint i = 0; nodes < first->nodes; i++) {
        nodes += ((const struct job *)machine->running->pdata[i])->nodes;
        reserved = expected_end(machine->running->pdata[i]);
    }
    uint64_t spare = nodes - first->nodes;
    GList *link = machine->waiting.head->next;
    for (int depth = 0; link && depth < BACKFILL_DEPTH; depth++) {
        const struct job *job = link->data;
        bool brief = machine->now + job->given.requested <= reserved;
        GList *next = link->next;

        if (job->nodes <= machine->free_nodes && (brief || job->nodes <= spare)) {
            spare -= brief ? 0 : job->nodes;
            start(machine, link);
        }
        link = next;
    }
}

static void
add_wait(struct waits *waits, double seconds)
{
    waits->count++;
    waits->sum += seconds;
    waits->squares += seconds * seconds;
}

static void
enqueue(struct machine *machine, struct job *job)
{
    job->queued = machine->now;
    if (job->nodes > machine->scenario->nodes || job->failures > MAX_REQUEUES)
        machine->outcome->left_out++;
    else
        g_queue_push_tail(&machine->waiting, job);
}

static struct job *
stop(struct machine *machine, guint position)
{
    struct job *job = g_ptr_array_remove_index(machine->running, position);

    machine->free_nodes += job->nodes;
    return job;
}

static void
fail_target(struct machine *machine, uint64_t target)
{
    const struct queue_scenario *scenario = machine->scenario;

    for (guint i = machine->running->len; i-- > 0;) {
        struct job *job = machine->running->pdata[i];
        if ((target + scenario->targets - job->first_target) % scenario->targets >=
            scenario->stripe_count)
            continue;

        job->failures++;
        if (scenario->on_failure == ON_FAILURE_RECOVER) {
            job->ends += sw_seconds(scenario->recovery_ns);
            machine->outcome->lost_node_seconds +=
                sw_seconds(scenario->recovery_ns) * (double)job->nodes;
        } else if (scenario->on_failure == ON_FAILURE_REQUEUE) {
            machine->outcome->lost_node_seconds += (machine->now - job->began) * (double)job->nodes;
            enqueue(machine, stop(machine, i));
        }
    }
}

static double
next_end(const struct machine *machine, guint *position)
{
    double earliest = INFINITY;

    for (guint i = 0; i < machine->running->len; i++) {
        double ends = ((const struct job *)machine->running->pdata[i])->ends;

        *position = ends < earliest ? i : *position;
        earliest = fmin(earliest, ends);
    }
    return earliest;
}

static void
finish(struct machine *machine, guint position)
{
    const struct job *job = stop(machine, position);

    add_wait(&machine->outcome->all, job->waited);
    if (job->failures > 0)
        add_wait(&machine->outcome->affected, job->waited);
}

/* The jobs are drawn first, so that a seed gives the same jobs and failures for every on-failure.
 */
void
queue_run(const struct queue_scenario *scenario, const GArray *trace, uint64_t seed,
          struct queue_outcome *outcome)
{
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)seed);
    g_autoptr(GArray) generated = trace ? NULL : generate_trace(scenario, random);
    const GArray *given = trace ? trace : generated;
    g_autofree struct job *jobs = g_new0(struct job, given->len);
    g_autoptr(GPtrArray) running = g_ptr_array_new();
    struct machine machine = {scenario, outcome, G_QUEUE_INIT, running, scenario->nodes};
    double between_failures = sw_seconds(scenario->target_mtbf_ns) / (double)scenario->targets;

    for (guint i = 0; i < given->len; i++) {
        jobs[i].given = g_array_index(given, struct trace_job, i);
        jobs[i].nodes =
            (uint64_t)ceil(jobs[i].given.processors / (double)scenario->processors_per_node);
        jobs[i].first_target = (uint64_t)g_rand_int_range(random, 0, (gint32)scenario->targets);
    }
    double fails = jobs[0].given.submitted + exponential(random, between_failures);
    for (guint next = 0, position = 0; next < given->len || running->len > 0; schedule(&machine)) {
        double arrives = next < given->len ? jobs[next].given.submitted : INFINITY;
        double ends = next_end(&machine, &position);

        machine.now = fmin(fails, fmin(arrives, ends));
        if (machine.now == ends) {
            finish(&machine, position);
        } else if (machine.now == arrives) {
            enqueue(&machine, &jobs[next++]);
        } else {
            fail_target(&machine, (uint64_t)g_rand_int_range(random, 0, (gint32)scenario->targets));
            fails += exponential(random, between_failures);
        }
    }
}
