#include "xlators/buffer/tier/import/adopt.h"

#include "lib/buffer/pfs/foreign_file.h"
#include "xlators/buffer/tier/backing.h"
#include "xlators/buffer/tier/import/inode.h"
#include "xlators/buffer/tier/state.h"
#include "xlators/offload/file_lock.h"

#include <sys/xattr.h>

bool
tier_is_imported(struct tier *tier, const inode_t *inode)
{
    struct sw_record record;

    return inode && sw_is_imported_gfid(sw_gfid_from(inode->gfid)) &&
           tier_file_record_of(tier, sw_gfid_from(inode->gfid), &record) == 0 &&
           sw_is_imported(&record);
}

static int
adopt_file(struct tier_file *file, bool for_removal)
{
    struct tier *tier = file->tier;
    struct stat status = {0};

    if (tier_file_record(file).copy_id != SW_IMPORTED_COPY_ID)
        return 0;

    TIER_AUTO_TRANSITION step;
    int rc = tier_state_begin(&step, file, TIER_ADOPT);

    tier_file_reserve_copy(file, SW_ADOPTED_COPY_ID);
    rc = rc < 0 ? rc
                : sw_foreign_file_adopt(&tier->pfs, tier->self.brick, file->base.gfid, for_removal,
                                        &status);
    step.record.copy_id = SW_ADOPTED_COPY_ID;
    step.record.stamp = sw_copy_stamp(&status);
    step.record.link_count = 0;
    rc = rc < 0 ? rc : tier_state_apply(&step);
    tier_file_reserve_copy(file, 0);
    if (rc == 0)
        tier_backing_drop(file);
    return rc == -ENOENT ? -ESTALE : rc;
}

int
tier_adopt_file(struct tier_file *file)
{
    return adopt_file(file, false);
}

static int
lock_and_adopt_file(struct tier *tier, inode_t *inode, bool for_removal)
{
    struct tier_file *file = sw_file_of(tier->table, inode, inode->gfid);
    int rc = file ? sw_file_lock(&file->base) : -ENOMEM;
    if (rc < 0)
        return rc;

    rc = adopt_file(file, for_removal);
    sw_file_unlock(&file->base);
    return rc;
}

/* A link has a record only while it is imported. */
static int
adopt_link(struct tier *tier, struct sw_gfid gfid, bool for_removal)
{
    struct stat status;
    int rc = sw_foreign_file_adopt(&tier->pfs, tier->self.brick, gfid, for_removal, &status);

    rc =
        rc < 0
            ? rc
            : sw_check(lremovexattr(sw_brick_handle(tier->self.brick, gfid).path, SW_RECORD_XATTR));
    return rc == -ENODATA ? 0 : rc;
}

static int
adopt(const struct tier_check *check, inode_t *inode, bool for_removal)
{
    struct tier *tier = check->tier;

    if (!tier_is_imported(tier, inode))
        return 0;

    int rc = IA_ISREG(inode->ia_type) ? lock_and_adopt_file(tier, inode, for_removal)
                                      : adopt_link(tier, sw_gfid_from(inode->gfid), for_removal);
    struct tier_inode *state = rc == -ESTALE ? tier_inode_of(tier, inode) : NULL;
    if (state) {
        state->checked_ns = 0;
        tier_check_invalidate(check, sw_gfid_from(inode->gfid));
    }
    return rc;
}

int
tier_adopt(const struct tier_check *check, inode_t *inode)
{
    return adopt(check, inode, false);
}

int
tier_adopt_for_removal(const struct tier_check *check, inode_t *inode)
{
    return adopt(check, inode, true);
}
