/* The counters that Gluster's clients keep in a file's attributes. */
#include "lib/common/brick.h"
#include "lib/common/gluster_objects.h"
#include "lib/common/shard.h"
#include "xlators/offload/offload_ops.h"

#include <endian.h>

/* A client that has kept Gluster's sharding would change a file's size unnoticed. */
static bool
is_from_shard(dict_t *dict)
{
    return sw_dict_has(dict, SW_SHARD_SIZE_XATTR);
}

int
sw_fop_xattrop(call_frame_t *frame, xlator_t *this, loc_t *loc, gf_xattrop_flags_t operation,
               dict_t *dict, dict_t *xdata)
{
    if (is_from_shard(dict))
        return default_xattrop_failure_cbk(frame, EPERM);
    return default_xattrop(frame, this, loc, operation, sw_hide_record(dict), xdata);
}

static int
stop_at_blame(dict_t *dict, char *name, data_t *counts, void *unused)
{
    uint32_t data_count = 0;

    if (sw_is_blame_xattr(name) && (size_t)counts->len >= sizeof(data_count))
        memcpy(&data_count, counts->data, sizeof(data_count));
    return (int32_t)be32toh(data_count) > 0 ? -1 : 0;
}

/*
 * An fsync that one replica has failed succeeds once the others blame it. If they forgot that in a
 * power failure, self-heal could take that replica for the source.
 */
static int
on_blame(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, dict_t *dict,
         dict_t *xdata)
{
    int rc = result < 0 ? 0 : sw_brick_sync_metadata(sw_offload_ops.brick(this));

    if (rc < 0)
        return default_fxattrop_failure_cbk(frame, EIO);
    return default_fxattrop_cbk(frame, cookie, this, result, error, dict, xdata);
}

int
sw_fop_fxattrop(call_frame_t *frame, xlator_t *this, fd_t *fd, gf_xattrop_flags_t operation,
                dict_t *dict, dict_t *xdata)
{
    if (is_from_shard(dict))
        return default_fxattrop_failure_cbk(frame, EPERM);
    if (!dict || dict_foreach(dict, stop_at_blame, NULL) >= 0)
        return default_fxattrop(frame, this, fd, operation, sw_hide_record(dict), xdata);
    SW_WIND(fxattrop, on_blame, NULL, fd, operation, sw_hide_record(dict), xdata);
    return 0;
}
