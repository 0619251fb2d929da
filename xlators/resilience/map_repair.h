/*
 * Repairing a damaged map from another replica. That replica's slot would not do, since replicas
 * change form one by one. So the chunk's bytes are copied, and it is plain until it is coded again.
 */
#ifndef SW_XLATORS_RESILIENCE_MAP_REPAIR_H
#define SW_XLATORS_RESILIENCE_MAP_REPAIR_H

#include "xlators/resilience/chunk_state.h"

/* Does nothing if the chunk's slot is whole. -EBADMSG if no replica can be trusted to have it. */
res_form_change res_restore;

#endif
