/*
 * The operations that add, move and remove names. Each journals what the PFS tree will have to
 * follow, under the names lock, before storage/posix acts. A file that was never demoted has
 * nothing on the PFS, and costs no entry.
 */
#include "xlators/tier/changes.h"
#include "xlators/tier/fops.h"

bool
tier_is_reserved(const loc_t *loc)
{
    return loc->name && __is_root_gfid((unsigned char *)loc->pargfid) &&
           strcmp(loc->name, SW_PFS_HOME) == 0;
}

static int
place_of(const loc_t *loc, struct sw_place *place)
{
    return sw_place_set(place, sw_gfid_from(loc->parent ? loc->parent->gfid : loc->pargfid),
                        loc->name);
}

/* An unreadable record counts as none, so that a damaged file can still be removed. */
static struct sw_record
record_of(struct tier *tier, const inode_t *inode)
{
    struct sw_record record;

    if (tier_record_of(tier, sw_gfid_from(inode->gfid), &record) < 0)
        record = (struct sw_record){0};
    return record;
}

/* The inode is about to gain or lose the location's name. */
static int
journal_name(struct tier *tier, const inode_t *inode, const struct sw_record *record,
             const loc_t *loc, bool keep)
{
    struct sw_entry entry = {.kind = SW_ENTRY_NAME,
                             .keep = keep,
                             .gfid = sw_gfid_from(inode->gfid),
                             .copy_id = record->copy_id};

    if (!IA_ISDIR(inode->ia_type) && !IA_ISLNK(inode->ia_type) && record->copy_id == 0 &&
        record->spill_id == 0)
        return 0;
    int rc = place_of(loc, &entry.place);
    return rc < 0 ? rc : tier_journal(tier, &entry);
}

/* The replayer follows a directory by a second entry. Its name is for tier_restore_handles. */
static int
journal_loss(struct tier *tier, const inode_t *inode, const struct sw_record *record,
             const loc_t *loc, bool keep)
{
    struct sw_entry entry = {
        .kind = SW_ENTRY_DIRECTORY, .keep = keep, .gfid = sw_gfid_from(inode->gfid)};
    int rc = journal_name(tier, inode, record, loc, keep);

    return rc < 0 || !IA_ISDIR(inode->ia_type) ? rc : tier_journal(tier, &entry);
}

/* The inode is about to lose the location's name, perhaps its last. */
static int
begin_removal(struct tier *tier, const inode_t *inode, const struct sw_record *record,
              const loc_t *loc, bool keep)
{
    struct sw_gfid gfid = sw_gfid_from(inode->gfid);
    struct tier_file *file = sw_file_find(tier->table, gfid);

    if (file)
        tier_file_pin(file);
    sw_file_put(file);

    int rc = journal_loss(tier, inode, record, loc, keep);
    if (rc == 0 && IA_ISLNK(inode->ia_type))
        rc = tier_journal(tier, &(struct sw_entry){.kind = SW_ENTRY_GARBAGE,
                                                   .gfid = gfid,
                                                   .copy_id = SW_SYMLINK_COPY_ID});
    rc = rc < 0 ? rc : tier_journal_garbage(tier, gfid, record);
    /* A brick that is out of inodes must still let files go. The PFS then keeps the name. */
    return rc == -ENOSPC ? 0 : rc;
}

static void
end_removal(struct tier *tier, const inode_t *inode)
{
    if (!inode || gf_uuid_is_null((unsigned char *)inode->gfid))
        return;
    struct sw_gfid gfid = sw_gfid_from(inode->gfid);
    struct tier_file *file = sw_file_find(tier->table, gfid);

    if (file && access(sw_brick_handle(tier->self.brick, gfid).path, F_OK) < 0 && errno == ENOENT) {
        pthread_mutex_lock(&file->base.lock);
        file->unlinked = true;
        file->generation++;
        pthread_mutex_unlock(&file->base.lock);
    }
    sw_file_put(file);
    tier_announce_gfid(tier, gfid);
}

static int
on_removed(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
           struct iatt *parent_before, struct iatt *parent_after, dict_t *xdata)
{
    if (result == 0)
        end_removal(this->private, cookie);
    tier_names_unlock(this->private);
    return default_unlink_cbk(frame, cookie, this, result, error, parent_before, parent_after,
                              xdata);
}

/* Takes the names lock, which on_removed releases. */
static int
begin_unlink(call_frame_t *frame, struct tier *tier, const loc_t *loc)
{
    tier_names_share(tier);
    struct sw_record record = record_of(tier, loc->inode);

    /* It was written after `spillway release` drained it: the PFS lacks those bytes. */
    if (record.released && IA_ISREG(loc->inode->ia_type) && !sw_is_drained(record.state))
        return -EBUSY;
    /* Rebalance removes a file that lives on, on another brick. */
    return begin_removal(tier, loc->inode, &record, loc,
                         record.released || frame->root->pid == GF_CLIENT_PID_DEFRAG);
}

int
tier_unlink(call_frame_t *frame, xlator_t *this, loc_t *loc, int flags, dict_t *xdata)
{
    int rc = begin_unlink(frame, this->private, loc);

    if (rc < 0)
        return on_removed(frame, NULL, this, -1, -rc, NULL, NULL, NULL);
    SW_WIND(unlink, on_removed, loc->inode, loc, flags, xdata);
    return 0;
}

int
tier_rmdir(call_frame_t *frame, xlator_t *this, loc_t *loc, int flags, dict_t *xdata)
{
    int rc = begin_unlink(frame, this->private, loc);

    if (rc < 0)
        return on_removed(frame, NULL, this, -1, -rc, NULL, NULL, NULL);
    SW_WIND(rmdir, on_removed, loc->inode, loc, flags, xdata);
    return 0;
}

struct move {
    const loc_t *from;
    const loc_t *to;
};

static int
on_rename(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
          struct iatt *status, struct iatt *old_before, struct iatt *old_after,
          struct iatt *new_before, struct iatt *new_after, dict_t *xdata)
{
    struct tier *tier = this->private;
    const struct move *move = cookie;
    struct sw_place place;

    if (result == 0) {
        end_removal(tier, move->to->inode);
        tier_announce_gfid(tier, sw_gfid_from(move->from->inode->gfid));
    } else if (move && error != ENOENT && error != ESTALE && IA_ISDIR(move->from->inode->ia_type) &&
               place_of(move->from, &place) == 0) {
        /* storage/posix drops the handle before it tries, and the daemon would see a removal. */
        (void)sw_brick_restore_handle(tier->self.brick, sw_gfid_from(move->from->inode->gfid),
                                      &place);
    }
    tier_names_unlock(tier);
    return sw_rename_cbk(frame, cookie, this, result, error, status, old_before, old_after,
                         new_before, new_after, xdata);
}

static int
begin_rename(struct tier *tier, const loc_t *from, const loc_t *to)
{
    struct sw_record record = record_of(tier, from->inode);
    int rc = tier_is_reserved(to) ? -EPERM : 0;

    /* The new name first, so that a name which is replaced is never missing from the PFS. */
    if (rc == 0)
        rc = journal_name(tier, from->inode, &record, to, false);
    if (rc == 0 && to->inode && !gf_uuid_is_null(to->inode->gfid)) {
        struct sw_record replaced = record_of(tier, to->inode);
        rc = begin_removal(tier, to->inode, &replaced, to, false);
    }
    return rc < 0 ? rc : journal_loss(tier, from->inode, &record, from, false);
}

int
tier_rename(call_frame_t *frame, xlator_t *this, loc_t *from, loc_t *to, dict_t *xdata)
{
    struct move move = {from, to};

    tier_names_share(this->private);
    int rc = begin_rename(this->private, from, to);
    if (rc < 0)
        return on_rename(frame, NULL, this, -1, -rc, NULL, NULL, NULL, NULL, NULL, NULL);
    SW_WIND(rename, on_rename, &move, from, to, xdata);
    return 0;
}

static int
on_added(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, inode_t *inode,
         struct iatt *status, struct iatt *parent_before, struct iatt *parent_after, dict_t *xdata)
{
    struct tier *tier = this->private;

    tier_names_unlock(tier);
    if (result == 0 && IA_ISREG(status->ia_type)) {
        struct tier_file *file = sw_file_get(tier->table, sw_gfid_from(status->ia_gfid));
        if (file)
            tier_file_created(file);
        sw_file_put(file);
    }
    return sw_entry_cbk(frame, cookie, this, result, error, inode, status, parent_before,
                        parent_after, xdata);
}

static int
refuse_addition(call_frame_t *frame, int rc)
{
    return on_added(frame, NULL, frame->this, -1, -rc, NULL, NULL, NULL, NULL, NULL);
}

/* Takes the names lock, which on_added releases. */
static int
begin_addition(struct tier *tier, const loc_t *loc)
{
    tier_names_share(tier);
    return tier_is_reserved(loc) ? -EPERM : 0;
}

static int
journal_creation(struct tier *tier, enum sw_entry_kind kind, dict_t *xdata)
{
    struct sw_entry entry = {.kind = kind};

    /* Without a gfid, storage/posix refuses too. */
    if (!xdata || dict_get_gfuuid(xdata, "gfid-req", &entry.gfid.bytes) != 0)
        return 0;
    return tier_journal(tier, &entry);
}

int
tier_link(call_frame_t *frame, xlator_t *this, loc_t *from, loc_t *to, dict_t *xdata)
{
    int rc = begin_addition(this->private, to);
    struct sw_record record = record_of(this->private, from->inode);

    rc = rc < 0 ? rc : journal_name(this->private, from->inode, &record, to, false);
    if (rc < 0)
        return refuse_addition(frame, rc);
    SW_WIND(link, on_added, NULL, from, to, xdata);
    return 0;
}

int
tier_mkdir(call_frame_t *frame, xlator_t *this, loc_t *loc, mode_t mode, mode_t umask,
           dict_t *xdata)
{
    int rc = begin_addition(this->private, loc);

    rc = rc < 0 ? rc : journal_creation(this->private, SW_ENTRY_DIRECTORY, xdata);
    if (rc < 0)
        return refuse_addition(frame, rc);
    SW_WIND(mkdir, on_added, NULL, loc, mode, umask, sw_shield(xdata));
    return 0;
}

int
tier_symlink(call_frame_t *frame, xlator_t *this, const char *target, loc_t *loc, mode_t umask,
             dict_t *xdata)
{
    int rc = begin_addition(this->private, loc);

    rc = rc < 0 ? rc : journal_creation(this->private, SW_ENTRY_FILE, xdata);
    if (rc < 0)
        return refuse_addition(frame, rc);
    SW_WIND(symlink, on_added, NULL, target, loc, umask, sw_shield(xdata));
    return 0;
}

int
tier_mknod(call_frame_t *frame, xlator_t *this, loc_t *loc, mode_t mode, dev_t device, mode_t umask,
           dict_t *xdata)
{
    int rc = begin_addition(this->private, loc);

    if (rc < 0)
        return refuse_addition(frame, rc);
    SW_WIND(mknod, on_added, NULL, loc, mode, device, umask, sw_shield(xdata));
    return 0;
}
