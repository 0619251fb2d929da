#include "lib/recovery/segment_map.h"

#include "lib/common/io.h"

#define READ_AHEAD_SEGMENTS 16384

void
sw_segment_map_init(struct sw_segment_map *map, unsigned char *states, uint64_t count)
{
    *map = (struct sw_segment_map){count, states, .totals[SW_SEGMENT_UNKNOWN] = count};
}

static bool
needs_work(const struct sw_segment_map *map, uint64_t segment)
{
    return map->states[segment] == SW_SEGMENT_UNKNOWN || map->states[segment] == SW_SEGMENT_LOST;
}

void
sw_segment_map_set(struct sw_segment_map *map, uint64_t segment, enum sw_segment_state state)
{
    map->totals[map->states[segment]]--;
    map->totals[state]++;
    map->states[segment] = (unsigned char)state;
    if (needs_work(map, segment))
        map->first_needing_work = sw_min(map->first_needing_work, segment);
}

void
sw_segment_map_replace(struct sw_segment_map *map, enum sw_segment_state from,
                       enum sw_segment_state to)
{
    for (uint64_t i = 0; i < map->count && map->totals[from] > 0; i++) {
        if (map->states[i] == from)
            sw_segment_map_set(map, i, to);
    }
}

bool
sw_segment_map_all_are(const struct sw_segment_map *map, uint64_t first, uint64_t end,
                       enum sw_segment_state state)
{
    while (first < end && map->states[first] == state)
        first++;
    return first == end;
}

bool
sw_segment_map_is_complete(const struct sw_segment_map *map)
{
    return map->totals[SW_SEGMENT_PRESENT] + map->totals[SW_SEGMENT_PATCHED] == map->count;
}

void
sw_segment_map_note_read(struct sw_segment_map *map, uint64_t id, uint64_t segment)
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
        *reader = (struct sw_reader){id, segment};
    if (segment != reader->segment)
        reader->backward = segment < reader->segment;
    reader->segment = segment;
    reader->asked = ++map->requests;
}

uint64_t
sw_segment_map_next(struct sw_segment_map *map)
{
    uint64_t nearest = READ_AHEAD_SEGMENTS;
    uint64_t next = SW_NO_SEGMENT;

    if (map->totals[SW_SEGMENT_UNKNOWN] + map->totals[SW_SEGMENT_LOST] == 0)
        return next;
    for (const struct sw_reader *reader = map->readers;
         reader < map->readers + SW_MAX_READERS && reader->asked; reader++) {
        for (uint64_t distance = 0; distance < nearest; distance++) {
            uint64_t segment = reader->segment + (reader->backward ? -distance : distance);

            if (segment >= map->count)
                break;
            if (needs_work(map, segment)) {
                nearest = distance;
                next = segment;
            }
        }
    }
    while (!needs_work(map, map->first_needing_work))
        map->first_needing_work++;
    return next == SW_NO_SEGMENT ? map->first_needing_work : next;
}

double
sw_segment_map_expected_left(const struct sw_segment_map *map)
{
    const uint64_t *totals = map->totals;
    double left = (double)(totals[SW_SEGMENT_LOST] + totals[SW_SEGMENT_FETCHING]);
    double lost = left + (double)totals[SW_SEGMENT_PATCHED];
    double known = lost + (double)totals[SW_SEGMENT_PRESENT];

    return left + ((double)map->count - known) * (known > 0 ? lost / known : 0);
}
