#include "lib/recovery/lustre/striping.h"

#include "lib/common/io.h"

bool
sw_object_holds(const struct sw_object *object, uint64_t start, uint64_t end)
{
    start = sw_max(start, object->start);
    end = sw_min(end, object->end);
    if (start >= end)
        return false;

    uint64_t first = start / object->stripe_bytes;
    uint64_t last = (end - 1) / object->stripe_bytes;
    uint64_t ahead =
        (object->slot + (uint64_t)object->count - first % object->count) % object->count;
    return ahead <= last - first;
}
