#include "lib/recovery/gluster/attributes.h"
#include "xlators/recovery/tasks.h"

#define RETRY_NS (50 * SW_MILLISECOND_NS)

static json_t *
request_for(const char *op, const struct node *node)
{
    json_t *request = coordinator_request(op, node->file);

    sw_json_set_count(request, "piece", node->piece);
    return request;
}

static struct iatt
stat_of(const json_t *piece)
{
    return sw_stat_from_json(json_object_get(piece, "stat"), sw_json_gfid(piece, "gfid"),
                             sw_json_count(piece, "length"));
}

static void
name_reader(const struct task *task, json_t *request)
{
    char host[HOST_NAME_MAX + 1] = "";

    (void)gethostname(host, HOST_NAME_MAX);
    json_object_set_new(request, "reader",
                        json_pack("{ss si}", "host", host, "pid", task->stub->frame->root->pid));
}

/* It has no holder if the reply names none, or if that cannot be found. */
static struct window
window_in(const struct task *task, const json_t *reply)
{
    struct sw_gfid gfid = sw_json_gfid(reply, "holder");
    SW_AUTO_FOUND found = {0};
    inode_t *holder =
        gf_uuid_is_null(gfid.bytes) ? NULL : inode_find(task->volume.table, gfid.bytes);

    if (!holder && !gf_uuid_is_null(gfid.bytes) && sw_find(&task->volume, gfid, &found) == 0)
        holder = inode_ref(found.inode);
    return (struct window){holder, sw_json_count(reply, "from"), sw_json_count(reply, "to"),
                           sw_json_count(reply, "origin"), stat_of(reply)};
}

/* A first piece that is missing from a settled volume has been removed. */
static bool
is_worth_asking(const struct task *task, const struct node *node)
{
    struct sw_census census = census_recent(task);

    return (node->piece > 0 || !sw_census_is_settled(&census)) &&
           node_may_be_input(task, node->file);
}

static json_t *
request_for_name(const struct task *task, const loc_t *loc)
{
    struct node node = {.file = sw_gfid_from(loc->gfid)};
    struct sw_dentry place;

    if (node_parse_piece(loc, &node.file, &node.piece) || !loc->parent || !loc->name)
        return is_worth_asking(task, &node) ? request_for("find", &node) : NULL;

    /* In this order, so that the news of a brick that has just gone has had time to arrive. */
    if (!node_has_inputs(task, loc->parent))
        return NULL;
    struct sw_census census = census_recent(task);
    return sw_census_is_settled(&census) ||
                   sw_dentry_set(&place, sw_gfid_from(loc->parent->gfid), loc->name) < 0
               ? NULL
               : json_pack("{ss so}", "op", "find", "place", sw_json_dentry(&place));
}

void
lost_look_up(struct task *task)
{
    loc_t *loc = &task->stub->args.loc;
    json_t *request = request_for_name(task, loc);
    SW_AUTO_JSON *piece = NULL;

    if (task->stub->frame->root->op == GF_FOP_READ)
        name_reader(task, request);
    int rc = request ? coordinator_ask(task, request, &piece) : -ENOENT;

    /* To read a hole, shard creates it, which may take the brick that is down. */
    bool phantom = rc == 0 && json_object_get(piece, "hole");
    if (rc == -ENOENT || (phantom && (task->stub->frame->root->op != GF_FOP_READ ||
                                      census_is_settled(task->recovery)))) {
        call_resume(task->stub);
        return;
    }
    struct iatt stat = stat_of(piece);
    SW_AUTO_DICT *xattrs = sw_xattrs_from_json(json_object_get(piece, "xattrs"));
    if (rc == 0 && !gf_uuid_is_null(loc->inode->gfid) &&
        gf_uuid_compare(loc->inode->gfid, stat.ia_gfid) != 0)
        rc = -ESTALE;
    if (rc < 0 || !xattrs) {
        call_unwind_error(task->stub, -1, rc < 0 ? -rc : ENOMEM);
        return;
    }
    SW_AUTO_INODE *known = inode_find(task->volume.table, stat.ia_gfid);
    if (known)
        node_set_lost(known, true, phantom);
    node_note(loc, loc->inode, &stat, xattrs, true);
    node_set_lost(loc->inode, true, phantom);
    struct window window = window_in(task, piece);
    node_set_window(loc->inode, &window);
    sw_inode_put(&window.holder);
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

/* The file may have been opened here alone, or on a brick that has forgotten it. */
static void
resume_natively(struct task *task)
{
    default_args_t *args = &task->stub->args;
    fd_t *fd = args->fd && task->stub->fop != GF_FOP_OPEN ? fd_anonymous(args->fd->inode) : NULL;

    node_set_window(task_inode(task), &(struct window){0});
    if (fd) {
        fd_unref(args->fd);
        args->fd = fd;
    }
    call_resume(task->stub);
}

void
lost_inspect(struct task *task)
{
    inode_t *inode = task_inode(task);
    struct node node = node_of(inode);
    SW_AUTO_JSON *piece = NULL;
    int rc = node_is_home(task, inode) || !is_worth_asking(task, &node)
                 ? -ENOENT
                 : coordinator_ask(task, request_for("find", &node), &piece);

    if (rc == -ENOENT) {
        /* Gluster has no brick for an inode that it never found. */
        if (node_of(inode).lost && !node_is_home(task, inode))
            call_unwind_error(task->stub, -1, ESTALE);
        else
            resume_natively(task);
        return;
    }
    struct iatt stat = stat_of(piece);
    SW_AUTO_DICT *xattrs = sw_xattrs_from_json(json_object_get(piece, "xattrs"));
    if (rc < 0 || !xattrs) {
        call_unwind_error(task->stub, -1, rc < 0 ? -rc : ENOMEM);
        return;
    }
    node_note(NULL, inode, &stat, xattrs, true);
    answer(task, &stat, xattrs);
}

static uint64_t
length_within(const struct window *window, const default_args_t *args)
{
    return sw_min(args->size, sw_sub_sat(window->stat.ia_size, args->offset));
}

static bool
has_bytes(const struct window *window, const default_args_t *args)
{
    uint64_t offset = window->origin + args->offset;

    return window->holder && offset >= window->from &&
           offset + length_within(window, args) <= window->to;
}

/* Bricks tell of the end of a file by that errno. */
static int
end_mark(const struct window *window, const default_args_t *args)
{
    return args->offset + args->size >= window->stat.ia_size ? ENOENT : 0;
}

static int
on_holder_read(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
               struct iovec *vector, int count, struct iatt *stat, struct iobref *buffers,
               dict_t *xdata)
{
    call_stub_t *stub = cookie;
    struct window window = node_window(stub->args.fd->inode);

    sw_inode_put(&window.holder);
    if (result <= 0 || (uint64_t)result != length_within(&window, &stub->args))
        return task_start(stub, stub->args.fd->inode, lost_read);
    STACK_UNWIND_STRICT(readv, frame, result, end_mark(&window, &stub->args), vector, count,
                        &window.stat, buffers, NULL);
    call_stub_destroy(stub);
    return 0;
}

int
lost_read_quickly(call_stub_t *stub)
{
    const default_args_t *args = &stub->args;
    xlator_t *dht = FIRST_CHILD(stub->frame->this);
    struct window window = node_window(args->fd->inode);
    uint64_t length = length_within(&window, args);
    fd_t *fd = length > 0 && has_bytes(&window, args) ? fd_anonymous(window.holder) : NULL;

    sw_inode_put(&window.holder);
    if (!fd)
        return task_start(stub, args->fd->inode, lost_read);
    STACK_WIND_COOKIE(stub->frame, on_holder_read, stub, dht, dht->fops->readv, fd, length,
                      (off_t)window.origin + args->offset, 0, NULL);
    fd_unref(fd);
    return 0;
}

/* Replies if the window has the bytes. Otherwise returns -ENODATA, or why its holder failed. */
static int
read_window(struct task *task, struct window *window)
{
    const default_args_t *args = &task->stub->args;
    uint64_t length = length_within(window, args);
    uint64_t offset = window->origin + args->offset;

    if (window->stat.ia_type != IA_IFREG || (length > 0 && !has_bytes(window, args)))
        return -ENODATA;

    struct iobuf *buffer = iobuf_get2(THIS->ctx->iobuf_pool, sw_max(length, 1));
    struct iobref *buffers = iobref_new();
    int rc = buffer && buffers && iobref_add(buffers, buffer) == 0 ? 0 : -ENOMEM;
    if (rc == 0 && length > 0)
        rc = sw_read(&task->volume, window->holder, buffer->ptr, length, offset);
    rc = rc < 0 ? rc : (uint64_t)rc == length ? 0 : -ESTALE;
    if (rc == 0)
        TASK_UNWIND(task, readv, (int)length, end_mark(window, args),
                    (&(struct iovec){buffer->ptr, length}), 1, &window->stat, buffers, NULL);
    if (buffer)
        iobuf_unref(buffer);
    if (buffers)
        iobref_unref(buffers);
    return rc;
}

/* Leaves the holder out if the piece is on its brick again. */
static int
ask_for_window(const struct task *task, const struct node *node, struct window *window,
               struct sw_gfid *failed)
{
    json_t *request = request_for("read", node);
    SW_AUTO_JSON *reply = NULL;

    sw_json_set_count(request, "offset", task->stub->args.offset);
    sw_json_set_count(request, "length", task->stub->args.size);
    sw_json_set_gfid(request, "failed", *failed);
    name_reader(task, request);
    int rc = coordinator_ask(task, request, &reply);
    if (rc < 0)
        return rc;
    sw_inode_put(&window->holder);
    *window = window_in(task, reply);
    *failed = window->holder ? (struct sw_gfid){0} : sw_json_gfid(reply, "holder");
    node_set_window(task_inode(task), window);
    return 0;
}

/* A hole is not remembered, so that a later write makes a real piece. */
static void
read_phantom(struct task *task, const struct node *node)
{
    SW_AUTO_INODE *parent = inode_parent(task_inode(task), NULL, NULL);
    struct sw_dentry place;

    sw_piece_place(node->file, node->piece, &place);
    if (parent)
        inode_unlink(task_inode(task), parent, place.name);
    if (read_window(task, &(struct window){.stat.ia_type = IA_IFREG}) < 0)
        call_unwind_error(task->stub, -1, ENOMEM);
}

/* Returns 0 once it has replied, or 1 if the piece's brick should. */
static int
read_elsewhere(struct task *task, const struct node *node, struct window *window)
{
    inode_t *inode = task_inode(task);
    uint64_t deadline_ns = 0;
    struct sw_gfid failed = {0};

    for (bool asked = false;; asked = true) {
        int rc = read_window(task, window);
        if (rc == 0 || rc == -ENOMEM)
            return rc;
        if (rc != -ENODATA)
            failed = sw_gfid_from(window->holder->gfid);
        if ((asked || !node->lost) && node_is_home(task, inode))
            return 1;
        if (asked) {
            /* The coordinator reaches a brick that this client does not, or not yet. */
            deadline_ns =
                deadline_ns ? deadline_ns : sw_now_ns() + census_recent(task).stamp.patience_ns;
            if (sw_now_ns() > deadline_ns)
                return -EIO;
            (void)nanosleep(&(struct timespec){.tv_nsec = RETRY_NS}, NULL);
        }
        rc = is_worth_asking(task, node) ? ask_for_window(task, node, window, &failed) : -ENOENT;
        if (rc == -ENOENT && node_is_home(task, inode))
            return 1;
        if (rc < 0)
            return rc == -ENOENT ? -EIO : rc;
        node_set_lost(inode, true, false);
    }
}

void
lost_read(struct task *task)
{
    struct node node = node_of(task_inode(task));
    if (node.phantom) {
        read_phantom(task, &node);
        return;
    }

    struct window window = node_window(task_inode(task));
    int rc = read_elsewhere(task, &node, &window);
    sw_inode_put(&window.holder);
    if (rc > 0)
        resume_natively(task);
    else if (rc < 0)
        call_unwind_error(task->stub, -1, -rc);
}
