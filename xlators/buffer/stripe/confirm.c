#include "xlators/buffer/stripe/confirm.h"

#include "xlators/buffer/stripe/notes.h"
#include "xlators/buffer/stripe/stripe_files.h"

static int
sync_creation(struct task *task, uint64_t stripe, fd_t *fd, void *unused)
{
    SW_AUTO_DICT *xattrs = dict_new();
    AUTO_REPLY reply = {0};
    int rc = sw_dict_set(xattrs, SW_STRIPE_DURABLE_XATTR, "1", 1);

    return rc < 0 ? rc : CALL(task, &reply, fsetxattr, fd, xattrs, 0, NULL);
}

static int
confirm_if_new(struct task *task, uint64_t stripe, void *unused)
{
    struct note_result result;

    if (!file_take_stripe(task->file, &task->file->unconfirmed, stripe))
        return 0;

    int rc = stripe_files_act(task, stripe, STRIPE_READ, sync_creation, NULL);
    return rc < 0
               ? rc
               : notes_send(task, (struct sw_stripe_note){.kind = SW_NOTE_CONFIRM, .from = stripe},
                            &result);
}

static int
discard_call(call_stub_t *stub)
{
    call_frame_t *frame = stub->frame;

    call_stub_destroy(stub);
    STACK_DESTROY(frame->root);
    return 0;
}

/* Ends the task's turn unless there is more to do. */
static bool
find_next(struct file *file, int rc, uint64_t *from, uint64_t *to)
{
    SW_LOCK_SCOPE(&file->lock);
    if (rc < 0) {
        file->confirm_error = rc;
        memset(file->unconfirmed.bits, 0, file->unconfirmed.words * sizeof(uint64_t));
    }
    __file_find_stripes(&file->unconfirmed, from, to);
    file->is_confirming = *from < *to;
    pthread_cond_broadcast(&file->noted);
    return file->is_confirming;
}

static int
run(struct task *task)
{
    uint64_t from;
    uint64_t to;

    for (int rc = 0; find_next(task->file, rc, &from, &to);)
        rc = stripe_files_each(task, from, to, confirm_if_new, NULL);
    task->pass_on = discard_call;
    return TASK_PASSED_ON;
}

/* The task has a call of its own, whose frame sets no times. */
int
confirm_later(struct task *task, uint64_t stripe)
{
    struct file *file = task->file;
    int rc = file_add_stripe(file, &file->unconfirmed, stripe);

    SW_LOCK_SCOPE(&file->lock);
    if (rc < 0 || file->is_confirming)
        return rc;

    call_frame_t *frame = copy_frame(task->stub->frame);
    call_stub_t *stub = frame ? fop_flush_stub(frame, default_flush_resume, task->fd, NULL) : NULL;
    if (frame)
        frame->root->flags = 0;
    rc = stub ? __task_start_beside(task, stub, run) : -ENOMEM;
    file->is_confirming = rc == 0;
    if (rc < 0 && stub)
        call_stub_destroy(stub);
    if (rc < 0 && frame)
        STACK_DESTROY(frame->root);
    return rc;
}

bool
confirm_is_pending(struct file *file)
{
    SW_LOCK_SCOPE(&file->lock);
    return file->is_confirming || file->confirm_error < 0;
}

int
confirm_await(struct file *file)
{
    SW_LOCK_SCOPE(&file->lock);
    while (file->is_confirming)
        pthread_cond_wait(&file->noted, &file->lock);

    int rc = file->confirm_error;
    file->confirm_error = 0;
    return rc < 0 ? -EIO : 0;
}
