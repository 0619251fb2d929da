#include "cli/copy/files.h"

#include "cli/copy/attributes.h"
#include "cli/copy/partial.h"
#include "cli/copy/pfs_files.h"
#include "lib/program/process.h"

#include <fcntl.h>

#define BATCH_SEGMENTS 16
#define MIN_HOLE_BYTES SW_PAGE_BYTES
#define PRIVATE_MODE (S_IRUSR | S_IWUSR)

struct copier {
    const struct copy_plan *plan;
    GThreadPool *pool;
    GAsyncQueue *sessions;
    struct sw_sum sum_of_hole;

    GMutex lock; /* guards the rest, and every copy's progress */
    GCond idle;
    struct copy_totals totals;
    uint64_t unfinished;
    uint64_t failed;
    GError *error;
};

/* Each thread that works on a copy holds a reference, and the last one finishes it. */
struct copy {
    struct copier *copier;
    struct item *item;
    struct sw_source source;
    struct sw_attributes wanted;
    bool needs_attributes;
    char *partial; /* the name of the file that is written, if it is to be renamed */
    int fd;
    int sparse_fd; /* the source, if it is local and has holes */

    GArray *segments; /* of struct segment */
    uint64_t next;    /* the first segment that no thread has taken */
    uint64_t durable; /* all segments before this one have been synced */
    uint64_t end;     /* of the bytes that have come from the source */
    uint64_t size;    /* of the file that is written */
    unsigned threads;
    GError *error;
};

struct segment {
    struct sw_sum sum;
    bool is_copied;
    bool is_synced;
};

static bool
check(int rc, GError **error)
{
    return rc >= 0 || sw_fail(error, "%s", g_strerror(-rc));
}

static void
count(struct copier *copier, uint64_t *total, uint64_t amount)
{
    LOCK_SCOPE(&copier->lock);
    *total += amount;
}

static bool
is_output(const struct copy *copy)
{
    return copy->copier->plan->is_output;
}

static bool
has_length(const struct copy *copy)
{
    return copy->source.size != SW_UNKNOWN_SIZE;
}

static bool
has_batches(const struct copy *copy)
{
    return has_length(copy) && sw_segment_count(copy->source.size) > BATCH_SEGMENTS;
}

static struct segment *
__segment(struct copy *copy, uint64_t number)
{
    if (number >= copy->segments->len)
        g_array_set_size(copy->segments, (guint)number + 1);
    return &g_array_index(copy->segments, struct segment, number);
}

static bool
is_current_input(const struct copy *copy, const struct stat *present)
{
    const char *path = copy->item->destination;
    char record[SW_RECORD_MAX_BYTES + 1];
    g_auto(sw_source_t) old = {0};
    struct sw_source wanted = copy->source;
    bool modified;

    wanted.size = has_length(copy) ? wanted.size : (uint64_t)present->st_size;
    if ((uint64_t)present->st_size != wanted.size ||
        input_read_record(path, record, &modified) < 0 || modified ||
        !sw_source_parse(record, &old, NULL) || !wanted.mirrors[0].validator[0])
        return false;
    wanted.sums = old.sums;
    g_autofree char *text = sw_source_format(&wanted, NULL);
    g_autoptr(json_t) answer = input_ask(path, "show", NULL);
    return g_strcmp0(text, record) == 0 && !json_is_true(json_object_get(answer, "damaged"));
}

/* Jobs can set any time of modification, so the time of the last change must not be later either.
 */
static bool
is_current_output(const struct copy *copy, const struct stat *present)
{
    const struct stat *source = &copy->wanted.status;

    return present->st_size == source->st_size && attributes_have_same_time(source, present) &&
           sw_timespec_ns(source->st_ctim) <= sw_timespec_ns(present->st_ctim);
}

/* Mends an input's attributes, unless they are another name's too. */
static bool
is_current(const struct copy *copy, const char *path)
{
    struct stat present;

    if (lstat(path, &present) < 0 || !S_ISREG(present.st_mode) ||
        !(is_output(copy) ? is_current_output : is_current_input)(copy, &present))
        return false;
    if (!copy->item->source || attributes_are_present(&copy->wanted, path))
        return true;

    SW_AUTO_FD fd = is_output(copy) || present.st_nlink > 1
                        ? -1
                        : open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    return fd >= 0 && attributes_apply(&copy->wanted, fd) == 0;
}

static bool
is_zero(const char *bytes, size_t length)
{
    return length == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, length - 1) == 0);
}

/* Leaves blocks of zeros as holes. Returns the end of what it has written, or 0. */
static int64_t
write_sparsely(int fd, const char *bytes, size_t length, uint64_t offset)
{
    int64_t end = 0;

    for (size_t from = 0, to = 0; from < length; from = to + MIN_HOLE_BYTES) {
        for (to = from; to < length && !is_zero(bytes + to, sw_min(MIN_HOLE_BYTES, length - to));)
            to = sw_min(to + MIN_HOLE_BYTES, length);
        int rc = to > from ? sw_write_all(fd, bytes + from, to - from, offset + from) : 0;
        if (rc < 0)
            return rc;
        end = to > from ? (int64_t)(offset + to) : end;
    }
    return end;
}

/* With NULL for its bytes, a whole segment is a hole. */
static bool
write_segment(uint64_t number, const void *bytes, size_t length, void *context, GError **error)
{
    struct copy *copy = context;
    struct sw_sum sum = !bytes            ? copy->copier->sum_of_hole
                        : is_output(copy) ? (struct sw_sum){0}
                                          : sw_sum_of(bytes, length);
    int64_t end = bytes ? write_sparsely(copy->fd, bytes, length, number * SW_SEGMENT_BYTES) : 0;

    LOCK_SCOPE(&copy->copier->lock);
    struct segment *segment = __segment(copy, number);
    copy->copier->totals.copied_bytes += segment->is_copied ? 0 : length;
    copy->copier->totals.bytes += segment->is_copied || has_length(copy) ? 0 : length;
    segment->sum = sum;
    segment->is_copied = true;
    copy->end = sw_max(copy->end, number * SW_SEGMENT_BYTES + length);
    copy->size = sw_max(copy->size, (uint64_t)MAX(end, 0));
    return end >= 0 || sw_source_fail(error, SW_SOURCE_STOPPED, "%s", g_strerror((int)-end));
}

static bool
note_durable(struct copy *copy, uint64_t first, GError **error)
{
    if (!check(sw_check(fdatasync(copy->fd)), error))
        return false;
    /* A large file would push everything else out of the page cache. */
    (void)posix_fadvise(copy->fd, (off_t)(first * SW_SEGMENT_BYTES),
                        BATCH_SEGMENTS * SW_SEGMENT_BYTES, POSIX_FADV_DONTNEED);

    uint64_t segments = sw_segment_count(copy->source.size);
    g_mutex_lock(&copy->copier->lock);
    for (uint64_t number = first; number < sw_min(first + BATCH_SEGMENTS, segments); number++)
        __segment(copy, number)->is_synced = true;
    while (copy->durable < segments && __segment(copy, copy->durable)->is_synced)
        copy->durable++;
    uint64_t durable = copy->durable;
    g_mutex_unlock(&copy->copier->lock);
    if (durable > 0)
        partial_set_segments(copy->fd, &copy->source, durable);
    return true;
}

static bool
skip_hole(struct copy *copy, uint64_t first)
{
    uint64_t end = (first + BATCH_SEGMENTS) * SW_SEGMENT_BYTES;

    if (copy->sparse_fd < 0 || end > copy->source.size ||
        sw_next_data(copy->sparse_fd, first * SW_SEGMENT_BYTES, end) != (int64_t)end)
        return false;
    for (uint64_t number = first; number < first + BATCH_SEGMENTS; number++) {
        (void)write_segment(number, NULL, SW_SEGMENT_BYTES, copy, NULL);
        LOCK_SCOPE(&copy->copier->lock);
        __segment(copy, number)->is_synced = true;
    }
    return true;
}

/* Copies the next batch of segments. Returns false when none is left, or on failure. */
static bool
copy_batch(struct copy *copy, struct sw_session *session, GError **error)
{
    uint64_t segments = has_length(copy) ? sw_segment_count(copy->source.size) : 1;
    struct sw_read_request range = {&copy->source, 0, 0, BATCH_SEGMENTS, write_segment, copy};

    g_mutex_lock(&copy->copier->lock);
    /* A server that ignores ranges has sent them all at the first request. */
    while (copy->next < segments && __segment(copy, copy->next)->is_copied)
        copy->next++;
    range.first = copy->error ? segments : copy->next;
    copy->next = range.first + BATCH_SEGMENTS;
    g_mutex_unlock(&copy->copier->lock);
    return range.first < segments &&
           (skip_hole(copy, range.first) ||
            (origin_read(copy->copier->plan->origin, session, &range, error) &&
             (!has_batches(copy) || note_durable(copy, range.first, error))));
}

/* An input's record needs the checksums of the segments that an earlier attempt has left. */
static bool
resume(struct copy *copy, GError **error)
{
    struct stat status;

    if (!check(sw_check(fstat(copy->fd, &status)), error))
        return false;
    uint64_t kept = has_batches(copy) ? partial_segments(copy->fd, &copy->source) : 0;
    g_autofree struct sw_sum *sums = g_new0(struct sw_sum, kept + 1);
    if (!is_output(copy) && !input_sum_segments(copy->fd, copy->source.size, kept, sums, NULL))
        kept = 0;
    for (uint64_t number = 0; number < kept; number++)
        *__segment(copy, number) = (struct segment){sums[number], true, true};

    copy->next = copy->durable = kept;
    copy->end = sw_min(kept * SW_SEGMENT_BYTES, copy->source.size);
    copy->size = sw_min(copy->end, (uint64_t)status.st_size);
    count(copy->copier, &copy->copier->totals.present_bytes, copy->end);
    if (kept == 0 && status.st_size > 0)
        partial_set_segments(copy->fd, &copy->source, 0);
    /* What follows was not synced, and would stay where the source has zeros. */
    return (uint64_t)status.st_size == copy->size ||
           check(sw_check(ftruncate(copy->fd, (off_t)copy->size)), error);
}

static mode_t
creation_mode(const struct copy *copy)
{
    return copy->needs_attributes ? PRIVATE_MODE : copy->wanted.status.st_mode & ACCESSPERMS;
}

static int
create(const struct copy *copy)
{
    return sw_check(
        open(copy->item->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, creation_mode(copy)));
}

/*
 * Opens the file to write, unless there is nothing to do. A new input that takes one write needs no
 * hidden name, whose rename would cost as much as all the rest.
 */
static bool
open_input(struct copy *copy, GError **error)
{
    g_autofree char *fits = sw_source_format(&copy->source, error);

    if (!fits || (copy->item->source && copy->source.size <= SW_SEGMENT_BYTES &&
                  (copy->fd = create(copy)) != -EEXIST))
        return fits && check(copy->fd, error);

    copy->partial = partial_name(copy->item->path);
    if ((copy->item->was_current = is_current(copy, copy->item->path))) {
        partial_remove(copy->partial);
        return true;
    }
    copy->fd = partial_open(copy->partial, creation_mode(copy));
    return copy->fd == -EBUSY ? sw_fail(error, "someone else is staging it in")
                              : check(copy->fd, error) && resume(copy, error);
}

static bool
open_output(struct copy *copy, GError **error)
{
    const struct pfs_files *drained = copy->copier->plan->pfs_files;
    struct item *item = copy->item;

    item->was_current = !item->parent->is_new && (pfs_files_is_destination(drained, item) ||
                                                  is_current(copy, item->destination));
    if (item->was_current) {
        (void)unlink(item->path);
        return true;
    }
    if ((copy->fd = create(copy)) == -EEXIST) {
        if (is_current(copy, item->path))
            return true;
        copy->fd = partial_open(item->path, creation_mode(copy));
        return check(copy->fd, error) && resume(copy, error);
    }
    if (copy->fd < 0 || !drained)
        return check(copy->fd, error);

    if (pfs_files_clone(drained, item, copy->fd)) {
        copy->next = sw_segment_count(copy->source.size);
        copy->end = copy->size = copy->source.size;
        count(copy->copier, &copy->copier->totals.present_bytes, copy->source.size);
        return true;
    }
    sw_close(&copy->fd);
    return check(sw_check(unlink(item->path)), error) &&
           (pfs_files_link(drained, item) || check(copy->fd = create(copy), error));
}

/* Returns whether there is more to copy. */
static bool
begin(struct copy *copy, struct sw_session *session, GError **error)
{
    struct copier *copier = copy->copier;
    struct item *item = copy->item;

    /* In this order, a source that changes in between gets the older time, and is copied again. */
    if (!check(attributes_wanted(item, &copy->wanted), error) ||
        !origin_stat(copier->plan->origin, session, item->below, &copy->source, error))
        return false;
    copy->needs_attributes = !attributes_come_with_creation(item, &copy->wanted);
    uint64_t bytes = has_length(copy) ? copy->source.size : 0;
    count(copier, &copier->totals.bytes, bytes);
    if (!(is_output(copy) ? open_output : open_input)(copy, error))
        return false;
    if (copy->fd < 0) {
        count(copier, &copier->totals.present_bytes, bytes);
        return false;
    }
    if (item->source && has_batches(copy) && (uint64_t)item->status.st_blocks * 512 < bytes)
        copy->sparse_fd = open(item->source, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (!copy_batch(copy, session, error))
        return false;

    LOCK_SCOPE(&copier->lock);
    for (uint64_t at = copy->next + BATCH_SEGMENTS;
         at < sw_segment_count(bytes) && copy->threads < copier->plan->streams;
         at += BATCH_SEGMENTS) {
        copy->threads++;
        g_thread_pool_push(copier->pool, copy, NULL);
    }
    return true;
}

static bool
record_source(struct copy *copy, GError **error)
{
    uint64_t segments = sw_segment_count(copy->source.size);
    g_autofree struct sw_sum *sums = g_new(struct sw_sum, segments + 1);

    for (uint64_t number = 0; number < segments; number++)
        sums[number] = __segment(copy, number)->sum;
    copy->source.sums = sw_sum_of_file(sums, copy->source.size);
    return input_write_new_record(copy->item->path, &copy->wanted.status, &copy->source, error);
}

static bool
finish(struct copy *copy, GError **error)
{
    const struct item *item = copy->item;
    int rc = 0;

    if (has_batches(copy))
        partial_set_segments(copy->fd, &copy->source, 0);
    copy->source.size = copy->end;
    if (copy->size != copy->end)
        rc = sw_check(ftruncate(copy->fd, (off_t)copy->end));
    if (rc == 0 && item->source)
        rc = copy->needs_attributes ? attributes_apply(&copy->wanted, copy->fd)
                                    : attributes_apply_times(&copy->wanted.status, copy->fd);
    rc = rc < 0 ? rc : sw_check(fsync(copy->fd));
    if (rc == 0 && copy->partial) {
        (void)rmdir(item->path); /* a rename replaces anything else */
        rc = sw_check(rename(copy->partial, item->path));
    }
    return check(rc < 0 ? rc : sw_check(close(sw_steal(&copy->fd))), error) &&
           (is_output(copy) || record_source(copy, error));
}

static void
end(struct copy *copy)
{
    struct copier *copier = copy->copier;

    if (!copy->error && copy->fd >= 0)
        finish(copy, &copy->error);
    if (copy->error && copy->fd >= 0 &&
        !(has_batches(copy) && partial_segments(copy->fd, &copy->source) > 0))
        (void)unlink(copy->partial ?: copy->item->path);
    sw_close(&copy->fd);
    sw_close(&copy->sparse_fd);

    g_mutex_lock(&copier->lock);
    copier->totals.files += !copy->error;
    if (copy->error && copier->failed++ == 0) {
        g_autofree char *shown = sw_printable(copy->item->destination);
        sw_fail(&copier->error, "%s: %s", shown, copy->error->message);
    }
    if (--copier->unfinished == 0)
        g_cond_signal(&copier->idle);
    g_mutex_unlock(&copier->lock);

    sw_source_clear(&copy->source);
    sw_attributes_clear(&copy->wanted);
    g_clear_error(&copy->error);
    g_array_unref(copy->segments);
    g_free(copy->partial);
    g_free(copy);
}

static void
work(gpointer item, gpointer context)
{
    struct copier *copier = context;
    struct copy *copy = item;
    struct sw_session *session = g_async_queue_pop(copier->sessions);
    GError *error = NULL;

    for (bool more = copy->fd >= 0 || begin(copy, session, &error); more;)
        more = copy_batch(copy, session, &error);
    g_async_queue_push_front(copier->sessions, session);

    g_mutex_lock(&copier->lock);
    if (!copy->error)
        copy->error = g_steal_pointer(&error);
    bool last = --copy->threads == 0;
    g_mutex_unlock(&copier->lock);
    g_clear_error(&error);
    if (last)
        end(copy);
}

struct copier *
copier_create(const struct copy_plan *plan)
{
    struct copier *copier = g_new0(struct copier, 1);
    g_autofree char *zeros = g_malloc0(SW_SEGMENT_BYTES);

    copier->plan = plan;
    copier->sum_of_hole = sw_sum_of(zeros, SW_SEGMENT_BYTES);
    copier->sessions = g_async_queue_new_full((GDestroyNotify)sw_session_destroy);
    for (unsigned i = 0; i < plan->streams; i++)
        g_async_queue_push(copier->sessions, sw_session_create(plan->origin->rules, false));
    copier->pool = g_thread_pool_new(work, copier, (int)plan->streams, TRUE, NULL);
    return copier;
}

void
copier_add(struct copier *copier, struct item *item)
{
    struct copy *copy = g_new(struct copy, 1);

    *copy = (struct copy){copier,
                          item,
                          .fd = -1,
                          .sparse_fd = -1,
                          .segments = g_array_new(FALSE, TRUE, sizeof(struct segment)),
                          .threads = 1};
    count(copier, &copier->unfinished, 1);
    count(copier, &copier->totals.listed_files, 1);
    g_thread_pool_push(copier->pool, copy, NULL);
}

bool
copier_wait(struct copier *copier, uint64_t timeout_ns, struct copy_totals *totals)
{
    gint64 until = g_get_monotonic_time() + (gint64)(timeout_ns / 1000);
    LOCK_SCOPE(&copier->lock);

    while (copier->unfinished > 0 && g_cond_wait_until(&copier->idle, &copier->lock, until))
        continue;
    *totals = copier->totals;
    return copier->unfinished > 0;
}

bool
copier_destroy(struct copier *copier, GError **error)
{
    g_thread_pool_free(copier->pool, FALSE, TRUE);
    g_async_queue_unref(copier->sessions);

    bool succeeded = !copier->error;
    if (copier->failed > 1)
        g_prefix_error(&copier->error, "%" G_GUINT64_FORMAT " files failed, first ",
                       copier->failed);
    if (!succeeded)
        g_propagate_error(error, copier->error);
    g_free(copier);
    return succeeded;
}
