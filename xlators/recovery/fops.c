/* Which calls become tasks, and when. Calls of one shape are defined by one macro. */
#include "lib/buffer/stripe/protocol.h"
#include "xlators/common/calls.h"
#include "xlators/recovery/tasks.h"

#define LIST(...) __VA_ARGS__
#define REPLY call_frame_t *frame, void *cookie, xlator_t *this, int result, int error
#define WIND(...)                                                                                  \
    ({                                                                                             \
        SW_WIND(__VA_ARGS__);                                                                      \
        0;                                                                                         \
    })
#define ATTEMPT(fails_fast, ...)                                                                   \
    ({                                                                                             \
        frame = silence_begin_attempt(frame, fails_fast);                                          \
        WIND(__VA_ARGS__);                                                                         \
    })
#define AS_TASK(fop, resume, inode, run, ...)                                                      \
    ({                                                                                             \
        call_stub_t *task_stub = fop_##fop##_stub(frame, resume, __VA_ARGS__);                     \
        task_stub ? task_start(task_stub, inode, run)                                              \
                  : default_##fop##_failure_cbk(frame, ENOMEM);                                    \
    })

/* For a callback whose cookie is the call's stub: starts the task, or else frees the stub. */
static bool
start_task_if(call_stub_t *stub, bool suspect, void (*run)(struct task *task))
{
    if (suspect)
        task_start(stub, stub_inode(stub), run);
    else
        call_stub_destroy(stub);
    return suspect;
}

/*
 * Besides the usual errors, an unfinished stripe file gives EACCES, since only root may open it,
 * and distribute gives EPERM when it cannot reopen a file.
 */
static bool
may_mean_loss(const call_stub_t *stub, int result, int error)
{
    inode_t *inode = stub_inode(stub);

    return result < 0 && IA_ISREG(inode->ia_type) &&
           (sw_is_missing_error(-error) || (error == EPERM && stub->args.fd) ||
            (error == EACCES && inode_state_get(inode).input));
}

static int
answer_for_lost(call_stub_t *stub)
{
    return stub->fop == GF_FOP_READ ? lost_files_read_cached(stub)
                                    : task_start(stub, stub_inode(stub), lost_files_inspect);
}

/* A file may grow, or a stripe file be finished, between the brick's read and its stat. */
static bool
is_cut_short(const call_stub_t *stub, int result, const struct iatt *stat)
{
    return result >= 0 && (size_t)result < stub->args.size && stat && !sw_looks_unfinished(stat) &&
           (uint64_t)(stub->args.offset + result) < stat->ia_size;
}

/* A short read lost nothing, so it is simply repeated. A lookup would fail for an unlinked file. */
static void
read_again(struct task *task)
{
    call_resume(task->stub);
}

/* Any brick can describe a directory on the way to an input, but each has its own xattrs. */
static bool
should_fail_fast(const call_stub_t *stub, inode_t *inode)
{
    return IA_ISDIR(inode->ia_type) ? stub->fop != GF_FOP_GETXATTR && stub->fop != GF_FOP_FGETXATTR
                                    : inode_state_belongs_to_input(inode);
}

/* A call that only reads goes to the bricks first, unless the stripe file is known to be lost. */
#define READING_FOP(fop, run, inode, parameters, arguments, results, result_names, suspect)        \
    static int on_##fop(REPLY, LIST results)                                                       \
    {                                                                                              \
        AUTO_ATTEMPT attempt = silence_take_attempt(frame);                                        \
        const call_stub_t *stub = cookie;                                                          \
        bool needs_task = may_mean_loss(stub, result, error) || (result >= 0 && (suspect));        \
        if (!needs_task && result < 0 && attempt.may_have_failed_fast)                             \
            call_resume(cookie);                                                                   \
        else if (!start_task_if(cookie, needs_task, run))                                          \
            default_##fop##_cbk(attempt.caller, NULL, this, result, error, LIST result_names);     \
        return 0;                                                                                  \
    }                                                                                              \
    static int trap_##fop(call_frame_t *frame, xlator_t *this, LIST parameters)                    \
    {                                                                                              \
        call_stub_t *stub = fop_##fop##_stub(frame, default_##fop##_resume, LIST arguments);       \
        if (!stub)                                                                                 \
            return default_##fop##_failure_cbk(frame, ENOMEM);                                     \
        return inode_state_get(inode).lost                                                         \
                   ? answer_for_lost(stub)                                                         \
                   : ATTEMPT(should_fail_fast(stub, inode), fop, on_##fop, stub, LIST arguments);  \
    }

/* A change to a file's bytes. */
#define DATA_FOP(fop, inode, concerns, parameters, arguments)                                      \
    static int change_##fop(call_frame_t *frame, xlator_t *this, LIST parameters)                  \
    {                                                                                              \
        return !(concerns) || changes_need_no_report(inode)                                        \
                   ? default_##fop(frame, this, LIST arguments)                                    \
                   : AS_TASK(fop, default_##fop##_resume, inode, changes_before_data,              \
                             LIST arguments);                                                      \
    }

/* Gluster exports no function that makes a stub of these replies. */
static call_stub_t *
reply_stub(call_frame_t *frame, glusterfs_fop_t fop)
{
    call_stub_t *stub = frame->local ? sw_allocate(frame->this, sw_mt_call, sizeof(*stub)) : NULL;

    if (stub) {
        INIT_LIST_HEAD(&stub->list);
        INIT_LIST_HEAD(&stub->args_cbk.entries.list);
        stub->frame = frame;
        stub->fop = fop;
    } else {
        GF_FREE(frame->local);
        frame->local = NULL;
    }
    return stub;
}

/* A change to its names or attributes. The cookie is the inode table's root. */
#define METADATA_FOP(fop, FOP, inode, concerns, parameters, arguments, results, result_names)      \
    static int on_##fop(REPLY, LIST results)                                                       \
    {                                                                                              \
        call_stub_t *stub = reply_stub(frame, GF_FOP_##FOP);                                       \
        if (!stub)                                                                                 \
            return default_##fop##_cbk(frame, NULL, this, result, error, LIST result_names);       \
        args_##fop##_cbk_store(&stub->args_cbk, result, error, LIST result_names);                 \
        return task_start(stub, cookie, changes_after_metadata);                                   \
    }                                                                                              \
    static int resume_##fop(call_frame_t *frame, xlator_t *this, LIST parameters)                  \
    {                                                                                              \
        return WIND(fop, on_##fop, (inode)->table->root, LIST arguments);                          \
    }                                                                                              \
    static int alter_##fop(call_frame_t *frame, xlator_t *this, LIST parameters)                   \
    {                                                                                              \
        return !(concerns) && changes_need_no_report(inode)                                        \
                   ? default_##fop(frame, this, LIST arguments)                                    \
                   : AS_TASK(fop, resume_##fop, inode, changes_before_metadata, LIST arguments);   \
    }

/* clang-format off */
READING_FOP(stat, lost_files_inspect, loc->inode, (loc_t *loc, dict_t *xdata), (loc, xdata),
    (struct iatt *stat, dict_t *xdata), (stat, xdata), sw_looks_unfinished(stat))
READING_FOP(fstat, lost_files_inspect, fd->inode, (fd_t *fd, dict_t *xdata), (fd, xdata),
    (struct iatt *stat, dict_t *xdata), (stat, xdata), sw_looks_unfinished(stat))
READING_FOP(access, lost_files_inspect, loc->inode, (loc_t *loc, int mask, dict_t *xdata),
    (loc, mask, xdata), (dict_t *xdata), (xdata), false)
READING_FOP(open, lost_files_inspect, loc->inode, (loc_t *loc, int flags, fd_t *fd, dict_t *xdata),
    (loc, flags, fd, xdata), (fd_t *fd, dict_t *xdata), (fd, xdata), false)
READING_FOP(getxattr, lost_files_inspect, loc->inode, (loc_t *loc, const char *name, dict_t *xdata),
    (loc, name, xdata), (dict_t *values, dict_t *xdata), (values, xdata), false)
READING_FOP(fgetxattr, lost_files_inspect, fd->inode, (fd_t *fd, const char *name, dict_t *xdata),
    (fd, name, xdata), (dict_t *values, dict_t *xdata), (values, xdata), false)
READING_FOP(seek, lost_files_inspect, fd->inode,
    (fd_t *fd, off_t offset, gf_seek_what_t what, dict_t *xdata), (fd, offset, what, xdata),
    (off_t offset, dict_t *xdata), (offset, xdata), false)
READING_FOP(readv, is_cut_short(stub, result, stat) ? read_again : lost_files_read, fd->inode,
    (fd_t *fd, size_t size, off_t offset, uint32_t flags, dict_t *xdata),
    (fd, size, offset, flags, xdata),
    (struct iovec *vector, int count, struct iatt *stat, struct iobref *buffers, dict_t *xdata),
    (vector, count, stat, buffers, xdata),
    sw_looks_unfinished(stat) || is_cut_short(stub, result, stat))

DATA_FOP(writev, fd->inode, true,
    (fd_t *fd, struct iovec *vector, int count, off_t offset, uint32_t flags,
     struct iobref *buffers, dict_t *xdata), (fd, vector, count, offset, flags, buffers, xdata))
DATA_FOP(open, loc->inode, true, (loc_t *loc, int flags, fd_t *fd, dict_t *xdata),
    (loc, flags, fd, xdata))
DATA_FOP(truncate, loc->inode, true, (loc_t *loc, off_t offset, dict_t *xdata),
    (loc, offset, xdata))
DATA_FOP(ftruncate, fd->inode, true, (fd_t *fd, off_t offset, dict_t *xdata), (fd, offset, xdata))
DATA_FOP(fallocate, fd->inode, true,
    (fd_t *fd, int mode, off_t offset, size_t length, dict_t *xdata),
    (fd, mode, offset, length, xdata))
DATA_FOP(discard, fd->inode, true, (fd_t *fd, off_t offset, size_t length, dict_t *xdata),
    (fd, offset, length, xdata))
DATA_FOP(zerofill, fd->inode, true, (fd_t *fd, off_t offset, off_t length, dict_t *xdata),
    (fd, offset, length, xdata))

/* To lengthen a file, shard only updates the size in this xattr. */
DATA_FOP(xattrop, loc->inode, sw_dict_has(values, GF_XATTR_SHARD_FILE_SIZE),
    (loc_t *loc, gf_xattrop_flags_t op, dict_t *values, dict_t *xdata), (loc, op, values, xdata))
DATA_FOP(fxattrop, fd->inode, sw_dict_has(values, GF_XATTR_SHARD_FILE_SIZE),
    (fd_t *fd, gf_xattrop_flags_t op, dict_t *values, dict_t *xdata), (fd, op, values, xdata))

/* The burst buffer's stripe translator sends a note instead. */
DATA_FOP(fsetxattr, fd->inode, true, (fd_t *fd, dict_t *values, int flags, dict_t *xdata),
    (fd, values, flags, xdata))

METADATA_FOP(unlink, UNLINK, loc->inode, false, (loc_t *loc, int flags, dict_t *xdata),
    (loc, flags, xdata), (struct iatt *before, struct iatt *after, dict_t *xdata),
    (before, after, xdata))
METADATA_FOP(rename, RENAME, from->inode, !changes_need_no_report(to->inode),
    (loc_t *from, loc_t *to, dict_t *xdata), (from, to, xdata),
    (struct iatt *stat, struct iatt *a, struct iatt *b, struct iatt *c, struct iatt *d,
     dict_t *xdata), (stat, a, b, c, d, xdata))
METADATA_FOP(link, LINK, from->inode, false, (loc_t *from, loc_t *to, dict_t *xdata),
    (from, to, xdata),
    (inode_t *linked, struct iatt *stat, struct iatt *before, struct iatt *after, dict_t *xdata),
    (linked, stat, before, after, xdata))
METADATA_FOP(setattr, SETATTR, loc->inode, false,
    (loc_t *loc, struct iatt *stat, int valid, dict_t *xdata), (loc, stat, valid, xdata),
    (struct iatt *before, struct iatt *after, dict_t *xdata), (before, after, xdata))
METADATA_FOP(fsetattr, FSETATTR, fd->inode, false,
    (fd_t *fd, struct iatt *stat, int valid, dict_t *xdata), (fd, stat, valid, xdata),
    (struct iatt *before, struct iatt *after, dict_t *xdata), (before, after, xdata))
METADATA_FOP(setxattr, SETXATTR, loc->inode, changes_touch_record(NULL, values),
    (loc_t *loc, dict_t *values, int flags, dict_t *xdata), (loc, values, flags, xdata),
    (dict_t *xdata), (xdata))
METADATA_FOP(fsetxattr, FSETXATTR, fd->inode, changes_touch_record(NULL, values),
    (fd_t *fd, dict_t *values, int flags, dict_t *xdata), (fd, values, flags, xdata),
    (dict_t *xdata), (xdata))
METADATA_FOP(removexattr, REMOVEXATTR, loc->inode, changes_touch_record(name, NULL),
    (loc_t *loc, const char *name, dict_t *xdata), (loc, name, xdata), (dict_t *xdata), (xdata))
METADATA_FOP(fremovexattr, FREMOVEXATTR, fd->inode, changes_touch_record(name, NULL),
    (fd_t *fd, const char *name, dict_t *xdata), (fd, name, xdata), (dict_t *xdata), (xdata))
/* clang-format on */

static int
open_file(call_frame_t *frame, xlator_t *this, loc_t *loc, int flags, fd_t *fd, dict_t *xdata)
{
    return (flags & O_TRUNC ? change_open : trap_open)(frame, this, loc, flags, fd, xdata);
}

static int
set_xattr_by_fd(call_frame_t *frame, xlator_t *this, fd_t *fd, dict_t *values, int flags,
                dict_t *xdata)
{
    return (sw_dict_has(values, SW_STRIPE_NOTE_KEY) ? change_fsetxattr : alter_fsetxattr)(
        frame, this, fd, values, flags, xdata);
}

static int
get_xattr(call_frame_t *frame, xlator_t *this, loc_t *loc, const char *name, dict_t *xdata)
{
    if (name && strncmp(name, SW_RECOVERY_ASK_PREFIX, strlen(SW_RECOVERY_ASK_PREFIX)) == 0)
        return AS_TASK(getxattr, default_getxattr_resume, loc->inode, queries_answer, loc, name,
                       xdata);
    return trap_getxattr(frame, this, loc, name, xdata);
}

/*
 * When distribute searches all bricks and meets a file that has no gfid, as in mid-creation, it
 * searches again for ever if it has a gfid to offer. Without one it answers ENODATA.
 */
static dict_t *
without_gfid(dict_t *xdata)
{
    dict_t *request = xdata ? dict_copy_with_ref(xdata, NULL) : dict_new();

    if (request)
        dict_del(request, "gfid-req");
    return request;
}

/*
 * Asks for the same as sw_request_xattrs with one key, because five make every lookup 7% slower.
 * storage/posix takes a pattern. This one matches epoch, inputs, unfinished, source and modified.
 */
static int
request_xattrs_by_pattern(dict_t *request)
{
    return request ? dict_set_uint32(request, "*.spillway.[eiusm][pno]*", 0) : -ENOMEM;
}

/* Gives a gfid to a file whose creation was interrupted, by offering it to each brick directly. */
static void
offer_gfid(struct task *task)
{
    default_args_t *args = &task->stub->args;
    int outcome = -ENOENT;

    for (const xlator_list_t *brick = task->volume.dht->children; brick; brick = brick->next) {
        int rc = syncop_lookup(brick->xlator, &args->loc, NULL, NULL, args->xdata, NULL);

        if (!sw_is_missing_error(rc) && (outcome == 0 || outcome == -ENOENT))
            outcome = rc;
    }
    task_resume_or_fail(task, outcome);
}

/* The last step of a lookup, which does not ask the coordinator. */
static int
on_brick_lookup(REPLY, inode_t *inode, struct iatt *stat, dict_t *xdata, struct iatt *parent)
{
    call_stub_t *stub = cookie;

    if (result < 0 && error == ENODATA)
        return task_start(stub, stub->args.loc.inode, offer_gfid);
    if (result == 0 && sw_dict_has(xdata, SW_UNFINISHED_XATTR)) {
        result = -1;
        error = EIO;
    } else if (result == 0) {
        inode_state_update(&stub->args.loc, stub->args.loc.inode, stat, xdata, false);
    }
    default_lookup_cbk(frame, NULL, this, result, error, inode, stat, xdata, parent);
    call_stub_destroy(stub);
    return 0;
}

static int
look_up_on_bricks(call_frame_t *frame, xlator_t *this, loc_t *loc, dict_t *xdata)
{
    SW_AUTO_DICT *request = without_gfid(xdata);
    call_stub_t *stub = request_xattrs_by_pattern(request) < 0
                            ? NULL
                            : fop_lookup_stub(frame, look_up_on_bricks, loc, xdata);

    return stub ? WIND(lookup, on_brick_lookup, stub, loc, request)
                : default_lookup_failure_cbk(frame, ENOMEM);
}

static bool
may_be_lost(struct recovery *recovery, const loc_t *loc)
{
    struct sw_gfid file;
    uint64_t stripe;

    if (!health_is_intact(recovery))
        return true;
    if (inode_state_parse_stripe(loc, &file, &stripe))
        return inode_state_get_by_gfid(loc->inode->table, file).input;
    return loc->parent && inode_state_get(loc->parent).input;
}

static int
on_lookup(REPLY, inode_t *inode, struct iatt *stat, dict_t *xdata, struct iatt *parent)
{
    AUTO_ATTEMPT attempt = silence_take_attempt(frame);
    call_stub_t *stub = cookie;

    if (result < 0 && error == ENODATA) {
        call_resume(stub);
        return 0;
    }
    if (result == 0 ? sw_dict_has(xdata, SW_UNFINISHED_XATTR) || sw_looks_unfinished(stat)
                    : attempt.may_have_failed_fast || (sw_is_missing_error(-error) &&
                                                       may_be_lost(this->private, &stub->args.loc)))
        return task_start(stub, stub->args.loc.inode, lost_files_lookup);
    return on_brick_lookup(attempt.caller, stub, this, result, error, inode, stat, xdata, parent);
}

static int
look_up(call_frame_t *frame, xlator_t *this, loc_t *loc, dict_t *xdata)
{
    if (loc->name && __is_root_gfid(loc->pargfid) && strcmp(loc->name, SW_HIDDEN_NAME) == 0)
        return default_lookup_failure_cbk(frame, EPERM);

    /* Xattrs cost time. Beyond the base file only "unfinished" matters, which the mode shows. */
    struct sw_gfid file;
    uint64_t stripe;
    SW_AUTO_DICT *request = without_gfid(xdata);
    bool ready = request && (inode_state_parse_stripe(loc, &file, &stripe) ||
                             request_xattrs_by_pattern(request) == 0);
    call_stub_t *stub = ready ? fop_lookup_stub(frame, look_up_on_bricks, loc, xdata) : NULL;

    return stub ? ATTEMPT(true, lookup, on_lookup, stub, loc, request)
                : default_lookup_failure_cbk(frame, ENOMEM);
}

static int
wind_create(call_frame_t *frame, xlator_t *this, loc_t *loc, int flags, mode_t mode, mode_t umask,
            fd_t *fd, dict_t *xdata)
{
    inode_state_update(loc, loc->inode, &(struct iatt){0}, xdata, false);
    return default_create(frame, this, loc, flags, mode, umask, fd, xdata);
}

static int
create(call_frame_t *frame, xlator_t *this, loc_t *loc, int flags, mode_t mode, mode_t umask,
       fd_t *fd, dict_t *xdata)
{
    return hole_check_allows_create(this->private, loc, xdata)
               ? wind_create(frame, this, loc, flags, mode, umask, fd, xdata)
               : AS_TASK(create, wind_create, loc->inode, hole_check_create, loc, flags, mode,
                         umask, fd, xdata);
}

static int
wind_mknod(call_frame_t *frame, xlator_t *this, loc_t *loc, mode_t mode, dev_t device, mode_t umask,
           dict_t *xdata)
{
    inode_state_update(loc, loc->inode, &(struct iatt){0}, xdata, false);
    return default_mknod(frame, this, loc, mode, device, umask, xdata);
}

static int
make_node(call_frame_t *frame, xlator_t *this, loc_t *loc, mode_t mode, dev_t device, mode_t umask,
          dict_t *xdata)
{
    return !S_ISREG(mode) || hole_check_allows_create(this->private, loc, xdata)
               ? wind_mknod(frame, this, loc, mode, device, umask, xdata)
               : AS_TASK(mknod, wind_mknod, loc->inode, hole_check_create, loc, mode, device, umask,
                         xdata);
}

static int
list(call_frame_t *frame, xlator_t *this, fd_t *fd, size_t size, off_t offset, dict_t *xdata)
{
    return listing_needs_no_task(this->private, fd)
               ? default_readdir(frame, this, fd, size, offset, xdata)
               : AS_TASK(readdir, default_readdir_resume, fd->inode, listing_read, fd, size, offset,
                         xdata);
}

static int
list_fully(call_frame_t *frame, xlator_t *this, fd_t *fd, size_t size, off_t offset, dict_t *xdata)
{
    return listing_needs_no_task(this->private, fd)
               ? default_readdirp(frame, this, fd, size, offset, xdata)
               : AS_TASK(readdirp, default_readdirp_resume, fd->inode, listing_read, fd, size,
                         offset, xdata);
}

/*
 * An input has nothing to write back and no writer to exclude, so flush, fsync and read locks need
 * not fail with its brick. EINVAL is distribute's answer for an inode that it never found.
 */
static bool
can_ignore_error(void *inode, int result, int error)
{
    return result < 0 && (sw_is_missing_error(-error) || error == EINVAL || error == EPERM) &&
           inode_state_get(inode).input;
}

static int
on_flush(REPLY, dict_t *xdata)
{
    AUTO_ATTEMPT attempt = silence_take_attempt(frame);

    return default_flush_cbk(attempt.caller, NULL, this,
                             can_ignore_error(cookie, result, error) ? 0 : result, error, xdata);
}

static int
flush(call_frame_t *frame, xlator_t *this, fd_t *fd, dict_t *xdata)
{
    return ATTEMPT(inode_state_get(fd->inode).input, flush, on_flush, fd->inode, fd, xdata);
}

static int
on_fsync(REPLY, struct iatt *before, struct iatt *after, dict_t *xdata)
{
    if (can_ignore_error(cookie, result, error))
        return default_fsync_cbk(frame, NULL, this, 0, 0, &(struct iatt){0}, &(struct iatt){0},
                                 NULL);
    return default_fsync_cbk(frame, NULL, this, result, error, before, after, xdata);
}

static int
sync_file(call_frame_t *frame, xlator_t *this, fd_t *fd, int data_only, dict_t *xdata)
{
    return WIND(fsync, on_fsync, fd->inode, fd, data_only, xdata);
}

static int
on_lock(REPLY, struct gf_flock *held, dict_t *xdata)
{
    AUTO_ATTEMPT attempt = silence_take_attempt(frame);

    if (can_ignore_error(cookie, result, error))
        return default_lk_cbk(attempt.caller, NULL, this, 0, 0,
                              &(struct gf_flock){.l_type = F_UNLCK}, NULL);
    return default_lk_cbk(attempt.caller, NULL, this, result, error, held, xdata);
}

static int
lock(call_frame_t *frame, xlator_t *this, fd_t *fd, int command, struct gf_flock *range,
     dict_t *xdata)
{
    return range->l_type == F_WRLCK ? default_lk(frame, this, fd, command, range, xdata)
                                    : ATTEMPT(inode_state_get(fd->inode).input, lk, on_lock,
                                              fd->inode, fd, command, range, xdata);
}

/* A change to the entries of one or two directories, which `next` carries out. */
#define ENTRY_FOP(fop, next, first, second, parameters, arguments)                                 \
    static int enter_##fop(call_frame_t *frame, xlator_t *this, LIST parameters)                   \
    {                                                                                              \
        return silence_has_partial_layout(this->private, (first)->parent) ||                       \
                       silence_has_partial_layout(this->private, (second)->parent)                 \
                   ? AS_TASK(fop, next, (first)->inode, silence_complete_layouts, LIST arguments)  \
                   : next(frame, this, LIST arguments);                                            \
    }

/* clang-format off */
ENTRY_FOP(create, create, loc, loc,
    (loc_t *loc, int flags, mode_t mode, mode_t umask, fd_t *fd, dict_t *xdata),
    (loc, flags, mode, umask, fd, xdata))
ENTRY_FOP(mknod, make_node, loc, loc,
    (loc_t *loc, mode_t mode, dev_t device, mode_t umask, dict_t *xdata),
    (loc, mode, device, umask, xdata))
ENTRY_FOP(mkdir, default_mkdir, loc, loc, (loc_t *loc, mode_t mode, mode_t umask, dict_t *xdata),
    (loc, mode, umask, xdata))
ENTRY_FOP(symlink, default_symlink, loc, loc,
    (const char *target, loc_t *loc, mode_t umask, dict_t *xdata), (target, loc, umask, xdata))
ENTRY_FOP(link, alter_link, from, to, (loc_t *from, loc_t *to, dict_t *xdata), (from, to, xdata))
ENTRY_FOP(rename, alter_rename, from, to, (loc_t *from, loc_t *to, dict_t *xdata),
    (from, to, xdata))
ENTRY_FOP(unlink, alter_unlink, loc, loc, (loc_t *loc, int flags, dict_t *xdata),
    (loc, flags, xdata))
ENTRY_FOP(rmdir, default_rmdir, loc, loc, (loc_t *loc, int flags, dict_t *xdata),
    (loc, flags, xdata))
/* clang-format on */

struct xlator_fops recovery_fops = {
    .lookup = look_up,
    .stat = trap_stat,
    .fstat = trap_fstat,
    .access = trap_access,
    .open = open_file,
    .getxattr = get_xattr,
    .fgetxattr = trap_fgetxattr,
    .seek = trap_seek,
    .readv = trap_readv,
    .readdir = list,
    .readdirp = list_fully,
    .flush = flush,
    .fsync = sync_file,
    .lk = lock,
    .create = enter_create,
    .mknod = enter_mknod,
    .mkdir = enter_mkdir,
    .symlink = enter_symlink,
    .rmdir = enter_rmdir,
    .writev = change_writev,
    .truncate = change_truncate,
    .ftruncate = change_ftruncate,
    .fallocate = change_fallocate,
    .discard = change_discard,
    .zerofill = change_zerofill,
    .xattrop = change_xattrop,
    .fxattrop = change_fxattrop,
    .unlink = enter_unlink,
    .rename = enter_rename,
    .link = enter_link,
    .setattr = alter_setattr,
    .fsetattr = alter_fsetattr,
    .setxattr = alter_setxattr,
    .fsetxattr = set_xattr_by_fd,
    .removexattr = alter_removexattr,
    .fremovexattr = alter_fremovexattr,
};

struct xlator_cbks recovery_cbks = {.forget = inode_state_forget, .releasedir = listing_release};
