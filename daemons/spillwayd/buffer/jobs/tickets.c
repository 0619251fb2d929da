#include "daemons/spillwayd/buffer/jobs/tickets.h"

#include "lib/buffer/policy/job_order.h"
#include "lib/common/hex.h"

#define INTERVAL_NS (25 * SW_MILLISECOND_NS)
#define RENEWAL_NS (150 * SW_MILLISECOND_NS)

static uint64_t
number_in(const redisReply *reply)
{
    return reply->type == REDIS_REPLY_STRING ? g_ascii_strtoull(reply->str, NULL, 10) : 0;
}

const struct sw_ticket *
tickets_find(const struct sw_schedule_request *schedule, const struct sw_burst *burst)
{
    for (uint32_t i = 0; i < schedule->count; i++) {
        if (schedule->tickets[i].job == sw_job_id(burst->job) &&
            schedule->tickets[i].began_ns == burst->began_ns)
            return &schedule->tickets[i];
    }
    return NULL;
}

/* A ticket stays the same throughout its burst, so only a new burst is in a hurry. */
static bool
lacks_ticket(struct brick *brick)
{
    LOCK_SCOPE(&brick->lock);
    for (uint32_t i = 0; i < brick->scheduler.count; i++) {
        if (brick->scheduler.bursts[i].writing &&
            !tickets_find(&brick->schedule, &brick->scheduler.bursts[i]))
            return true;
    }
    return false;
}

static bool
exchange_tickets(redisContext *redis, struct brick *brick)
{
    const int life_ms = SW_BURST_GAP_NS / SW_MILLISECOND_NS;
    const char *volume = brick->self.volume;
    struct sw_ticket tickets[SW_MAX_BURSTS];
    struct sw_redis_batch batch = {.redis = redis};
    uint32_t count = 0;

    g_mutex_lock(&brick->lock);
    for (uint32_t i = 0; i < brick->scheduler.count; i++) {
        const struct sw_burst *burst = &brick->scheduler.bursts[i];
        struct sw_id_text job = sw_id_text(sw_job_id(burst->job));
        if (!burst->writing)
            continue;

        sw_redis_batch_add(&batch, "SET " SW_REDIS_TICKET " %llu NX PX %d", volume, job.text,
                           (unsigned long long)burst->ticket_ns, life_ms);
        sw_redis_batch_add(&batch, "PEXPIRE " SW_REDIS_TICKET " %d", volume, job.text, life_ms);
        sw_redis_batch_add(&batch, "GET " SW_REDIS_TICKET, volume, job.text);
        tickets[count++] =
            (struct sw_ticket){sw_job_id(burst->job), burst->began_ns, burst->ticket_ns};
    }
    g_mutex_unlock(&brick->lock);

    for (uint32_t i = 0; i < 3 * count; i++) {
        g_autoptr(redisReply) reply = sw_redis_batch_next(&batch);
        if (!reply)
            return false;
        if (i % 3 == 2 && number_in(reply))
            tickets[i / 3].ticket_ns = sw_min(number_in(reply), INT64_MAX);
    }
    LOCK_SCOPE(&brick->lock);
    memcpy(brick->schedule.tickets, tickets, count * sizeof(*tickets));
    brick->schedule.count = count;
    return true;
}

static bool
serve(redisContext *redis, struct brick *brick, bool *more)
{
    if (sw_now_ns() - brick->tickets_ns < RENEWAL_NS && !lacks_ticket(brick))
        return true;
    brick->tickets_ns = sw_now_ns();
    return exchange_tickets(redis, brick);
}

const struct redis_thread tickets_thread = {INTERVAL_NS, serve, NULL};
