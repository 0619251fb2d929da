/*
 * bricks COUNT SECONDS
 *
 * Runs spillwayd's exchange of digests and reports for COUNT simulated bricks, each on a server of
 * its own, against the lab's Redis. There are ten jobs for each brick, and each checkpoints to four
 * bricks every 20 seconds. One thread serves them all, so the monotonic clock is simulated too.
 *
 * Prints, for each simulated second: Redis's commands and bytes for a brick, the microseconds of
 * processor time for an ordinary brick, and those for the one that is also the aggregator.
 */
#include "daemons/spillwayd/buffer/jobs/evaluation.h"
#include "daemons/spillwayd/buffer/jobs/exchange.h"
#include "daemons/spillwayd/buffer/replay/point_report.h"
#include "daemons/spillwayd/buffer/replay/report_exchange.h"
#include "daemons/spillwayd/buffer/role.h"
#include "lib/common/hash.h"
#include "lib/common/units.h"
#include "lib/program/foreach.h"

#include <stdio.h>

#define JOBS_PER_BRICK 10
#define WIDTH 4
#define TICK_NS (20 * SW_MILLISECOND_NS)
#define TICKS_PER_SECOND (SW_SECOND_NS / TICK_NS)
#define TICKS_PER_STEP 5
#define PERIOD_STEPS 200
#define REPORTED_STEPS 100 /* as a finished point lingers */
#define VERSIONS 3

static struct brick *bricks;
static uint64_t brick_count;
static uint64_t tick;
static uint64_t processor_ns[2]; /* of the aggregator's brick, and of the others together */

/* The linker puts these two in the place of the real ones. */
int __real_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_clock_gettime(clockid_t clock, struct timespec *time);
bool __real_role_update(struct role *role, redisContext *redis, const struct sw_hello *brick,
                        const char *name);
bool __wrap_role_update(struct role *role, redisContext *redis, const struct sw_hello *brick,
                        const char *name);

int
__wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    if (clock != CLOCK_MONOTONIC)
        return __real_clock_gettime(clock, time);
    *time = (struct timespec){(time_t)(1000 + tick / TICKS_PER_SECOND),
                              (long)(tick % TICKS_PER_SECOND * TICK_NS)};
    return 0;
}

/* Leases run out by Redis's own clock, so the first brick simply keeps them. */
bool
__wrap_role_update(struct role *role, redisContext *redis, const struct sw_hello *brick,
                   const char *name)
{
    bool works = __real_role_update(role, redis, brick, name);

    role->is_held = brick == &bricks[0].self;
    return works;
}

static struct brick *
holder_of(uint64_t job, uint64_t part)
{
    return &bricks[(job + part * (1 + job / brick_count % 3)) % brick_count];
}

static struct job *
job_on(struct brick *brick, uint64_t job)
{
    return job_table_job(&brick->job_table, "", (struct sw_job_key){sw_root_gfid, (uint32_t)job});
}

static void
write_version(struct job *job)
{
    uint64_t now_ns = sw_unix_ns();
    uint64_t label = tick + 1;
    struct file_group group = {{{1, label, true}, now_ns, now_ns, 1, SW_MIB}, .job = job};

    g_sequence_append(job->file_groups, g_memdup2(&group, sizeof(group)));
    if (g_sequence_get_length(job->file_groups) > VERSIONS)
        g_sequence_remove(g_sequence_get_begin_iter(job->file_groups));
    sw_burst_history_add(&job->past, (struct sw_burst_record){now_ns, SW_MIB}, 0);
    job->active_ns = now_ns;
    job->ssd_bytes = SW_MIB;
    job_touch(job);
}

/* Stands for the translators, the pollers and the replayers. */
static void
run_jobs(uint64_t step)
{
    static const enum phase phases[] = {PHASE_PREPARE, PHASE_DATA, PHASE_REMOVALS, PHASE_DONE};

    for (struct brick *brick = bricks; brick < bricks + brick_count; brick++) {
        g_clear_pointer(&brick->reports, g_array_unref);
        brick->reports = g_array_new(FALSE, FALSE, sizeof(struct point_report));
        brick->reported_ns = sw_unix_ns();
    }
    for (uint64_t number = 0; number < brick_count * JOBS_PER_BRICK; number++) {
        uint64_t job_step = step + sw_hash(0, &number, sizeof(number)) % PERIOD_STEPS;
        uint64_t age = job_step % PERIOD_STEPS;

        for (uint64_t part = 0; part < WIDTH; part++) {
            struct brick *brick = holder_of(number, part);
            struct job *job = job_on(brick, number);
            struct point_report report = {job->id, 1 + job_step / PERIOD_STEPS, 1,
                                          .phase = phases[sw_min(age, SW_COUNT(phases) - 1)]};

            if (step == 0 || age == 0)
                write_version(job);
            if (age < REPORTED_STEPS)
                g_array_append_val(brick->reports, report);
        }
    }
    for (struct brick *brick = bricks; brick < bricks + brick_count; brick++) {
        point_reports_sort(brick->reports);
        SW_FOREACH_VALUE (struct job, job, brick->job_table.jobs)
            job->not_before_ns = 0;
        evaluation_run(brick, sw_unix_ns());
    }
}

static uint64_t
thread_ns(void)
{
    struct timespec time;

    (void)clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return sw_timespec_ns(time);
}

static void
run_for(redisContext *redis, uint64_t seconds)
{
    for (uint64_t end = tick + seconds * TICKS_PER_SECOND; tick < end; tick++) {
        bool is_step = tick % TICKS_PER_STEP == 0;
        bool more = false;

        if (is_step)
            run_jobs(tick / TICKS_PER_STEP);
        uint64_t start_ns = thread_ns();
        for (struct brick *brick = bricks; brick < bricks + brick_count; brick++) {
            if ((is_step && !exchange_thread.serve(redis, brick, &more)) ||
                !report_exchange_thread.serve(redis, brick, &more))
                g_error("Redis has failed: %s", redis->errstr);
            if (brick == bricks) {
                processor_ns[0] += thread_ns() - start_ns;
                start_ns = thread_ns();
            }
        }
        processor_ns[1] += thread_ns() - start_ns;
    }
}

static double
redis_count(redisContext *redis, const char *name)
{
    g_autoptr(redisReply) reply = sw_redis_command(redis, "INFO stats");
    const char *line = reply ? strstr(reply->str, name) : NULL;

    return line ? g_ascii_strtod(line + strlen(name) + 1, NULL) : 0;
}

static bool
all_have_heard(void)
{
    for (struct brick *brick = bricks; brick < bricks + brick_count; brick++) {
        SW_FOREACH_VALUE (const struct job, job, brick->job_table.jobs) {
            if (job->all_ssd_bytes != WIDTH * SW_MIB)
                return false;
        }
        if (!brick->job_table.others_known_ns || !brick->remote.sums ||
            g_hash_table_size(brick->job_table.jobs) != (guint)JOBS_PER_BRICK * WIDTH)
            return false;
    }
    return true;
}

static void
add_bricks(const struct sw_config *config)
{
    bricks = g_new0(struct brick, brick_count);
    for (unsigned i = 0; i < brick_count; i++) {
        bricks[i].self = (struct sw_hello){.brick_id = i + 1};
        (void)g_snprintf(bricks[i].self.volume, sizeof(bricks[i].self.volume), "simulated%d",
                         getpid());
        bricks[i].topology = (struct volume_topology){(unsigned)brick_count, 1, i, 1};
        bricks[i].stats.brick_count = brick_count;
        job_table_init(&bricks[i].job_table);
        job_table_configure(&bricks[i].job_table, config);
    }
}

int
main(int argc, char **argv)
{
    struct sw_config config;
    uint64_t seconds = 0;

    if (argc != 3 || sw_parse_count(argv[1], &brick_count) < 0 || brick_count < 16 ||
        sw_parse_count(argv[2], &seconds) < 0 || seconds == 0) {
        (void)fputs("Usage: bricks COUNT SECONDS, with at least 16 bricks\n", stderr);
        return 2;
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(redisContext) redis =
        sw_config_load(&config, &error) ? sw_redis_connect(&config, &error) : NULL;
    if (!redis) {
        g_printerr("bricks: %s\n", error->message);
        return 1;
    }
    add_bricks(&config);
    run_for(redis, 1);
    freeReplyObject(sw_redis_command(redis, "CONFIG RESETSTAT"));
    processor_ns[0] = processor_ns[1] = 0;
    run_for(redis, seconds);

    double brick_seconds = (double)(brick_count * seconds);
    printf("%f %f %f %f\n", redis_count(redis, "total_commands_processed") / brick_seconds,
           (redis_count(redis, "total_net_input_bytes") +
            redis_count(redis, "total_net_output_bytes")) /
               brick_seconds,
           (double)processor_ns[1] / 1000 / (brick_seconds - (double)seconds),
           (double)processor_ns[0] / 1000 / (double)seconds);
    if (all_have_heard())
        return 0;
    (void)fputs("bricks: not every brick has heard of just its own jobs\n", stderr);
    return 1;
}
