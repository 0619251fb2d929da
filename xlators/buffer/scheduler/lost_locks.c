#include "xlators/buffer/scheduler/lost_locks.h"

static int
on_lock_list(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, dict_t *dict,
             dict_t *xdata)
{
    static const uint32_t empty_dictionary = 0;

    if (result < 0 || (dict && dict_get_sizen(dict, GF_XATTR_LOCKINFO_KEY)))
        return default_fgetxattr_cbk(frame, cookie, this, result, error, dict, xdata);
    sw_reply_with_bytes(frame, GF_XATTR_LOCKINFO_KEY, &empty_dictionary, sizeof(empty_dictionary));
    return 0;
}

int
lost_locks_fgetxattr(call_frame_t *frame, xlator_t *this, fd_t *fd, const char *name, dict_t *xdata)
{
    if (!name || strcmp(name, GF_XATTR_LOCKINFO_KEY) != 0)
        return default_fgetxattr(frame, this, fd, name, xdata);
    SW_WIND(fgetxattr, on_lock_list, NULL, fd, name, xdata);
    return 0;
}
