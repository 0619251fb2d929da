/*
 * The watchdog translator lies between distribute and one brick's connection. When the brick has
 * answered nothing for some seconds, it fails the fail-fast calls as if the brick were down. The
 * connection stays, so other calls outlast a short outage. See docs/design/recovery.md.
 */
#include "lib/common/lock.h"
#include "lib/recovery/gluster/fail_fast.h"
#include "xlators/common/calls.h"
#include "xlators/common/translator.h"
#include "xlators/recovery/watchdog/events.h"

#include <glusterfs/defaults.h>

/* Ticks without any reply. They are counted, since a client that was suspended has missed none. */
#define PROBE_TICKS 2
#define PROBE_ALL_TICKS 4 /* these two count from the probe */
#define SILENT_TICKS 16

enum {
    MSG_SILENT = SW_LOG_WATCHDOG_BASE + 1,
    MSG_ANSWERING
};

struct watchdog {
    xlator_t *xlator;
    xlator_t *recovery;
    _Atomic bool has_heard; /* since the last tick */

    pthread_mutex_t lock; /* guards the rest, and its calls */
    struct list_head calls;
    _Atomic bool is_silent; /* until the probe ends */
    bool is_probing;
    unsigned quiet_ticks;
};

/* A fail-fast call. It goes down on a copy of the caller's frame, so that the two can part. */
struct call {
    struct list_head link;
    _Atomic unsigned references; /* the sender's, the reply's, and that of whoever fails it */
    _Atomic bool is_sent;        /* until then the caller's arguments are in use */
    bool has_failed;
    call_frame_t *caller;
    call_frame_t *copy;
    inode_t *looked_up;
    int32_t (*fail)(call_frame_t *frame, int32_t error);
};

static void
put(struct call *call)
{
    if (--call->references == 0)
        GF_FREE(call);
}

static void
fail(struct watchdog *watchdog, const struct call *call)
{
    xlator_notify(watchdog->recovery, WATCHDOG_CALL_FAILED, call->looked_up);
    call->fail(call->caller, ENOTCONN);
}

/* Returns NULL if it has failed the call. One that can release a lock is sent in any case. */
static struct call *
begin(struct watchdog *watchdog, struct call model, bool may_unlock)
{
    if (watchdog->is_silent && !may_unlock) {
        fail(watchdog, &model);
        return NULL;
    }
    struct call *call = sw_allocate(watchdog->xlator, sw_mt_call, sizeof(*call));
    model.copy = call ? copy_frame(model.caller) : NULL;
    if (!model.copy) {
        GF_FREE(call);
        model.fail(model.caller, ENOMEM);
        return NULL;
    }
    *call = model;
    call->references = 2;
    call->copy->root->flags &= ~SW_FAIL_FAST_FLAG;
    pthread_mutex_lock(&watchdog->lock);
    list_add_tail(&call->link, &watchdog->calls);
    pthread_mutex_unlock(&watchdog->lock);
    xlator_notify(watchdog->recovery, WATCHDOG_NEEDS_TICKS, NULL);
    return call;
}

/* Returns the frame that gets the reply, or NULL if the call has been failed. */
static call_frame_t *
end(struct watchdog *watchdog, call_frame_t *frame, struct call *call, int error)
{
    if (error != EBADFD) /* which the connection gives without asking the brick */
        watchdog->has_heard = true;
    if (!call)
        return frame;

    pthread_mutex_lock(&watchdog->lock);
    call_frame_t *caller = call->has_failed ? NULL : call->caller;
    if (caller)
        list_del(&call->link);
    pthread_mutex_unlock(&watchdog->lock);
    put(call);
    return caller;
}

static int
on_probe(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
         struct statvfs *space, dict_t *xdata)
{
    struct watchdog *watchdog = this->private;

    watchdog->has_heard = true;
    pthread_mutex_lock(&watchdog->lock);
    watchdog->is_probing = false;
    if (watchdog->is_silent) {
        watchdog->is_silent = false;
        xlator_notify(watchdog->recovery, WATCHDOG_ANSWERING, NULL);
        sw_log(this, INFO, MSG_ANSWERING, "the brick has answered or is disconnected");
    }
    pthread_mutex_unlock(&watchdog->lock);
    STACK_DESTROY(frame->root);
    return 0;
}

/* Returns the frame for a probe, if one is due. */
static call_frame_t *
__count_tick(struct watchdog *watchdog, struct watchdog_tick *tick)
{
    bool has_heard = atomic_exchange(&watchdog->has_heard, false);
    bool waits = watchdog->is_probing || !list_empty(&watchdog->calls);

    watchdog->quiet_ticks = waits && !has_heard ? watchdog->quiet_ticks + 1 : 0;
    if (!watchdog->is_probing && (tick->probes_all || watchdog->quiet_ticks >= PROBE_TICKS)) {
        call_frame_t *frame = create_frame(watchdog->xlator, watchdog->xlator->ctx->pool);

        watchdog->is_probing = frame != NULL;
        watchdog->quiet_ticks = 0;
        return frame;
    }
    tick->should_probe_all |= watchdog->quiet_ticks == PROBE_ALL_TICKS;
    if (watchdog->quiet_ticks == SILENT_TICKS && !watchdog->is_silent) {
        xlator_notify(watchdog->recovery, WATCHDOG_SILENT, NULL);
        watchdog->is_silent = true;
        sw_log(watchdog->xlator, WARNING, MSG_SILENT,
               "the brick is silent, so its part of any input counts as lost until it answers");
    }
    return NULL;
}

static void
on_tick(xlator_t *this, struct watchdog_tick *tick)
{
    struct watchdog *watchdog = this->private;
    struct list_head failed;
    struct call *call;
    struct call *next;

    INIT_LIST_HEAD(&failed);
    pthread_mutex_lock(&watchdog->lock);
    call_frame_t *frame = __count_tick(watchdog, tick);
    list_for_each_entry_safe (call, next, &watchdog->calls, link) {
        if (watchdog->is_silent && call->is_sent) {
            call->has_failed = true;
            call->references++;
            list_move_tail(&call->link, &failed);
        }
    }
    if (!list_empty(&watchdog->calls) || (watchdog->is_probing && !watchdog->is_silent))
        xlator_notify(watchdog->recovery, WATCHDOG_NEEDS_TICKS, NULL);
    pthread_mutex_unlock(&watchdog->lock);

    list_for_each_entry_safe (call, next, &failed, link) {
        fail(watchdog, call);
        put(call);
    }
    if (frame)
        SW_WIND(statfs, on_probe, NULL, &(loc_t){.gfid[15] = 1}, NULL);
}

#define LIST(...) __VA_ARGS__
#define WATCHED_FOP(fop, inode, may_unlock, parameters, arguments, results, result_names)          \
    static int on_##fop(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,  \
                        LIST results)                                                              \
    {                                                                                              \
        call_frame_t *caller = end(this->private, frame, cookie, error);                           \
        if (caller)                                                                                \
            default_##fop##_cbk(caller, NULL, this, result, error, LIST result_names);             \
        if (cookie)                                                                                \
            STACK_DESTROY(frame->root);                                                            \
        return 0;                                                                                  \
    }                                                                                              \
    static int watch_##fop(call_frame_t *frame, xlator_t *this, LIST parameters)                   \
    {                                                                                              \
        if (!sw_fails_fast(frame->root)) {                                                         \
            SW_WIND(fop, on_##fop, NULL, LIST arguments);                                          \
            return 0;                                                                              \
        }                                                                                          \
        struct call *call = begin(                                                                 \
            this->private,                                                                         \
            (struct call){.caller = frame, .looked_up = (inode), default_##fop##_failure_cbk},     \
            may_unlock);                                                                           \
        if (call) {                                                                                \
            frame = call->copy;                                                                    \
            SW_WIND(fop, on_##fop, call, LIST arguments);                                          \
            call->is_sent = true;                                                                  \
            put(call);                                                                             \
        }                                                                                          \
        return 0;                                                                                  \
    }

/* Distribute's own locks are not among these: one that was granted late would never be released. */
/* clang-format off */
WATCHED_FOP(lookup, loc->inode, false, (loc_t *loc, dict_t *xdata), (loc, xdata),
    (inode_t *inode, struct iatt *stat, dict_t *xdata, struct iatt *parent),
    (inode, stat, xdata, parent))
WATCHED_FOP(stat, NULL, false, (loc_t *loc, dict_t *xdata), (loc, xdata),
    (struct iatt *stat, dict_t *xdata), (stat, xdata))
WATCHED_FOP(fstat, NULL, false, (fd_t *fd, dict_t *xdata), (fd, xdata),
    (struct iatt *stat, dict_t *xdata), (stat, xdata))
WATCHED_FOP(access, NULL, false, (loc_t *loc, int mask, dict_t *xdata), (loc, mask, xdata),
    (dict_t *xdata), (xdata))
WATCHED_FOP(open, NULL, false, (loc_t *loc, int flags, fd_t *fd, dict_t *xdata),
    (loc, flags, fd, xdata), (fd_t *fd, dict_t *xdata), (fd, xdata))
WATCHED_FOP(getxattr, NULL, false, (loc_t *loc, const char *name, dict_t *xdata),
    (loc, name, xdata), (dict_t *values, dict_t *xdata), (values, xdata))
WATCHED_FOP(fgetxattr, NULL, false, (fd_t *fd, const char *name, dict_t *xdata), (fd, name, xdata),
    (dict_t *values, dict_t *xdata), (values, xdata))
WATCHED_FOP(seek, NULL, false, (fd_t *fd, off_t offset, gf_seek_what_t what, dict_t *xdata),
    (fd, offset, what, xdata), (off_t offset, dict_t *xdata), (offset, xdata))
WATCHED_FOP(readv, NULL, false,
    (fd_t *fd, size_t size, off_t offset, uint32_t flags, dict_t *xdata),
    (fd, size, offset, flags, xdata),
    (struct iovec *vector, int count, struct iatt *stat, struct iobref *buffers, dict_t *xdata),
    (vector, count, stat, buffers, xdata))
WATCHED_FOP(flush, NULL, true, (fd_t *fd, dict_t *xdata), (fd, xdata), (dict_t *xdata), (xdata))
WATCHED_FOP(lk, NULL, true, (fd_t *fd, int command, struct gf_flock *range, dict_t *xdata),
    (fd, command, range, xdata), (struct gf_flock *held, dict_t *xdata), (held, xdata))

/* Only the coordinator makes the rest fail fast. */
WATCHED_FOP(opendir, NULL, false, (loc_t *loc, fd_t *fd, dict_t *xdata), (loc, fd, xdata),
    (fd_t *fd, dict_t *xdata), (fd, xdata))
WATCHED_FOP(readdirp, NULL, false, (fd_t *fd, size_t size, off_t offset, dict_t *xdata),
    (fd, size, offset, xdata), (gf_dirent_t *entries, dict_t *xdata), (entries, xdata))
WATCHED_FOP(setxattr, NULL, false, (loc_t *loc, dict_t *values, int flags, dict_t *xdata),
    (loc, values, flags, xdata), (dict_t *xdata), (xdata))
WATCHED_FOP(create, NULL, false,
    (loc_t *loc, int flags, mode_t mode, mode_t umask, fd_t *fd, dict_t *xdata),
    (loc, flags, mode, umask, fd, xdata),
    (fd_t *fd, inode_t *inode, struct iatt *stat, struct iatt *before, struct iatt *after,
     dict_t *xdata), (fd, inode, stat, before, after, xdata))
WATCHED_FOP(unlink, NULL, false, (loc_t *loc, int flags, dict_t *xdata), (loc, flags, xdata),
    (struct iatt *before, struct iatt *after, dict_t *xdata), (before, after, xdata))
WATCHED_FOP(writev, NULL, false,
    (fd_t *fd, struct iovec *vector, int count, off_t offset, uint32_t flags,
     struct iobref *buffers, dict_t *xdata), (fd, vector, count, offset, flags, buffers, xdata),
    (struct iatt *before, struct iatt *after, dict_t *xdata), (before, after, xdata))
WATCHED_FOP(fsync, NULL, false, (fd_t *fd, int data_only, dict_t *xdata), (fd, data_only, xdata),
    (struct iatt *before, struct iatt *after, dict_t *xdata), (before, after, xdata))
/* clang-format on */

/*
 * When a directory's lookup by gfid has lacked a brick, distribute looks up each name of its path
 * before it replies. It does that on a stack of its own, which nobody can mark.
 */
static bool
is_path_heal(const call_frame_t *frame, const loc_t *loc)
{
    while (frame->parent)
        frame = frame->parent;
    return frame->root->op == GF_FOP_NULL && loc->name &&
           strcmp(frame->this->type, "cluster/distribute") == 0;
}

static int
look_up(call_frame_t *frame, xlator_t *this, loc_t *loc, dict_t *xdata)
{
    if (!sw_fails_fast(frame->root) && is_path_heal(frame, loc))
        frame->root->flags |= SW_FAIL_FAST_FLAG;
    return watch_lookup(frame, this, loc, xdata);
}

static int
notify_event(xlator_t *this, int event, void *data, ...)
{
    if (event != WATCHDOG_TICK)
        return default_notify(this, event, data);
    on_tick(this, data);
    return 0;
}

static int
start(xlator_t *this, const struct sw_brick_identity *brick)
{
    struct watchdog *watchdog = this->private;
    xlator_t *above = this;

    while (above && strcmp(above->type, "user/recovery") != 0)
        above = above->parents ? above->parents->xlator : NULL;
    watchdog->xlator = this;
    watchdog->recovery = above;
    pthread_mutex_init(&watchdog->lock, NULL);
    INIT_LIST_HEAD(&watchdog->calls);
    return above ? 0 : -EINVAL;
}

static void
stop(xlator_t *this)
{
    pthread_mutex_destroy(&((struct watchdog *)this->private)->lock);
}

static void
dump(xlator_t *this)
{
    const struct watchdog *watchdog = this->private;

    gf_proc_dump_write("brick", "%s", this->name);
    gf_proc_dump_write("is_silent", "%d", watchdog->is_silent);
}

static struct xlator_fops fops = {
    .lookup = look_up,
    .stat = watch_stat,
    .fstat = watch_fstat,
    .access = watch_access,
    .open = watch_open,
    .getxattr = watch_getxattr,
    .fgetxattr = watch_fgetxattr,
    .seek = watch_seek,
    .readv = watch_readv,
    .flush = watch_flush,
    .lk = watch_lk,
    .opendir = watch_opendir,
    .readdirp = watch_readdirp,
    .setxattr = watch_setxattr,
    .create = watch_create,
    .unlink = watch_unlink,
    .writev = watch_writev,
    .fsync = watch_fsync,
};
static struct xlator_cbks cbks;

const struct sw_translator sw_translator = {
    .name = "watchdog",
    .placement = SW_IN_CLIENT,
    .fops = &fops,
    .cbks = &cbks,
    .notify = notify_event,
    .state_bytes = sizeof(struct watchdog),
    .start = start,
    .stop = stop,
    .dump = dump,
};
