#include "xlators/buffer/stripe/task.h"

void
reply_clear(struct reply *reply)
{
    sw_dict_put(&reply->xdata);
    sw_dict_put(&reply->xattrs);
    GF_FREE(reply->vector);
    if (reply->buffers)
        iobref_unref(reply->buffers);
    *reply = (struct reply){0};
}

void
task_put_fd(fd_t **fd)
{
    if (*fd)
        fd_unref(*fd);
    *fd = NULL;
}

static int
finish(struct reply *reply, int result, int error, const struct iatt *after, dict_t *xdata)
{
    reply->result = result >= 0 ? result : error > 0 ? -error : -EIO;
    if (result >= 0 && after)
        reply->after = *after;
    reply->xdata = xdata ? dict_ref(xdata) : NULL;
    return sem_post(&reply->done);
}

#define REPLY call_frame_t *frame, void *cookie, xlator_t *this, int result, int error

int
task_on_lookup(REPLY, inode_t *inode, struct iatt *status, dict_t *xdata, struct iatt *parent)
{
    return finish(cookie, result, error, status, xdata);
}

int
task_on_mknod(REPLY, inode_t *inode, struct iatt *status, struct iatt *parent_before,
              struct iatt *parent_after, dict_t *xdata)
{
    return finish(cookie, result, error, status, xdata);
}

int
task_on_open(REPLY, fd_t *fd, dict_t *xdata)
{
    return finish(cookie, result, error, NULL, xdata);
}

int
task_on_fstat(REPLY, struct iatt *status, dict_t *xdata)
{
    return finish(cookie, result, error, status, xdata);
}

int
task_on_statfs(REPLY, struct statvfs *space, dict_t *xdata)
{
    return finish(cookie, result, error, NULL, xdata);
}

int
task_on_readv(REPLY, struct iovec *vector, int count, struct iatt *status, struct iobref *buffers,
              dict_t *xdata)
{
    struct reply *reply = cookie;

    if (result > 0) {
        reply->vector = iov_dup(vector, count);
        reply->count = count;
        reply->buffers = iobref_ref(buffers);
    }
    return finish(reply, result > 0 && !reply->vector ? -1 : result, result > 0 ? ENOMEM : error,
                  status, xdata);
}

int
task_on_writev(REPLY, struct iatt *before, struct iatt *after, dict_t *xdata)
{
    if (result >= 0 && before)
        ((struct reply *)cookie)->before = *before;
    return finish(cookie, result, error, after, xdata);
}

int
task_on_seek(REPLY, off_t offset, dict_t *xdata)
{
    ((struct reply *)cookie)->offset = offset;
    return finish(cookie, result, error, NULL, xdata);
}

int
task_on_getxattr(REPLY, dict_t *xattrs, dict_t *xdata)
{
    ((struct reply *)cookie)->xattrs = result >= 0 && xattrs ? dict_ref(xattrs) : NULL;
    return finish(cookie, result, error, NULL, xdata);
}

int
task_on_inodelk(REPLY, dict_t *xdata)
{
    return finish(cookie, result, error, NULL, xdata);
}

call_frame_t *
task_frame(const struct task *task)
{
    call_frame_t *frame = copy_frame(task->stub->frame);

    if (frame && !task->acts_as_caller) {
        frame->root->uid = frame->root->gid = 0;
        set_lk_owner_from_ptr(&frame->root->lk_owner, (void *)task);
    }
    return frame;
}

int
task_wait(call_frame_t *frame, struct reply *reply)
{
    if (!frame)
        return reply->result = -ENOMEM;
    (void)TEMP_FAILURE_RETRY(sem_wait(&reply->done));
    STACK_DESTROY(frame->root);
    return reply->result;
}

int
task_refresh(struct task *task, struct iatt *status)
{
    SW_AUTO_DICT *request = file_request_layout(NULL);
    AUTO_REPLY reply = {0};
    int rc = request ? CALL(task, &reply, fstat, task->args->fd ?: task->fd, request) : -ENOMEM;

    task->has_page = false;
    if (rc < 0)
        return rc;
    file_learn(task->striper->xlator, task->inode, &reply.after, reply.xdata);
    *status = reply.after;
    return 0;
}

const xlator_list_t *
task_replica_sets(const struct task *task)
{
    xlator_t *distribute = FIRST_CHILD(task->striper->xlator);

    while (distribute->children && strcmp(distribute->type, "cluster/distribute") != 0)
        distribute = FIRST_CHILD(distribute);
    return distribute->children;
}

/* Distribute itself answers for a brick that is down as if it lacked the file. */
int
task_check_bricks(struct task *task)
{
    loc_t root = {.path = "/", .inode = task->inode->table->root, .gfid = {[15] = 1}};
    AUTO_REPLY reply = {0};

    for (const xlator_list_t *set = task_replica_sets(task); set; set = set->next) {
        if (CALL_ON(set->xlator, task, &reply, statfs, &root, NULL) < 0)
            return -ENOTCONN;
    }
    return 0;
}

/* The stub borrows the reply's references. */
static void
answer(struct task *task, int rc)
{
    call_stub_t *stub = task->stub;
    const struct reply *reply = &task->reply;

    stub->args_cbk.prestat = reply->before;
    stub->args_cbk.stat = stub->args_cbk.poststat = reply->after;
    stub->args_cbk.vector = reply->vector;
    stub->args_cbk.count = reply->count;
    stub->args_cbk.iobref = reply->buffers;
    stub->args_cbk.offset = reply->offset;
    stub->args_cbk.xattr = reply->xattrs;
    call_unwind_error(stub, rc < 0 ? -1 : rc, rc < 0 ? -rc : 0);
}

static int
prepare(struct task *task)
{
    fd_t *fd = task->args->fd;

    if (!IA_ISREG(task->inode->ia_type))
        return 0;
    task->fd = fd && (fd->flags & O_ACCMODE) != O_RDONLY ? fd_ref(fd) : fd_anonymous(task->inode);

    struct file *file = task->fd ? file_of(task->striper->xlator, task->inode) : NULL;
    int rc = file ? file_use(task->striper->xlator, file, fd) : -ENOMEM;
    task->file = rc == 0 ? file : NULL;
    return rc;
}

static void
run_task(struct sw_work *work)
{
    struct task *task = caa_container_of(work, struct task, work);
    int rc = task->file ? 0 : prepare(task);

    rc = rc < 0 ? rc : task->run(task);
    pthread_mutex_lock(&task->striper->tasks_lock);
    list_del(&task->link);
    pthread_cond_broadcast(&task->striper->task_ended);
    pthread_mutex_unlock(&task->striper->tasks_lock);
    if (task->file)
        file_put(task->file);
    task_put_fd(&task->fd);
    if (rc == TASK_PASSED_ON)
        task->pass_on(task->stub);
    else
        answer(task, rc);
    reply_clear(&task->reply);
    GF_FREE(task);
}

static struct task *
create_task(call_stub_t *stub, int (*run)(struct task *task))
{
    struct striper *striper = stub->frame->this->private;
    struct task *task = sw_allocate(striper->xlator, sw_mt_call, sizeof(*task));

    if (!task)
        return NULL;
    task->striper = striper;
    task->stub = stub;
    task->args = &stub->args;
    task->run = run;
    task->inode = stub->args.fd ? stub->args.fd->inode : stub->args.loc.inode;
    task->since_ns = sw_now_ns();
    return task;
}

/* In the order of the list, so that a task which waits for an earlier one cannot keep it queued. */
static void
submit(struct task *task, struct sw_pool *pool)
{
    struct striper *striper = task->striper;

    SW_LOCK_SCOPE(&striper->tasks_lock);
    list_add_tail(&task->link, &striper->tasks);
    sw_pool_submit(pool, &task->work, run_task);
}

int
task_start(call_stub_t *stub, int (*run)(struct task *task))
{
    struct task *task = create_task(stub, run);

    if (task)
        submit(task, task->striper->pool);
    else
        call_unwind_error(stub, -1, ENOMEM);
    return 0;
}

/* In a pool of its own, since tasks that wait for it could have all the threads of the other. */
int
__task_start_beside(const struct task *other, call_stub_t *stub, int (*run)(struct task *task))
{
    struct task *task = create_task(stub, run);

    if (!task)
        return -ENOMEM;
    task->fd = fd_ref(other->fd);
    task->file = other->file;
    task->file->users++;
    submit(task, task->striper->background_pool);
    return 0;
}

static bool
__writes_before(struct striper *striper, const inode_t *inode, const struct task *end)
{
    const struct task *task;

    list_for_each_entry (task, &striper->tasks, link) {
        if (task == end)
            break;
        if (task->inode == inode && task->stub->fop == GF_FOP_WRITE)
            return true;
    }
    return false;
}

bool
task_is_writing(struct striper *striper, const inode_t *inode)
{
    SW_LOCK_SCOPE(&striper->tasks_lock);
    return __writes_before(striper, inode, NULL);
}

void
task_await_writes(const struct task *task)
{
    struct striper *striper = task->striper;

    SW_LOCK_SCOPE(&striper->tasks_lock);
    while (__writes_before(striper, task->inode, task))
        pthread_cond_wait(&striper->task_ended, &striper->tasks_lock);
}

void
task_dump_all(struct striper *striper)
{
    const struct task *task;

    SW_LOCK_SCOPE(&striper->tasks_lock);
    list_for_each_entry (task, &striper->tasks, link)
        sw_dump_held_call(task->stub, task->since_ns, "the bricks of its stripes");
}
