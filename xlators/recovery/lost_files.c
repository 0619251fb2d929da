/* Answers for stripe files that are lost, from the coordinator's catalog and from substitutes. */
#include "lib/recovery/gluster/attributes.h"
#include "xlators/recovery/tasks.h"

#define RETRY_NS (50 * SW_MILLISECOND_NS)

static json_t *
request_for(const char *op, const struct inode_state *state)
{
    json_t *request = coordinator_request(op, state->file);

    sw_json_set_count(request, "piece", state->stripe);
    return request;
}

static struct iatt
stat_of(const json_t *stripe)
{
    return sw_stat_from_json(json_object_get(stripe, "stat"), sw_json_gfid(stripe, "gfid"),
                             sw_json_count(stripe, "length"));
}

static void
add_reader(struct task *task, json_t *request)
{
    char host[HOST_NAME_MAX + 1] = "";

    (void)gethostname(host, HOST_NAME_MAX);
    json_object_set_new(request, "reader",
                        json_pack("{ss si}", "host", host, "pid", task->stub->frame->root->pid));
}

/* The range has no substitute if the reply names none, or names one that cannot be found. */
static struct patched_range
range_from_reply(struct task *task, const json_t *reply)
{
    struct sw_gfid gfid = sw_json_gfid(reply, "holder");
    SW_AUTO_LOOKUP found = {0};
    inode_t *substitute =
        gf_uuid_is_null(gfid.bytes) ? NULL : inode_find(task->volume.table, gfid.bytes);

    if (!substitute && !gf_uuid_is_null(gfid.bytes) &&
        sw_sync_lookup(&task->volume, gfid, &found) == 0)
        substitute = inode_ref(found.inode);
    return (struct patched_range){substitute, sw_json_count(reply, "from"),
                                  sw_json_count(reply, "to"), sw_json_count(reply, "origin"),
                                  stat_of(reply)};
}

/* A base file that is missing from an intact volume has been removed, and is not lost. */
static bool
is_worth_asking(struct task *task, const struct inode_state *state)
{
    return (!sw_health_is_intact(health_get(task)) || state->stripe > 0) &&
           inode_state_may_be_input(task, state->file);
}

static json_t *
request_for_name(struct task *task, const loc_t *loc)
{
    struct inode_state state = {.file = sw_gfid_from(loc->gfid)};
    struct sw_dentry dentry;

    if (inode_state_parse_stripe(loc, &state.file, &state.stripe) || !loc->parent || !loc->name)
        return is_worth_asking(task, &state) ? request_for("find", &state) : NULL;

    /* The health is read after that lookup, by when a brick that has just died has been noticed. */
    if (!inode_state_has_inputs(task, loc->parent))
        return NULL;
    return sw_health_is_intact(health_get(task)) ||
                   sw_dentry_set(&dentry, sw_gfid_from(loc->parent->gfid), loc->name) < 0
               ? NULL
               : json_pack("{ss so}", "op", "find", "place", sw_json_dentry(&dentry));
}

void
lost_files_lookup(struct task *task)
{
    loc_t *loc = &task->stub->args.loc;
    SW_AUTO_JSON *stripe = NULL;

    task_fail_fast(task);
    json_t *request = request_for_name(task, loc);
    if (task->stub->frame->root->op == GF_FOP_READ)
        add_reader(task, request);
    int rc = request ? coordinator_call(task, request, WAIT_IF_DOWN, &stripe) : -ENOENT;

    /* To read a hole, shard creates its stripe file, which could need the brick that is down. */
    bool is_hole = rc == 0 && json_object_get(stripe, "hole");
    if (rc == -ENOENT || (is_hole && (task->stub->frame->root->op != GF_FOP_READ ||
                                      health_is_intact(task->recovery)))) {
        call_resume(task->stub);
        return;
    }
    struct iatt stat = stat_of(stripe);
    SW_AUTO_DICT *xattrs = sw_xattrs_from_json(json_object_get(stripe, "xattrs"));
    if (rc == 0 && !gf_uuid_is_null(loc->inode->gfid) &&
        gf_uuid_compare(loc->inode->gfid, stat.ia_gfid) != 0)
        rc = -ESTALE;
    if (rc < 0 || !xattrs) {
        call_unwind_error(task->stub, -1, rc < 0 ? -rc : ENOMEM);
        return;
    }
    SW_AUTO_INODE *known = inode_find(task->volume.table, stat.ia_gfid);
    if (known)
        inode_state_set_lost(known, true, is_hole);
    inode_state_update(loc, loc->inode, &stat, xattrs, true);
    inode_state_set_lost(loc->inode, true, is_hole);
    struct patched_range range = range_from_reply(task, stripe);
    inode_state_set_range(loc->inode, &range);
    sw_inode_put(&range.substitute);
    TASK_UNWIND(task, lookup, 0, 0, loc->inode, &stat, xattrs, &(struct iatt){0});
}

static void
answer_getxattr(struct task *task, dict_t *xattrs)
{
    const char *name = task->stub->args.name;
    data_t *value = name ? dict_get(xattrs, (char *)name) : NULL;
    SW_AUTO_DICT *reply = name ? dict_new() : dict_ref(xattrs);

    if (name && (!value || sw_dict_set(reply, name, value->data, value->len) < 0))
        call_unwind_error(task->stub, -1, value ? ENOMEM : ENODATA);
    else
        TASK_UNWIND(task, getxattr, value ? (int)value->len : 0, 0, reply, NULL);
}

static void
answer(struct task *task, struct iatt *stat, dict_t *xattrs)
{
    const default_args_t *args = &task->stub->args;

    switch (task->stub->fop) {
    case GF_FOP_STAT:
    case GF_FOP_FSTAT:
        TASK_UNWIND(task, stat, 0, 0, stat, xattrs);
        break;
    case GF_FOP_OPEN:
        TASK_UNWIND(task, open, 0, 0, args->fd, NULL);
        break;
    case GF_FOP_GETXATTR:
    case GF_FOP_FGETXATTR:
        answer_getxattr(task, xattrs);
        break;
    case GF_FOP_SEEK:
        if ((uint64_t)args->offset >= stat->ia_size)
            call_unwind_error(task->stub, -1, ENXIO);
        else
            TASK_UNWIND(task, seek, 0, 0,
                        args->what == GF_SEEK_DATA ? args->offset : (off_t)stat->ia_size, NULL);
        break;
    default:
        TASK_UNWIND(task, access, 0, 0, NULL); /* the client has checked the mode */
    }
}

/* Uses an anonymous fd, since the brick may never have opened this one, or have forgotten it. */
static void
resume_on_brick(struct task *task)
{
    default_args_t *args = &task->stub->args;
    fd_t *fd = args->fd && task->stub->fop != GF_FOP_OPEN ? fd_anonymous(args->fd->inode) : NULL;

    inode_state_set_range(task_inode(task), &(struct patched_range){0});
    if (fd) {
        fd_unref(args->fd);
        args->fd = fd;
    }
    call_resume(task->stub);
}

void
lost_files_inspect(struct task *task)
{
    inode_t *inode = task_inode(task);
    struct inode_state state = inode_state_get(inode);
    SW_AUTO_JSON *stripe = NULL;

    task_fail_fast(task);
    int rc = inode_state_is_on_brick(task, inode) || !is_worth_asking(task, &state)
                 ? -ENOENT
                 : coordinator_call(task, request_for("find", &state), WAIT_IF_DOWN, &stripe);

    if (rc == -ENOENT) {
        /* Distribute cannot route a call for an inode that it never found. */
        if (inode_state_get(inode).lost && !inode_state_is_on_brick(task, inode))
            call_unwind_error(task->stub, -1, ESTALE);
        else
            resume_on_brick(task);
        return;
    }
    struct iatt stat = stat_of(stripe);
    SW_AUTO_DICT *xattrs = sw_xattrs_from_json(json_object_get(stripe, "xattrs"));
    if (rc < 0 || !xattrs) {
        call_unwind_error(task->stub, -1, rc < 0 ? -rc : ENOMEM);
        return;
    }
    inode_state_update(NULL, inode, &stat, xattrs, true);
    answer(task, &stat, xattrs);
}

static uint64_t
length_within(const struct patched_range *range, const default_args_t *args)
{
    return sw_min(args->size, sw_sub_sat(range->stat.ia_size, args->offset));
}

static bool
has_bytes(const struct patched_range *range, const default_args_t *args)
{
    uint64_t offset = range->origin + args->offset;

    return range->substitute && offset >= range->from &&
           offset + length_within(range, args) <= range->to;
}

/* A brick's read reports the end of the file as a success with op_errno ENOENT. */
static int
eof_errno(const struct patched_range *range, const default_args_t *args)
{
    return args->offset + args->size >= range->stat.ia_size ? ENOENT : 0;
}

static int
on_substitute_read(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
                   struct iovec *vector, int count, struct iatt *stat, struct iobref *buffers,
                   dict_t *xdata)
{
    call_stub_t *stub = cookie;
    struct patched_range range = inode_state_get_range(stub->args.fd->inode);

    sw_inode_put(&range.substitute);
    if (result <= 0 || (uint64_t)result != length_within(&range, &stub->args))
        return task_start(stub, stub->args.fd->inode, lost_files_read);
    STACK_UNWIND_STRICT(readv, frame, result, eof_errno(&range, &stub->args), vector, count,
                        &range.stat, buffers, NULL);
    call_stub_destroy(stub);
    return 0;
}

int
lost_files_read_cached(call_stub_t *stub)
{
    const default_args_t *args = &stub->args;
    xlator_t *dht = FIRST_CHILD(stub->frame->this);
    struct patched_range range = inode_state_get_range(args->fd->inode);
    uint64_t length = length_within(&range, args);
    fd_t *fd = length > 0 && has_bytes(&range, args) ? fd_anonymous(range.substitute) : NULL;

    sw_inode_put(&range.substitute);
    if (!fd)
        return task_start(stub, args->fd->inode, lost_files_read);
    STACK_WIND_COOKIE(stub->frame, on_substitute_read, stub, dht, dht->fops->readv, fd, length,
                      (off_t)range.origin + args->offset, 0, NULL);
    fd_unref(fd);
    return 0;
}

/* Replies if the range has the bytes. Otherwise returns -ENODATA, or why the substitute failed. */
static int
read_range(struct task *task, struct patched_range *range)
{
    const default_args_t *args = &task->stub->args;
    uint64_t length = length_within(range, args);
    uint64_t offset = range->origin + args->offset;

    if (range->stat.ia_type != IA_IFREG || (length > 0 && !has_bytes(range, args)))
        return -ENODATA;

    struct iobuf *buffer = iobuf_get2(THIS->ctx->iobuf_pool, sw_max(length, 1));
    struct iobref *buffers = iobref_new();
    int rc = buffer && buffers && iobref_add(buffers, buffer) == 0 ? 0 : -ENOMEM;
    if (rc == 0 && length > 0)
        rc = sw_sync_read(&task->volume, range->substitute, buffer->ptr, length, offset);
    rc = rc < 0 ? rc : (uint64_t)rc == length ? 0 : -ESTALE;
    if (rc == 0)
        TASK_UNWIND(task, readv, (int)length, eof_errno(range, args),
                    (&(struct iovec){buffer->ptr, length}), 1, &range->stat, buffers, NULL);
    if (buffer)
        iobuf_unref(buffer);
    if (buffers)
        iobref_unref(buffers);
    return rc;
}

/* The new range has no substitute if the stripe file is on its brick again. */
static int
ask_for_range(struct task *task, const struct inode_state *state, struct patched_range *range,
              struct sw_gfid *failed)
{
    json_t *request = request_for("read", state);
    SW_AUTO_JSON *reply = NULL;

    sw_json_set_count(request, "offset", task->stub->args.offset);
    sw_json_set_count(request, "length", task->stub->args.size);
    sw_json_set_gfid(request, "failed", *failed);
    add_reader(task, request);
    int rc = coordinator_call(task, request, WAIT_IF_DOWN, &reply);
    if (rc < 0)
        return rc;
    sw_inode_put(&range->substitute);
    *range = range_from_reply(task, reply);
    *failed = range->substitute ? (struct sw_gfid){0} : sw_json_gfid(reply, "holder");
    inode_state_set_range(task_inode(task), range);
    return 0;
}

/* Unlinks the hole from the inode table, so that a later write creates a real stripe file. */
static void
read_hole(struct task *task, const struct inode_state *state)
{
    SW_AUTO_INODE *parent = inode_parent(task_inode(task), NULL, NULL);
    struct sw_dentry dentry;

    sw_stripe_file_dentry(state->file, state->stripe, &dentry);
    if (parent)
        inode_unlink(task_inode(task), parent, dentry.name);
    if (read_range(task, &(struct patched_range){.stat.ia_type = IA_IFREG}) < 0)
        call_unwind_error(task->stub, -1, ENOMEM);
}

/* Returns 0 once it has replied, or 1 if the read should go to the stripe file's brick. */
static int
read_from_substitute(struct task *task, const struct inode_state *state,
                     struct patched_range *range)
{
    inode_t *inode = task_inode(task);
    uint64_t failures = task->recovery->fast_failures;
    uint64_t deadline_ns = 0;
    struct sw_gfid failed = {0};

    for (bool asked = false;; asked = true) {
        int rc = read_range(task, range);
        if (rc == 0 || rc == -ENOMEM)
            return rc;
        if (rc != -ENODATA)
            failed = sw_gfid_from(range->substitute->gfid);
        if ((asked || !state->lost) && inode_state_is_on_brick(task, inode))
            return 1;
        if (asked) {
            /* The coordinator reaches a brick that this client does not, or not yet. */
            deadline_ns =
                deadline_ns ? deadline_ns : sw_now_ns() + health_get(task).label.patience_ns;
            if (sw_now_ns() > deadline_ns)
                return -EIO;
            task->waits_for = "a brick that only spillway-recoverd can reach so far";
            (void)nanosleep(&(struct timespec){.tv_nsec = RETRY_NS}, NULL);
        }
        rc = is_worth_asking(task, state) ? ask_for_range(task, state, range, &failed) : -ENOENT;
        /* A file that is no longer an input waits for a silent brick, as any other does. */
        if (rc == -ENOENT && (inode_state_is_on_brick(task, inode) ||
                              (!state->lost && failures != task->recovery->fast_failures)))
            return 1;
        if (rc < 0)
            return rc == -ENOENT ? -EIO : rc;
        inode_state_set_lost(inode, true, false);
    }
}

void
lost_files_read(struct task *task)
{
    struct inode_state state = inode_state_get(task_inode(task));
    if (state.is_hole) {
        read_hole(task, &state);
        return;
    }

    task_fail_fast(task);
    struct patched_range range = inode_state_get_range(task_inode(task));
    int rc = read_from_substitute(task, &state, &range);
    sw_inode_put(&range.substitute);
    if (rc > 0)
        resume_on_brick(task);
    else if (rc < 0)
        call_unwind_error(task->stub, -1, -rc);
}
