/* A file's attributes as JSON, so that a client can stand in for it and a brick can get it back. */
#ifndef SW_RECOVERY_GLUSTER_ATTRIBUTES_H
#define SW_RECOVERY_GLUSTER_ATTRIBUTES_H

#include "lib/common/json.h"
#include "lib/recovery/gluster/sync_calls.h"

json_t *sw_json_stat(const struct iatt *stat);
struct iatt sw_stat_from_json(const json_t *object, struct sw_gfid gfid, uint64_t size);

/* Adds to an object those that a client would miss, but not the ones that Gluster makes itself. */
void sw_json_add_xattrs(json_t *object, dict_t *xattrs);

/* NULL without memory. */
dict_t *sw_xattrs_from_json(const json_t *object);

#endif
