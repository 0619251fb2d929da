/* Recognises sequential readers of a PFS copy, and keeps requests in flight ahead of each. */
#ifndef SW_XLATORS_BUFFER_TIER_READ_AHEAD_H
#define SW_XLATORS_BUFFER_TIER_READ_AHEAD_H

#include "lib/buffer/record.h"

#define TIER_READ_STREAMS 16 /* of one file, such as the ranks that each read a part of it */

struct tier_read_ahead {
    struct tier_read_stream {
        uint64_t start;
        uint64_t read_to;
        uint64_t read_bytes;
        uint64_t requested_to;
        uint64_t used; /* the value of `reads` when it was last read; 0 if it is vacant */
    } streams[TIER_READ_STREAMS];
    uint64_t reads;
};

/* Notes a read, and returns what should be requested now. That grows with the reader's run. */
struct sw_span tier_read_ahead_note(struct tier_read_ahead *state, uint64_t offset,
                                    uint64_t length);

#endif
