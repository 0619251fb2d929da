#include "daemons/spillwayd/buffer/jobs/shares.h"

#include "lib/buffer/policy/fair_share.h"
#include "lib/program/foreach.h"

#define HALF_LIVES_PER_PERIOD 4 /* of what a user has written, as the scheduler counts it */

static void
expect_bursts(struct job_table *job_table)
{
    SW_FOREACH_VALUE (struct user, user, job_table->users)
        user->expected_bytes = 0;
    SW_FOREACH_VALUE (const struct job, job, job_table->jobs) {
        bool is_writing = job->burst.began_ns != 0;
        uint64_t usual = sw_burst_history_bytes(&job->past, false);
        if (job_is_removed(job) || (!is_writing && (job->ended || usual == 0)))
            continue;

        struct user *user = job_table_user(job_table, job->owner);
        /* Nobody knows how large a job's first burst will be, so it may yet double. */
        user->expected_bytes += sw_max(usual, is_writing ? 2 * job->burst.bytes : 0);
    }
}

void
shares_update(struct brick *brick)
{
    struct job_table *job_table = &brick->job_table;
    g_autoptr(GArray) claims = g_array_new(FALSE, FALSE, sizeof(struct sw_share_claim));
    g_autoptr(GPtrArray) claimants = g_ptr_array_new();
    uint64_t now_ns = sw_now_ns();
    double half_lives = (double)(now_ns - job_table->shared_ns) * HALF_LIVES_PER_PERIOD /
                        (double)job_table->config.period_ns;

    job_table->shared_ns = now_ns;
    expect_bursts(job_table);
    SW_FOREACH_VALUE (struct user, user, job_table->users) {
        user->recent_bytes = sw_share_decay(user->recent_bytes, half_lives);
        user->share_bytes = user->fair_limit = UINT64_MAX;
        user->level = 0;

        struct sw_share_claim claim = {user->project, user->dirty_bytes, user->expected_bytes,
                                       user->recent_bytes};
        if (job_table->config.fair_shares && (claim.dirty_bytes || claim.expected_bytes)) {
            g_array_append_val(claims, claim);
            g_ptr_array_add(claimants, user);
        }
    }
    sw_share_fairly((struct sw_share_claim *)claims->data, claims->len,
                    sw_sub_sat(brick->stats.capacity_bytes, job_table->pinned_bytes));
    for (guint i = 0; i < claims->len; i++) {
        const struct sw_share_claim *claim = &g_array_index(claims, struct sw_share_claim, i);
        struct user *user = claimants->pdata[i];

        user->fair_limit = claim->limit_bytes;
        user->share_bytes = claim->share_bytes;
        user->level = claim->level;
    }
}

bool
shares_has_protected_writer(struct brick *brick)
{
    struct job_table *job_table = &brick->job_table;
    uint64_t flood_level = 0;

    SW_FOREACH_VALUE (const struct user, user, job_table->users) {
        if (user->dirty_bytes > user->share_bytes)
            flood_level = MAX(flood_level, user->level);
    }
    for (uint32_t i = 0; i < brick->scheduler.count; i++) {
        const struct sw_burst *burst = &brick->scheduler.bursts[i];
        const struct job *job = job_table_find(job_table, sw_job_id(burst->job));
        const struct user *user = job_table_user(job_table, job->owner);

        if (burst->writing && !burst->spilling && user->level < flood_level &&
            user->dirty_bytes < user->share_bytes)
            return true;
    }
    return false;
}

enum cause
shares_limit_reached(struct job_table *job_table, const struct user *user)
{
    const struct project *project = job_table_project(job_table, user->project);

    if (user->dirty_bytes >= user->dirty_limit)
        return CAUSE_CAP;
    if (project->dirty_bytes >= project->dirty_limit)
        return CAUSE_PROJECT_CAP;
    return user->dirty_bytes >= user->fair_limit ? CAUSE_FAIR_SHARE : CAUSE_UNKNOWN;
}

uint64_t
shares_limit(struct job_table *job_table, const struct user *user)
{
    const struct project *project = job_table_project(job_table, user->project);
    uint64_t of_others = sw_sub_sat(project->dirty_bytes, user->dirty_bytes);

    return sw_min(sw_min(user->dirty_limit, user->fair_limit),
                  sw_sub_sat(project->dirty_limit, of_others));
}
