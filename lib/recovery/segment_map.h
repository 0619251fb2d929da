/* The state of each segment of a file, and the order in which lost ones are fetched. */
#ifndef SW_RECOVERY_SEGMENT_MAP_H
#define SW_RECOVERY_SEGMENT_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SW_MAX_READERS 64
#define SW_NO_SEGMENT UINT64_MAX

/*
 *  UNKNOWN --> PROBING --> PRESENT
 *                  \------> LOST --> FETCHING --> PATCHED
 *
 * A reader's request makes any of the first three LOST, and so does a fetch that fails. A segment
 * becomes UNKNOWN again when a target comes or goes, or the substitute is lost.
 */
enum sw_segment_state {
    SW_SEGMENT_UNKNOWN,
    SW_SEGMENT_PROBING,
    SW_SEGMENT_PRESENT,
    SW_SEGMENT_LOST,
    SW_SEGMENT_FETCHING,
    SW_SEGMENT_PATCHED,
    SW_SEGMENT_STATES,
};

struct sw_reader {
    uint64_t id;
    uint64_t segment; /* that it last asked for */
    uint64_t asked;   /* the map's count of requests when it did; 0 for an unused slot */
    bool backward;
};

struct sw_segment_map {
    uint64_t count;
    unsigned char *states; /* the caller allocates them, and changes them only through the map */
    uint64_t totals[SW_SEGMENT_STATES];
    uint64_t first_needing_work; /* no earlier segment is unknown or lost */
    uint64_t requests;
    struct sw_reader readers[SW_MAX_READERS];
};

/* The states must be zeroed. */
void sw_segment_map_init(struct sw_segment_map *map, unsigned char *states, uint64_t count);
void sw_segment_map_set(struct sw_segment_map *map, uint64_t segment, enum sw_segment_state state);
void sw_segment_map_replace(struct sw_segment_map *map, enum sw_segment_state from,
                            enum sw_segment_state to);

bool sw_segment_map_all_are(const struct sw_segment_map *map, uint64_t first, uint64_t end,
                            enum sw_segment_state state);

/* Whether every segment is present or patched. */
bool sw_segment_map_is_complete(const struct sw_segment_map *map);

void sw_segment_map_note_read(struct sw_segment_map *map, uint64_t reader, uint64_t segment);

/*
 * What to work on when nobody is waiting: the unknown or lost segment that is nearest ahead of any
 * reader, in that reader's direction; then the first in the file.
 */
uint64_t sw_segment_map_next(struct sw_segment_map *map);

/* Estimates the segments left to fetch, if unknown ones are lost as often as the rest. */
double sw_segment_map_expected_left(const struct sw_segment_map *map);

#endif
