/* The fops that set attributes. The PFS tree follows them, and none may touch the record. */
#include "lib/buffer/job.h"
#include "lib/common/gluster_objects.h"
#include "xlators/buffer/tier/changes.h"
#include "xlators/buffer/tier/fops.h"
#include "xlators/buffer/tier/import/caller.h"
#include "xlators/buffer/tier/import/inode.h"
#include "xlators/buffer/tier/journal.h"
#include "xlators/buffer/tier/pending.h"
#include "xlators/buffer/tier/self_heal.h"
#include "xlators/buffer/tier/stripe/fops.h"

#define OWNERSHIP (GF_SET_ATTR_MODE | GF_SET_ATTR_UID | GF_SET_ATTR_GID)

/*
 * When a lookup finds that a directory differs between bricks, DHT makes it alike. What it saw may
 * be outdated, or half of what the importer is copying from the PFS. So the PFS does not follow,
 * and the directory is compared with it again. These two mark such calls.
 */
#define DHT_HEALS_ATTRIBUTES (-1)
#define DHT_HEALS_XATTRS_KEY "sync_backend_xattrs"

/* One fop. It can be on the stack, since storage/posix answers on the calling thread. */
struct change {
    inode_t *inode;
    bool is_dht_heal;
    bool mirrored;        /* it is of a kind that the PFS tree shows */
    bool sets_job_or_pin; /* spillwayd must be told of those */
    bool sets_layout;
    bool chooses_time;      /* of a directory */
    struct tier_file *file; /* of a regular file, from begin to end */
};

/* Fails the fop if `begun`, the result of beginning `change`, is an errno. Otherwise winds it. */
#define WIND_CHANGE(begun, fop, callback, ...)                                                     \
    ({                                                                                             \
        int refusal = (begun);                                                                     \
        if (refusal)                                                                               \
            default_##fop##_failure_cbk(frame, refusal);                                           \
        else                                                                                       \
            SW_WIND(fop, callback, &change, __VA_ARGS__);                                          \
        0;                                                                                         \
    })

static void
end(struct tier *tier, const struct change *change)
{
    struct tier_inode *healed = change->is_dht_heal ? tier_inode_of(tier, change->inode) : NULL;

    if (healed)
        healed->healed_ns = sw_now_ns();
    tier_journal_unlock(tier);
    if (change->file)
        pthread_mutex_unlock(&change->file->attributes_lock);
    sw_file_put(change->file);
}

/* Takes the locks and journals the change, if the PFS shows it. Returns an errno, or 0. */
static int
begin(const call_frame_t *frame, struct change *change)
{
    struct tier *tier = frame->this->private;
    ia_type_t type = change->inode->ia_type;
    struct sw_journal_entry entry = {SW_JOURNAL_ATTRIBUTES,
                                     .gfid = sw_gfid_from(change->inode->gfid)};

    if (IA_ISREG(type)) {
        if (!(change->file = sw_file_get(tier->table, entry.gfid)))
            return ENOMEM;
        pthread_mutex_lock(&change->file->attributes_lock);
    }
    tier_journal_lock_shared(tier);

    bool shown =
        change->file
            ? tier_file_record(change->file).copy_id != 0 && !change->file->striping.is_stripe
            : (IA_ISDIR(type) && !sw_is_shard_directory(entry.gfid)) || IA_ISLNK(type);
    int rc = 0;

    /* The importer copies from the PFS, which must not undo a change that is on its way there. */
    if (frame->root->pid == SW_IMPORTER_PID)
        rc = tier_pending_has(tier->pending, entry.gfid) ? -EBUSY : 0;
    else if (change->mirrored && shown && !change->is_dht_heal && !tier_is_importer(frame))
        rc = tier_journal_append(tier, &entry);
    if (rc < 0)
        end(tier, change);
    return -rc;
}

static int
on_setattr(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
           struct iatt *before, struct iatt *after, dict_t *xdata)
{
    const struct change *change = cookie;
    struct tier *tier = this->private;

    if (result == 0 && change->chooses_time)
        (void)sw_brick_note_chosen_time(tier->self.brick, sw_gfid_from(change->inode->gfid),
                                        (struct timespec){after->ia_mtime, after->ia_mtime_nsec});
    end(tier, change);
    /* The sticky bit is how rebalance turns a DHT link file into a data file, and back. */
    if (result == 0 &&
        (before->ia_prot.sticky || after->ia_prot.sticky || before->ia_uid != after->ia_uid))
        tier_changes_announce_gfid(this->private, sw_gfid_from(after->ia_gfid));
    return sw_setattr_cbk(frame, cookie, this, result, error, before, after, xdata);
}

static int
begin_setattr(const call_frame_t *frame, struct change *change, int valid)
{
    bool is_directory = IA_ISDIR(change->inode->ia_type);

    change->is_dht_heal = is_directory && valid == DHT_HEALS_ATTRIBUTES;
    change->chooses_time =
        is_directory && !change->is_dht_heal && (valid & GF_SET_ATTR_MTIME) && tier_is_user(frame);
    change->mirrored = !is_directory || (valid & OWNERSHIP) || change->chooses_time;
    return begin(frame, change);
}

/*
 * Returns the attributes that a setattr may change. An importer changes all bricks, so a heal just
 * after that could only put back what it has replaced.
 */
static int
drop_outdated_heal(const call_frame_t *frame, inode_t *inode, int valid)
{
    bool is_heal = valid == DHT_HEALS_ATTRIBUTES;
    bool is_import = !is_heal && (valid & OWNERSHIP) && frame->root->pid == SW_IMPORTER_PID;
    struct tier_inode *directory = IA_ISDIR(inode->ia_type) && (is_heal || is_import)
                                       ? tier_inode_of(frame->this->private, inode)
                                       : NULL;

    if (directory && is_import)
        directory->followed_ns = sw_now_ns();
    return directory && is_heal && sw_sub_sat(sw_now_ns(), directory->followed_ns) < TIER_IMPORT_NS
               ? 0
               : valid;
}

int
tier_setattr(call_frame_t *frame, xlator_t *this, loc_t *loc, struct iatt *status, int valid,
             dict_t *xdata)
{
    struct change change = {.inode = loc->inode};

    valid = drop_outdated_heal(frame, loc->inode, valid);
    return WIND_CHANGE(begin_setattr(frame, &change, valid), setattr, on_setattr, loc, status,
                       valid, xdata);
}

int
tier_fsetattr(call_frame_t *frame, xlator_t *this, fd_t *fd, struct iatt *status, int valid,
              dict_t *xdata)
{
    struct change change = {.inode = fd->inode};

    return WIND_CHANGE(begin_setattr(frame, &change, valid), fsetattr, on_setattr, fd, status,
                       valid, xdata);
}

static int
on_xattr(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, dict_t *xdata)
{
    const struct change *change = cookie;

    end(this->private, change);
    if (change->sets_job_or_pin && result == 0)
        tier_changes_announce_gfid(this->private, sw_gfid_from(change->inode->gfid));
    if (change->sets_layout)
        return tier_stripe_on_layout_set(frame, change->inode, this, result, error, xdata);
    return sw_xattr_cbk(frame, cookie, this, result, error, xdata);
}

static int
note_xattr(dict_t *dict, char *name, data_t *value, void *context)
{
    struct change *change = context;

    change->mirrored = change->mirrored || sw_xattr_is_mirrored(name) || GF_POSIX_ACL_REQUEST(name);
    change->sets_job_or_pin =
        change->sets_job_or_pin || sw_is_mark(name) || strcmp(name, SW_STRIPE_LABEL_XATTR) == 0;
    change->sets_layout = change->sets_layout || sw_is_layout_xattr(name);
    return 0;
}

/* Write permission is enough for other user.* attributes, but a job can delete files. */
static bool
may_set_job_or_pin(const call_frame_t *frame, const inode_t *inode)
{
    const struct tier *tier = frame->this->private;
    struct stat status;

    return frame->root->uid == 0 ||
           (stat(sw_brick_handle(tier->self.brick, sw_gfid_from(inode->gfid)).path, &status) == 0 &&
            status.st_uid == frame->root->uid);
}

/* The attributes are the one with this name, or else the keys of the dictionary. */
static int
begin_xattr(call_frame_t *frame, struct change *change, const char *name, dict_t *dict)
{
    if (sw_touches_record(name, dict) || (dict && dict_get_sizen(dict, SW_STATE_XATTR)))
        return EPERM;
    if (name && *name)
        note_xattr(NULL, (char *)name, NULL, change);
    else if (dict)
        dict_foreach(dict, note_xattr, change);
    if ((change->sets_job_or_pin && !may_set_job_or_pin(frame, change->inode)) ||
        (change->sets_layout && tier_is_user(frame)) ||
        tier_is_premature_time(frame, change->inode))
        return EPERM;
    return begin(frame, change);
}

int
tier_setxattr(call_frame_t *frame, xlator_t *this, loc_t *loc, dict_t *dict, int flags,
              dict_t *xdata)
{
    struct change change = {loc->inode, IA_ISDIR(loc->inode->ia_type) &&
                                            sw_dict_has(xdata, DHT_HEALS_XATTRS_KEY)};

    return WIND_CHANGE(begin_xattr(frame, &change, NULL, dict), setxattr, on_xattr, loc, dict,
                       flags, xdata);
}

int
tier_fsetxattr(call_frame_t *frame, xlator_t *this, fd_t *fd, dict_t *dict, int flags,
               dict_t *xdata)
{
    struct change change = {.inode = fd->inode};

    return WIND_CHANGE(begin_xattr(frame, &change, NULL, dict), fsetxattr, on_xattr, fd, dict,
                       flags, xdata);
}

int
tier_removexattr(call_frame_t *frame, xlator_t *this, loc_t *loc, const char *name, dict_t *xdata)
{
    struct change change = {.inode = loc->inode};

    return WIND_CHANGE(begin_xattr(frame, &change, name, xdata), removexattr, on_xattr, loc, name,
                       xdata);
}

int
tier_fremovexattr(call_frame_t *frame, xlator_t *this, fd_t *fd, const char *name, dict_t *xdata)
{
    struct change change = {.inode = fd->inode};

    return WIND_CHANGE(begin_xattr(frame, &change, name, xdata), fremovexattr, on_xattr, fd, name,
                       xdata);
}
