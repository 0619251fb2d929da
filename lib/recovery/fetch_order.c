#include "lib/recovery/fetch_order.h"

#include "lib/common/io.h"

#define READ_AHEAD_STRIPES 16384

void
sw_map_init(struct sw_stripe_map *map, unsigned char *states, uint64_t count)
{
    *map = (struct sw_stripe_map){count, states, .totals[SW_STRIPE_UNKNOWN] = count};
}

static bool
is_open(const struct sw_stripe_map *map, uint64_t stripe)
{
    return map->states[stripe] == SW_STRIPE_UNKNOWN || map->states[stripe] == SW_STRIPE_LOST;
}

void
sw_map_set(struct sw_stripe_map *map, uint64_t stripe, enum sw_stripe_state state)
{
    map->totals[map->states[stripe]]--;
    map->totals[state]++;
    map->states[stripe] = (unsigned char)state;
    if (is_open(map, stripe))
        map->first_open = sw_min(map->first_open, stripe);
}

void
sw_map_replace(struct sw_stripe_map *map, enum sw_stripe_state from, enum sw_stripe_state to)
{
    for (uint64_t i = 0; i < map->count && map->totals[from] > 0; i++) {
        if (map->states[i] == from)
            sw_map_set(map, i, to);
    }
}

bool
sw_map_all_are(const struct sw_stripe_map *map, uint64_t first, uint64_t end,
               enum sw_stripe_state state)
{
    while (first < end && map->states[first] == state)
        first++;
    return first == end;
}

bool
sw_map_is_complete(const struct sw_stripe_map *map)
{
    return map->totals[SW_STRIPE_PRESENT] + map->totals[SW_STRIPE_PATCHED] == map->count;
}

void
sw_map_note_read(struct sw_stripe_map *map, uint64_t id, uint64_t stripe)
{
    struct sw_reader *reader = map->readers;

    for (struct sw_reader *other = reader; other < map->readers + SW_MAX_READERS; other++) {
        if (other->asked && other->id == id) {
            reader = other;
            break;
        }
        reader = other->asked < reader->asked ? other : reader;
    }
    if (!reader->asked || reader->id != id)
        *reader = (struct sw_reader){id, stripe};
    if (stripe != reader->stripe)
        reader->backward = stripe < reader->stripe;
    reader->stripe = stripe;
    reader->asked = ++map->requests;
}

uint64_t
sw_map_next(struct sw_stripe_map *map)
{
    uint64_t nearest = READ_AHEAD_STRIPES;
    uint64_t next = SW_NO_STRIPE;

    if (map->totals[SW_STRIPE_UNKNOWN] + map->totals[SW_STRIPE_LOST] == 0)
        return next;
    for (const struct sw_reader *reader = map->readers;
         reader < map->readers + SW_MAX_READERS && reader->asked; reader++) {
        for (uint64_t distance = 0; distance < nearest; distance++) {
            uint64_t stripe = reader->stripe + (reader->backward ? -distance : distance);

            if (stripe >= map->count)
                break;
            if (is_open(map, stripe)) {
                nearest = distance;
                next = stripe;
            }
        }
    }
    while (!is_open(map, map->first_open))
        map->first_open++;
    return next == SW_NO_STRIPE ? map->first_open : next;
}

double
sw_map_expected_left(const struct sw_stripe_map *map)
{
    const uint64_t *totals = map->totals;
    double left = (double)(totals[SW_STRIPE_LOST] + totals[SW_STRIPE_FETCHED]);
    double lost = left + (double)totals[SW_STRIPE_PATCHED];
    double known = lost + (double)totals[SW_STRIPE_PRESENT];

    return left + ((double)map->count - known) * (known > 0 ? lost / known : 0);
}

bool
sw_should_requeue(double recovery_seconds, const struct sw_job_times *job)
{
    return recovery_seconds > job->remaining || recovery_seconds > job->rerun + job->queue;
}
