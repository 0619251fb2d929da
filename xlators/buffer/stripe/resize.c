/*
 * Truncating a striped file. The base file's brick takes the new size in one step, and from then on
 * voids all writes until it hears that the stripe files have been cut. Those are emptied, and never
 * removed, so no client's knowledge of one goes out of date.
 */
#include "xlators/buffer/stripe/fops.h"
#include "xlators/buffer/stripe/notes.h"
#include "xlators/buffer/stripe/stripe_files.h"

#define LOCK_DOMAIN "spillway.stripe"

/* By gfid, since AFR fails to release a lock that was taken through a descriptor. */
static int
set_lock(struct task *task, short type)
{
    loc_t loc = {.inode = task->inode};
    AUTO_REPLY reply = {0};

    gf_uuid_copy(loc.gfid, task->inode->gfid);
    return CALL(task, &reply, inodelk, LOCK_DOMAIN, &loc, type == F_UNLCK ? F_SETLK : F_SETLKW,
                &(struct gf_flock){.l_type = type}, NULL);
}

int
resize_lock(struct task *task)
{
    int rc = set_lock(task, F_WRLCK);

    task->has_lock = rc == 0;
    return rc;
}

void
resize_unlock(struct task *task)
{
    if (task->has_lock)
        (void)set_lock(task, F_UNLCK);
    task->has_lock = false;
}

static int
cut_stripe(struct task *task, uint64_t stripe, fd_t *fd, void *size)
{
    uint64_t length = sw_sub_sat(*(uint64_t *)size, stripe * task->file->stripe_bytes);
    AUTO_REPLY reply = {0};
    int rc = CALL(task, &reply, ftruncate, fd, (off_t)length, NULL);

    return rc < 0 ? rc : CALL(task, &reply, fsync, fd, 0, NULL);
}

/* A lost stripe that keeps some of its bytes stays lost. */
static int
cut_if_present(struct task *task, uint64_t stripe, void *size)
{
    bool empties = stripe * task->file->stripe_bytes >= *(uint64_t *)size;
    int rc = stripe_files_act(task, stripe, empties ? STRIPE_EMPTY : STRIPE_READ, cut_stripe, size);

    return rc == STRIPE_IS_LOST ? 0 : rc;
}

static int
cut(struct task *task, struct sw_stripe_layout layout, struct note_result *result)
{
    struct sw_stripe_note note = {
        .kind = SW_NOTE_CUT, .truncations = layout.truncations, .to = layout.size};
    int rc = layout.is_truncating
                 ? stripe_files_each(task, sw_max(layout.size / layout.stripe_bytes, 1), UINT64_MAX,
                                     cut_if_present, &layout.size)
                 : 0;

    return rc < 0 ? rc : notes_send(task, note, result);
}

/* With the lock, a truncation that is under way has been abandoned. */
static int
finish_abandoned(struct task *task, struct sw_stripe_layout *layout)
{
    struct note_result result;

    task->has_page = false;
    int rc = stripe_files_read_page(task, 0);
    *layout = task->page.layout;
    return rc < 0 || !layout->is_truncating ? rc : cut(task, *layout, &result);
}

int
resize_settle(struct task *task)
{
    struct sw_stripe_layout layout;
    bool had_lock = task->has_lock;
    int rc = had_lock ? 0 : resize_lock(task);

    rc = rc < 0 ? rc : finish_abandoned(task, &layout);
    if (!had_lock)
        resize_unlock(task);
    task->has_page = false;
    return rc;
}

/* The second note is sent even if nothing is to be cut: only that has AFR heal the size. */
int
resize_file(struct task *task)
{
    uint64_t size = (uint64_t)task->args->offset;
    struct sw_stripe_layout layout;
    struct note_result resized;
    struct note_result finished;
    int rc = size > SW_MAX_STRIPES * task->file->stripe_bytes ? -EFBIG : resize_lock(task);

    rc = rc < 0 ? rc : finish_abandoned(task, &layout);
    if (rc == 0)
        rc = notes_send(task,
                        (struct sw_stripe_note){.kind = SW_NOTE_RESIZE,
                                                .truncations = layout.truncations,
                                                .from = size,
                                                .to = size},
                        &resized);
    rc = rc < 0 ? rc : cut(task, resized.layout, &finished);
    resize_unlock(task);
    if (rc == 0) {
        task->reply.before = resized.before;
        task->reply.after = finished.after;
    }
    return rc;
}
