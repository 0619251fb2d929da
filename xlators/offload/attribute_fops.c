/* The fops that report attributes. They must not reveal the record, the holes or their zeros. */
#include "xlators/offload/offload_ops.h"

static _Atomic uintptr_t residency_count; /* how often any file has become resident again */

void
sw_offload_note_resident(void)
{
    residency_count++;
}

void
sw_offload_add_blocks(xlator_t *this, struct iatt *status)
{
    if (!status || (sw_offload_ops.correct_status && sw_offload_ops.correct_status(this, status)))
        return;
    if (IA_ISREG(status->ia_type) && status->ia_blocks * 512 < status->ia_size)
        sw_offload_ops.add_blocks(this, status);
}

static void
complete(xlator_t *this, struct iatt *status, dict_t *xattrs)
{
    sw_offload_add_blocks(this, status);
    if (status && xattrs && sw_offload_ops.complete_xattrs)
        sw_offload_ops.complete_xattrs(this, status, xattrs);
}

bool
sw_touches_record(const char *name, dict_t *dict)
{
    return name && *name ? strcmp(name, sw_offload_ops.xattr) == 0
                         : dict && dict_get(dict, (char *)sw_offload_ops.xattr);
}

dict_t *
sw_hide_record(dict_t *dict)
{
    if (dict)
        dict_del(dict, (char *)sw_offload_ops.xattr);
    return dict;
}

void *
sw_lookup_cookie(void)
{
    return (void *)(uintptr_t)residency_count;
}

int
sw_lookup_cbk(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
              inode_t *inode, struct iatt *status, dict_t *xdata, struct iatt *parent)
{
    /*
     * storage/posix reads small files for quick-read. What it read is valid only if the file is
     * resident now and did not become so during the lookup.
     */
    if (result == 0 && xdata && dict_get_sizen(xdata, GF_CONTENT_KEY) &&
        (!sw_offload_ops.is_whole(this, sw_gfid_from(status->ia_gfid)) ||
         (uintptr_t)cookie != residency_count))
        dict_del_sizen(xdata, GF_CONTENT_KEY);
    if (result == 0)
        complete(this, status, xdata);
    return default_lookup_cbk(frame, cookie, this, result, error, inode, status,
                              sw_hide_record(xdata), parent);
}

int
sw_fop_lookup(call_frame_t *frame, xlator_t *this, loc_t *loc, dict_t *xdata)
{
    SW_WIND(lookup, sw_lookup_cbk, sw_lookup_cookie(), loc, xdata);
    return 0;
}

static int
on_stat(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
        struct iatt *status, dict_t *xdata)
{
    if (result == 0)
        complete(this, status, xdata);
    return default_stat_cbk(frame, cookie, this, result, error, status, sw_hide_record(xdata));
}

dict_t *
sw_without_content(dict_t *xdata)
{
    if (xdata)
        dict_del_sizen(xdata, GF_CONTENT_KEY);
    return xdata;
}

int
sw_fop_stat(call_frame_t *frame, xlator_t *this, loc_t *loc, dict_t *xdata)
{
    SW_WIND(stat, on_stat, NULL, loc, sw_without_content(xdata));
    return 0;
}

int
sw_fop_fstat(call_frame_t *frame, xlator_t *this, fd_t *fd, dict_t *xdata)
{
    SW_WIND(fstat, on_stat, NULL, fd, xdata);
    return 0;
}

int
sw_readdirp_cbk(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
                gf_dirent_t *entries, dict_t *xdata)
{
    gf_dirent_t *entry;

    if (result > 0) {
        list_for_each_entry (entry, &entries->list, list) {
            complete(this, &entry->d_stat, entry->dict);
            sw_hide_record(entry->dict);
        }
    }
    return default_readdirp_cbk(frame, cookie, this, result, error, entries, xdata);
}

int
sw_fop_readdirp(call_frame_t *frame, xlator_t *this, fd_t *fd, size_t size, off_t offset,
                dict_t *xdata)
{
    SW_WIND(readdirp, sw_readdirp_cbk, NULL, fd, size, offset, sw_without_content(xdata));
    return 0;
}

static int
on_getxattr(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, dict_t *dict,
            dict_t *xdata)
{
    return default_getxattr_cbk(frame, cookie, this, result, error, sw_hide_record(dict),
                                sw_hide_record(xdata));
}

static bool
answer_getxattr(call_frame_t *frame, const inode_t *inode, const char *name)
{
    if (!sw_touches_record(name, NULL))
        return name && sw_offload_ops.answer(frame, inode, name);
    default_getxattr_failure_cbk(frame, ENODATA);
    return true;
}

int
sw_fop_getxattr(call_frame_t *frame, xlator_t *this, loc_t *loc, const char *name, dict_t *xdata)
{
    if (!answer_getxattr(frame, loc->inode, name))
        SW_WIND(getxattr, on_getxattr, NULL, loc, name, sw_without_content(xdata));
    return 0;
}

int
sw_fop_fgetxattr(call_frame_t *frame, xlator_t *this, fd_t *fd, const char *name, dict_t *xdata)
{
    if (!answer_getxattr(frame, fd->inode, name))
        SW_WIND(fgetxattr, on_getxattr, NULL, fd, name, xdata);
    return 0;
}

int
sw_setattr_cbk(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
               struct iatt *before, struct iatt *after, dict_t *xdata)
{
    if (result == 0) {
        sw_offload_add_blocks(this, before);
        complete(this, after, xdata);
    }
    return default_setattr_cbk(frame, cookie, this, result, error, before, after,
                               sw_hide_record(xdata));
}

int
sw_xattr_cbk(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
             dict_t *xdata)
{
    static char *const keys[] = {GF_PRESTAT, GF_POSTSTAT};

    for (size_t i = 0; xdata && i < SW_COUNT(keys); i++) {
        data_t *value = dict_get(xdata, keys[i]);
        if (value && value->len >= sizeof(struct iatt))
            sw_offload_add_blocks(this, (struct iatt *)value->data);
    }
    return default_setxattr_cbk(frame, cookie, this, result, error, sw_hide_record(xdata));
}

int
sw_entry_cbk(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
             inode_t *inode, struct iatt *status, struct iatt *parent_before,
             struct iatt *parent_after, dict_t *xdata)
{
    if (result == 0)
        sw_offload_add_blocks(this, status);
    return default_link_cbk(frame, cookie, this, result, error, inode, status, parent_before,
                            parent_after, xdata);
}

int
sw_rename_cbk(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
              struct iatt *status, struct iatt *old_before, struct iatt *old_after,
              struct iatt *new_before, struct iatt *new_after, dict_t *xdata)
{
    if (result == 0)
        sw_offload_add_blocks(this, status);
    return default_rename_cbk(frame, cookie, this, result, error, status, old_before, old_after,
                              new_before, new_after, xdata);
}
