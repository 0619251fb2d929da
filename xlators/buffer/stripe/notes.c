#include "xlators/buffer/stripe/notes.h"

/* After a note, the base file is dirty. No demotion can make it clean again this soon. */
#define STAYS_DIRTY_NS (50 * SW_MILLISECOND_NS)

int
notes_send(struct task *task, struct sw_stripe_note note, struct note_result *result)
{
    struct file *file = task->file;
    SW_AUTO_DICT *xdata = dict_new();
    AUTO_REPLY reply = {0};
    uint64_t sent_ns = sw_now_ns();

    note.stripe_bytes = note.stripe_bytes ?: file->stripe_bytes;
    int rc = SW_PUT_MESSAGE(xdata, SW_STRIPE_NOTE_KEY, note);
    if (rc == 0 && note.kind == SW_NOTE_RESIZE)
        rc = CALL(task, &reply, ftruncate, task->fd, (off_t)sw_min(note.to, note.stripe_bytes),
                  xdata);
    else if (rc == 0)
        rc = CALL(task, &reply, fsetxattr, task->fd, xdata, 0, NULL);
    if (rc == 0 && note.kind != SW_NOTE_RESIZE &&
        (dict_get_iatt(reply.xdata, GF_PRESTAT, &reply.before) != 0 ||
         dict_get_iatt(reply.xdata, GF_POSTSTAT, &reply.after) != 0))
        rc = -EPROTO;
    if (rc < 0)
        return rc;
    *result = (struct note_result){.before = reply.before, .after = reply.after};
    if (sw_get_message(reply.xdata, SW_STRIPE_LAYOUT_KEY, &result->layout,
                       sizeof(result->layout)) ||
        dict_get_uint64(reply.xdata, SW_STRIPE_SIZE_BEFORE_KEY, &result->before.ia_size))
        return -EPROTO;

    bool is_void = note.kind == SW_NOTE_WROTE &&
                   (result->layout.is_truncating || result->layout.truncations != note.truncations);
    file_learn_layout(file, &result->layout, is_void ? NULL : &result->after);
    SW_LOCK_SCOPE(&file->lock);
    file->truncations = result->layout.truncations;
    file->noted_ns = is_void || result->layout.is_truncating ? 0 : sent_ns;
    return is_void ? -EINPROGRESS : 0;
}

/* An append cannot be made again, so it must know of every truncation. Its lock keeps out more. */
static bool
is_ready(const struct task *task, uint64_t *truncations)
{
    struct file *file = task->file;

    SW_LOCK_SCOPE(&file->lock);
    *truncations = file->truncations;
    return !task->has_lock && file->noted_ns != 0 && sw_now_ns() - file->noted_ns < STAYS_DIRTY_NS;
}

int
notes_begin(struct task *task, uint64_t offset, uint64_t *truncations)
{
    struct note_result result = {0};

    if (is_ready(task, truncations))
        return 0;
    SW_LOCK_SCOPE(&task->file->begin_lock);
    if (is_ready(task, truncations))
        return 0;

    int rc =
        notes_send(task, (struct sw_stripe_note){.kind = SW_NOTE_BEGIN, .from = offset}, &result);
    *truncations = result.layout.truncations;
    return rc == 0 && result.layout.is_truncating ? -EINPROGRESS : rc;
}

struct waiter {
    struct list_head link;
    struct sw_stripe_note note;
    struct reply *reply;
    bool is_done;
    int rc;
};

/* Sends one note for the waiter and for all others that have seen the same truncations. */
static void
__send_for_all(struct task *task, struct sw_stripe_note note)
{
    struct file *file = task->file;
    struct note_result result = {0};
    struct list_head served;
    struct waiter *waiter;
    struct waiter *next;

    INIT_LIST_HEAD(&served);
    list_for_each_entry_safe (waiter, next, &file->waiting, link) {
        if (waiter->note.truncations != note.truncations)
            continue;
        note.from = sw_min(note.from, waiter->note.from);
        note.to = sw_max(note.to, waiter->note.to);
        note.is_sync |= waiter->note.is_sync;
        list_move_tail(&waiter->link, &served);
    }
    file->is_noting = true;
    pthread_mutex_unlock(&file->lock);
    int rc = notes_send(task, note, &result);
    pthread_mutex_lock(&file->lock);
    file->is_noting = false;
    list_for_each_entry (waiter, &served, link) {
        waiter->reply->before = result.before;
        waiter->reply->after = result.after;
        waiter->rc = rc;
        waiter->is_done = true;
    }
    pthread_cond_broadcast(&file->noted);
}

int
notes_end(struct task *task, struct sw_stripe_note note)
{
    struct file *file = task->file;
    struct waiter waiter = {.note = note, .reply = &task->reply};

    note.kind = SW_NOTE_WROTE;
    SW_LOCK_SCOPE(&file->lock);
    list_add_tail(&waiter.link, &file->waiting);
    while (!waiter.is_done) {
        if (file->is_noting)
            pthread_cond_wait(&file->noted, &file->lock);
        else
            __send_for_all(task, note);
    }
    return waiter.rc;
}
