/* Which calls become tasks, and when. Calls of one shape are defined by one macro. */
#include "xlators/recovery/fops.h"

#include "xlators/common/calls.h"
#include "xlators/recovery/tasks.h"

#define LIST(...) __VA_ARGS__
#define REPLY call_frame_t *frame, void *cookie, xlator_t *this, int result, int error
#define WIND(...)                                                                                  \
    ({                                                                                             \
        SW_WIND(__VA_ARGS__);                                                                      \
        0;                                                                                         \
    })
#define AS_TASK(fop, resume, inode, run, ...)                                                      \
    ({                                                                                             \
        call_stub_t *task_stub = fop_##fop##_stub(frame, resume, __VA_ARGS__);                     \
        task_stub ? task_start(task_stub, inode, run)                                              \
                  : default_##fop##_failure_cbk(frame, ENOMEM);                                    \
    })

/* In a reply whose cookie is the call's stub: starts the task, or else frees the stub. */
static bool
trapped(call_stub_t *stub, bool suspect, void (*run)(struct task *task))
{
    if (suspect)
        task_start(stub, stub_inode(stub), run);
    else
        call_stub_destroy(stub);
    return suspect;
}

/* An unfinished piece admits only root. Distribute says EPERM when it cannot open a file again. */
static bool
is_suspect(const call_stub_t *stub, int result, int error)
{
    inode_t *inode = stub_inode(stub);

    return result < 0 && IA_ISREG(inode->ia_type) &&
           (sw_is_absence(-error) || (error == EPERM && stub->args.fd) ||
            (error == EACCES && node_of(inode).input));
}

static int
answer_for_lost(call_stub_t *stub)
{
    return stub->fop == GF_FOP_READ ? lost_read_quickly(stub)
                                    : task_start(stub, stub_inode(stub), lost_inspect);
}

/* A file may grow, or a piece be finished, between the brick's read and its stat. */
static bool
is_cut_short(const call_stub_t *stub, int result, const struct iatt *stat)
{
    return result >= 0 && (size_t)result < stub->args.size && stat && !sw_looks_unfinished(stat) &&
           (uint64_t)(stub->args.offset + result) < stat->ia_size;
}

/* Nothing is lost then, and a file that has been unlinked could not be looked for. */
static void
read_again(struct task *task)
{
    call_resume(task->stub);
}

/* A call that only looks goes down first, unless the piece is known to be lost. */
#define LOOKS(fop, run, inode, parameters, arguments, results, result_names, doubt)                \
    static int on_##fop(REPLY, LIST results)                                                       \
    {                                                                                              \
        const call_stub_t *stub = cookie;                                                          \
        return trapped(cookie, is_suspect(stub, result, error) || (result >= 0 && (doubt)), run)   \
                   ? 0                                                                             \
                   : default_##fop##_cbk(frame, NULL, this, result, error, LIST result_names);     \
    }                                                                                              \
    static int trap_##fop(call_frame_t *frame, xlator_t *this, LIST parameters)                    \
    {                                                                                              \
        call_stub_t *stub = fop_##fop##_stub(frame, default_##fop##_resume, LIST arguments);       \
        if (!stub)                                                                                 \
            return default_##fop##_failure_cbk(frame, ENOMEM);                                     \
        return node_of(inode).lost ? answer_for_lost(stub)                                         \
                                   : WIND(fop, on_##fop, stub, LIST arguments);                    \
    }

/* A change to a file's bytes. */
#define WRITES(fop, inode, concerns, parameters, arguments)                                        \
    static int change_##fop(call_frame_t *frame, xlator_t *this, LIST parameters)                  \
    {                                                                                              \
        return !(concerns) || changes_are_free(inode)                                              \
                   ? default_##fop(frame, this, LIST arguments)                                    \
                   : AS_TASK(fop, default_##fop##_resume, inode, changes_before_data,              \
                             LIST arguments);                                                      \
    }

/* Gluster exports no function that makes a stub of these replies. */
static call_stub_t *
reply_stub(call_frame_t *frame, glusterfs_fop_t fop)
{
    call_stub_t *stub = frame->local ? GF_CALLOC(1, sizeof(*stub), gf_common_mt_char) : NULL;

    if (stub) {
        INIT_LIST_HEAD(&stub->list);
        INIT_LIST_HEAD(&stub->args_cbk.entries.list);
        stub->frame = frame;
        stub->fop = fop;
    } else {
        free(frame->local);
        frame->local = NULL;
    }
    return stub;
}

/* A change to its names or attributes. The cookie is the inode table's root. */
#define ALTERS(fop, FOP, inode, concerns, parameters, arguments, results, result_names)            \
    static int on_##fop(REPLY, LIST results)                                                       \
    {                                                                                              \
        call_stub_t *stub = reply_stub(frame, GF_FOP_##FOP);                                       \
        if (!stub)                                                                                 \
            return default_##fop##_cbk(frame, NULL, this, result, error, LIST result_names);       \
        args_##fop##_cbk_store(&stub->args_cbk, result, error, LIST result_names);                 \
        return task_start(stub, cookie, changes_after_names);                                      \
    }                                                                                              \
    static int resume_##fop(call_frame_t *frame, xlator_t *this, LIST parameters)                  \
    {                                                                                              \
        return WIND(fop, on_##fop, (inode)->table->root, LIST arguments);                          \
    }                                                                                              \
    static int alter_##fop(call_frame_t *frame, xlator_t *this, LIST parameters)                   \
    {                                                                                              \
        return !(concerns) && changes_are_free(inode)                                              \
                   ? default_##fop(frame, this, LIST arguments)                                    \
                   : AS_TASK(fop, resume_##fop, inode, changes_before_names, LIST arguments);      \
    }

/* clang-format off */
LOOKS(stat, lost_inspect, loc->inode, (loc_t *loc, dict_t *xdata), (loc, xdata),
      (struct iatt *stat, dict_t *xdata), (stat, xdata), sw_looks_unfinished(stat))
LOOKS(fstat, lost_inspect, fd->inode, (fd_t *fd, dict_t *xdata), (fd, xdata),
      (struct iatt *stat, dict_t *xdata), (stat, xdata), sw_looks_unfinished(stat))
LOOKS(access, lost_inspect, loc->inode, (loc_t *loc, int mask, dict_t *xdata), (loc, mask, xdata),
      (dict_t *xdata), (xdata), false)
LOOKS(open, lost_inspect, loc->inode, (loc_t *loc, int flags, fd_t *fd, dict_t *xdata),
      (loc, flags, fd, xdata), (fd_t *fd, dict_t *xdata), (fd, xdata), false)
LOOKS(getxattr, lost_inspect, loc->inode, (loc_t *loc, const char *name, dict_t *xdata),
      (loc, name, xdata), (dict_t *values, dict_t *xdata), (values, xdata), false)
LOOKS(fgetxattr, lost_inspect, fd->inode, (fd_t *fd, const char *name, dict_t *xdata),
      (fd, name, xdata), (dict_t *values, dict_t *xdata), (values, xdata), false)
LOOKS(seek, lost_inspect, fd->inode, (fd_t *fd, off_t offset, gf_seek_what_t what, dict_t *xdata),
      (fd, offset, what, xdata), (off_t offset, dict_t *xdata), (offset, xdata), false)
LOOKS(readv, is_cut_short(stub, result, stat) ? read_again : lost_read, fd->inode,
      (fd_t *fd, size_t size, off_t offset, uint32_t flags, dict_t *xdata),
      (fd, size, offset, flags, xdata),
      (struct iovec *vector, int count, struct iatt *stat, struct iobref *buffers, dict_t *xdata),
      (vector, count, stat, buffers, xdata), sw_looks_unfinished(stat) || is_cut_short(stub, result, stat))

WRITES(writev, fd->inode, true,
       (fd_t *fd, struct iovec *vector, int count, off_t offset, uint32_t flags,
        struct iobref *buffers, dict_t *xdata), (fd, vector, count, offset, flags, buffers, xdata))
WRITES(open, loc->inode, true, (loc_t *loc, int flags, fd_t *fd, dict_t *xdata), (loc, flags, fd, xdata))
WRITES(truncate, loc->inode, true, (loc_t *loc, off_t offset, dict_t *xdata), (loc, offset, xdata))
WRITES(ftruncate, fd->inode, true, (fd_t *fd, off_t offset, dict_t *xdata), (fd, offset, xdata))
WRITES(fallocate, fd->inode, true, (fd_t *fd, int mode, off_t offset, size_t length, dict_t *xdata),
       (fd, mode, offset, length, xdata))
WRITES(discard, fd->inode, true, (fd_t *fd, off_t offset, size_t length, dict_t *xdata),
       (fd, offset, length, xdata))
WRITES(zerofill, fd->inode, true, (fd_t *fd, off_t offset, off_t length, dict_t *xdata),
       (fd, offset, length, xdata))

/* This is all that shard does to lengthen a file. */
WRITES(xattrop, loc->inode, sw_dict_has(values, GF_XATTR_SHARD_FILE_SIZE),
       (loc_t *loc, gf_xattrop_flags_t op, dict_t *values, dict_t *xdata), (loc, op, values, xdata))
WRITES(fxattrop, fd->inode, sw_dict_has(values, GF_XATTR_SHARD_FILE_SIZE),
       (fd_t *fd, gf_xattrop_flags_t op, dict_t *values, dict_t *xdata), (fd, op, values, xdata))

ALTERS(unlink, UNLINK, loc->inode, false, (loc_t *loc, int flags, dict_t *xdata), (loc, flags, xdata),
       (struct iatt *before, struct iatt *after, dict_t *xdata), (before, after, xdata))
ALTERS(rename, RENAME, from->inode, !changes_are_free(to->inode), (loc_t *from, loc_t *to, dict_t *xdata),
       (from, to, xdata),
       (struct iatt *stat, struct iatt *a, struct iatt *b, struct iatt *c, struct iatt *d, dict_t *xdata),
       (stat, a, b, c, d, xdata))
ALTERS(link, LINK, from->inode, false, (loc_t *from, loc_t *to, dict_t *xdata), (from, to, xdata),
       (inode_t *linked, struct iatt *stat, struct iatt *before, struct iatt *after, dict_t *xdata),
       (linked, stat, before, after, xdata))
ALTERS(setattr, SETATTR, loc->inode, false, (loc_t *loc, struct iatt *stat, int valid, dict_t *xdata),
       (loc, stat, valid, xdata), (struct iatt *before, struct iatt *after, dict_t *xdata),
       (before, after, xdata))
ALTERS(fsetattr, FSETATTR, fd->inode, false, (fd_t *fd, struct iatt *stat, int valid, dict_t *xdata),
       (fd, stat, valid, xdata), (struct iatt *before, struct iatt *after, dict_t *xdata),
       (before, after, xdata))
ALTERS(setxattr, SETXATTR, loc->inode, changes_record(NULL, values),
       (loc_t *loc, dict_t *values, int flags, dict_t *xdata), (loc, values, flags, xdata),
       (dict_t *xdata), (xdata))
ALTERS(fsetxattr, FSETXATTR, fd->inode, changes_record(NULL, values),
       (fd_t *fd, dict_t *values, int flags, dict_t *xdata), (fd, values, flags, xdata),
       (dict_t *xdata), (xdata))
ALTERS(removexattr, REMOVEXATTR, loc->inode, changes_record(name, NULL),
       (loc_t *loc, const char *name, dict_t *xdata), (loc, name, xdata), (dict_t *xdata), (xdata))
ALTERS(fremovexattr, FREMOVEXATTR, fd->inode, changes_record(name, NULL),
       (fd_t *fd, const char *name, dict_t *xdata), (fd, name, xdata), (dict_t *xdata), (xdata))
/* clang-format on */

static int
open_file(call_frame_t *frame, xlator_t *this, loc_t *loc, int flags, fd_t *fd, dict_t *xdata)
{
    return (flags & O_TRUNC ? change_open : trap_open)(frame, this, loc, flags, fd, xdata);
}

static int
get_xattr(call_frame_t *frame, xlator_t *this, loc_t *loc, const char *name, dict_t *xdata)
{
    if (name && strncmp(name, SW_RECOVERY_ASK_PREFIX, strlen(SW_RECOVERY_ASK_PREFIX)) == 0)
        return AS_TASK(getxattr, default_getxattr_resume, loc->inode, questions_answer, loc, name,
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
 * As sw_want_xattrs, in one key, because five make every lookup 7% slower. storage/posix takes a
 * pattern: this one is for epoch, inputs, unfinished, source and modified, and may match others.
 */
static int
want_xattrs_quickly(dict_t *request)
{
    return request ? dict_set_uint32(request, "*.spillway.[eiusm][pno]*", 0) : -ENOMEM;
}

/* So the gfid is offered to each brick from here, for a file whose creation was cut short. */
static void
offer_gfid(struct task *task)
{
    default_args_t *args = &task->stub->args;
    int outcome = -ENOENT;

    for (const xlator_list_t *brick = task->volume.dht->children; brick; brick = brick->next) {
        int rc = syncop_lookup(brick->xlator, &args->loc, NULL, NULL, args->xdata, NULL);

        if (!sw_is_absence(rc) && (outcome == 0 || outcome == -ENOENT))
            outcome = rc;
    }
    task_conclude(task, outcome);
}

/* A later attempt: the coordinator does not know the name, or the file had no gfid. */
static int
on_plain_lookup(REPLY, inode_t *inode, struct iatt *stat, dict_t *xdata, struct iatt *parent)
{
    call_stub_t *stub = cookie;

    if (result < 0 && error == ENODATA)
        return task_start(stub, stub->args.loc.inode, offer_gfid);
    if (result == 0 && sw_dict_has(xdata, SW_UNFINISHED_XATTR)) {
        result = -1;
        error = EIO;
    } else if (result == 0) {
        node_note(&stub->args.loc, stub->args.loc.inode, stat, xdata, false);
    }
    default_lookup_cbk(frame, NULL, this, result, error, inode, stat, xdata, parent);
    call_stub_destroy(stub);
    return 0;
}

static int
look_up_plainly(call_frame_t *frame, xlator_t *this, loc_t *loc, dict_t *xdata)
{
    SW_AUTO_DICT *request = without_gfid(xdata);
    call_stub_t *stub = want_xattrs_quickly(request) < 0
                            ? NULL
                            : fop_lookup_stub(frame, look_up_plainly, loc, xdata);

    return stub ? WIND(lookup, on_plain_lookup, stub, loc, request)
                : default_lookup_failure_cbk(frame, ENOMEM);
}

static bool
may_be_lost(struct recovery *recovery, const loc_t *loc)
{
    struct sw_gfid file;
    uint64_t piece;

    if (!census_is_settled(recovery))
        return true;
    if (node_parse_piece(loc, &file, &piece))
        return node_of_file(loc->inode->table, file).input;
    return loc->parent && node_of(loc->parent).input;
}

static int
on_lookup(REPLY, inode_t *inode, struct iatt *stat, dict_t *xdata, struct iatt *parent)
{
    call_stub_t *stub = cookie;

    if (result < 0 && error == ENODATA) {
        call_resume(stub);
        return 0;
    }
    if (result == 0 ? sw_dict_has(xdata, SW_UNFINISHED_XATTR) || sw_looks_unfinished(stat)
                    : sw_is_absence(-error) && may_be_lost(this->private, &stub->args.loc))
        return task_start(stub, stub->args.loc.inode, lost_look_up);
    return on_plain_lookup(frame, stub, this, result, error, inode, stat, xdata, parent);
}

static int
look_up(call_frame_t *frame, xlator_t *this, loc_t *loc, dict_t *xdata)
{
    if (loc->name && __is_root_gfid(loc->pargfid) && strcmp(loc->name, SW_HIDDEN_NAME) == 0)
        return default_lookup_failure_cbk(frame, EPERM);

    /* A later piece's mode shows all that is of interest, and each attribute costs. */
    struct sw_gfid file;
    uint64_t piece;
    SW_AUTO_DICT *first = without_gfid(xdata);
    bool ready = first && (node_parse_piece(loc, &file, &piece) || want_xattrs_quickly(first) == 0);
    call_stub_t *stub = ready ? fop_lookup_stub(frame, look_up_plainly, loc, xdata) : NULL;

    return stub ? WIND(lookup, on_lookup, stub, loc, first)
                : default_lookup_failure_cbk(frame, ENOMEM);
}

static int
create_plainly(call_frame_t *frame, xlator_t *this, loc_t *loc, int flags, mode_t mode,
               mode_t umask, fd_t *fd, dict_t *xdata)
{
    node_note(loc, loc->inode, &(struct iatt){0}, xdata, false);
    return default_create(frame, this, loc, flags, mode, umask, fd, xdata);
}

static int
create(call_frame_t *frame, xlator_t *this, loc_t *loc, int flags, mode_t mode, mode_t umask,
       fd_t *fd, dict_t *xdata)
{
    return guard_admits(this->private, loc, xdata)
               ? create_plainly(frame, this, loc, flags, mode, umask, fd, xdata)
               : AS_TASK(create, create_plainly, loc->inode, guard_create, loc, flags, mode, umask,
                         fd, xdata);
}

static int
make_plainly(call_frame_t *frame, xlator_t *this, loc_t *loc, mode_t mode, dev_t device,
             mode_t umask, dict_t *xdata)
{
    node_note(loc, loc->inode, &(struct iatt){0}, xdata, false);
    return default_mknod(frame, this, loc, mode, device, umask, xdata);
}

static int
make_node(call_frame_t *frame, xlator_t *this, loc_t *loc, mode_t mode, dev_t device, mode_t umask,
          dict_t *xdata)
{
    return !S_ISREG(mode) || guard_admits(this->private, loc, xdata)
               ? make_plainly(frame, this, loc, mode, device, umask, xdata)
               : AS_TASK(mknod, make_plainly, loc->inode, guard_create, loc, mode, device, umask,
                         xdata);
}

static int
list(call_frame_t *frame, xlator_t *this, fd_t *fd, size_t size, off_t offset, dict_t *xdata)
{
    return listing_is_plain(this->private, fd)
               ? default_readdir(frame, this, fd, size, offset, xdata)
               : AS_TASK(readdir, default_readdir_resume, fd->inode, listing_read, fd, size, offset,
                         xdata);
}

static int
list_fully(call_frame_t *frame, xlator_t *this, fd_t *fd, size_t size, off_t offset, dict_t *xdata)
{
    return listing_is_plain(this->private, fd)
               ? default_readdirp(frame, this, fd, size, offset, xdata)
               : AS_TASK(readdirp, default_readdirp_resume, fd->inode, listing_read, fd, size,
                         offset, xdata);
}

/*
 * An input has nothing to write out and no writer to lock out, so these need not fail with its
 * brick. EINVAL is distribute's answer for an inode that it never found.
 */
static bool
is_forgiven(void *inode, int result, int error)
{
    return result < 0 && (sw_is_absence(-error) || error == EINVAL || error == EPERM) &&
           node_of(inode).input;
}

static int
on_flush(REPLY, dict_t *xdata)
{
    return default_flush_cbk(frame, NULL, this, is_forgiven(cookie, result, error) ? 0 : result,
                             error, xdata);
}

static int
flush(call_frame_t *frame, xlator_t *this, fd_t *fd, dict_t *xdata)
{
    return WIND(flush, on_flush, fd->inode, fd, xdata);
}

static int
on_fsync(REPLY, struct iatt *before, struct iatt *after, dict_t *xdata)
{
    if (is_forgiven(cookie, result, error))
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
    if (is_forgiven(cookie, result, error))
        return default_lk_cbk(frame, NULL, this, 0, 0, &(struct gf_flock){.l_type = F_UNLCK}, NULL);
    return default_lk_cbk(frame, NULL, this, result, error, held, xdata);
}

static int
lock(call_frame_t *frame, xlator_t *this, fd_t *fd, int command, struct gf_flock *range,
     dict_t *xdata)
{
    return range->l_type == F_WRLCK ? default_lk(frame, this, fd, command, range, xdata)
                                    : WIND(lk, on_lock, fd->inode, fd, command, range, xdata);
}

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
    .create = create,
    .mknod = make_node,
    .writev = change_writev,
    .truncate = change_truncate,
    .ftruncate = change_ftruncate,
    .fallocate = change_fallocate,
    .discard = change_discard,
    .zerofill = change_zerofill,
    .xattrop = change_xattrop,
    .fxattrop = change_fxattrop,
    .unlink = alter_unlink,
    .rename = alter_rename,
    .link = alter_link,
    .setattr = alter_setattr,
    .fsetattr = alter_fsetattr,
    .setxattr = alter_setxattr,
    .fsetxattr = alter_fsetxattr,
    .removexattr = alter_removexattr,
    .fremovexattr = alter_fremovexattr,
};

struct xlator_cbks recovery_cbks = {.forget = node_forget, .releasedir = listing_release};
