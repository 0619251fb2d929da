/* Handing a stripe's transfer to a storage server, so that its bytes bypass the head node. */
#ifndef SW_DAEMONS_RECOVERY_HELPER_H
#define SW_DAEMONS_RECOVERY_HELPER_H

#include "daemons/recovery/catalog.h"

/* In the coordinator. If it fails, the coordinator fetches the stripe itself. */
bool helper_patch(const struct input *input, uint64_t stripe, struct sw_gfid stand_in);

/* In the helper. */
json_t *helper_answer(const json_t *request);

#endif
