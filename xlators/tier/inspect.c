/* The operations that report attributes, and so could give a stub away or leak its zeros. */
#include "xlators/tier/inspect.h"
#include "xlators/tier/fops.h"
#include "xlators/tier/questions.h"
#include "xlators/tier/space.h"

#define STATE_XATTR_VERSION 1

void
tier_count_blocks(const struct sw_record *record, struct iatt *status)
{
    if (sw_is_resident(record->state))
        return;
    uint64_t local = record->state == SW_DIRECT ? status->ia_blocks : 0;
    /* Gluster itself reports no more blocks than the size needs. */
    status->ia_blocks = sw_min(local + record->blocks, sw_round_up(status->ia_size, 512) / 512);
}

void
tier_fix_blocks(struct tier *tier, struct iatt *status)
{
    struct sw_record record;

    if (status && IA_ISREG(status->ia_type) && status->ia_blocks * 512 < status->ia_size &&
        tier_record_of(tier, sw_gfid_from(status->ia_gfid), &record) == 0)
        tier_count_blocks(&record, status);
}

dict_t *
tier_shield(dict_t *dict)
{
    if (dict)
        dict_del_sizen(dict, SW_RECORD_XATTR);
    return dict;
}

static int
on_lookup(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, inode_t *inode,
          struct iatt *status, dict_t *xdata, struct iatt *parent)
{
    struct tier *tier = this->private;
    struct sw_record record;

    /*
     * storage/posix reads small files for quick-read. What it read is true only if the file is
     * resident now and did not become so in the meantime.
     */
    if (result == 0 && xdata && dict_get_sizen(xdata, GF_CONTENT_KEY) &&
        (tier_record_of(tier, sw_gfid_from(status->ia_gfid), &record) < 0 ||
         !sw_is_resident(record.state) || (uintptr_t)cookie != (uintptr_t)tier->counters.returns))
        dict_del_sizen(xdata, GF_CONTENT_KEY);
    if (result == 0)
        tier_fix_blocks(tier, status);
    return default_lookup_cbk(frame, cookie, this, result, error, inode, status, tier_shield(xdata),
                              parent);
}

int
tier_lookup(call_frame_t *frame, xlator_t *this, loc_t *loc, dict_t *xdata)
{
    struct tier *tier = this->private;

    TIER_WIND(lookup, on_lookup, (uintptr_t)tier->counters.returns, loc, xdata);
    return 0;
}

static int
on_stat(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
        struct iatt *status, dict_t *xdata)
{
    if (result == 0)
        tier_fix_blocks(this->private, status);
    return default_stat_cbk(frame, cookie, this, result, error, status, tier_shield(xdata));
}

static dict_t *
without_content(dict_t *xdata)
{
    if (xdata)
        dict_del_sizen(xdata, GF_CONTENT_KEY);
    return xdata;
}

int
tier_stat(call_frame_t *frame, xlator_t *this, loc_t *loc, dict_t *xdata)
{
    TIER_WIND(stat, on_stat, NULL, loc, without_content(xdata));
    return 0;
}

int
tier_fstat(call_frame_t *frame, xlator_t *this, fd_t *fd, dict_t *xdata)
{
    TIER_WIND(fstat, on_stat, NULL, fd, xdata);
    return 0;
}

static int
on_readdirp(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
            gf_dirent_t *entries, dict_t *xdata)
{
    gf_dirent_t *entry;

    if (result > 0) {
        list_for_each_entry (entry, &entries->list, list) {
            tier_fix_blocks(this->private, &entry->d_stat);
            tier_shield(entry->dict);
        }
    }
    return default_readdirp_cbk(frame, cookie, this, result, error, entries, xdata);
}

int
tier_readdirp(call_frame_t *frame, xlator_t *this, fd_t *fd, size_t size, off_t offset,
              dict_t *xdata)
{
    TIER_WIND(readdirp, on_readdirp, NULL, fd, size, offset, without_content(xdata));
    return 0;
}

static int
on_getxattr(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, dict_t *dict,
            dict_t *xdata)
{
    return default_getxattr_cbk(frame, cookie, this, result, error, tier_shield(dict),
                                tier_shield(xdata));
}

static int
format_state(struct tier *tier, const inode_t *inode, dict_t *dict)
{
    char text[32];
    struct sw_record record;

    if (tier_record_of(tier, sw_gfid_from(inode->gfid), &record) < 0)
        return EIO;
    (void)sw_format(text, sizeof(text), "%d %s%s", STATE_XATTR_VERSION, sw_state_name(record.state),
                    record.released ? " released" : "");
    return dict_set_dynstr_with_alloc(dict, SW_STATE_XATTR, text) == 0 ? 0 : ENOMEM;
}

/* Replies, and returns true, if the name is one of ours. */
static bool
answer_getxattr(call_frame_t *frame, const inode_t *inode, const char *name)
{
    if (name && strncmp(name, SW_ASK_PREFIX, strlen(SW_ASK_PREFIX)) == 0) {
        tier_question_ask(frame, inode, name);
        return true;
    }
    bool is_state = name && strcmp(name, SW_STATE_XATTR) == 0;
    if (!is_state && !(name && strcmp(name, SW_RECORD_XATTR) == 0))
        return false;

    dict_t *dict = is_state ? dict_new() : NULL;
    int error = is_state ? ENOMEM : ENODATA;
    if (dict)
        error = format_state(frame->this->private, inode, dict);
    default_getxattr_cbk(frame, NULL, frame->this, error ? -1 : 0, error, dict, NULL);
    if (dict)
        dict_unref(dict);
    return true;
}

int
tier_getxattr(call_frame_t *frame, xlator_t *this, loc_t *loc, const char *name, dict_t *xdata)
{
    if (!answer_getxattr(frame, loc->inode, name))
        TIER_WIND(getxattr, on_getxattr, NULL, loc, name, without_content(xdata));
    return 0;
}

int
tier_fgetxattr(call_frame_t *frame, xlator_t *this, fd_t *fd, const char *name, dict_t *xdata)
{
    if (!answer_getxattr(frame, fd->inode, name))
        TIER_WIND(fgetxattr, on_getxattr, NULL, fd, name, xdata);
    return 0;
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
    TIER_WIND(statfs, on_statfs, NULL, loc, xdata);
    return 0;
}
