#include "daemons/buffer/share.h"

#include "daemons/buffer/source.h"
#include "lib/buffer/pfs/fingerprint.h"

#include <fcntl.h>
#include <unistd.h>

int
share_take_turn(const struct mover *mover)
{
    struct flock byte = {.l_type = F_WRLCK,
                         .l_start = sw_pfs_file_lock_byte(SW_PFS_LOCK_DEMOTION, mover->file.gfid),
                         .l_len = 1};
    SW_AUTO_FD hidden_fd = sw_pfs_open(&mover->pfs);
    SW_AUTO_FD fd = hidden_fd < 0 ? hidden_fd : sw_pfs_open_lock(hidden_fd);
    int rc = fd < 0 ? fd : sw_check(fcntl(fd, F_OFD_SETLK, &byte));

    return rc == -EAGAIN || (rc == -EACCES && fd >= 0) ? -EINPROGRESS : rc < 0 ? rc : sw_steal(&fd);
}

int
share_check_replica(struct mover *mover)
{
    return volume_replica_state(mover) == REPLICA_IS_STALE ? MOVE_IS_STALE : 0;
}

/* The collector of garbage has the same lock from its question about a copy to its removal. */
int
share_link(struct mover *mover, int hidden_fd, uint64_t copy_id, uint64_t holder)
{
    int rc = mover_call(mover, (struct sw_request){.op = SW_OP_RESERVE, .copy_id = copy_id});

    if (rc < 0)
        return rc;
    mover->claimed_id = copy_id;

    SW_AUTO_FD lock_fd = sw_shared_copy_lock(hidden_fd, mover->file.gfid);
    return lock_fd < 0
               ? lock_fd
               : sw_shared_copy_link(&mover->pfs, hidden_fd, mover->file.gfid, copy_id, holder);
}

/* The index comes first, or the replayer would take the copy for an outdated one. */
int
share_commit(const struct mover *mover, struct sw_request commit)
{
    struct sw_gfid gfid = mover->file.gfid;
    struct sw_shared_copy earlier;

    commit.op = SW_OP_COMMIT;
    if (!mover->is_replicated || mover->is_clone || mover->file.is_stripe)
        return mover_call(mover, commit);

    SW_AUTO_FD hidden_fd = sw_pfs_open(&mover->pfs);
    bool had_entry = sw_shared_copy_get(hidden_fd, gfid, &earlier) == 0;
    int rc = hidden_fd < 0
                 ? hidden_fd
                 : sw_shared_copy_add(&mover->pfs, hidden_fd, gfid, commit.copy_id, commit.sum);
    rc = rc < 0 ? rc : mover_call(mover, commit);
    if (rc == -ECANCELED)
        (void)sw_shared_copy_set(hidden_fd, gfid, had_entry ? &earlier : NULL);
    return rc;
}

void
share_forget_newest(const struct mover *mover)
{
    SW_AUTO_FD hidden_fd = sw_pfs_open(&mover->pfs);

    (void)sw_shared_copy_set(hidden_fd, mover->file.gfid, NULL);
}

/* The newest copy, as the claimed file could use it. */
struct candidate {
    struct sw_shared_copy shared;
    uint64_t holder;
    struct sw_copy copy;
};

static bool
open_candidate(const struct mover *mover, int hidden_fd, struct candidate *candidate)
{
    const struct sw_file_info *file = &mover->file;
    struct sw_shared_copy *shared = &candidate->shared;
    struct sw_pfs owner = mover->pfs;

    if (sw_shared_copy_get(hidden_fd, file->gfid, shared) < 0)
        return false;
    candidate->holder = sw_shared_copy_holder(&mover->pfs, hidden_fd, file->gfid, shared);
    owner.brick_id = candidate->holder;
    return candidate->holder != 0 &&
           sw_copy_open(&candidate->copy, &owner, file->gfid,
                        &(struct sw_record){.copy_id = shared->copy_id,
                                            .sum_is_inline = file->size <= SW_BLOCK_BYTES,
                                            .inline_sum = (uint32_t)shared->inline_sum},
                        false) == 0;
}

/*
 * The replicas of a file that keeps growing are claimed at different sizes, so a large copy will do
 * if the bytes that both have are the same. They are compared, and not their checksums: data that
 * carries its own CRCs has the same ones whatever it says.
 */
static int
matches(struct mover *mover, const struct candidate *candidate)
{
    const struct sw_file_info *file = &mover->file;
    uint64_t common = sw_min(candidate->copy.size, file->size);
    bool is_own = candidate->shared.copy_id == file->record.copy_id;
    uint64_t known = is_own ? sw_min(file->revision.copied_bytes, common) : 0;
    AUTO_SOURCE source;
    int rc = source_open(&source, mover);

    if (rc < 0 ||
        (candidate->copy.size != file->size && (common <= SW_MIB || (is_own && !known))) ||
        sw_fingerprint_was_edited(&mover->pfs, file->gfid, candidate->shared.copy_id,
                                  candidate->copy.data_fd) != 0)
        return MIN(rc, 0);
    return source_equals(&source, &candidate->copy, known, common);
}

static int
adopt(struct mover *mover, int hidden_fd, const struct candidate *candidate)
{
    struct sw_file_info *file = &mover->file;
    uint64_t copy_id = candidate->shared.copy_id;
    int rc = share_link(mover, hidden_fd, copy_id, candidate->holder);

    if (rc == 0 && candidate->copy.size < file->size) {
        file->record.copy_id = copy_id;
        file->revision.copied_bytes = candidate->copy.size;
        return SHARE_MUST_WRITE;
    }

    SW_AUTO_FD source_fd = rc < 0 ? rc : mover_open_source(mover);
    rc = source_fd < 0 ? source_fd : mover_sync_copy(mover, source_fd, &candidate->copy);
    return rc < 0 ? rc
                  : share_commit(mover,
                                 (struct sw_request){.copy_id = copy_id,
                                                     .sum = candidate->copy.inline_sum,
                                                     .flag = candidate->copy.size > file->size});
}

int
share_existing_copy(struct mover *mover)
{
    struct candidate candidate = {.copy = {.data_fd = -1, .sums_fd = -1}};
    SW_AUTO_FD hidden_fd = sw_pfs_open(&mover->pfs);
    int rc = hidden_fd < 0 ? hidden_fd : open_candidate(mover, hidden_fd, &candidate);

    rc = rc > 0 ? matches(mover, &candidate) : rc;
    if (rc > 0) {
        rc = adopt(mover, hidden_fd, &candidate);
        if (rc < 0)
            mover_abandon_copy(mover);
        /* The copy has gone meanwhile, or it is longer than a file that has not grown. */
        if ((rc == -ENOENT || rc == -ECANCELED) && mover_renew_copy_id(mover) == 0)
            rc = SHARE_MUST_WRITE;
    } else if (rc == 0) {
        rc = SHARE_MUST_WRITE;
    }
    sw_copy_close(&candidate.copy);
    return rc;
}
