#include "daemons/resilience/plan.h"

#include "lib/common/units.h"

#include <inttypes.h>

#define EPISODE_LINK "damaged-since"
#define QUIET_NS (300 * SW_MILLISECOND_NS) /* before coding, or the next write would undo it */
#define MIXED_NS SW_SECOND_NS              /* before thawing, as the writes may yet cover it all */

struct draft {
    const struct scene *scene;
    uint64_t now_ns;
    GArray *duties;
    GArray *wounded;              /* of struct duty */
    GArray *prospects;            /* of struct sw_prospect */
    GArray *waits;                /* of float, for one file */
    uint64_t file_data_bytes;     /* of that file */
    unsigned room[SW_MAX_SHARDS]; /* by parity, plus one; 0 until it is known */

    uint64_t user_bytes;
    uint64_t stored_bytes;
    uint64_t floor_bytes;
    uint64_t coded_bytes;
    uint64_t coded_chunks;
    uint64_t degraded_chunks;
    uint64_t stranded_chunks; /* degraded, with no brick to take their shards */
    uint64_t misplaced_chunks;
    uint64_t lost_chunks;
};

static bool
has_room(struct draft *draft, struct sw_code code)
{
    unsigned *room = &draft->room[sw_parity(code)];

    if (*room == 0)
        *room = 1 + sw_sites_room(draft->scene->sites, draft->scene->roster.count, code);
    return *room > code.n;
}

static void
assign(struct draft *draft, GArray *duties, enum duty_kind kind, const struct account *account,
       const struct chunk *chunk, float rank)
{
    struct duty duty = {kind, account->gfid, chunk->number, rank};

    if (chunk->retry_ns <= draft->now_ns)
        g_array_append_val(duties, duty);
}

/* Returns whether the chunk needs nothing else until it has been mended. */
static bool
consider_damage(struct draft *draft, const struct account *account, const struct chunk *chunk)
{
    if (chunk->unreadable || chunk->absent > sw_parity(chunk->code)) {
        draft->lost_chunks++;
        if (chunk->unreadable)
            assign(draft, draft->duties, DUTY_RESTORE, account, chunk, 0);
        return true;
    }
    if (chunk->absent == 0 && !chunk->misplaced && !chunk->missed)
        return false;

    bool can_mend =
        account->code.n == 0 || chunk->local_bytes > 0 || has_room(draft, account->code);
    float exposure = (float)chunk->absent - (float)sw_parity(chunk->code);
    draft->degraded_chunks += chunk->absent > 0;
    draft->misplaced_chunks += chunk->misplaced;
    draft->stranded_chunks += chunk->absent > 0 && !can_mend;
    /* Gluster calls a new brick healed without its shards, so the next may be replaced soon. */
    bool at_risk = chunk->replaced && chunk->absent == sw_parity(chunk->code);
    if (can_mend && (at_risk || chunk->missed || chunk->misplaced || draft->scene->settings.eager ||
                     account->code.n == 0))
        assign(draft, draft->duties, chunk->missed ? DUTY_MEND_NOW : DUTY_MEND, account, chunk,
               exposure);
    else if (can_mend)
        assign(draft, draft->wounded, DUTY_MEND, account, chunk, exposure);
    return true;
}

static void
consider_chunk(struct draft *draft, struct account *account, const struct chunk *chunk, float wait)
{
    unsigned replicas = draft->scene->roster.replicas;
    uint32_t length = sw_chunk_length(account->size, chunk->number);
    uint64_t user = sw_max(chunk->local_bytes, sw_min(chunk->coded_bytes, length));
    uint64_t stored = (uint64_t)replicas * chunk->local_bytes +
                      (chunk->coded_bytes ? sw_stripe_cost(chunk->code, chunk->coded_bytes) : 0);
    bool pays = sw_coding_pays(account->code, replicas, length, user) &&
                (chunk->coded_bytes > 0 || sw_slot_pays(chunk->number, draft->file_data_bytes));
    uint64_t floor = pays ? sw_stripe_cost(account->code, length) : replicas * user;

    draft->user_bytes += user;
    draft->stored_bytes += stored;
    draft->floor_bytes += floor;
    draft->coded_bytes += sw_min(chunk->coded_bytes, sw_sub_sat(length, chunk->local_bytes));
    draft->coded_chunks += chunk->coded_bytes > 0;
    if (consider_damage(draft, account, chunk))
        return;
    if (!pays && chunk->coded_bytes > 0) {
        assign(draft, draft->duties, DUTY_THAW, account, chunk, 0);
    } else if (pays && chunk->local_bytes > 0) {
        struct sw_prospect prospect = {wait, (uint32_t)(replicas * user - floor), account,
                                       chunk->number};
        g_array_append_val(draft->prospects, prospect);
    } else if (pays && !sw_code_equal(chunk->code, account->code) &&
               has_room(draft, account->code)) {
        assign(draft, draft->duties, DUTY_ENCODE, account, chunk, 0);
    }
}

/* Heat spreads between neighbours, so each run of consecutive chunks is forecast by itself. */
static void
forecast(struct draft *draft, const struct account *account)
{
    const struct chunk *chunks = (const struct chunk *)(void *)account->chunks->data;
    guint count = account->chunks->len;

    g_array_set_size(draft->waits, count);
    for (guint first = 0, end = 1; first < count; first = end++) {
        while (end < count && chunks[end].number == chunks[end - 1].number + 1)
            end++;
        sw_heat_forecast(&g_array_index(account->heats, struct sw_writes, first), end - first,
                         draft->now_ns, &g_array_index(draft->waits, float, first));
    }
}

static void
consider_file(gpointer item, gpointer unused, gpointer context)
{
    struct draft *draft = context;
    struct account *account = item;
    uint64_t rest = draft->scene->roster.replicas * account->rest_bytes;

    draft->user_bytes += account->rest_bytes;
    draft->stored_bytes += rest;
    draft->floor_bytes += rest;
    draft->file_data_bytes = 0;
    for (guint i = 0; i < account->chunks->len; i++) {
        const struct chunk *chunk = &g_array_index(account->chunks, struct chunk, i);
        draft->file_data_bytes += sw_max(chunk->local_bytes, chunk->coded_bytes);
    }
    forecast(draft, account);
    for (guint i = 0; i < account->chunks->len; i++)
        consider_chunk(draft, account, &g_array_index(account->chunks, struct chunk, i),
                       g_array_index(draft->waits, float, i));
}

static void
divide_prospects(struct draft *draft)
{
    const struct sw_coding_settings *settings = &draft->scene->settings;
    struct sw_prospect *prospects = (struct sw_prospect *)(void *)draft->prospects->data;
    size_t hot =
        sw_prospects_divide(prospects, draft->prospects->len, draft->user_bytes, draft->floor_bytes,
                            settings->bound_percent, settings->cold_after_ns);

    for (size_t i = 0; i < draft->prospects->len; i++) {
        const struct account *account = prospects[i].file;
        const struct chunk *chunk = account_chunk(account, prospects[i].chunk);
        uint64_t mixed_ns = chunk->mixed_ns;

        if (i < hot && mixed_ns != 0 && mixed_ns + MIXED_NS <= draft->now_ns)
            assign(draft, draft->duties, DUTY_THAW, account, chunk, -prospects[i].wait_seconds);
        else if (i >= hot && chunk->touched_ns + QUIET_NS <= draft->now_ns &&
                 has_room(draft, account->code))
            assign(draft, draft->duties, DUTY_ENCODE, account, chunk, prospects[i].wait_seconds);
    }
}

static void
follow_episode(struct episode *episode, uint64_t degraded_chunks)
{
    char text[32];

    if ((degraded_chunks > 0) == (episode->began_ns != 0) && episode->is_known) {
        episode->most_chunks = sw_max(episode->most_chunks, degraded_chunks);
        return;
    }
    SW_AUTO_FD home_fd = sw_brick_open_home(coder.brick);
    *episode = (struct episode){true, 0, degraded_chunks};
    if (degraded_chunks == 0) {
        (void)unlinkat(home_fd, EPISODE_LINK, 0);
    } else if (sw_read_link(home_fd, EPISODE_LINK, text, sizeof(text)) < 0 || text[0] != '1' ||
               !sw_parse_field(text + 1, sw_unix_ns(), &episode->began_ns)) {
        episode->began_ns = sw_unix_ns();
        (void)sw_format(text, sizeof(text), "1 %" PRIu64, episode->began_ns);
        (void)sw_replace_link(home_fd, EPISODE_LINK, text);
    }
}

static int
compare_duties(gconstpointer first, gconstpointer second)
{
    const struct duty *a = first;
    const struct duty *b = second;

    return a->kind != b->kind ? sw_order(a->kind, b->kind) : sw_order_real(b->rank, a->rank);
}

static void
pace_repairs(struct draft *draft, const struct episode *episode)
{
    uint64_t due = sw_repairs_due(episode->most_chunks, sw_sub_sat(sw_unix_ns(), episode->began_ns),
                                  draft->scene->settings.mtbf_ns);
    uint64_t done = episode->most_chunks - draft->degraded_chunks;

    g_array_sort(draft->wounded, compare_duties);
    g_array_append_vals(draft->duties, draft->wounded->data,
                        (guint)sw_min(draft->wounded->len, sw_sub_sat(due, done)));
}

static json_t *
figures_of(const struct draft *draft, const struct episode *episode)
{
    uint64_t deadline_ns = episode->began_ns + draft->scene->settings.mtbf_ns / 4;
    const struct {
        const char *key;
        uint64_t value;
    } counts[] = {
        {"set", (uint64_t)(draft->scene->set - draft->scene->roster.members) /
                    draft->scene->roster.replicas},
        {"bricks_up", sw_membership_up(&draft->scene->roster)},
        {"requests_per_second",
         sw_membership_find(&draft->scene->roster, coder.id)->standing.requests_per_second},
        {"user_bytes", draft->user_bytes},
        {"stored_bytes", draft->stored_bytes},
        {"coded_bytes", draft->coded_bytes},
        {"coded_chunks", draft->coded_chunks},
        {"degraded_chunks", draft->degraded_chunks},
        {"stranded_chunks", draft->stranded_chunks},
        {"misplaced_chunks", draft->misplaced_chunks},
        {"lost_chunks", draft->lost_chunks},
        {"pending_chunks", draft->duties->len},
        {"repair_within_seconds",
         episode->began_ns ? sw_sub_sat(deadline_ns, sw_unix_ns()) / SW_SECOND_NS : 0},
    };
    json_t *figures = json_object();

    for (size_t i = 0; i < SW_COUNT(counts); i++)
        sw_json_set_count(figures, counts[i].key, counts[i].value);
    return figures;
}

struct plan
plan_make(const struct ledger *ledger, const struct scene *scene, struct episode *episode)
{
    g_autoptr(GArray) wounded = g_array_new(FALSE, FALSE, sizeof(struct duty));
    g_autoptr(GArray) prospects = g_array_new(FALSE, FALSE, sizeof(struct sw_prospect));
    g_autoptr(GArray) waits = g_array_new(FALSE, FALSE, sizeof(float));
    struct draft draft = {scene,   sw_now_ns(), g_array_new(FALSE, FALSE, sizeof(struct duty)),
                          wounded, prospects,   waits};

    g_hash_table_foreach(ledger->accounts, consider_file, &draft);
    divide_prospects(&draft);
    follow_episode(episode, draft.degraded_chunks);
    pace_repairs(&draft, episode);
    g_array_sort(draft.duties, compare_duties);
    return (struct plan){draft.duties, figures_of(&draft, episode)};
}
