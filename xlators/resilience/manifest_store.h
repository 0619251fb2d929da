/* Requests about the manifests that this brick holds, and what else a salvage needs of it. */
#ifndef SW_XLATORS_RESILIENCE_MANIFEST_STORE_H
#define SW_XLATORS_RESILIENCE_MANIFEST_STORE_H

#include "xlators/resilience/resilience.h"

int res_manifest_store_handle(struct resilience *res, struct sw_message *message, void *payload);

#endif
