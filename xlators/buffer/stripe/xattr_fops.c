/* Hides a base file's layout from listings of xattrs, and answers for the virtual ones. */
#include "lib/buffer/lease/protocol.h"
#include "lib/common/units.h"
#include "xlators/buffer/stripe/fops.h"
#include "xlators/buffer/stripe/leases.h"
#include "xlators/buffer/stripe/stripe_files.h"

#define REPLY call_frame_t *frame, void *cookie, xlator_t *this, int result, int error

static bool
has_prefix(const char *name, const char *prefix)
{
    return name && strncmp(name, prefix, strlen(prefix)) == 0;
}

/* The result is 0, since libgfapi copies no value after any other. */
static int
answer_with(struct task *task, const void *bytes, size_t length)
{
    task->reply.xattrs = dict_new();
    return sw_dict_set(task->reply.xattrs, task->args->name, bytes, length);
}

/* A brick fails the question if it lacks the file, so that AFR asks every replica. */
static int
check_bricks(struct task *task)
{
    bool names_file = task->args->name[strlen(SW_ALL_BRICKS_XATTR)] != '\0';
    AUTO_REPLY reply = {0};
    int rc = task->args->fd ? -ENODATA : task_check_bricks(task);

    for (const xlator_list_t *set = task_replica_sets(task); rc == 0 && names_file && set;
         set = set->next) {
        rc = CALL_ON(set->xlator, task, &reply, getxattr, &task->args->loc, task->args->name, NULL);
        rc = rc >= 0 ? -EEXIST : rc == -ESTALE ? 0 : rc;
    }
    return rc < 0 ? rc : answer_with(task, "1", 1);
}

static int
require_stripes(struct task *task)
{
    struct iatt status;
    int rc = !task->file                    ? -ENODATA
             : task->file->stripe_bytes > 0 ? 0
                                            : task_refresh(task, &status);

    return rc == 0 && task->file->stripe_bytes == 0 ? -ENODATA : rc;
}

static int
read_page(struct task *task)
{
    uint64_t number = 0;
    int rc = sw_parse_count(task->args->name + strlen(SW_STRIPE_PAGE_XATTR), &number);

    rc = rc < 0 || number > INT32_MAX ? -EINVAL : require_stripes(task);
    rc = rc < 0 ? rc : stripe_files_read_page(task, number * SW_MAP_PAGE_STRIPES);
    if (rc == 0 && task->page.layout.is_truncating) {
        rc = resize_settle(task);
        rc = rc < 0 ? rc : stripe_files_read_page(task, number * SW_MAP_PAGE_STRIPES);
    }
    sw_stripe_encode(&task->page, sizeof(task->page));
    return rc < 0 ? rc : answer_with(task, &task->page, sizeof(task->page));
}

/* As the caller, since the brick's answer depends on who asks. */
static int
ask_stripe(struct task *task, uint64_t stripe, fd_t *fd, void *name)
{
    AUTO_REPLY reply = {0};

    task->acts_as_caller = true;
    int rc = CALL(task, &reply, fgetxattr, fd, name, NULL);
    task->acts_as_caller = false;

    const data_t *value = reply.xattrs ? dict_get(reply.xattrs, name) : NULL;
    return rc < 0 ? rc : value ? answer_with(task, value->data, (size_t)value->len) : -ENODATA;
}

/* ENXIO for a hole, and ENOMEDIUM for a stripe that is lost. */
static int
forward(struct task *task)
{
    char name[XATTR_NAME_MAX + 1];
    char *rest;
    uint64_t stripe = strtoull(task->args->name + strlen(SW_STRIPE_FORWARD_XATTR), &rest, 10);
    int rc =
        *rest == '.' ? sw_format(name, sizeof(name), SW_VIRTUAL_PREFIX "%s", rest + 1) : -EINVAL;

    rc = rc < 0 ? rc : require_stripes(task);
    rc = rc < 0 ? rc : stripe_files_act(task, stripe, STRIPE_READ, ask_stripe, name);
    if (rc < 0 || !task->reply.xattrs)
        return rc < 0 ? rc : -ENXIO;
    return has_prefix(name, SW_LEASE_XATTR) ? leases_remember_ticket(task, stripe) : 0;
}

static int
give_ticket(struct task *task)
{
    int rc = task->file ? ask_stripe(task, 0, task->args->fd ?: task->fd, (void *)task->args->name)
                        : -ENODATA;

    return rc < 0 ? rc : leases_complete_ticket(task);
}

/* By an fstat: AFR would take an xattr even from a replica that has missed changes to the bytes. */
static int
read_status(struct task *task)
{
    SW_AUTO_DICT *xdata = dict_new();
    AUTO_REPLY reply = {0};
    int rc = task->file ? sw_dict_set(xdata, SW_STRIPE_COPY_XATTR, "1", 1) : -ENODATA;

    task->acts_as_caller = true;
    rc = rc < 0 ? rc : CALL(task, &reply, fstat, task->fd, xdata);

    const data_t *value = reply.xdata ? dict_get_sizen(reply.xdata, SW_STRIPE_COPY_XATTR) : NULL;
    return rc < 0 ? rc : value ? answer_with(task, value->data, (size_t)value->len) : -ENODATA;
}

/* The work of the task that answers for the xattr; or NULL. */
static int (*task_for(const char *name))(struct task *task)
{
    if (!has_prefix(name, SW_VIRTUAL_PREFIX))
        return NULL;
    return has_prefix(name, SW_ALL_BRICKS_XATTR)       ? check_bricks
           : has_prefix(name, SW_STRIPE_PAGE_XATTR)    ? read_page
           : has_prefix(name, SW_STRIPE_FORWARD_XATTR) ? forward
           : has_prefix(name, SW_LEASE_XATTR)          ? give_ticket
           : strcmp(name, SW_STRIPE_COPY_XATTR) == 0   ? read_status
                                                       : NULL;
}

static int
hide_if_layout(dict_t *xattrs, char *name, data_t *value, void *unused)
{
    if (sw_is_layout_xattr(name))
        dict_del(xattrs, name);
    return 0;
}

static int
on_listed(REPLY, dict_t *xattrs, dict_t *xdata)
{
    if (result >= 0 && xattrs)
        dict_foreach(xattrs, hide_if_layout, NULL);
    return default_getxattr_cbk(frame, NULL, this, result, error, xattrs, xdata);
}

#define GET_XATTR(fop, object)                                                                     \
    ({                                                                                             \
        call_stub_t *stub =                                                                        \
            task_for(name) ? fop_##fop##_stub(frame, default_##fop##_resume, object, name, xdata)  \
                           : NULL;                                                                 \
        if (!task_for(name))                                                                       \
            SW_WIND(fop, on_listed, NULL, object, name, xdata);                                    \
        else if (stub)                                                                             \
            task_start(stub, task_for(name));                                                      \
        else                                                                                       \
            default_##fop##_failure_cbk(frame, ENOMEM);                                            \
        0;                                                                                         \
    })

int
stripe_getxattr(call_frame_t *frame, xlator_t *this, loc_t *loc, const char *name, dict_t *xdata)
{
    return GET_XATTR(getxattr, loc);
}

int
stripe_fgetxattr(call_frame_t *frame, xlator_t *this, fd_t *fd, const char *name, dict_t *xdata)
{
    return GET_XATTR(fgetxattr, fd);
}

/* The reply's xdata has the base file's attributes. */
static int
on_changed(REPLY, dict_t *xdata)
{
    static char *const keys[] = {GF_PRESTAT, GF_POSTSTAT};

    for (size_t i = 0; xdata && i < SW_COUNT(keys); i++) {
        const data_t *value = dict_get(xdata, keys[i]);

        if (value && value->len >= sizeof(struct iatt))
            file_correct(this, cookie, (struct iatt *)value->data);
    }
    return default_setxattr_cbk(frame, NULL, this, result, error, xdata);
}

int
stripe_setxattr(call_frame_t *frame, xlator_t *this, loc_t *loc, dict_t *xattrs, int flags,
                dict_t *xdata)
{
    SW_WIND(setxattr, on_changed, loc->inode, loc, xattrs, flags, xdata);
    return 0;
}

int
stripe_fsetxattr(call_frame_t *frame, xlator_t *this, fd_t *fd, dict_t *xattrs, int flags,
                 dict_t *xdata)
{
    SW_WIND(fsetxattr, on_changed, fd->inode, fd, xattrs, flags, xdata);
    return 0;
}

int
stripe_removexattr(call_frame_t *frame, xlator_t *this, loc_t *loc, const char *name, dict_t *xdata)
{
    SW_WIND(removexattr, on_changed, loc->inode, loc, name, xdata);
    return 0;
}

int
stripe_fremovexattr(call_frame_t *frame, xlator_t *this, fd_t *fd, const char *name, dict_t *xdata)
{
    SW_WIND(fremovexattr, on_changed, fd->inode, fd, name, xdata);
    return 0;
}
