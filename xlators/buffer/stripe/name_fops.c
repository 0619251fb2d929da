/* Opening and closing, and the fops on names whose replies lack a file's layout. */
#include "xlators/buffer/stripe/fops.h"

#include "xlators/buffer/stripe/confirm.h"
#include "xlators/buffer/stripe/leases.h"

#define REPLY call_frame_t *frame, void *cookie, xlator_t *this, int result, int error

static int
on_emptied(REPLY, struct iatt *before, struct iatt *after, dict_t *xdata)
{
    return default_open_cbk(frame, NULL, this, result, error, cookie, NULL);
}

static int
on_opened_whole(REPLY, fd_t *fd, dict_t *xdata)
{
    if (result < 0)
        return default_open_cbk(frame, NULL, this, result, error, fd, xdata);
    STACK_WIND_COOKIE(frame, on_emptied, fd, this, this->fops->ftruncate, fd, 0, NULL);
    return 0;
}

/* The brick does not let an open truncate a striped file. */
static int
on_open(REPLY, fd_t *fd, dict_t *xdata)
{
    call_stub_t *stub = cookie;
    default_args_t *a = &stub->args;

    if (result < 0 && error == SW_IS_STRIPED)
        SW_WIND(open, on_opened_whole, NULL, &a->loc, a->flags & ~O_TRUNC, a->fd, a->xdata);
    else
        default_open_cbk(frame, NULL, this, result, error, fd, xdata);
    call_stub_destroy(stub);
    return 0;
}

int
stripe_open(call_frame_t *frame, xlator_t *this, loc_t *loc, int flags, fd_t *fd, dict_t *xdata)
{
    if (!(flags & O_TRUNC))
        return default_open(frame, this, loc, flags, fd, xdata);

    call_stub_t *stub = fop_open_stub(frame, default_open_resume, loc, flags, fd, xdata);
    if (!stub)
        return default_open_failure_cbk(frame, ENOMEM);
    SW_WIND(open, on_open, stub, loc, flags, fd, xdata);
    return 0;
}

static int
confirm_and_flush(struct task *task)
{
    AUTO_REPLY reply = {0};
    int rc = file_is_writer(task->striper->xlator, task->args->fd) ? confirm_await(task->file) : 0;

    leases_end(task);
    task->acts_as_caller = true; /* a flush releases its locks */
    return CALL(task, &reply, flush, task->args->fd, task->args->xdata) ?: rc;
}

int
stripe_flush(call_frame_t *frame, xlator_t *this, fd_t *fd, dict_t *xdata)
{
    struct file *file = file_find(this, fd->inode);

    if (!file ||
        !(leases_are_held(file, fd) || (file_is_writer(this, fd) && confirm_is_pending(file))))
        return default_flush(frame, this, fd, xdata);

    call_stub_t *stub = fop_flush_stub(frame, default_flush_resume, fd, xdata);
    return stub ? task_start(stub, confirm_and_flush) : default_flush_failure_cbk(frame, ENOMEM);
}

/* The reply to a create or a link, kept while the whole file's attributes are asked for. */
struct entry {
    fd_t *fd; /* of a create */
    void *flags;
    inode_t *inode;
    struct iatt parent_before;
    struct iatt parent_after;
    dict_t *xdata;
};

static int
on_entry_stat(REPLY, struct iatt *status, dict_t *xdata)
{
    struct entry *entry = cookie;

    if (entry->fd)
        sw_truncate_created(frame, entry->flags, this, result, error, entry->fd, entry->inode,
                            status, &entry->parent_before, &entry->parent_after, entry->xdata);
    else
        default_link_cbk(frame, NULL, this, result, error, entry->inode, status,
                         &entry->parent_before, &entry->parent_after, entry->xdata);
    sw_dict_put(&entry->xdata);
    GF_FREE(entry);
    return 0;
}

/* Returns false if it has not taken the reply over. */
static bool
stat_entry(call_frame_t *frame, struct entry kept, const struct iatt *status)
{
    xlator_t *this = frame->this;
    struct entry *entry = file_may_have_stripes(this, kept.inode, status)
                              ? sw_allocate(this, sw_mt_call, sizeof(*entry))
                              : NULL;

    if (!entry)
        return false;
    *entry = kept;
    entry->xdata = kept.xdata ? dict_ref(kept.xdata) : NULL;
    /* A new inode gets these when it is linked, after the reply. */
    if (gf_uuid_is_null(kept.inode->gfid)) {
        gf_uuid_copy(kept.inode->gfid, status->ia_gfid);
        kept.inode->ia_type = IA_IFREG;
    }

    loc_t loc = {.path = "<gfid>", .inode = kept.inode}; /* the path is only for logs */
    gf_uuid_copy(loc.gfid, kept.inode->gfid);
    STACK_WIND_COOKIE(frame, on_entry_stat, entry, this, this->fops->stat, &loc, NULL);
    return true;
}

static int
on_create(REPLY, fd_t *fd, inode_t *inode, struct iatt *status, struct iatt *parent_before,
          struct iatt *parent_after, dict_t *xdata)
{
    if (result >= 0 &&
        stat_entry(frame,
                   (struct entry){fd, cookie, fd->inode, *parent_before, *parent_after, xdata},
                   status))
        return 0;
    if (result >= 0 && status->ia_size > 0)
        fd->inode->ia_type = IA_IFREG;
    return sw_truncate_created(frame, cookie, this, result, error, fd, inode, status, parent_before,
                               parent_after, xdata);
}

/* Another client may have made the file first, and striped it. */
int
stripe_create(call_frame_t *frame, xlator_t *this, loc_t *loc, int flags, mode_t mode, mode_t umask,
              fd_t *fd, dict_t *xdata)
{
    SW_WIND(create, on_create, (intptr_t)flags, loc, sw_create_flags(flags), mode, umask, fd,
            xdata);
    return 0;
}

static int
on_link(REPLY, inode_t *inode, struct iatt *status, struct iatt *parent_before,
        struct iatt *parent_after, dict_t *xdata)
{
    if (result == 0 &&
        stat_entry(frame, (struct entry){NULL, NULL, cookie, *parent_before, *parent_after, xdata},
                   status))
        return 0;
    return default_link_cbk(frame, NULL, this, result, error, inode, status, parent_before,
                            parent_after, xdata);
}

int
stripe_link(call_frame_t *frame, xlator_t *this, loc_t *from, loc_t *to, dict_t *xdata)
{
    SW_WIND(link, on_link, from->inode, from, to, xdata);
    return 0;
}

static int
on_rename(REPLY, struct iatt *status, struct iatt *old_before, struct iatt *old_after,
          struct iatt *new_before, struct iatt *new_after, dict_t *xdata)
{
    if (result == 0)
        file_correct(this, cookie, status);
    return default_rename_cbk(frame, NULL, this, result, error, status, old_before, old_after,
                              new_before, new_after, xdata);
}

int
stripe_rename(call_frame_t *frame, xlator_t *this, loc_t *from, loc_t *to, dict_t *xdata)
{
    SW_WIND(rename, on_rename, from->inode, from, to, xdata);
    return 0;
}
