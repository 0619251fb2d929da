/* What clients learn of a file and of the brick. */
#include "xlators/buffer/tier/attribute_replies.h"
#include "xlators/buffer/tier/fops.h"
#include "xlators/buffer/tier/space.h"
#include "xlators/common/queries.h"

#define STATE_XATTR_VERSION 1

void
tier_count_blocks(const struct sw_record *record, struct iatt *status)
{
    if (sw_is_resident(record->state))
        return;
    /* A direct file's count is lost with a restart, and tar takes no blocks for one large hole. */
    uint64_t local =
        record->state == SW_DIRECT ? sw_max(status->ia_blocks, record->blocks == 0) : 0;
    /* Gluster itself reports no more blocks than the size needs. */
    status->ia_blocks = sw_min(local + record->blocks, sw_round_up(status->ia_size, 512) / 512);
}

void
tier_add_blocks(xlator_t *this, struct iatt *status)
{
    struct sw_record record;

    if (tier_record_of(this->private, sw_gfid_from(status->ia_gfid), &record) == 0)
        tier_count_blocks(&record, status);
}

bool
tier_is_whole(xlator_t *this, struct sw_gfid gfid)
{
    struct sw_record record;

    return tier_record_of(this->private, gfid, &record) == 0 && sw_is_resident(record.state);
}

bool
tier_answer(call_frame_t *frame, const inode_t *inode, const char *name)
{
    struct tier *tier = frame->this->private;
    struct sw_record record;
    char text[32];

    if (strcmp(name, SW_STATE_XATTR) != 0)
        return sw_query_ask(tier->queries, frame, inode, name);
    if (tier_record_of(tier, sw_gfid_from(inode->gfid), &record) < 0) {
        default_getxattr_failure_cbk(frame, EIO);
        return true;
    }
    (void)sw_format(text, sizeof(text), "%d %s%s", STATE_XATTR_VERSION, sw_state_name(record.state),
                    record.released ? " released" : "");
    sw_reply_with_text(frame, SW_STATE_XATTR, text);
    return true;
}

static int
on_statfs(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
          struct statvfs *space, dict_t *xdata)
{
    if (result == 0)
        tier_space_report(this->private, space);
    return default_statfs_cbk(frame, cookie, this, result, error, space, xdata);
}

int
tier_statfs(call_frame_t *frame, xlator_t *this, loc_t *loc, dict_t *xdata)
{
    SW_WIND(statfs, on_statfs, NULL, loc, xdata);
    return 0;
}
