/* The tier's part in replies about attributes: block counts, virtual xattrs and statfs. */
#include "lib/buffer/import_protocol.h"
#include "lib/buffer/pfs/foreign_file.h"
#include "lib/common/hex.h"
#include "xlators/buffer/tier/fops.h"
#include "xlators/buffer/tier/import/revalidate.h"
#include "xlators/buffer/tier/lease/lease.h"
#include "xlators/buffer/tier/lease/server.h"
#include "xlators/buffer/tier/own_brick.h"
#include "xlators/buffer/tier/space.h"
#include "xlators/buffer/tier/stripe/fops.h"
#include "xlators/common/queries.h"

#define STATE_XATTR_VERSION 1

void
tier_offload_add_blocks(xlator_t *this, struct iatt *status)
{
    struct sw_record record;

    if (tier_file_record_of(this->private, sw_gfid_from(status->ia_gfid), &record) == 0)
        tier_file_count_blocks(&record, status);
}

/* A link count of 1 tells `find` and the like that a directory may have any number of
 * subdirectories. */
bool
tier_offload_correct_status(xlator_t *this, struct iatt *status)
{
    struct sw_gfid gfid = sw_gfid_from(status->ia_gfid);

    tier_leases_note_status(this->private, status);
    if (IA_ISDIR(status->ia_type) &&
        (sw_is_imported_gfid(gfid) || sw_gfid_equal(gfid, sw_root_gfid)))
        status->ia_nlink = 1;
    else if (IA_ISREG(status->ia_type) && sw_is_imported_gfid(gfid))
        tier_offload_add_blocks(this, status);
    else
        return false;
    return true;
}

bool
tier_offload_is_whole(xlator_t *this, struct sw_gfid gfid)
{
    struct sw_record record;

    return tier_file_record_of(this->private, gfid, &record) == 0 && sw_is_resident(record.state);
}

static void
answer_as_other_replica(call_frame_t *frame, const inode_t *inode, const char *name)
{
    const struct tier *tier = frame->this->private;
    char text[32];

    if (strcmp(name + strlen(SW_OTHER_REPLICA_XATTR), sw_id_text(tier->self.brick_id).text) == 0) {
        default_getxattr_failure_cbk(frame, ESTALE); /* which Gluster does not log */
        return;
    }

    struct sw_heal_state state = sw_brick_heal_state(tier->self.brick, sw_gfid_from(inode->gfid));
    (void)sw_format(text, sizeof(text), "1 %u %d", state.blamed, state.is_changing);
    sw_reply_with_text(frame, name, text);
}

static void
answer_with_place(call_frame_t *frame, const inode_t *inode)
{
    struct tier *tier = frame->this->private;
    char host[HOST_NAME_MAX + 1] = "";
    char text[SW_PLACE_TEXT_SIZE];
    struct sw_file_info info;

    tier_file_describe(tier, sw_gfid_from(inode->gfid), &info);
    (void)gethostname(host, HOST_NAME_MAX);
    (void)sw_format(text, sizeof(text), "1 %s %" PRIu64 " %s:%s", sw_state_name(info.record.state),
                    info.size, host, tier->self.brick);
    if (info.kind == SW_KIND_FILE && info.error == 0)
        sw_reply_with_text(frame, SW_PLACE_XATTR, text);
    else
        default_getxattr_failure_cbk(frame, info.kind == SW_KIND_GONE ? ESTALE : EIO);
}

static bool
is_for_other_brick(const struct tier *tier, const char *name)
{
    static const char prefix[] = SW_ASK_PREFIX SW_ASK_BRICK;
    struct sw_id_text own = sw_id_text(tier->self.brick_id);

    return strncmp(name, prefix, strlen(prefix)) == 0 &&
           strncmp(name + strlen(prefix), own.text, strlen(own.text)) != 0;
}

bool
tier_offload_answer(call_frame_t *frame, const inode_t *inode, const char *name)
{
    struct tier *tier = frame->this->private;
    struct sw_record record;
    char text[32];

    if (strcmp(name, SW_REFRESH_XATTR) == 0) {
        tier->refreshed_ns = sw_now_ns();
        sw_reply_with_text(frame, name, "1");
        return true;
    }
    if (strncmp(name, SW_LEASE_XATTR, strlen(SW_LEASE_XATTR)) == 0) {
        tier_lease_server_give_ticket(frame, inode, name);
        return true;
    }
    if (strncmp(name, SW_OTHER_REPLICA_XATTR, strlen(SW_OTHER_REPLICA_XATTR)) == 0) {
        answer_as_other_replica(frame, inode, name);
        return true;
    }
    if (strcmp(name, SW_UNSETTLED_XATTR) == 0) {
        if (tier_is_settled(tier, sw_gfid_from(inode->gfid), inode->ia_type))
            default_getxattr_failure_cbk(frame, ENODATA);
        else
            sw_reply_with_text(frame, name, "1");
        return true;
    }
    if (strcmp(name, SW_PFS_XATTR) == 0) {
        sw_reply_with_text(frame, name, tier->pfs.root);
        return true;
    }
    if (strcmp(name, SW_PLACE_XATTR) == 0) {
        answer_with_place(frame, inode);
        return true;
    }
    if (is_for_other_brick(tier, name)) {
        default_getxattr_failure_cbk(frame, ESTALE);
        return true;
    }
    if (strcmp(name, SW_STATE_XATTR) != 0)
        return tier_stripe_answer(frame, inode, name) ||
               sw_query_ask(tier->queries, frame, inode, name);
    if (tier_file_record_of(tier, sw_gfid_from(inode->gfid), &record) < 0) {
        default_getxattr_failure_cbk(frame, EIO);
        return true;
    }
    (void)sw_format(text, sizeof(text), "%d %s", STATE_XATTR_VERSION, sw_state_name(record.state));
    sw_reply_with_text(frame, SW_STATE_XATTR, text);
    return true;
}

static int
on_statfs(call_frame_t *frame, void *declines, xlator_t *this, int result, int error,
          struct statvfs *space, dict_t *xdata)
{
    if (result == 0)
        tier_space_report(this->private, space);
    if (result == 0 && declines)
        space->f_bfree = space->f_bavail = 0;
    return default_statfs_cbk(frame, NULL, this, result, error, space, xdata);
}

int
tier_statfs(call_frame_t *frame, xlator_t *this, loc_t *loc, dict_t *xdata)
{
    SW_WIND(statfs, on_statfs, (intptr_t)tier_own_brick_declines(frame, loc, xdata), loc, xdata);
    return 0;
}
