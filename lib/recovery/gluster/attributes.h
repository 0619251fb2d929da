/* A file's attributes as JSON, from which a lost file is answered for, and later restored. */
#ifndef SW_RECOVERY_GLUSTER_ATTRIBUTES_H
#define SW_RECOVERY_GLUSTER_ATTRIBUTES_H

#include "lib/common/json.h"
#include "lib/recovery/gluster/sync_calls.h"

json_t *sw_json_stat(const struct iatt *stat);
struct iatt sw_stat_from_json(const json_t *object, struct sw_gfid gfid, uint64_t size);

/* Adds the xattrs that applications and sharding need, but none that Gluster makes itself. */
void sw_json_add_xattrs(json_t *object, dict_t *xattrs);

/* NULL if memory runs out. */
dict_t *sw_xattrs_from_json(const json_t *object);

#endif
