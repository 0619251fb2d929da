/* Reading and seeking in a striped file. */
#include "xlators/buffer/stripe/fops.h"
#include "xlators/buffer/stripe/stripe_files.h"

/* The part of a read that is in one stripe. */
struct piece {
    uint64_t offset; /* in the whole file */
    uint64_t length;
    struct reply *reply;
};

static int
read_stripe(struct task *task, uint64_t stripe, fd_t *fd, void *context)
{
    const struct piece *piece = context;

    return CALL(task, piece->reply, readv, fd, piece->length,
                (off_t)(piece->offset % task->file->stripe_bytes), task->args->flags & O_DIRECT,
                NULL);
}

/* The whole file's copy on the PFS has a stripe that is lost, down or damaged, if it is current. */
static int
read_piece(struct task *task, struct piece piece)
{
    uint64_t stripe = piece.offset / task->file->stripe_bytes;
    int rc = stripe_files_act(task, stripe, STRIPE_READ, read_stripe, &piece);

    if (stripe == 0 || (rc != STRIPE_IS_LOST && rc != -ENOTCONN && rc != -EIO))
        return rc;

    SW_AUTO_DICT *xdata = dict_new();
    if (sw_dict_set(xdata, SW_STRIPE_FROM_COPY_KEY, "1", 1) == 0 &&
        CALL(task, piece.reply, readv, task->args->fd, piece.length, (off_t)piece.offset, 0,
             xdata) == (int)piece.length)
        return (int)piece.length;
    return rc;
}

static struct piece
piece_at(const struct task *task, uint64_t offset, uint64_t end, struct reply *reply)
{
    return (struct piece){
        offset, sw_min(end, sw_round_up(offset + 1, task->file->stripe_bytes)) - offset, reply};
}

/* Within the file's size, what a stripe file lacks is a hole. */
static int
read_padded(struct task *task, uint64_t offset, uint64_t length)
{
    struct reply *whole = &task->reply;
    int rc = 0;

    reply_clear(whole);
    whole->buffers = iobref_new();
    char *bytes = whole->buffers ? sw_iobref_allocate(whole->buffers, length) : NULL;
    whole->vector = bytes ? iov_dup(&(struct iovec){bytes, length}, 1) : NULL;
    if (!whole->vector)
        return -ENOMEM;
    whole->count = 1;
    memset(bytes, 0, length);
    for (uint64_t done = 0; rc >= 0 && done < length;) {
        AUTO_REPLY reply = {0};
        struct piece piece = piece_at(task, offset + done, offset + length, &reply);

        rc = read_piece(task, piece);
        if (rc > 0 && (uint64_t)iov_length(reply.vector, reply.count) <= piece.length)
            iov_unload(bytes + done, reply.vector, reply.count);
        done += piece.length;
    }
    return rc < 0 ? rc : (int)length;
}

/*
 * Only a stripe file that has all the bytes can answer by itself. Otherwise the size is asked for
 * first: a writer stores its bytes before the size, so no zeros are read in their place.
 */
int
read_bytes(struct task *task)
{
    uint64_t offset = (uint64_t)task->args->offset;
    uint64_t length = task->args->size;
    struct piece first = piece_at(task, offset, offset + length, &task->reply);
    struct iatt status;

    if (first.length == length && offset + length <= task->file->size &&
        read_piece(task, first) == (int)length) {
        SW_LOCK_SCOPE(&task->file->lock);
        task->reply.after = task->file->status;
        task->reply.after.ia_ctime = 0; /* it may be old, and so must not be cached */
        return (int)length;
    }

    int rc = task_refresh(task, &status);
    if (rc == 0)
        rc = read_padded(task, offset, sw_min(length, sw_sub_sat(status.ia_size, offset)));
    if (rc >= 0)
        task->reply.after = status;
    return rc;
}

struct search {
    uint64_t offset; /* in the stripe */
    bool for_data;
    uint64_t found;
};

static int
seek_stripe(struct task *task, uint64_t stripe, fd_t *fd, void *context)
{
    struct search *search = context;
    AUTO_REPLY reply = {0};
    SW_AUTO_DICT *xdata = dict_new();
    int rc = sw_dict_set(xdata, SW_STRIPE_BASE_ONLY_KEY, "1", 1);

    rc = rc < 0 ? rc
                : CALL(task, &reply, seek, fd, (off_t)search->offset,
                       search->for_data ? GF_SEEK_DATA : GF_SEEK_HOLE, xdata);

    if (rc >= 0)
        search->found = (uint64_t)reply.offset;
    return rc >= 0 || rc == -ENXIO ? 0 : rc;
}

/* A stripe that cannot be reached counts as data, so that reading it tells what became of it. */
int64_t
read_find(struct task *task, uint64_t offset, uint64_t size, bool for_data)
{
    uint64_t stripe_bytes = task->file->stripe_bytes;

    for (; offset < size; offset = sw_round_up(offset + 1, stripe_bytes)) {
        struct search search = {offset % stripe_bytes, for_data};

        search.found = for_data ? stripe_bytes : search.offset;
        int rc = stripe_files_act(task, offset / stripe_bytes, STRIPE_READ, seek_stripe, &search);
        if (rc == STRIPE_IS_LOST || rc == -ENOTCONN || rc == -EIO)
            search.found = for_data ? search.offset : stripe_bytes;
        else if (rc < 0)
            return rc;
        if (search.found < stripe_bytes)
            return (int64_t)sw_min(offset - search.offset + search.found, size);
    }
    return (int64_t)size;
}

int
read_seek(struct task *task)
{
    bool for_data = task->args->what == GF_SEEK_DATA;
    struct iatt status;
    int rc = task_refresh(task, &status);

    if (rc < 0 || (uint64_t)task->args->offset >= status.ia_size)
        return rc < 0 ? rc : -ENXIO;

    int64_t found = read_find(task, (uint64_t)task->args->offset, status.ia_size, for_data);
    task->reply.offset = found;
    return found < 0 ? (int)found : for_data && (uint64_t)found == status.ia_size ? -ENXIO : 0;
}
