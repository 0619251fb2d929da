/*
 * A snapshot of a brick has its stubs and maps, but not the PFS copies and shards that they refer
 * to, which change and go with the live volume. So none may be taken, and no copy of a brick
 * starts.
 */
#ifndef SW_XLATORS_COMMON_VOLUME_SNAPSHOTS_H
#define SW_XLATORS_COMMON_VOLUME_SNAPSHOTS_H

#include "xlators/common/gluster.h"

/* Makes the brick refuse the barrier that glusterd raises before it takes a snapshot. */
void sw_refuse_snapshots(xlator_t *this);

/*
 * Comes before anything else touches the brick. It logs the cause and returns -ENOTUNIQ if the
 * brick is a copy of one that has stubs or maps. Otherwise it records the brick's volume and path.
 */
int sw_check_brick_origin(xlator_t *this);

#endif
