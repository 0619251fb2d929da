/* The fops whose replies can carry a base file's layout, and so give the whole file's size. */
#include "xlators/buffer/stripe/fops.h"

#define REPLY call_frame_t *frame, void *cookie, xlator_t *this, int result, int error

/* The cookie is the inode, which the call's arguments keep alive. */
#define WIND_FOR_LAYOUT(fop, callback, inode, ...)                                                 \
    ({                                                                                             \
        bool may_be_file = (inode)->ia_type == IA_INVAL || IA_ISREG((inode)->ia_type);             \
        SW_AUTO_DICT *request = may_be_file ? file_request_layout(xdata) : NULL;                   \
                                                                                                   \
        if (may_be_file && !request)                                                               \
            default_##fop##_failure_cbk(frame, ENOMEM);                                            \
        else                                                                                       \
            SW_WIND(fop, callback, inode, __VA_ARGS__, request ?: xdata);                          \
        0;                                                                                         \
    })

/*
 * A new name of a known file is looked up with a new inode, which is then dropped. The answer is
 * for the known one, or write-behind would order its reads and writes by the size that it once had.
 */
static int
on_lookup(REPLY, inode_t *inode, struct iatt *status, dict_t *xdata, struct iatt *parent)
{
    SW_AUTO_INODE *known = result == 0 && IA_ISREG(status->ia_type) && inode->ia_type == IA_INVAL
                               ? inode_find(inode->table, status->ia_gfid)
                               : NULL;

    if (result == 0) {
        uint64_t base_bytes = status->ia_size;

        file_learn(this, known ?: cookie, status, xdata);
        if (status->ia_size != base_bytes)
            dict_del_sizen(xdata, GF_CONTENT_KEY);
    }
    return default_lookup_cbk(frame, NULL, this, result, error, known ?: inode, status, xdata,
                              parent);
}

int
stripe_lookup(call_frame_t *frame, xlator_t *this, loc_t *loc, dict_t *xdata)
{
    if (loc->name && strcmp(loc->name, SW_SHARD_DIRECTORY_NAME) == 0 &&
        __is_root_gfid(loc->parent ? loc->parent->gfid : loc->pargfid))
        return default_lookup_failure_cbk(frame, EPERM);
    return WIND_FOR_LAYOUT(lookup, on_lookup, loc->inode, loc);
}

static int
on_stat(REPLY, struct iatt *status, dict_t *xdata)
{
    if (result == 0)
        file_learn(this, cookie, status, xdata);
    return default_stat_cbk(frame, NULL, this, result, error, status, xdata);
}

int
stripe_stat(call_frame_t *frame, xlator_t *this, loc_t *loc, dict_t *xdata)
{
    return WIND_FOR_LAYOUT(stat, on_stat, loc->inode, loc);
}

int
stripe_fstat(call_frame_t *frame, xlator_t *this, fd_t *fd, dict_t *xdata)
{
    return WIND_FOR_LAYOUT(fstat, on_stat, fd->inode, fd);
}

static int
on_setattr(REPLY, struct iatt *before, struct iatt *after, dict_t *xdata)
{
    if (result == 0) {
        file_learn(this, NULL, before, xdata);
        file_learn(this, cookie, after, xdata);
    }
    return default_setattr_cbk(frame, NULL, this, result, error, before, after, xdata);
}

int
stripe_setattr(call_frame_t *frame, xlator_t *this, loc_t *loc, struct iatt *status, int valid,
               dict_t *xdata)
{
    return WIND_FOR_LAYOUT(setattr, on_setattr, loc->inode, loc, status, valid);
}

int
stripe_fsetattr(call_frame_t *frame, xlator_t *this, fd_t *fd, struct iatt *status, int valid,
                dict_t *xdata)
{
    return WIND_FOR_LAYOUT(fsetattr, on_setattr, fd->inode, fd, status, valid);
}

static void list(call_stub_t *stub);

/* A reply without entries would end the listing, so one with only the shard directory is skipped.
 */
static int
on_listed(REPLY, gf_dirent_t *entries, dict_t *xdata)
{
    call_stub_t *stub = cookie;
    bool is_root = __is_root_gfid(stub->args.fd->inode->gfid);
    gf_dirent_t *entry;
    gf_dirent_t *next;

    if (result > 0) {
        list_for_each_entry_safe (entry, next, &entries->list, list) {
            if (is_root && strcmp(entry->d_name, SW_SHARD_DIRECTORY_NAME) == 0) {
                stub->args.offset = (off_t)entry->d_off;
                list_del_init(&entry->list);
                gf_dirent_entry_free(entry);
                result--;
            } else if (stub->fop == GF_FOP_READDIRP) {
                file_learn(this, entry->inode, &entry->d_stat, entry->dict);
            }
        }
        if (result == 0) {
            list(stub);
            return 0;
        }
    }
    default_readdirp_cbk(frame, NULL, this, result, error, entries, xdata);
    call_stub_destroy(stub);
    return 0;
}

static void
list(call_stub_t *stub)
{
    call_frame_t *frame = stub->frame;
    xlator_t *this = frame->this;
    const default_args_t *a = &stub->args;

    if (stub->fop == GF_FOP_READDIRP)
        SW_WIND(readdirp, on_listed, stub, a->fd, a->size, a->offset, a->xdata);
    else
        SW_WIND(readdir, on_listed, stub, a->fd, a->size, a->offset, a->xdata);
}

int
stripe_readdir(call_frame_t *frame, xlator_t *this, fd_t *fd, size_t size, off_t offset,
               dict_t *xdata)
{
    call_stub_t *stub = fop_readdir_stub(frame, default_readdir_resume, fd, size, offset, xdata);

    if (!stub)
        return default_readdir_failure_cbk(frame, ENOMEM);
    list(stub);
    return 0;
}

int
stripe_readdirp(call_frame_t *frame, xlator_t *this, fd_t *fd, size_t size, off_t offset,
                dict_t *xdata)
{
    SW_AUTO_DICT *request = file_request_layout(xdata);
    call_stub_t *stub =
        request ? fop_readdirp_stub(frame, default_readdirp_resume, fd, size, offset, request)
                : NULL;

    if (!stub)
        return default_readdirp_failure_cbk(frame, ENOMEM);
    list(stub);
    return 0;
}
