#include "cli/recovery/copier.h"

#include "lib/common/units.h"
#include "lib/program/process.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#define BATCH_SEGMENTS 16
#define PROGRESS_XATTR "user.spillway.partial"
#define WAIT_US (G_USEC_PER_SEC / 2)

struct copier {
    const struct origin *origin;
    GThreadPool *pool;
    GAsyncQueue *sessions;
    unsigned streams;

    GMutex lock; /* guards the rest, and every copy's progress */
    GCond idle;
    uint64_t unfinished;
    struct copy_totals totals;
    GError *error;
};

/* Each thread that works on a copy holds a reference, and the last one finishes it. */
struct copy {
    struct copier *copier;
    char *below;
    char *destination;
    char *partial;
    mode_t mode;
    struct sw_source source;
    char *identity; /* of the source, as the partial file remembers it */
    int fd;
    struct sw_sum *sums;

    bool *has;        /* for each segment */
    uint64_t next;    /* the first segment that no thread has taken */
    uint64_t durable; /* all segments before this one have been synced */
    bool *synced;     /* for each batch */
    unsigned threads;
    GError *error;
};

static bool
fail_with_errno(GError **error)
{
    return sw_fail(error, "%s", g_strerror(errno));
}

static void
count(struct copier *copier, uint64_t *total, uint64_t amount)
{
    LOCK_SCOPE(&copier->lock);
    *total += amount;
}

static bool
is_current(const struct copy *copy)
{
    char record[SW_RECORD_MAX_BYTES + 1];
    g_auto(sw_source_t) old = {0};
    struct sw_source wanted = copy->source;
    struct stat status;
    bool modified;

    if (lstat(copy->destination, &status) < 0 || (uint64_t)status.st_size != wanted.size ||
        input_read_record(copy->destination, record, &modified) < 0 || modified ||
        !sw_source_parse(record, &old, NULL) || !wanted.mirrors[0].validator[0])
        return false;
    wanted.sums = old.sums;
    g_autofree char *text = sw_source_format(&wanted, NULL);
    g_autoptr(json_t) answer = input_ask(copy->destination, "show", NULL);
    return g_strcmp0(text, record) == 0 && !json_is_true(json_object_get(answer, "damaged"));
}

/* Gluster hashes .NAME.SUFFIX to the same brick as NAME, so the final rename moves no data. */
static char *
partial_name(const char *destination)
{
    g_autofree char *directory = g_path_get_dirname(destination);
    g_autofree char *name = g_path_get_basename(destination);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);

    return g_strdup_printf("%s/.%s.spillway", directory, strlen(name) > 200 ? hash : name);
}

static uint64_t
segments_kept(struct copy *copy)
{
    char text[128] = "";
    uint64_t kept = 0;

    if (copy->source.mirrors[0].validator[0] &&
        fgetxattr(copy->fd, PROGRESS_XATTR, text, sizeof(text) - 1) > 0 &&
        g_str_has_prefix(text, copy->identity) &&
        sw_parse_field(text + strlen(copy->identity), sw_segment_count(copy->source.size), &kept) &&
        input_sum_segments(copy->fd, copy->source.size, kept, copy->sums, NULL))
        return kept;
    return 0;
}

/*
 * Opens and locks the partial file. It may be written only if it has no other name: another
 * stage-in may just have renamed it to the destination, or a backup may have linked to it.
 */
static bool
lock_partial(struct copy *copy, struct stat *status, GError **error)
{
    for (int attempt = 0; attempt < 2; attempt++) {
        SW_AUTO_FD fd = open(copy->partial, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
                             copy->mode | S_IRUSR | S_IWUSR);
        struct statx named;

        if (fd < 0 || fstat(fd, status) < 0)
            return fail_with_errno(error);
        if (status->st_uid != geteuid() || flock(fd, LOCK_EX | LOCK_NB) < 0)
            break;
        if (statx(AT_FDCWD, copy->partial, AT_SYMLINK_NOFOLLOW | AT_STATX_FORCE_SYNC,
                  STATX_INO | STATX_NLINK, &named) < 0 ||
            named.stx_ino != status->st_ino)
            continue;
        if (named.stx_nlink == 1) {
            copy->fd = sw_steal(&fd);
            return true;
        }
        if (unlink(copy->partial) < 0)
            return fail_with_errno(error);
    }
    return sw_fail(error, "someone else is staging it in");
}

/* Once the destination is current, the partial file of an interrupted copy is of no use. */
static void
remove_stale_partial(struct copy *copy)
{
    struct stat status;

    if (lstat(copy->partial, &status) == 0 && lock_partial(copy, &status, NULL))
        (void)unlink(copy->partial);
    sw_close(&copy->fd);
}

static bool
can_be_resumed(const struct copy *copy)
{
    return copy->durable > 0 && copy->source.mirrors[0].validator[0] &&
           fgetxattr(copy->fd, PROGRESS_XATTR, NULL, 0) > 0;
}

static bool
open_partial(struct copy *copy, GError **error)
{
    const struct sw_mirror *mirror = &copy->source.mirrors[0];
    uint64_t segments = sw_segment_count(copy->source.size);
    g_autofree char *source = g_strdup_printf("%s %s %" G_GUINT64_FORMAT, mirror->uri,
                                              mirror->validator, copy->source.size);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, source, -1);
    struct stat status = {0};

    copy->identity = g_strconcat("1 ", hash, NULL);
    copy->sums = g_new(struct sw_sum, segments + 1);
    copy->has = g_new0(bool, segments + 1);
    copy->synced = g_new0(bool, segments / BATCH_SEGMENTS + 2);
    if (!lock_partial(copy, &status, error))
        return false;
    /* The source may have been made private since an earlier attempt. */
    mode_t allowed = status.st_mode & (copy->mode | S_IRUSR | S_IWUSR);
    if (allowed != (status.st_mode & ALLPERMS) && fchmod(copy->fd, allowed) < 0)
        return fail_with_errno(error);

    copy->next = copy->durable = status.st_size > 0 ? segments_kept(copy) : 0;
    memset(copy->has, true, copy->next);
    count(copy->copier, &copy->copier->totals.present_bytes,
          sw_min(copy->next * SW_SEGMENT_BYTES, copy->source.size));
    if (copy->next > 0 || status.st_size == 0)
        return true;
    (void)fremovexattr(copy->fd, PROGRESS_XATTR);
    return ftruncate(copy->fd, 0) == 0 || fail_with_errno(error);
}

static bool
write_segment(uint64_t segment, const void *bytes, size_t length, void *context, GError **error)
{
    struct copy *copy = context;
    struct sw_sum sum = sw_sum_of(bytes, length);
    int rc = sw_write_all(copy->fd, bytes, length, segment * SW_SEGMENT_BYTES);

    LOCK_SCOPE(&copy->copier->lock);
    copy->sums[segment] = sum;
    copy->copier->totals.copied_bytes += copy->has[segment] ? 0 : length;
    copy->has[segment] = true;
    return rc == 0 || sw_source_fail(error, SW_SOURCE_STOPPED, "%s", g_strerror(-rc));
}

static bool
note_durable(struct copy *copy, uint64_t first, GError **error)
{
    uint64_t segments = sw_segment_count(copy->source.size);

    if (fdatasync(copy->fd) < 0)
        return fail_with_errno(error);
    g_mutex_lock(&copy->copier->lock);
    copy->synced[first / BATCH_SEGMENTS] = true;
    while (copy->durable < segments && copy->synced[copy->durable / BATCH_SEGMENTS])
        copy->durable = sw_min(sw_round_up(copy->durable + 1, BATCH_SEGMENTS), segments);
    g_autofree char *text = g_strdup_printf("%s %" G_GUINT64_FORMAT, copy->identity, copy->durable);
    g_mutex_unlock(&copy->copier->lock);
    if (segments > BATCH_SEGMENTS)
        (void)fsetxattr(copy->fd, PROGRESS_XATTR, text, strlen(text), 0);
    return true;
}

/* Copies the next batch of segments. Returns false when none is left, or on failure. */
static bool
copy_batch(struct copy *copy, struct sw_session *session, GError **error)
{
    uint64_t segments = sw_segment_count(copy->source.size);
    struct sw_read_request range = {&copy->source, 0, 0, BATCH_SEGMENTS, write_segment, copy};

    g_mutex_lock(&copy->copier->lock);
    /* A server that ignores ranges has sent them all at the first request. */
    while (copy->next < segments && copy->has[copy->next])
        copy->next++;
    range.first = copy->error ? segments : copy->next;
    copy->next = range.first + BATCH_SEGMENTS;
    g_mutex_unlock(&copy->copier->lock);
    return range.first < segments && origin_read(copy->copier->origin, session, &range, error) &&
           note_durable(copy, range.first, error);
}

static bool
begin(struct copy *copy, struct sw_session *session, GError **error)
{
    struct copier *copier = copy->copier;

    if (!origin_stat(copier->origin, session, copy->below, &copy->source, error))
        return false;
    g_autofree char *fits = sw_source_format(&copy->source, error);
    count(copier, &copier->totals.bytes, copy->source.size);
    copy->partial = partial_name(copy->destination);
    if (fits && is_current(copy)) {
        remove_stale_partial(copy);
        count(copier, &copier->totals.present_bytes, copy->source.size);
        return false;
    }
    if (!fits || !open_partial(copy, error) || !copy_batch(copy, session, error))
        return false;

    LOCK_SCOPE(&copier->lock);
    for (uint64_t at = copy->next + BATCH_SEGMENTS;
         at < sw_segment_count(copy->source.size) && copy->threads < copier->streams;
         at += BATCH_SEGMENTS) {
        copy->threads++;
        g_thread_pool_push(copier->pool, copy, NULL);
    }
    return true;
}

static bool
finish(struct copy *copy, GError **error)
{
    struct stat status;

    copy->source.sums = sw_sum_of_file(copy->sums, copy->source.size);
    if (sw_segment_count(copy->source.size) > BATCH_SEGMENTS)
        (void)fremovexattr(copy->fd, PROGRESS_XATTR);
    if (fsync(copy->fd) < 0 || fstat(copy->fd, &status) < 0 ||
        ((~copy->mode & (S_IRUSR | S_IWUSR)) &&
         fchmod(copy->fd, status.st_mode & copy->mode) < 0) ||
        rename(copy->partial, copy->destination) < 0 || close(sw_steal(&copy->fd)) < 0)
        return fail_with_errno(error);
    return input_write_record(copy->destination, &copy->source, error);
}

static void
end(struct copy *copy)
{
    struct copier *copier = copy->copier;
    g_autofree char *shown = sw_printable(copy->destination);

    if (!copy->error && copy->fd >= 0)
        finish(copy, &copy->error);
    if (copy->error && copy->fd >= 0 && !can_be_resumed(copy) &&
        flock(copy->fd, LOCK_EX | LOCK_NB) == 0)
        (void)unlink(copy->partial);

    g_mutex_lock(&copier->lock);
    copier->totals.files += !copy->error;
    if (copy->error && !copier->error)
        sw_fail(&copier->error, "%s: %s", shown, copy->error->message);
    copier->unfinished--;
    g_cond_signal(&copier->idle);
    g_mutex_unlock(&copier->lock);

    sw_close(&copy->fd);
    sw_source_clear(&copy->source);
    g_clear_error(&copy->error);
    g_free(copy->below);
    g_free(copy->destination);
    g_free(copy->partial);
    g_free(copy->identity);
    g_free(copy->sums);
    g_free(copy->has);
    g_free(copy->synced);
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
copier_create(const struct origin *origin, unsigned streams)
{
    struct copier *copier = g_new0(struct copier, 1);

    copier->origin = origin;
    copier->streams = streams;
    copier->sessions = g_async_queue_new_full((GDestroyNotify)sw_session_destroy);
    for (unsigned i = 0; i < streams; i++)
        g_async_queue_push(copier->sessions, sw_session_create(origin->rules, false));
    copier->pool = g_thread_pool_new(work, copier, (int)streams, TRUE, NULL);
    return copier;
}

void
copier_add(struct copier *copier, const char *below, const char *destination, mode_t mode)
{
    struct copy *copy = g_new(struct copy, 1);

    *copy = (struct copy){copier,       g_strdup(below), g_strdup(destination),
                          .mode = mode, .fd = -1,        .threads = 1};
    count(copier, &copier->unfinished, 1);
    g_thread_pool_push(copier->pool, copy, NULL);
}

bool
copier_wait(struct copier *copier, struct copy_totals *totals)
{
    gint64 until = g_get_monotonic_time() + WAIT_US;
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
    if (!succeeded)
        g_propagate_error(error, copier->error);
    g_free(copier);
    return succeeded;
}
