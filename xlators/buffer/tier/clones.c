#include "xlators/buffer/tier/clones.h"

#include "lib/buffer/pfs/attributes.h"
#include "lib/resilience/chunk_map.h"
#include "xlators/buffer/tier/commit.h"
#include "xlators/buffer/tier/space.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/xattr.h>

#define JOB_SLOTS 1024

/* A consistency point that spillwayd watches. A job has at most one. */
struct point {
    struct list_head link;
    const void *owner;
    uint64_t job;
    uint64_t time_ns;
    bool clones;
    struct sw_point_status status;
};

/* A clone without data records a lost revision, until the file's next revision is complete. */
struct tier_clone {
    struct list_head link;
    struct tier_loss loss; /* has a reference to the file. No file, for a directory or a link */
    struct sw_gfid gfid;
    struct sw_record record;
    uint64_t serial;     /* the file's, when this was taken */
    uint64_t claimed_id; /* 0 unless a mover has it */
    bool has_data;
    bool is_committed;
};

struct tier_clones {
    pthread_mutex_t lock;
    struct list_head points;
    struct list_head all;
    uint64_t
        last_loss_ns[JOB_SLOTS]; /* by hash of the job: for a point whose time is already past */
    uint64_t jobs[SW_POLL_JOBS]; /* that have lost a revision since the last poll */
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
tier_clones_start(struct tier *tier)
{
    struct tier_clones *clones = sw_allocate(tier->xlator, sw_mt_state, sizeof(*clones));
    if (!clones)
        return -ENOMEM;

    tier->clones = clones;
    pthread_mutex_init(&clones->lock, NULL);
    INIT_LIST_HEAD(&clones->points);
    INIT_LIST_HEAD(&clones->all);
    for (size_t i = 0; i < JOB_SLOTS; i++)
        clones->last_loss_ns[i] = sw_unix_ns();
    SW_AUTO_FD fd = sw_brick_open_directory(tier->self.brick, SW_BRICK_CLONES);
    return fd < 0 ? fd : sw_each_name(fd, ".", remove_leftover, NULL);
}

static struct sw_handle
path_of(const struct tier *tier, const struct tier_clone *clone)
{
    return sw_brick_clone(tier->self.brick, clone->gfid, clone->loss.since_ns);
}

static void
remove_data(const struct tier *tier, struct tier_clone *clone)
{
    if (clone->has_data)
        (void)remove(path_of(tier, clone).path);
    clone->has_data = false;
}

static void
destroy(const struct tier *tier, struct tier_clone *clone)
{
    remove_data(tier, clone);
    list_del(&clone->link);
    sw_file_put(clone->loss.file);
    GF_FREE(clone);
}

void
tier_clones_stop(struct tier *tier)
{
    struct tier_clone *clone;
    struct tier_clone *next;

    if (!tier->clones)
        return;
    list_for_each_entry_safe (clone, next, &tier->clones->all, link)
        destroy(tier, clone);
    GF_FREE(tier->clones);
}

static struct point *
__point_of_job(const struct tier_clones *clones, uint64_t job)
{
    struct point *point;

    list_for_each_entry (point, &clones->points, link) {
        if (point->job == job)
            return point;
    }
    return NULL;
}

/* The point that includes this revision, if there is one. */
static struct point *
__point_of(const struct tier_clones *clones, const struct tier_loss *loss)
{
    struct point *point = __point_of_job(clones, loss->job);

    return point && loss->since_ns <= point->time_ns && point->time_ns < loss->until_ns ? point
                                                                                        : NULL;
}

static bool
__is_needed(const struct tier_clones *clones, const struct tier_loss *loss)
{
    const struct point *point = __point_of(clones, loss);

    return loss->is_due || (point && point->clones);
}

static void
__count_loss(struct tier_clones *clones, const struct tier_loss *loss)
{
    struct point *point = __point_of(clones, loss);
    uint64_t *last_ns = &clones->last_loss_ns[loss->job % JOB_SLOTS];

    *last_ns = sw_max(*last_ns, loss->until_ns);
    if (point && point->status.error == 0)
        point->status.error = -ESTALE;
}

/* Frees the data that no point needs, and drops clones that are committed or counted as lost. */
static void
__prune(struct tier *tier)
{
    struct tier_clones *clones = tier->clones;
    struct tier_clone *clone;
    struct tier_clone *next;

    list_for_each_entry_safe (clone, next, &clones->all, link) {
        if (clone->is_committed || !__is_needed(clones, &clone->loss))
            remove_data(tier, clone);
        if (clone->has_data || clone->claimed_id != 0 ||
            (!clone->is_committed && clone->loss.until_ns == TIER_NO_SUCCESSOR_YET))
            continue;
        if (!clone->is_committed && clone->loss.file)
            __count_loss(clones, &clone->loss);
        destroy(tier, clone);
    }
}

static struct sw_point_status
__status_of(const struct tier_clones *clones, const struct point *point)
{
    struct sw_point_status status = point->status;
    const struct tier_clone *clone;

    list_for_each_entry (clone, &clones->all, link) {
        if (!clone->loss.file || clone->is_committed || __point_of(clones, &clone->loss) != point)
            continue;
        status.pending_clones += clone->has_data;
        if (!clone->has_data && status.error == 0) {
            status.error = clone->loss.until_ns == TIER_NO_SUCCESSOR_YET ? -ETXTBSY : -ESTALE;
            status.culprit = clone->gfid;
        }
    }
    return status;
}

int
tier_clones_watch_point(struct tier *tier, const void *owner, const struct sw_request *request,
                        struct sw_point_status *status)
{
    struct tier_clones *clones = tier->clones;
    uint64_t now_ns = sw_unix_ns();

    SW_LOCK_SCOPE(&clones->lock);
    struct point *point = __point_of_job(clones, request->job);
    if (!point && (point = sw_allocate(tier->xlator, sw_mt_call, sizeof(*point))))
        list_add(&point->link, &clones->points);
    if (!point)
        return -ENOMEM;
    if (point->time_ns != request->time_ns) {
        uint64_t *last_ns = &clones->last_loss_ns[request->job % JOB_SLOTS];

        *last_ns = sw_min(*last_ns, now_ns); /* the clock may have been set back */
        point->status = (struct sw_point_status){*last_ns > request->time_ns ? -ESTALE : 0};
    }
    point->owner = owner;
    point->job = request->job;
    point->time_ns = request->time_ns;
    point->clones = request->may_clone;
    __prune(tier);
    *status = __status_of(clones, point);
    if (request->time_ns == 0) {
        list_del(&point->link);
        GF_FREE(point);
    }
    __prune(tier);
    return 0;
}

void
tier_clones_unwatch_points(struct tier *tier, const void *owner)
{
    struct point *point;
    struct point *next;

    SW_LOCK_SCOPE(&tier->clones->lock);
    list_for_each_entry_safe (point, next, &tier->clones->points, link) {
        if (point->owner == owner) {
            list_del(&point->link);
            GF_FREE(point);
        }
    }
    __prune(tier);
}

bool
tier_clones_are_wanted(struct tier *tier, uint64_t job)
{
    SW_LOCK_SCOPE(&tier->clones->lock);
    const struct point *point = __point_of_job(tier->clones, job);
    return point && point->clones && point->time_ns != SW_POINT_TO_COME;
}

bool
tier_clones_need(struct tier *tier, const struct tier_loss *loss)
{
    SW_LOCK_SCOPE(&tier->clones->lock);
    return __is_needed(tier->clones, loss);
}

/* The shards of erasure-coded chunks go with the file, so such a file cannot be cloned. */
static int
clone_file(const struct tier *tier, struct tier_clone *clone)
{
    struct sw_handle path = path_of(tier, clone);
    struct timespec times[2];
    struct stat status;
    SW_AUTO_FD source_fd = tier_file_open(clone->loss.file);
    int rc = source_fd < 0 ? source_fd : sw_check(fstat(source_fd, &status));
    if (rc < 0)
        return rc;

    SW_AUTO_FD fd = sw_check(open(path.path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR));
    if (fd < 0)
        return fd;
    sw_brick_times_fd(source_fd, &status, times);
    clone->loss.size = sw_min(clone->loss.size, (uint64_t)status.st_size);
    rc = sw_check(ioctl(fd, FICLONE, source_fd));
    if (rc == 0 && (clone->loss.file->had_coded_chunks ||
                    fgetxattr(source_fd, SW_MAP_HEADER_XATTR, NULL, 0) >= 0))
        rc = -EOPNOTSUPP;
    rc = rc < 0 ? rc : sw_check(ftruncate(fd, (off_t)clone->loss.size));
    rc = rc < 0 ? rc : sw_attributes_copy(source_fd, fd);
    rc = rc < 0 ? rc : sw_check(futimens(fd, times));
    if (rc < 0)
        (void)unlink(path.path);
    return rc;
}

static void
__note_job(struct tier_clones *clones, uint64_t job)
{
    for (uint32_t i = 0; i < clones->job_count; i++) {
        if (clones->jobs[i] == job)
            return;
    }
    if (clones->job_count < SW_POLL_JOBS)
        clones->jobs[clones->job_count++] = job;
}

void
tier_clones_note_loss(const struct tier_loss *loss)
{
    struct tier *tier = loss->file->tier;
    struct tier_clones *clones = tier->clones;
    struct tier_clone *clone = sw_allocate(tier->xlator, sw_mt_call, sizeof(*clone));

    SW_LOCK_SCOPE(&clones->lock);
    __note_job(clones, loss->job);
    if (!clone) {
        __count_loss(clones, loss);
        return;
    }
    *clone = (struct tier_clone){.loss = *loss, .gfid = loss->file->base.gfid};
    clone->serial = loss->file->revision.serial;
    sw_file_ref(loss->file);
    /* With the mutex, so that no point is reported intact while its revision is being cloned. */
    if (loss->may_clone && __is_needed(clones, loss)) {
        clone->has_data = clone_file(tier, clone) == 0;
        clone->record = tier_file_record(loss->file);
    }
    list_add_tail(&clone->link, &clones->all);
    __prune(tier);
}

void
tier_clones_note_successor(struct tier_file *file, uint64_t time_ns)
{
    struct tier_clone *clone;

    SW_LOCK_SCOPE(&file->tier->clones->lock);
    list_for_each_entry (clone, &file->tier->clones->all, link) {
        if (clone->loss.file == file && clone->loss.until_ns == TIER_NO_SUCCESSOR_YET)
            clone->loss.until_ns = time_ns;
    }
    __prune(file->tier);
}

static int
clone_object(const char *source, const char *target)
{
    char text[PATH_MAX];
    struct sw_gfid own;
    struct stat status;

    if (sw_brick_gfid(source, &own) == 0) { /* a symbolic link: a directory's handle has no gfid */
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
tier_clones_keep_object(struct tier *tier, uint64_t job, struct sw_gfid gfid)
{
    struct tier_loss loss = {.job = job, .until_ns = sw_unix_ns()};
    struct tier_clone *clone;

    SW_LOCK_SCOPE(&tier->clones->lock);
    if (__is_needed(tier->clones, &loss) &&
        (clone = sw_allocate(tier->xlator, sw_mt_call, sizeof(*clone)))) {
        *clone = (struct tier_clone){.loss = loss, .gfid = gfid, .has_data = true};
        (void)clone_object(sw_brick_handle(tier->self.brick, gfid).path, path_of(tier, clone).path);
        list_add_tail(&clone->link, &tier->clones->all);
    } else {
        __count_loss(tier->clones, &loss);
    }
}

/* A mover that claimed the file before it was cloned may still be writing to its spill copy. */
static bool
is_contested(const struct tier_clone *clone)
{
    struct tier_file *file = clone->loss.file;

    SW_LOCK_SCOPE(&file->base.lock);
    return clone->record.spill_id != 0 && file->claimed && file->claimed_serial < clone->serial;
}

static bool
__is_due(const struct tier_clones *clones, const struct tier_clone *clone)
{
    const struct point *point = __point_of(clones, &clone->loss);

    return clone->loss.file && clone->has_data && clone->claimed_id == 0 &&
           (clone->loss.is_due || (point && point->time_ns < sw_unix_ns())) && !is_contested(clone);
}

void
tier_clones_collect(struct tier *tier, struct sw_poll *poll)
{
    struct tier_clones *clones = tier->clones;
    const struct tier_clone *clone;

    SW_LOCK_SCOPE(&clones->lock);
    memcpy(poll->jobs, clones->jobs, sizeof(poll->jobs));
    poll->job_count = clones->job_count;
    clones->job_count = 0;
    list_for_each_entry (clone, &clones->all, link)
        poll->stats.due_clones += __is_due(clones, clone);
}

bool
tier_clones_use(struct tier *tier, struct sw_gfid gfid, uint64_t copy_id)
{
    const struct tier_clone *clone;
    bool used = false;

    SW_LOCK_SCOPE(&tier->clones->lock);
    list_for_each_entry (clone, &tier->clones->all, link) {
        used = used || (sw_gfid_equal(clone->gfid, gfid) && copy_id != 0 &&
                        (copy_id == clone->claimed_id || copy_id == clone->record.spill_id) &&
                        (clone->has_data || clone->claimed_id != 0));
    }
    return used;
}

struct tier_clone *
tier_clones_claim(struct tier *tier, const struct sw_request *request, struct sw_file_info *info)
{
    bool any = sw_gfid_equal(request->gfid, sw_root_gfid);
    struct tier_clone *clone;

    SW_LOCK_SCOPE(&tier->clones->lock);
    list_for_each_entry (clone, &tier->clones->all, link) {
        if (!(any || sw_gfid_equal(request->gfid, clone->gfid)) || !__is_due(tier->clones, clone))
            continue;
        clone->claimed_id = request->copy_id;
        *info = (struct sw_file_info){clone->gfid,
                                      SW_KIND_FILE,
                                      .record = clone->record,
                                      .sums_trusted = clone->record.session == tier->session,
                                      .revision.complete_ns = clone->loss.since_ns,
                                      .size = clone->loss.size};
        return clone;
    }
    return NULL;
}

int
tier_clones_check(struct tier *tier, const struct tier_clone *clone)
{
    SW_LOCK_SCOPE(&tier->clones->lock);
    bool has_data = clone->has_data;
    return has_data ? 0 : -ECANCELED;
}

int
tier_clones_commit(struct tier *tier, struct tier_clone *clone, uint64_t copy_id)
{
    const struct tier_loss *loss = &clone->loss;
    int rc = tier_clones_check(tier, clone);

    rc = rc < 0 ? rc : sw_file_lock(&loss->file->base);
    if (rc < 0)
        return rc;
    rc = tier_commit_clone(loss->file, copy_id, loss->job, loss->since_ns);
    sw_file_unlock(&loss->file->base);

    pthread_mutex_lock(&tier->clones->lock);
    struct point *point = __point_of(tier->clones, loss);
    clone->is_committed = rc == 0;
    if (point)
        point->status.took_clones = true;
    __prune(tier);
    pthread_mutex_unlock(&tier->clones->lock);
    tier_space_wake(tier);
    return rc;
}

void
tier_clones_unclaim(struct tier *tier, struct tier_clone *clone, int error)
{
    SW_LOCK_SCOPE(&tier->clones->lock);
    struct point *point = __point_of(tier->clones, &clone->loss);
    if (point && clone->has_data && error < 0) {
        point->status.error = error;
        point->status.culprit = clone->gfid;
    }
    clone->claimed_id = 0;
    remove_data(tier, clone);
    __prune(tier);
}
