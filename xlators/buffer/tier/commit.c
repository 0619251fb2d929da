#include "xlators/buffer/tier/commit.h"

#include "xlators/buffer/tier/backing.h"
#include "xlators/buffer/tier/cache.h"
#include "xlators/buffer/tier/direct.h"
#include "xlators/buffer/tier/journal.h"

static void
on_copied_all(const struct tier_transition *step)
{
    tier_revision_note_copy(step->file, step->size, true);
}

static void
on_copied_part(const struct tier_transition *step)
{
    tier_revision_note_copy(step->file, step->size, false);
}

/* Without good checksums, the file stays direct until a mover has made them. */
static int
commit_backing(struct tier_file *file, bool has_sums)
{
    struct sw_overlay *backing;
    struct stat status;
    TIER_AUTO_TRANSITION step;
    int rc = tier_state_begin(&step, file, has_sums ? TIER_SEAL : TIER_EXPOSE);

    if (rc == 0 && tier_striping_has_stripes(file)) /* the copy has only the first of them */
        return -ECANCELED;
    rc = rc < 0 ? rc : tier_backing_acquire(file, &backing);
    if (rc < 0)
        return rc == -ENOENT && step.fd < 0 ? -ECANCELED : rc;
    rc = sw_copy_resize(&backing->copy, step.size);
    rc = rc < 0 ? rc : tier_backing_sync(backing);
    rc = rc < 0 ? rc : sw_check(fstat(backing->copy.data_fd, &status));
    tier_backing_release(backing);
    if (rc < 0)
        return rc;

    step.record.copy_id = sw_backing_id(&step.record);
    step.record.spill_id = 0;
    if (has_sums) {
        step.record = sw_record_reset(&step.record);
        step.record.blocks = (uint64_t)status.st_blocks;
    }
    step.applied = has_sums ? on_copied_all : on_copied_part;
    rc = tier_state_apply(&step);
    return rc < 0 ? rc : tier_cache_punch(&step, 0);
}

static bool
has_writers(struct tier_file *file)
{
    SW_LOCK_SCOPE(&file->base.lock);
    return file->writers > 0;
}

int
tier_commit_file(struct tier_file *file, uint64_t copy_id, uint32_t inline_sum)
{
    struct sw_record old = tier_file_record(file);
    /* A mover has added an overlay's appended bytes to its base, so the overlay is dropped. */
    bool is_base = sw_has_overlay(&old) && copy_id == old.copy_id;

    if (old.state == SW_DIRECT && !sw_has_overlay(&old) && copy_id == sw_backing_id(&old))
        return commit_backing(file, true);

    TIER_AUTO_TRANSITION step;
    int rc = tier_state_begin(&step, file,
                              is_base                    ? TIER_SEAL
                              : sw_is_drained(old.state) ? TIER_REPLACE_COPY
                                                         : TIER_DEMOTE);
    if (rc < 0)
        return rc == -ENOENT ? -ECANCELED : rc;

    step.record = (struct sw_record){.copy_id = copy_id};
    if (!is_base) {
        step.record.sum_is_inline = step.size <= SW_BLOCK_BYTES;
        step.record.inline_sum = inline_sum;
    }
    if (step.event == TIER_DEMOTE) {
        step.record.activation = file->tier->self.activation;
        /* XFS may have kept what it preallocated while the file grew. */
        if ((uint64_t)step.status.st_blocks * 512 > step.size + SW_MIB && !has_writers(file))
            (void)tier_cache_punch(&step, sw_round_up(step.size, SW_BLOCK_BYTES));
    } else {
        step.record.blocks = old.blocks;
        step.record.activation = old.activation;
        tier_backing_drop(file);
    }
    step.applied = step.event == TIER_REPLACE_COPY ? NULL : on_copied_all;
    return tier_state_apply(&step);
}

int
tier_commit_assembly(struct tier_file *file, uint64_t copy_id, uint64_t size)
{
    struct sw_record old = tier_file_record(file);
    struct sw_stripe_layout layout = tier_striping_layout(file);
    TIER_AUTO_TRANSITION step;
    int rc = tier_state_begin(&step, file, old.state == SW_DIRECT ? TIER_SEAL : TIER_DEMOTE);

    if (rc == -ENOENT || layout.is_truncating || !sw_has_stripes(&layout) || size < layout.size)
        return -ECANCELED;
    /* The copy has a write whose note is still to come, or whose client has died. */
    if (rc == 0 && size > layout.size) {
        rc = tier_striping_grow(file, size);
        rc = rc < 0 ? rc : sw_check(fsync(step.fd));
    }
    rc = rc < 0 ? rc : tier_striping_confirm_all(file);
    step.record = (struct sw_record){.copy_id = copy_id};
    if (step.event == TIER_DEMOTE)
        step.record.activation = file->tier->self.activation;
    else
        step.record.blocks = step.size / 512;
    step.applied = on_copied_all;
    rc = rc < 0 ? rc : tier_state_apply(&step);
    return rc < 0 || step.event == TIER_DEMOTE ? rc : tier_cache_punch(&step, 0);
}

int
tier_commit_prefix(struct tier_file *file, uint64_t copy_id, uint64_t size)
{
    TIER_AUTO_TRANSITION step;
    int rc = tier_state_begin(&step, file, TIER_DEMOTE_OLD);

    step.record.copy_id = copy_id;
    step.size = size;
    step.applied = on_copied_part;
    rc = rc < 0 ? rc : tier_state_apply(&step);
    return rc == -ENOENT ? -ECANCELED : rc;
}

static void
on_copied_clone(const struct tier_transition *step)
{
    struct tier_revision *revision = &step->file->revision;

    SW_LOCK_SCOPE(&step->file->base.lock);
    revision->copy_ns = step->revision_ns;
    revision->info.copied_ns = sw_unix_ns();
    revision->info.copied_bytes = 0;
}

int
tier_commit_clone(struct tier_file *file, uint64_t copy_id, uint64_t job, uint64_t revision_ns)
{
    struct sw_record old = tier_file_record(file);
    struct sw_journal_entry entry = {
        SW_JOURNAL_COPY,    .time_ns = revision_ns,     .job = job,  .gfid = file->base.gfid,
        .copy_id = copy_id, .old_copy_id = old.copy_id, .keep = true};
    bool reads_old_copy = old.state != SW_DIRTY && (old.spill_id == 0 || sw_has_overlay(&old));

    pthread_mutex_lock(&file->base.lock);
    uint64_t old_ns = file->revision.copy_ns;
    pthread_mutex_unlock(&file->base.lock);
    if (old_ns < revision_ns && !reads_old_copy) {
        TIER_AUTO_TRANSITION step;
        int rc = tier_state_begin(&step, file, TIER_DEMOTE_OLD);

        step.record.copy_id = copy_id;
        step.job = job;
        step.revision_ns = revision_ns;
        step.applied = on_copied_clone;
        if (rc == 0 && (rc = tier_state_apply(&step)) != -ECANCELED)
            return rc;
    }

    /* The file is gone or keeps its copy, so the PFS shows this one for its point alone. */
    tier_journal_lock_exclusive(file->tier);
    pthread_mutex_lock(&file->base.lock);
    bool is_gone = file->unlinked;
    pthread_mutex_unlock(&file->base.lock);
    int rc = tier_journal_append(file->tier, &entry);
    rc = rc < 0 ? rc : tier_journal_garbage(file->tier, entry.gfid, copy_id);
    entry.copy_id = old.copy_id;
    entry.time_ns = old_ns;
    if (rc == 0 && !is_gone) /* the file's own copy may have been shown already: show it again */
        rc = tier_journal_append(file->tier, &entry);
    tier_journal_unlock(file->tier);
    return rc;
}

int
tier_commit_expose_step(struct tier_file *file)
{
    struct sw_record record = tier_file_record(file);
    struct sw_overlay *backing;

    if (sw_has_overlay(&record) || record.local_bytes > 0) {
        int rc = tier_backing_acquire(file, &backing);
        if (rc == 0)
            rc = record.local_bytes > 0 ? tier_direct_lower_boundary(file, backing)
                                        : tier_direct_fill(file, backing, &backing->base);
        tier_backing_release(backing);
        return rc < 0 ? rc : 1;
    }
    tier_revision_complete(file, SW_COMPLETE_ALWAYS);
    pthread_mutex_lock(&file->base.lock);
    file->revision.next_ns = 0;
    pthread_mutex_unlock(&file->base.lock);
    return commit_backing(file, record.session == file->tier->session ||
                                    record.unsynced.from == record.unsynced.to);
}
