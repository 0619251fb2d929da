#include "xlators/buffer/tier/clones.h"

#include "lib/buffer/pfs/attributes.h"
#include "lib/resilience/chunk_map.h"
#include "xlators/buffer/tier/space.h"
#include "xlators/buffer/tier/state.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/xattr.h>

#define JOB_SLOTS 1024

struct watch {
    struct list_head link;
    const void *owner;
    uint64_t job;
    uint64_t time_ns;
    bool snapshots;
    struct sw_point_status status;
};

/* One without data stands for a revision that is lost, until its successor is complete. */
struct tier_snapshot {
    struct list_head link;
    struct tier_loss loss; /* has a reference to the file. No file, for a directory or a link */
    struct sw_gfid gfid;
    struct sw_record record;
    uint64_t serial;     /* the file's, when this was taken */
    uint64_t claimed_id; /* 0 unless a worker has it */
    bool has_data;
    bool is_committed;
};

struct tier_snapshots {
    pthread_mutex_t lock; /* taken before a file's */
    struct list_head watches;
    struct list_head all;
    uint64_t last_loss_ns[JOB_SLOTS]; /* for a watch that begins after its time */
    uint64_t jobs[SW_POLL_JOBS];
    uint32_t job_count;
};

static int
remove_leftover(int directory_fd, const char *name, void *unused)
{
    if (unlinkat(directory_fd, name, 0) < 0)
        (void)unlinkat(directory_fd, name, AT_REMOVEDIR);
    return 0;
}

int
tier_snapshots_start(struct tier *tier)
{
    struct tier_snapshots *snapshots = calloc(1, sizeof(*snapshots));
    if (!snapshots)
        return -ENOMEM;

    tier->snapshots = snapshots;
    pthread_mutex_init(&snapshots->lock, NULL);
    INIT_LIST_HEAD(&snapshots->watches);
    INIT_LIST_HEAD(&snapshots->all);
    for (size_t i = 0; i < JOB_SLOTS; i++)
        snapshots->last_loss_ns[i] = sw_unix_ns();
    SW_AUTO_FD fd = sw_brick_open_directory(tier->self.brick, SW_BRICK_SNAPSHOTS);
    return fd < 0 ? fd : sw_each_name(fd, ".", remove_leftover, NULL);
}

static struct sw_handle
path_of(const struct tier *tier, const struct tier_snapshot *snapshot)
{
    return sw_brick_snapshot(tier->self.brick, snapshot->gfid, snapshot->loss.since_ns);
}

static void
remove_data(const struct tier *tier, struct tier_snapshot *snapshot)
{
    if (snapshot->has_data)
        (void)remove(path_of(tier, snapshot).path);
    snapshot->has_data = false;
}

static void
destroy(const struct tier *tier, struct tier_snapshot *snapshot)
{
    remove_data(tier, snapshot);
    list_del(&snapshot->link);
    sw_file_put(snapshot->loss.file);
    free(snapshot);
}

void
tier_snapshots_stop(struct tier *tier)
{
    struct tier_snapshot *snapshot;
    struct tier_snapshot *next;

    if (!tier->snapshots)
        return;
    list_for_each_entry_safe (snapshot, next, &tier->snapshots->all, link)
        destroy(tier, snapshot);
    free(tier->snapshots);
}

static struct watch *
__watch_of(const struct tier_snapshots *snapshots, uint64_t job)
{
    struct watch *watch;

    list_for_each_entry (watch, &snapshots->watches, link) {
        if (watch->job == job)
            return watch;
    }
    return NULL;
}

/* The watch of the point that has this revision, if there is one. */
static struct watch *
__point_of(const struct tier_snapshots *snapshots, const struct tier_loss *loss)
{
    struct watch *watch = __watch_of(snapshots, loss->job);

    return watch && loss->since_ns <= watch->time_ns && watch->time_ns < loss->until_ns ? watch
                                                                                        : NULL;
}

static bool
__is_needed(const struct tier_snapshots *snapshots, const struct tier_loss *loss)
{
    const struct watch *watch = __point_of(snapshots, loss);

    return loss->is_due || (watch && watch->snapshots);
}

static void
__count_loss(struct tier_snapshots *snapshots, const struct tier_loss *loss)
{
    struct watch *watch = __point_of(snapshots, loss);
    uint64_t *last_ns = &snapshots->last_loss_ns[loss->job % JOB_SLOTS];

    *last_ns = sw_max(*last_ns, loss->until_ns);
    if (watch && watch->status.error == 0)
        watch->status.error = -ESTALE;
}

/* Frees the data that no point needs, and forgets what has been accounted for. */
static void
__prune(struct tier *tier)
{
    struct tier_snapshots *snapshots = tier->snapshots;
    struct tier_snapshot *snapshot;
    struct tier_snapshot *next;

    list_for_each_entry_safe (snapshot, next, &snapshots->all, link) {
        if (snapshot->is_committed || !__is_needed(snapshots, &snapshot->loss))
            remove_data(tier, snapshot);
        if (snapshot->has_data || snapshot->claimed_id != 0 ||
            (!snapshot->is_committed && snapshot->loss.until_ns == TIER_NO_SUCCESSOR_YET))
            continue;
        if (!snapshot->is_committed && snapshot->loss.file)
            __count_loss(snapshots, &snapshot->loss);
        destroy(tier, snapshot);
    }
}

static void
prune_and_unlock(struct tier *tier)
{
    __prune(tier);
    pthread_mutex_unlock(&tier->snapshots->lock);
}

static struct sw_point_status
__status_of(const struct tier_snapshots *snapshots, const struct watch *watch)
{
    struct sw_point_status status = watch->status;
    const struct tier_snapshot *snapshot;

    list_for_each_entry (snapshot, &snapshots->all, link) {
        if (!snapshot->loss.file || snapshot->is_committed ||
            __point_of(snapshots, &snapshot->loss) != watch)
            continue;
        status.snapshots += snapshot->has_data;
        if (!snapshot->has_data && status.error == 0) {
            status.error = snapshot->loss.until_ns == TIER_NO_SUCCESSOR_YET ? -ETXTBSY : -ESTALE;
            status.culprit = snapshot->gfid;
        }
    }
    return status;
}

int
tier_snapshots_watch(struct tier *tier, const void *owner, const struct sw_request *request,
                     struct sw_point_status *status)
{
    struct tier_snapshots *snapshots = tier->snapshots;
    uint64_t now_ns = sw_unix_ns();

    pthread_mutex_lock(&snapshots->lock);
    struct watch *watch = __watch_of(snapshots, request->job);
    if (!watch && (watch = calloc(1, sizeof(*watch))))
        list_add(&watch->link, &snapshots->watches);
    if (!watch) {
        pthread_mutex_unlock(&snapshots->lock);
        return -ENOMEM;
    }
    if (watch->time_ns != request->time_ns) {
        uint64_t *last_ns = &snapshots->last_loss_ns[request->job % JOB_SLOTS];

        *last_ns = sw_min(*last_ns, now_ns); /* the clock may have been set back */
        watch->status = (struct sw_point_status){*last_ns > request->time_ns ? -ESTALE : 0};
    }
    watch->owner = owner;
    watch->job = request->job;
    watch->time_ns = request->time_ns;
    watch->snapshots = request->snapshots;
    __prune(tier);
    *status = __status_of(snapshots, watch);
    if (request->time_ns == 0) {
        list_del(&watch->link);
        free(watch);
    }
    prune_and_unlock(tier);
    return 0;
}

void
tier_snapshots_unwatch_all(struct tier *tier, const void *owner)
{
    struct watch *watch;
    struct watch *next;

    pthread_mutex_lock(&tier->snapshots->lock);
    list_for_each_entry_safe (watch, next, &tier->snapshots->watches, link) {
        if (watch->owner == owner) {
            list_del(&watch->link);
            free(watch);
        }
    }
    prune_and_unlock(tier);
}

bool
tier_snapshots_are_wanted(struct tier *tier, uint64_t job)
{
    pthread_mutex_lock(&tier->snapshots->lock);
    const struct watch *watch = __watch_of(tier->snapshots, job);
    bool wanted = watch && watch->snapshots && watch->time_ns != SW_POINT_TO_COME;
    pthread_mutex_unlock(&tier->snapshots->lock);
    return wanted;
}

bool
tier_snapshots_need(struct tier *tier, const struct tier_loss *loss)
{
    pthread_mutex_lock(&tier->snapshots->lock);
    bool is_needed = __is_needed(tier->snapshots, loss);
    pthread_mutex_unlock(&tier->snapshots->lock);
    return is_needed;
}

/* The shards of erasure-coded chunks go with the file, so such a file cannot be cloned. */
static int
clone_file(const struct tier *tier, struct tier_snapshot *snapshot)
{
    struct sw_handle path = path_of(tier, snapshot);
    struct timespec times[2];
    struct stat status;
    SW_AUTO_FD source_fd = tier_file_open(snapshot->loss.file);
    int rc = source_fd < 0 ? source_fd : sw_check(fstat(source_fd, &status));
    if (rc < 0)
        return rc;

    SW_AUTO_FD fd = sw_check(open(path.path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR));
    if (fd < 0)
        return fd;
    sw_brick_times_fd(source_fd, &status, times);
    snapshot->loss.size = sw_min(snapshot->loss.size, (uint64_t)status.st_size);
    rc = sw_check(ioctl(fd, FICLONE, source_fd));
    if (rc == 0 &&
        (snapshot->loss.file->was_vacated || fgetxattr(source_fd, SW_MARK_XATTR, NULL, 0) >= 0))
        rc = -EOPNOTSUPP;
    rc = rc < 0 ? rc : sw_check(ftruncate(fd, (off_t)snapshot->loss.size));
    rc = rc < 0 ? rc : sw_attributes_copy(source_fd, fd);
    rc = rc < 0 ? rc : sw_check(futimens(fd, times));
    if (rc < 0)
        (void)unlink(path.path);
    return rc;
}

static void
__note_job(struct tier_snapshots *snapshots, uint64_t job)
{
    for (uint32_t i = 0; i < snapshots->job_count; i++) {
        if (snapshots->jobs[i] == job)
            return;
    }
    if (snapshots->job_count < SW_POLL_JOBS)
        snapshots->jobs[snapshots->job_count++] = job;
}

void
tier_snapshots_note_loss(const struct tier_loss *loss)
{
    struct tier *tier = loss->file->tier;
    struct tier_snapshots *snapshots = tier->snapshots;
    struct tier_snapshot *snapshot = calloc(1, sizeof(*snapshot));

    pthread_mutex_lock(&snapshots->lock);
    __note_job(snapshots, loss->job);
    if (!snapshot) {
        __count_loss(snapshots, loss);
        pthread_mutex_unlock(&snapshots->lock);
        return;
    }
    *snapshot = (struct tier_snapshot){.loss = *loss, .gfid = loss->file->base.gfid};
    snapshot->serial = loss->file->revision.serial;
    sw_file_ref(loss->file);
    /* With the lock, so that no point is found whole while a revision of it is in neither place. */
    if (loss->may_snapshot && __is_needed(snapshots, loss)) {
        snapshot->has_data = clone_file(tier, snapshot) == 0;
        snapshot->record = tier_file_record(loss->file);
    }
    list_add_tail(&snapshot->link, &snapshots->all);
    prune_and_unlock(tier);
}

void
tier_snapshots_note_successor(struct tier_file *file, uint64_t time_ns)
{
    struct tier_snapshot *snapshot;

    pthread_mutex_lock(&file->tier->snapshots->lock);
    list_for_each_entry (snapshot, &file->tier->snapshots->all, link) {
        if (snapshot->loss.file == file && snapshot->loss.until_ns == TIER_NO_SUCCESSOR_YET)
            snapshot->loss.until_ns = time_ns;
    }
    prune_and_unlock(file->tier);
}

static int
clone_object(const char *source, const char *target)
{
    char text[PATH_MAX];
    struct sw_gfid own;
    struct stat status;

    if (sw_brick_gfid(source, &own) == 0) { /* a directory's handle has none of its own */
        int rc = sw_read_link(AT_FDCWD, source, text, sizeof(text));

        rc = rc < 0 ? rc : sw_check(lstat(source, &status));
        rc = rc < 0 ? rc : sw_check(symlink(text, target));
        return rc < 0 ? rc : sw_check(lchown(target, status.st_uid, status.st_gid));
    }
    SW_AUTO_FD source_fd = sw_check(open(source, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    int rc = source_fd < 0 ? source_fd : sw_check(mkdir(target, S_IRWXU));
    SW_AUTO_FD fd = rc < 0 ? rc : sw_check(open(target, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    return fd < 0 ? fd : sw_attributes_copy(source_fd, fd);
}

void
tier_snapshots_keep_object(struct tier *tier, uint64_t job, struct sw_gfid gfid)
{
    struct tier_loss loss = {.job = job, .until_ns = sw_unix_ns()};
    struct tier_snapshot *snapshot;

    pthread_mutex_lock(&tier->snapshots->lock);
    if (__is_needed(tier->snapshots, &loss) && (snapshot = calloc(1, sizeof(*snapshot)))) {
        *snapshot = (struct tier_snapshot){.loss = loss, .gfid = gfid, .has_data = true};
        (void)clone_object(sw_brick_handle(tier->self.brick, gfid).path,
                           path_of(tier, snapshot).path);
        list_add_tail(&snapshot->link, &tier->snapshots->all);
    } else {
        __count_loss(tier->snapshots, &loss);
    }
    pthread_mutex_unlock(&tier->snapshots->lock);
}

/* A worker that had the file before this was taken may still write to the copy that it spilled to.
 */
static bool
is_contested(const struct tier_snapshot *snapshot)
{
    struct tier_file *file = snapshot->loss.file;

    pthread_mutex_lock(&file->base.lock);
    bool contested =
        snapshot->record.spill_id != 0 && file->claimed && file->claimed_serial < snapshot->serial;
    pthread_mutex_unlock(&file->base.lock);
    return contested;
}

static bool
__is_due(const struct tier_snapshots *snapshots, const struct tier_snapshot *snapshot)
{
    const struct watch *watch = __point_of(snapshots, &snapshot->loss);

    return snapshot->loss.file && snapshot->has_data && snapshot->claimed_id == 0 &&
           (snapshot->loss.is_due || (watch && watch->time_ns < sw_unix_ns())) &&
           !is_contested(snapshot);
}

void
tier_snapshots_collect(struct tier *tier, struct sw_poll *poll)
{
    struct tier_snapshots *snapshots = tier->snapshots;
    const struct tier_snapshot *snapshot;

    pthread_mutex_lock(&snapshots->lock);
    memcpy(poll->jobs, snapshots->jobs, sizeof(poll->jobs));
    poll->job_count = snapshots->job_count;
    snapshots->job_count = 0;
    list_for_each_entry (snapshot, &snapshots->all, link)
        poll->stats.due_snapshots += __is_due(snapshots, snapshot);
    pthread_mutex_unlock(&snapshots->lock);
}

bool
tier_snapshots_use(struct tier *tier, struct sw_gfid gfid, uint64_t copy_id)
{
    const struct tier_snapshot *snapshot;
    bool used = false;

    pthread_mutex_lock(&tier->snapshots->lock);
    list_for_each_entry (snapshot, &tier->snapshots->all, link) {
        used = used || (sw_gfid_equal(snapshot->gfid, gfid) && copy_id != 0 &&
                        (copy_id == snapshot->claimed_id || copy_id == snapshot->record.spill_id) &&
                        (snapshot->has_data || snapshot->claimed_id != 0));
    }
    pthread_mutex_unlock(&tier->snapshots->lock);
    return used;
}

struct tier_snapshot *
tier_snapshot_claim(struct tier *tier, const struct sw_request *request, struct sw_file_info *info)
{
    bool any = sw_gfid_equal(request->gfid, sw_root_gfid);
    struct tier_snapshot *found = NULL;
    struct tier_snapshot *snapshot;

    pthread_mutex_lock(&tier->snapshots->lock);
    list_for_each_entry (snapshot, &tier->snapshots->all, link) {
        if (!(any || sw_gfid_equal(request->gfid, snapshot->gfid)) ||
            !__is_due(tier->snapshots, snapshot))
            continue;
        snapshot->claimed_id = request->copy_id;
        *info = (struct sw_file_info){snapshot->gfid,
                                      SW_KIND_FILE,
                                      .record = snapshot->record,
                                      .sums_trusted = snapshot->record.session == tier->session,
                                      .revision.complete_ns = snapshot->loss.since_ns,
                                      .size = snapshot->loss.size};
        found = snapshot;
        break;
    }
    pthread_mutex_unlock(&tier->snapshots->lock);
    return found;
}

int
tier_snapshot_check(struct tier *tier, const struct tier_snapshot *snapshot)
{
    pthread_mutex_lock(&tier->snapshots->lock);
    bool has_data = snapshot->has_data;
    pthread_mutex_unlock(&tier->snapshots->lock);
    return has_data ? 0 : -ECANCELED;
}

int
tier_snapshot_commit(struct tier *tier, struct tier_snapshot *snapshot, uint64_t copy_id)
{
    const struct tier_loss *loss = &snapshot->loss;
    int rc = tier_snapshot_check(tier, snapshot);

    rc = rc < 0 ? rc : sw_file_lock(&loss->file->base);
    if (rc < 0)
        return rc;
    rc = tier_state_commit_earlier(loss->file, copy_id, loss->job, loss->since_ns);
    sw_file_unlock(&loss->file->base);

    pthread_mutex_lock(&tier->snapshots->lock);
    struct watch *watch = __point_of(tier->snapshots, loss);
    snapshot->is_committed = rc == 0;
    if (watch)
        watch->status.took_snapshots = true;
    prune_and_unlock(tier);
    tier_space_freed(tier);
    return rc;
}

void
tier_snapshot_unclaim(struct tier *tier, struct tier_snapshot *snapshot, int error)
{
    pthread_mutex_lock(&tier->snapshots->lock);
    struct watch *watch = __point_of(tier->snapshots, &snapshot->loss);
    if (watch && snapshot->has_data && error < 0) {
        watch->status.error = error;
        watch->status.culprit = snapshot->gfid;
    }
    snapshot->claimed_id = 0;
    remove_data(tier, snapshot);
    prune_and_unlock(tier);
}
