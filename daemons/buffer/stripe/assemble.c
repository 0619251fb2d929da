/* Completes a striped file's assembly, and commits that as the copy of its base file. */
#include "daemons/buffer/share.h"
#include "daemons/buffer/source.h"
#include "daemons/buffer/stripe/stripes.h"
#include "daemons/buffer/stripe/survey.h"
#include "lib/buffer/pfs/checksums.h"
#include "lib/buffer/pfs/fingerprint.h"
#include "lib/common/hex.h"
#include "lib/program/foreach.h"

#include <fcntl.h>
#include <isa-l/mem_routines.h>
#include <unistd.h>

#define DIFFERS 1

struct work {
    struct mover *mover;
    struct survey *survey;
    struct source *first_stripe;
    struct sw_assembly assembly;
    struct sw_copy copy; /* all of the assembly */
};

static uint64_t
origin_of(const struct work *work, const struct stripe *stripe)
{
    return stripe->number * work->mover->file.layout.stripe_bytes;
}

static bool
is_missing(const struct stripe *stripe, const void *assembly)
{
    return stripe->status.size > 0 &&
           stripe->assembly != ((const struct sw_assembly *)assembly)->id;
}

static uint64_t
count_missing(const struct work *work)
{
    uint64_t count = 0;

    SW_FOREACH_ELEMENT (const struct stripe, stripe, work->survey->stripes)
        count += is_missing(stripe, &work->assembly);
    return count;
}

/* A stripe can have bytes of a write that the base file has not heard of. */
static uint64_t
whole_size(const struct work *work)
{
    uint64_t size = work->mover->file.layout.size;

    SW_FOREACH_ELEMENT (const struct stripe, stripe, work->survey->stripes)
        size =
            sw_max(size, stripe->status.size ? origin_of(work, stripe) + stripe->status.size : 0);
    return size;
}

static bool
needs_request(const struct stripe *stripe, const void *assembly)
{
    return is_missing(stripe, assembly) &&
           stripe->status.wanted_assembly != ((const struct sw_assembly *)assembly)->id;
}

static int
request_copy(const struct survey *survey, struct stripe *stripe, glfs_object_t *object,
             const void *assembly)
{
    struct sw_id_text id = sw_id_text(((const struct sw_assembly *)assembly)->id);

    return object ? sw_check(glfs_h_setxattrs(survey->mover->volume, object, SW_STRIPE_COPY_XATTR,
                                              id.text, strlen(id.text), 0))
                  : 0;
}

/* A brick's failure is reported once the requests have been renewed, and so cleared. */
static int
request_missing(struct work *work)
{
    int rc = survey_run(work->survey,
                        (struct survey_pass){needs_request, request_copy, &work->assembly});

    work->mover->report.missing_stripes = count_missing(work);
    SW_FOREACH_ELEMENT (const struct stripe, stripe, work->survey->stripes) {
        if (rc == 0 && work->mover->is_retry && is_missing(stripe, &work->assembly))
            rc = -(int)sw_min(stripe->status.error, INT16_MAX);
    }
    return rc < 0 ? rc : -EINPROGRESS;
}

static int
add_sums(const char *bytes, size_t length, uint64_t offset, void *copy)
{
    return sw_checksums_update(copy, bytes, length, offset);
}

/* Blocks of zeros stay holes. */
static int
write_blocks(const char *bytes, size_t length, uint64_t offset, void *context)
{
    struct work *work = context;
    int rc = 0;

    for (size_t from = 0, to; rc == 0 && from < length; from = to + SW_BLOCK_BYTES) {
        for (to = from; to < length && isal_zero_detect((char *)bytes + to, SW_BLOCK_BYTES) != 0;)
            to += SW_BLOCK_BYTES;
        rc = sw_write_all(work->copy.data_fd, bytes + from, to - from, offset + from);
        work->mover->report.demoted_bytes += to - from;
    }
    return rc < 0 ? rc : add_sums(bytes, length, offset, &work->copy);
}

static int
clear(const struct work *work, uint64_t origin)
{
    uint64_t end = sw_min(origin + work->mover->file.layout.stripe_bytes, work->copy.size);
    int rc = source_is_zero(work->copy.data_fd, origin, end);

    return rc != false ? MIN(rc, 0) : sw_pfs_zero(work->copy.data_fd, origin, end - origin);
}

static bool
clone_first_stripe(struct work *work)
{
    const struct sw_file_info *file = &work->mover->file;
    struct sw_copy old;

    if (file->record.copy_id == 0 || sw_is_foreign_copy(file->record.copy_id) ||
        sw_copy_open(&old, &work->mover->pfs, file->gfid,
                     &(struct sw_record){.copy_id = file->record.copy_id}, false) < 0)
        return false;
    old.size = sw_min(old.size, file->size);

    bool is_cloned = old.size == file->size &&
                     source_equals(work->first_stripe, &old, 0, old.size) == true &&
                     sw_copy_clone(&work->copy, &old) == 0;
    sw_copy_close(&old);
    return is_cloned;
}

static int
complete_data(struct work *work)
{
    int rc = sw_pfs_truncate(work->copy.data_fd, work->copy.size);

    SW_FOREACH_ELEMENT (const struct stripe, stripe, work->survey->stripes)
        rc = rc < 0 || stripe->status.size > 0 ? rc : clear(work, origin_of(work, stripe));
    rc = rc < 0 ? rc : clear(work, 0);
    if (rc == 0 && !clone_first_stripe(work))
        rc = source_each(work->first_stripe, 0, work->mover->file.size, write_blocks, work);
    return rc < 0 ? rc : mover_set_attributes(work->mover, &work->copy);
}

static int
gather_sums(struct work *work)
{
    struct sw_pfs owner = work->mover->pfs;
    int rc = 0;

    SW_FOREACH_ELEMENT (const struct stripe, stripe, work->survey->stripes) {
        const struct sw_stripe_status *status = &stripe->status;
        struct sw_copy window;

        if (rc < 0 || status->size == 0)
            continue;
        owner.brick_id = status->brick_id;
        rc = sw_copy_open(&window, &owner, stripe->gfid,
                          &(struct sw_record){.copy_id = status->copy_id,
                                              .sum_is_inline = status->sum_is_inline,
                                              .inline_sum = (uint32_t)status->inline_sum},
                          false);
        rc = rc < 0 ? rc : sw_checksums_copy(&work->copy, origin_of(work, stripe), &window);
        sw_copy_close(&window);
    }
    return rc;
}

static int
link_as_copy(struct work *work)
{
    const struct mover *mover = work->mover;
    int hidden_fd = work->survey->hidden_fd;
    struct sw_gfid gfid = mover->file.gfid;
    int rc = sw_pfs_make_bucket(&mover->pfs, hidden_fd, gfid);

    rc = rc < 0 ? rc
                : sw_assembly_link(hidden_fd, &work->assembly,
                                   sw_pfs_copy_path(&mover->pfs, gfid, mover->claimed_id, "").text);
    if (rc < 0)
        return rc;
    work->copy.sums_fd = sw_checksums_create(
        hidden_fd, sw_pfs_copy_path(&mover->pfs, gfid, mover->claimed_id, SW_CHECKSUMS_SUFFIX).text,
        0);
    return work->copy.sums_fd < 0 ? work->copy.sums_fd : gather_sums(work);
}

static int
sync_copy(const struct work *work)
{
    SW_AUTO_FD fd = mover_open_source(work->mover);

    return fd < 0 ? fd : mover_sync_copy(work->mover, fd, &work->copy);
}

static int
commit(const struct work *work, uint64_t copy_id)
{
    return share_commit(work->mover,
                        (struct sw_request){.copy_id = copy_id, .bytes = work->copy.size});
}

/* With the lock of all stripes, so no brick can change what the survey has found. */
static int
seal(struct work *work)
{
    int hidden_fd = work->survey->hidden_fd;
    struct sw_assembly open = {work->assembly.file};
    int rc = sw_assembly_find(hidden_fd, SW_ASSEMBLY_OPEN, &open);

    rc = rc < 0 ? rc : open.id != work->assembly.id ? -ENOENT : survey_read(work->survey);
    if (rc < 0 || count_missing(work) > 0)
        return rc < 0 ? rc : -EAGAIN;
    work->copy.size = whole_size(work);
    rc = link_as_copy(work);
    rc = rc < 0 ? rc : complete_data(work);
    rc = rc < 0 ? rc : sync_copy(work);
    rc = rc < 0 ? rc : mover_call(work->mover, (struct sw_request){.op = SW_OP_CHECK});
    rc = rc < 0 ? rc : sw_assembly_seal(hidden_fd, &work->assembly);
    if (rc == 0 && (rc = commit(work, work->mover->claimed_id)) == -ECANCELED)
        sw_assembly_reopen(hidden_fd, &work->assembly);
    if (rc < 0)
        mover_abandon_copy(work->mover);
    return rc;
}

static int
complete_open(struct work *work)
{
    struct mover *mover = work->mover;
    int hidden_fd = work->survey->hidden_fd;
    struct stat status = {0};
    int rc = sw_check(lstat(sw_brick_handle(mover->self.brick, mover->file.gfid).path, &status));
    const struct sw_new_file file = {mover->self.brick, mover->file.gfid, status.st_uid,
                                     status.st_gid,     mover->striping,  whole_size(work)};

    rc = rc < 0 ? rc : sw_assembly_find_or_create(hidden_fd, &work->assembly, &file);
    if (rc < 0 || count_missing(work) > 0)
        return rc < 0 ? rc : request_missing(work);
    work->copy.data_fd = sw_assembly_open(hidden_fd, &work->assembly, O_RDWR);
    rc = work->copy.data_fd < 0 ? work->copy.data_fd : sw_assembly_try_lock(work->copy.data_fd, 0);
    rc = rc < 0 ? rc : seal(work);
    sw_copy_close(&work->copy);
    if (rc == 0)
        (void)sw_assembly_remove_unused(hidden_fd, work->assembly.file);
    return rc == -EAGAIN || rc == -ENOENT ? -EINPROGRESS : rc;
}

/* Whether the open file has all that is not in a window: the size, the first stripe and the holes.
 */
static int
has_the_rest(const struct work *work, const struct stat *status)
{
    const struct mover *mover = work->mover;
    int fd = work->copy.data_fd;

    if ((uint64_t)status->st_size != work->copy.size ||
        sw_fingerprint_assembly_was_edited(&mover->pfs, mover->file.gfid, fd) != 0)
        return false;

    int rc = source_equals(work->first_stripe, &(struct sw_copy){fd, -1, .size = work->copy.size},
                           0, mover->file.size);
    SW_FOREACH_ELEMENT (const struct stripe, stripe, work->survey->stripes) {
        uint64_t origin = origin_of(work, stripe);

        if (rc == true && stripe->status.size == 0)
            rc = source_is_zero(fd, origin, origin + mover->file.layout.stripe_bytes);
    }
    return rc;
}

static bool
is_assembly(const struct work *work, uint64_t brick_id, uint64_t copy_id, const struct stat *status)
{
    struct sw_pfs owner = {work->mover->pfs.root, work->mover->pfs.volume_id, brick_id};
    struct stat found;

    return sw_pfs_stat(work->survey->hidden_fd,
                       sw_pfs_copy_path(&owner, work->assembly.file, copy_id, "").text,
                       &found) == 0 &&
           found.st_ino == status->st_ino;
}

/* An inode has one fingerprint, so an assembly that is a copy already keeps that copy's id. */
static int
commit_sealed(struct work *work, const struct stat *status)
{
    struct mover *mover = work->mover;
    int hidden_fd = work->survey->hidden_fd;
    struct sw_shared_copy shared = {0};
    uint64_t holder = sw_shared_copy_get(hidden_fd, mover->file.gfid, &shared) == 0
                          ? sw_shared_copy_holder(&mover->pfs, hidden_fd, mover->file.gfid, &shared)
                          : 0;
    int rc;

    if (is_assembly(work, mover->pfs.brick_id, mover->file.record.copy_id, status))
        return sync_copy(work) ?: commit(work, mover->file.record.copy_id);
    if (holder != 0 && is_assembly(work, holder, shared.copy_id, status))
        rc = share_link(mover, hidden_fd, shared.copy_id, holder);
    else if ((rc = link_as_copy(work)) == 0)
        rc = source_each(work->first_stripe, 0, mover->file.size, add_sums, &work->copy);
    rc = rc < 0 ? rc : sync_copy(work);
    rc = rc < 0 ? rc : commit(work, mover->claimed_id);
    if (rc < 0)
        mover_abandon_copy(mover);
    return rc == -ENOENT ? -EINPROGRESS : rc;
}

/* Another replica has sealed it, or this one has before a crash; or nothing has really changed. */
static int
reuse_sealed(struct work *work)
{
    int hidden_fd = work->survey->hidden_fd;
    struct stat status;

    if (sw_assembly_find(hidden_fd, SW_ASSEMBLY_SEALED, &work->assembly) < 0 ||
        count_missing(work) > 0)
        return DIFFERS;
    work->copy.size = whole_size(work);
    work->copy.data_fd = sw_assembly_open(hidden_fd, &work->assembly, O_RDONLY);

    int rc = work->copy.data_fd < 0 || sw_pfs_stat(work->copy.data_fd, "", &status) < 0
                 ? false
                 : has_the_rest(work, &status);
    rc = rc < 0 ? rc : rc ? commit_sealed(work, &status) : DIFFERS;
    sw_copy_close(&work->copy);
    return rc;
}

/* The stripe translator does that for whoever reads the map. It is a change to the file. */
static int
finish_truncation(struct mover *mover)
{
    g_autoptr(glfs_object_t) base = NULL;
    struct sw_stripe_page page;
    int rc = volume_find(mover, mover->file.gfid, &base);

    rc = rc < 0 ? rc
                : sw_check(glfs_h_getxattrs(mover->volume, base, SW_STRIPE_PAGE_XATTR "0", &page,
                                            sizeof(page)));
    return rc < 0 ? rc : -EINPROGRESS;
}

static int
assemble(struct mover *mover)
{
    AUTO_SURVEY survey;
    int rc = survey_begin_claimed(&survey, mover);
    AUTO_SOURCE first_stripe;
    int opened = source_open(&first_stripe, mover);
    struct work work = {
        mover, &survey, &first_stripe, {mover->file.gfid}, {-1, -1, .checked = true}};

    rc = rc < 0 ? rc : opened < 0 ? opened : survey.hidden_fd < 0 ? survey.hidden_fd : 0;
    rc = rc < 0 ? rc : survey_read(&survey);
    rc = rc < 0 ? rc : reuse_sealed(&work);
    return rc == DIFFERS ? complete_open(&work) : rc;
}

int
stripes_assemble(struct mover *mover)
{
    int rc = mover->file.layout.is_truncating ? finish_truncation(mover) : assemble(mover);

    return rc == -ENOTCONN ? -EHOSTDOWN : rc;
}
