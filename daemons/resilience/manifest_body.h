/* Describing a file of this brick for its manifest. */
#ifndef SW_DAEMONS_RESILIENCE_MANIFEST_BODY_H
#define SW_DAEMONS_RESILIENCE_MANIFEST_BODY_H

#include "daemons/resilience/encoder.h"

/*
 * NULL unless all the file's bytes are in parity groups that can outlast its replicas. Also gives
 * the first of those groups.
 */
GVariant *manifest_body_make(struct sw_gfid gfid, unsigned replicas, struct sw_parity_group *first);

#endif
