/* Copies one stripe into its place in its file's assembly, and makes that its copy. */
#include "daemons/buffer/source.h"
#include "daemons/buffer/stripe/stripes.h"
#include "lib/buffer/pfs/assembly.h"
#include "lib/buffer/pfs/checksums.h"
#include "lib/buffer/pfs/fingerprint.h"

#include <fcntl.h>
#include <unistd.h>

#define NEEDS_OWN_COPY 1
#define DIFFERS 2

struct placement {
    struct mover *mover;
    struct sw_stripe_label label;
    struct source *source;
    int hidden_fd;
    struct sw_window window;
    struct sw_copy copy; /* its place, once the assembly is open */
};

static bool
is_open(const struct placement *placement)
{
    struct sw_assembly open = {placement->window.assembly.file};

    return sw_assembly_find(placement->hidden_fd, SW_ASSEMBLY_OPEN, &open) == 0 &&
           open.id == placement->window.assembly.id;
}

/* Whether the place has the stripe's bytes, and zeros after them; or an error. */
static int
has_same_bytes(const struct placement *placement)
{
    const struct sw_copy *copy = &placement->copy;
    struct sw_copy unchecked = {copy->data_fd, -1, .size = copy->size, .origin = copy->origin};
    int rc = source_equals(placement->source, &unchecked, 0, copy->size);

    return rc <= 0 ? rc
                   : source_is_zero(copy->data_fd, copy->origin + copy->size,
                                    copy->origin + placement->label.stripe_bytes);
}

static int
create_window(struct placement *placement)
{
    struct mover *mover = placement->mover;
    struct sw_gfid gfid = mover->file.gfid;
    int rc = sw_window_create(&mover->pfs, placement->hidden_fd, gfid, mover->claimed_id,
                              &placement->window);

    if (rc < 0 || placement->copy.size <= SW_BLOCK_BYTES)
        return rc;
    placement->copy.sums_fd = sw_checksums_create(
        placement->hidden_fd,
        sw_pfs_copy_path(&mover->pfs, gfid, mover->claimed_id, SW_CHECKSUMS_SUFFIX).text, 0);
    return MIN(placement->copy.sums_fd, 0);
}

static int
add_sums(const char *bytes, size_t length, uint64_t offset, void *copy)
{
    return sw_checksums_update(copy, bytes, length, offset);
}

/* A stripe that is on the PFS already needs no copying if the PFS can share blocks. */
static int
copy_from_old(struct placement *placement)
{
    struct mover *mover = placement->mover;
    const struct sw_file_info *file = &mover->file;
    struct sw_copy old;
    int rc = sw_copy_open(&old, &mover->pfs, file->gfid, &file->record, false);

    if (rc < 0)
        return rc;

    bool was_edited = old.origin && sw_fingerprint_assembly_was_edited(
                                        &mover->pfs, file->stripe.file, old.data_fd);
    rc = was_edited || old.size != file->size ? -EBADMSG : sw_copy_clone(&placement->copy, &old);
    /* What someone has edited on the PFS is all that is left of those bytes. */
    old.checked = !was_edited;
    if (rc < 0 && file->record.state == SW_STUB) {
        rc = sw_copy_transfer(&placement->copy, &old, 0, file->size);
        rc = rc < 0 ? rc : mover_progress(mover, file->size);
    }
    sw_copy_close(&old);
    return rc;
}

static int
write_bytes(struct placement *placement, bool is_occupied)
{
    struct sw_copy *copy = &placement->copy;
    enum sw_state state = placement->mover->file.record.state;
    int rc = sw_assembly_extend(copy->data_fd, copy->origin + placement->label.stripe_bytes);

    if (rc == 0 && is_occupied)
        rc = sw_pfs_zero(copy->data_fd, copy->origin, placement->label.stripe_bytes);
    if (rc < 0)
        return rc;
    rc = sw_is_drained(state) ? copy_from_old(placement) : -ENOENT;
    return rc == 0 || state == SW_STUB
               ? rc
               : mover_import(placement->mover, copy, placement->source->copy.data_fd, copy->size);
}

/*
 * Another replica may be a stub of what the place has now. So it is overwritten only with bytes
 * that all replicas are known to have, of which such a stub would have the same.
 */
static int
fill(struct placement *placement, bool may_write)
{
    struct mover *mover = placement->mover;
    struct sw_copy *copy = &placement->copy;
    uint64_t end = copy->origin + placement->label.stripe_bytes;
    int64_t data = sw_pfs_next_data(copy->data_fd, copy->origin, end);
    bool is_occupied = data != (int64_t)end;
    int rc = data < 0                                              ? (int)data
             : mover->is_replicated && (is_occupied || !may_write) ? has_same_bytes(placement)
                                                                   : false;

    if (rc != 0) {
        rc = rc < 0 ? rc : create_window(placement);
        return rc < 0 ? rc : source_each(placement->source, 0, copy->size, add_sums, copy);
    }
    if (!may_write)
        return DIFFERS;

    enum replica_state state = volume_replica_state(mover);
    if (state == REPLICA_IS_STALE)
        return MOVE_IS_STALE;
    if (state == REPLICA_MAY_DIFFER && is_occupied &&
        source_is_zero(copy->data_fd, copy->origin, end) != true)
        return mover->file.wanted_assembly ? -EINPROGRESS : NEEDS_OWN_COPY;
    rc = create_window(placement);
    return rc < 0 ? rc : write_bytes(placement, is_occupied);
}

/* The claim is checked with the lock, or an old mover could overwrite what a newer has committed.
 */
static int
place_in(struct placement *placement)
{
    struct mover *mover = placement->mover;
    struct sw_copy *copy = &placement->copy;
    bool may_write = is_open(placement);

    *copy = (struct sw_copy){sw_assembly_open(placement->hidden_fd, &placement->window.assembly,
                                              may_write ? O_RDWR : O_RDONLY),
                             -1, .size = placement->window.length,
                             .origin = placement->window.origin, .checked = true};
    int rc = MIN(copy->data_fd, 0);
    if (rc == 0 && may_write) {
        rc = sw_assembly_try_lock(copy->data_fd, mover->file.stripe.number);
        rc = rc < 0 ? rc : is_open(placement) ? 0 : -EAGAIN;
        rc = rc < 0 ? rc : mover_call(mover, (struct sw_request){.op = SW_OP_CHECK});
    }
    rc = rc < 0 ? rc : fill(placement, may_write);
    if (rc > 0) {
        sw_copy_close(copy);
        return rc;
    }
    rc = rc < 0 ? rc : sw_window_sync_name(placement->hidden_fd, &placement->window);

    SW_AUTO_FD brick_fd = rc < 0 ? rc : mover_open_source(mover);
    rc = brick_fd < 0 ? brick_fd : mover_sync_copy(mover, brick_fd, copy);
    /* The assembly has been sealed or removed meanwhile, or another has the lock. */
    if (rc == -EAGAIN || (rc == -ENOENT && !is_open(placement)))
        rc = -EINPROGRESS;
    return mover_finish_copy(mover, copy, rc);
}

static int
place_in_open(struct placement *placement)
{
    struct mover *mover = placement->mover;
    const struct sw_new_file file = {mover->self.brick,      mover->file.gfid,
                                     placement->label.owner, placement->label.group,
                                     mover->striping,        INT64_MAX};
    int rc = sw_assembly_find_or_create(placement->hidden_fd, &placement->window.assembly, &file);

    rc = rc < 0 ? rc : place_in(placement);
    if (rc == -ECANCELED)
        (void)sw_assembly_remove_unused(placement->hidden_fd, placement->window.assembly.file);
    return rc == DIFFERS ? -EINPROGRESS : rc;
}

static bool
is_there_already(const struct placement *placement)
{
    const struct mover *mover = placement->mover;
    struct sw_window window;

    return sw_is_drained(mover->file.record.state) &&
           sw_window_read(&mover->pfs, placement->hidden_fd, mover->file.gfid,
                          mover->file.record.copy_id, &window) == 0 &&
           window.assembly.id == mover->file.wanted_assembly;
}

/* A replica that lags behind finds its bytes in an assembly that has been sealed meanwhile. */
int
stripes_place(struct mover *mover)
{
    const struct sw_file_info *file = &mover->file;
    struct placement placement = {mover};
    struct sw_assembly *assembly = &placement.window.assembly;

    if (file->size == 0 || file->stripe.number == 0 ||
        sw_stripe_file_label(mover->self.brick, file->gfid, &placement.label) < 0 ||
        file->size > placement.label.stripe_bytes)
        return NEEDS_OWN_COPY;

    SW_AUTO_FD hidden_fd = placement.hidden_fd = sw_pfs_open(&mover->pfs);
    AUTO_SOURCE source;
    int rc = source_open(&source, mover);
    if (rc < 0 || hidden_fd < 0 || is_there_already(&placement))
        return hidden_fd < 0 ? hidden_fd : rc;
    placement.source = &source;
    placement.window = (struct sw_window){{file->stripe.file, file->wanted_assembly},
                                          file->stripe.number * placement.label.stripe_bytes,
                                          file->size};
    rc = DIFFERS;
    if (assembly->id != 0 ||
        (mover->is_replicated && sw_assembly_find(hidden_fd, SW_ASSEMBLY_SEALED, assembly) == 0))
        rc = place_in(&placement);
    if (rc == -EINPROGRESS && !is_open(&placement))
        rc = DIFFERS;
    return rc != DIFFERS ? rc : sw_is_drained(file->record.state) ? 0 : place_in_open(&placement);
}
