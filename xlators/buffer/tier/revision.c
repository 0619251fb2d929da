#include "xlators/buffer/tier/revision.h"

#include "xlators/buffer/tier/changes.h"
#include "xlators/buffer/tier/clones.h"
#include "xlators/buffer/tier/jobs.h"
#include "xlators/buffer/tier/lease/lease.h"

struct sw_revision_info
tier_revision_at_rest(const struct stat *status)
{
    /* A user may have set a future mtime. Too early a time only has the file demoted sooner. */
    uint64_t time_ns = sw_min(sw_timespec_ns(status->st_mtim), sw_timespec_ns(status->st_ctim));

    return (struct sw_revision_info){.complete_ns = sw_max(time_ns, 1)};
}

/*
 * Appending to a small file counts as overwriting it. The file may be a list of checkpoints, whose
 * new lines must not reach the PFS before the checkpoints do.
 */
static bool
overwrites(uint64_t size, uint64_t first_byte)
{
    return first_byte < size || size <= SW_BLOCK_BYTES;
}

bool
__tier_revision_is_at_risk(const struct tier_file *file, uint64_t first_byte)
{
    const struct tier_revision *revision = &file->revision;

    return revision->info.complete_ns != 0 &&
           (revision->info.changing_ns == 0 || overwrites(revision->size, first_byte));
}

void
__tier_revision_note_change(struct tier_file *file, uint64_t first_byte)
{
    struct tier_revision *revision = &file->revision;
    struct sw_revision_info *info = &revision->info;

    revision->changed_ns = sw_unix_ns();
    info->changing_ns = info->changing_ns ? info->changing_ns : revision->changed_ns;
    info->closed_ns = file->writers == 0 ? revision->changed_ns : 0;
    info->synced_ns = 0;
    info->replaces = info->replaces || first_byte < info->copied_bytes;
    if (first_byte < info->copied_bytes)
        info->copied_bytes = 0;
}

void
tier_revision_begin_change(struct tier_file *file, uint64_t size, uint64_t first_byte)
{
    SW_LOCK_SCOPE(&file->base.lock);
    file->revision.info.copied_bytes = size;
    __tier_revision_note_change(file, first_byte);
}

static uint64_t
size_of(struct tier_file *file)
{
    int64_t size = tier_file_size(file);

    return size < 0 ? 0 : (uint64_t)size;
}

/* Returns the time of the undrained revision that is lost by this, or 0. */
static uint64_t
__destroy(struct tier_file *file)
{
    struct tier_revision *revision = &file->revision;
    uint64_t complete_ns = revision->info.complete_ns;

    revision->info.complete_ns = 0;
    revision->next_ns = 0;
    revision->serial++;
    /* A direct file without a spill copy loses nothing: the PFS shows its bytes already. A stripe's
     * revisions are no part of a point, since the base file stands for them. */
    return (file->record.state == SW_DIRECT && file->record.spill_id == 0) ||
                   file->striping.is_stripe
               ? 0
               : complete_ns;
}

bool
tier_revision_is_needed(struct tier_file *file, uint64_t first_byte)
{
    const struct tier_revision *revision = &file->revision;
    uint64_t size = size_of(file);
    struct tier_loss loss = {.until_ns = TIER_NO_SUCCESSOR_YET};

    pthread_mutex_lock(&file->base.lock);
    loss.since_ns = revision->info.complete_ns;
    loss.is_due = revision->is_claimed_with_clones;
    size = revision->info.changing_ns ? revision->size : size;
    pthread_mutex_unlock(&file->base.lock);
    if (loss.since_ns == 0 || !overwrites(size, first_byte))
        return false;
    loss.job = tier_jobs_of_file(file->tier, file->base.gfid);
    return tier_clones_need(file->tier, &loss);
}

void
tier_revision_protect(struct tier_file *file, uint64_t first_byte, bool empties)
{
    struct tier_revision *revision = &file->revision;
    uint64_t size = size_of(file);
    struct tier_loss loss = {.file = file, .until_ns = TIER_NO_SUCCESSOR_YET};

    pthread_mutex_lock(&file->revision_lock);
    pthread_mutex_lock(&file->base.lock);
    if (revision->info.changing_ns == 0)
        revision->size = size;
    if (revision->info.complete_ns != 0 && overwrites(revision->size, first_byte)) {
        loss.size = revision->size;
        loss.is_due = revision->is_claimed_with_clones;
        loss.may_clone =
            !sw_has_stripes(&file->striping.layout) &&
            (file->record.state == SW_DIRTY || (empties && !sw_has_overlay(&file->record)));
        loss.since_ns = __destroy(file);
        revision->info.replaces = revision->info.replaces || first_byte < revision->size;
        revision->was_destroyed = true;
        revision->awaits_successor = revision->awaits_successor || loss.since_ns != 0;
    }
    __tier_revision_note_change(file, first_byte);
    pthread_mutex_unlock(&file->base.lock);
    if (loss.since_ns != 0) {
        loss.job = tier_jobs_of_file(file->tier, file->base.gfid);
        tier_clones_note_loss(&loss);
    }
    pthread_mutex_unlock(&file->revision_lock);
}

void
tier_revision_note_close(struct tier_file *file)
{
    struct sw_revision_info *info = &file->revision.info;

    pthread_mutex_lock(&file->base.lock);
    __tier_leases_recall_writers(file);
    file->written_since_close = false;
    bool is_first = info->changing_ns != 0 && info->closed_ns == 0;
    if (is_first)
        info->closed_ns = sw_unix_ns();
    pthread_mutex_unlock(&file->base.lock);
    if (is_first)
        tier_changes_announce(file);
}

void
tier_revision_note_sync(struct tier_file *file)
{
    struct sw_revision_info *info = &file->revision.info;

    pthread_mutex_lock(&file->base.lock);
    __tier_leases_recall_writers(file);
    bool is_first = info->changing_ns != 0 && info->synced_ns == 0;
    if (is_first) {
        info->synced_ns = sw_unix_ns();
        info->was_synced = true;
    }
    pthread_mutex_unlock(&file->base.lock);
    if (is_first)
        tier_changes_announce(file);
}

/* Gives the time at which the changes so far count as a revision, or 0 if they do not. */
typedef uint64_t completion_test(const struct tier_file *file);

static void
complete(struct tier_file *file, completion_test *test)
{
    struct tier_revision *revision = &file->revision;
    struct sw_revision_info *info = &revision->info;

    pthread_mutex_lock(&file->revision_lock);
    pthread_mutex_lock(&file->base.lock);
    uint64_t time_ns = info->changing_ns != 0 && !file->unlinked ? test(file) : 0;
    bool succeeds = time_ns != 0 && revision->awaits_successor;
    if (time_ns != 0) {
        __tier_leases_recall_writers(file);
        if (info->complete_ns == 0)
            info->complete_ns = time_ns;
        else if (revision->next_ns == 0)
            revision->next_ns = time_ns;
        info->changing_ns = info->closed_ns = info->synced_ns = 0;
        info->was_synced = revision->awaits_successor = false;
    }
    pthread_mutex_unlock(&file->base.lock);
    if (succeeds)
        tier_clones_note_successor(file, time_ns);
    pthread_mutex_unlock(&file->revision_lock);
    if (time_ns != 0)
        tier_changes_announce(file);
}

static uint64_t
always(const struct tier_file *file)
{
    const struct tier_revision *revision = &file->revision;

    return revision->info.closed_ns ? revision->info.closed_ns : revision->changed_ns;
}

static uint64_t
if_no_writer(const struct tier_file *file)
{
    return file->writers == 0 ? always(file) : 0;
}

static uint64_t
if_closed(const struct tier_file *file)
{
    return file->revision.info.closed_ns;
}

static uint64_t
if_all_synced(const struct tier_file *file)
{
    return file->revision.info.synced_ns;
}

static uint64_t
if_any_synced(const struct tier_file *file)
{
    const struct sw_revision_info *info = &file->revision.info;

    return file->writers == 0 || info->was_synced || (info->closed_ns && file->has_written)
               ? always(file)
               : 0;
}

void
tier_revision_complete(struct tier_file *file, enum sw_completion condition)
{
    complete(file, condition == SW_COMPLETE_ALWAYS      ? always
                   : condition == SW_COMPLETE_IF_SYNCED ? if_any_synced
                                                        : if_no_writer);
}

void
tier_revision_complete_closed(struct tier_file *file)
{
    complete(file, if_closed);
}

/*
 * Emptying a file is usually the start of rewriting it: the truncation can overtake its own open,
 * and one rank may truncate and close before all open. So it is a revision only once it is claimed.
 */
static bool
__is_emptied(const struct tier_file *file)
{
    const struct tier_revision *revision = &file->revision;

    return revision->was_last_emptied && revision->info.replaces && revision->info.changing_ns != 0;
}

static uint64_t
if_closed_with_data(const struct tier_file *file)
{
    return __is_emptied(file) ? 0 : if_closed(file);
}

static uint64_t
if_released_with_data(const struct tier_file *file)
{
    return __is_emptied(file) ? 0 : if_no_writer(file);
}

/* An open completes what was closed before, because the last writer's release can come later. */
void
tier_revision_note_open(struct tier_file *file)
{
    complete(file, if_closed_with_data);
    SW_LOCK_SCOPE(&file->base.lock);
    if (__is_emptied(file))
        file->revision.info.closed_ns = 0;
}

void
tier_revision_note_release(struct tier_file *file)
{
    complete(file, if_released_with_data);
    SW_LOCK_SCOPE(&file->base.lock);
    if (__is_emptied(file) && file->writers == 0)
        file->revision.info.closed_ns = always(file);
}

void
tier_revision_complete_synced(struct tier_file *file)
{
    complete(file, if_all_synced);
}

void
tier_revision_note_copy(struct tier_file *file, uint64_t size, bool is_current)
{
    struct tier_revision *revision = &file->revision;

    SW_LOCK_SCOPE(&file->base.lock);
    revision->copy_ns = revision->info.complete_ns;
    revision->info.complete_ns = is_current ? 0 : revision->next_ns;
    revision->next_ns = 0;
    if (is_current)
        revision->info = (struct sw_revision_info){0};
    revision->info.copied_ns = sw_unix_ns();
    revision->info.copied_bytes = size;
    revision->info.replaces = false;
}

void
tier_revision_note_removal(struct tier_file *file, uint64_t job, bool is_journalled)
{
    struct tier_revision *revision = &file->revision;
    struct tier_loss loss = {.file = file, .job = job, .until_ns = sw_unix_ns()};

    pthread_mutex_lock(&file->revision_lock);
    pthread_mutex_lock(&file->base.lock);
    bool succeeds = revision->awaits_successor;
    revision->awaits_successor = false;
    loss.size = revision->info.changing_ns ? revision->size : UINT64_MAX;
    /* A writer would go on changing the PFS's part of a file that has spilled. */
    loss.may_clone = is_journalled && !sw_has_stripes(&file->striping.layout) &&
                     !sw_has_overlay(&file->record) &&
                     (file->record.state == SW_DIRTY || file->writers == 0);
    loss.since_ns = __destroy(file);
    pthread_mutex_unlock(&file->base.lock);
    if (succeeds)
        tier_clones_note_successor(file, loss.until_ns);
    if (loss.since_ns != 0)
        tier_clones_note_loss(&loss);
    pthread_mutex_unlock(&file->revision_lock);
}
