/*
 * The fops that add, move and remove names. Each journals what the PFS tree will have to
 * follow, under the journal lock, before storage/posix acts. Creating a file costs no entry, and
 * nor does removing one that the PFS has nothing of.
 */
#include "xlators/buffer/tier/changes.h"
#include "xlators/buffer/tier/clones.h"
#include "xlators/buffer/tier/fops.h"
#include "xlators/buffer/tier/import/caller.h"
#include "xlators/buffer/tier/import/drop.h"
#include "xlators/buffer/tier/jobs.h"
#include "xlators/buffer/tier/journal.h"
#include "xlators/buffer/tier/read_cache.h"
#include "xlators/buffer/tier/self_heal.h"
#include "xlators/buffer/tier/stripe/removal.h"

#include <glusterfs/syncop.h>

/* An inode that a fop acts on. It can be on the stack: storage/posix answers on this thread. */
struct object {
    struct sw_journal_entry entry; /* what all of its entries share */
    struct sw_record record; /* an unreadable one counts as none, so that the file can be removed */
    struct stat status;
    ia_type_t type;
    struct tier_file *file; /* of a regular file that is to lose a name */
    bool is_journalled;
    bool is_unshown; /* its names get no entries, as in Gluster's shard directory */
    bool is_dropped; /* by the importer, so the PFS stays as it is */
};

bool
tier_is_reserved(const loc_t *loc)
{
    return loc->name && __is_root_gfid((unsigned char *)loc->pargfid) &&
           strcmp(loc->name, SW_PFS_HIDDEN_DIRECTORY) == 0;
}

static struct sw_gfid
parent_of(const loc_t *loc)
{
    return sw_gfid_from(loc->parent ? loc->parent->gfid : loc->pargfid);
}

static int
dentry_of(const loc_t *loc, struct sw_dentry *dentry)
{
    return sw_dentry_set(dentry, parent_of(loc), loc->name);
}

/* The object's job is that of the location, even if it is yet to be moved there. */
static struct object
describe_object(struct tier *tier, struct sw_gfid gfid, ia_type_t type, const loc_t *loc)
{
    struct object object = {{.gfid = gfid, .is_directory = IA_ISDIR(type), .time_ns = sw_unix_ns()},
                            .type = type,
                            .is_unshown = sw_is_shard_directory(parent_of(loc)) ||
                                          sw_is_shard_directory(gfid)};
    struct sw_handle handle = sw_brick_handle(tier->self.brick, object.entry.gfid);

    if (tier_file_record_of(tier, object.entry.gfid, &object.record) < 0)
        object.record = (struct sw_record){0};
    (void)fstatat(AT_FDCWD, handle.path, &object.status,
                  object.entry.is_directory ? 0 : AT_SYMLINK_NOFOLLOW);
    object.entry.copy_id = object.record.copy_id;
    object.entry.job = tier_jobs_of_dentry(tier, parent_of(loc), object.entry.gfid,
                                           object.entry.is_directory, object.status.st_uid);
    return object;
}

static struct object
object_at(struct tier *tier, const inode_t *inode, const loc_t *loc)
{
    return describe_object(tier, sw_gfid_from(inode->gfid), inode->ia_type, loc);
}

/* Whether the PFS tree shows the object. It has no special files, and none of DHT's link files. */
static bool
is_mirrored(const struct tier *tier, const struct object *object)
{
    struct stat status;

    if (object->is_dropped || object->is_unshown || sw_is_imported(&object->record))
        return false;
    if (IA_ISREG(object->type) && (object->status.st_mode & ALLPERMS) == S_ISVTX &&
        object->record.copy_id == 0)
        return sw_brick_kind(tier->self.brick, object->entry.gfid, &status) != SW_KIND_OTHER;
    return IA_ISREG(object->type) || IA_ISDIR(object->type) || IA_ISLNK(object->type);
}

/* The object is about to gain the location's name; or with has_it, to lose it. */
static int
journal_name(struct tier *tier, const struct object *object, const loc_t *loc, bool has_it)
{
    struct sw_journal_entry entry = object->entry;

    entry.kind = SW_JOURNAL_NAME;
    entry.existed = has_it;
    int rc = dentry_of(loc, &entry.dentry);
    return rc < 0 || !is_mirrored(tier, object) ? rc : tier_journal_append(tier, &entry);
}

/* What has been written counts as a revision, for a job may rename a file and then close it. */
static int
journal_new_name(struct tier *tier, const struct object *object, const loc_t *loc)
{
    struct tier_file *file = sw_file_find(tier->table, object->entry.gfid);

    if (file)
        tier_revision_complete(file, SW_COMPLETE_ALWAYS);
    sw_file_put(file);
    return journal_name(tier, object, loc, false);
}

/* Whether the PFS has, or may yet get, anything of a regular file that is to lose a name. */
static bool
may_reach_pfs(struct tier *tier, const struct object *object)
{
    struct tier_file *file = object->file;

    pthread_mutex_lock(&file->base.lock);
    bool has_clone = file->revision.was_destroyed;
    pthread_mutex_unlock(&file->base.lock);
    return has_clone || object->record.copy_id != 0 || object->record.spill_id != 0 ||
           object->status.st_nlink > 2 /* the handle is one */ ||
           tier_clones_are_wanted(tier, object->entry.job);
}

/* The object is about to lose the location's name, perhaps its last. end_removal must follow. */
static int
begin_removal(struct tier *tier, struct object *object, const loc_t *loc)
{
    struct sw_gfid gfid = object->entry.gfid;

    if (IA_ISREG(object->type)) {
        if (!(object->file = sw_file_get(tier->table, gfid)))
            return -ENOMEM;
        tier_file_pin(object->file);
        tier_revision_complete_closed(object->file);
        if (!object->entry.keep && object->status.st_nlink <= 2) /* the handle is one */
            tier_removal_record(object->file);
        if (!may_reach_pfs(tier, object))
            return 0;
    } else if ((IA_ISDIR(object->type) || IA_ISLNK(object->type)) && is_mirrored(tier, object)) {
        tier_clones_keep_object(tier, object->entry.job, gfid);
    }

    if (sw_is_imported(&object->record))
        return 0;

    struct sw_journal_entry garbage = {SW_JOURNAL_GARBAGE, object->entry.keep, .gfid = gfid};
    const uint64_t ids[] = {object->record.copy_id, object->record.spill_id};
    int rc = journal_name(tier, object, loc, true);

    object->is_journalled = rc == 0 && !object->entry.keep;
    if (rc == 0 && IA_ISLNK(object->type))
        rc = tier_journal_append(tier, &garbage);
    for (size_t i = 0; rc == 0 && i < SW_COUNT(ids); i++) {
        garbage.copy_id = ids[i];
        rc = ids[i] != 0 ? tier_journal_append(tier, &garbage) : 0;
    }
    /* A brick that is out of inodes must still let files go. The PFS then keeps the name. */
    return rc == -ENOSPC ? 0 : rc;
}

static void
end_removal(struct tier *tier, const struct object *object, bool succeeded)
{
    struct tier_file *file = object->file;

    if (succeeded && file &&
        access(sw_brick_handle(tier->self.brick, object->entry.gfid).path, F_OK) < 0 &&
        errno == ENOENT) {
        tier_revision_note_removal(file, object->entry.job, object->is_journalled);
        if (!object->entry.keep && object->status.st_nlink > 2) /* two names went at once */
            tier_removal_record(file);
        pthread_mutex_lock(&file->base.lock);
        file->unlinked = true;
        file->generation++;
        pthread_mutex_unlock(&file->base.lock);
        tier_read_cache_drop(file);
    }
    if (file && object->is_dropped) {
        SW_LOCK_SCOPE(&file->base.lock);
        file->is_dropped = file->unlinked;
    }
    if (file)
        tier_file_unpin(file);
    sw_file_put(file);
    if (succeeded && object->type != IA_INVAL)
        tier_changes_announce_gfid(tier, object->entry.gfid);
}

static int
on_removed(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
           struct iatt *parent_before, struct iatt *parent_after, dict_t *xdata)
{
    end_removal(this->private, cookie, result == 0);
    tier_journal_unlock(this->private);
    return default_unlink_cbk(frame, cookie, this, result, error, parent_before, parent_after,
                              xdata);
}

/* Takes the journal lock, which on_removed releases. */
static int
begin_unlink(call_frame_t *frame, struct tier *tier, const loc_t *loc, dict_t *xdata,
             struct object *object)
{
    if (frame->root->pid == SW_IMPORTER_PID)
        tier_journal_lock_exclusive(tier);
    else
        tier_journal_lock_shared(tier);
    *object = object_at(tier, loc->inode, loc);
    object->is_dropped = tier_is_importer(frame);

    /* Rebalance removes a file that lives on, on another brick. */
    object->entry.keep = frame->root->pid == GF_CLIENT_PID_DEFRAG;
    /* This is how DHT removes what a rename has replaced on another brick. */
    object->entry.is_replaced = xdata && dict_get_sizen(xdata, GLUSTERFS_INTERNAL_FOP_KEY);

    int rc = frame->root->pid == SW_IMPORTER_PID ? tier_drop_begin(tier, loc, xdata) : 0;
    return rc < 0 ? rc : begin_removal(tier, object, loc);
}

int
tier_unlink(call_frame_t *frame, xlator_t *this, loc_t *loc, int flags, dict_t *xdata)
{
    struct object object;
    int rc = begin_unlink(frame, this->private, loc, xdata, &object);

    if (rc < 0)
        return on_removed(frame, &object, this, -1, -rc, NULL, NULL, NULL);
    SW_WIND(unlink, on_removed, &object, loc, flags, xdata);
    return 0;
}

static void
remove_now(call_frame_t *frame, loc_t *loc, bool is_final)
{
    xlator_t *this = frame->this;

    tier_journal_lock_shared(this->private);
    struct object object = object_at(this->private, loc->inode, loc);
    object.entry.keep = !is_final;
    object.is_unshown = object.is_unshown || !is_final;
    int rc = begin_removal(this->private, &object, loc);
    if (rc == 0)
        rc = IA_ISDIR(object.type) ? syncop_rmdir(FIRST_CHILD(this), loc, 0, NULL, NULL)
                                   : syncop_unlink(FIRST_CHILD(this), loc, NULL, NULL);
    end_removal(this->private, &object, rc == 0);
    tier_journal_unlock(this->private);
}

int
tier_rmdir(call_frame_t *frame, xlator_t *this, loc_t *loc, int flags, dict_t *xdata)
{
    struct object object;

    if (flags)
        tier_empty_directory(frame, loc, remove_now);

    int rc = begin_unlink(frame, this->private, loc, xdata, &object);

    if (rc < 0)
        return on_removed(frame, &object, this, -1, -rc, NULL, NULL, NULL);
    SW_WIND(rmdir, on_removed, &object, loc, flags, xdata);
    return 0;
}

struct move {
    const loc_t *from;
    struct object moved;
    struct object replaced;
};

static int
on_rename(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
          struct iatt *status, struct iatt *old_before, struct iatt *old_after,
          struct iatt *new_before, struct iatt *new_after, dict_t *xdata)
{
    struct tier *tier = this->private;
    const struct move *move = cookie;
    struct sw_dentry dentry;

    end_removal(tier, &move->replaced, result == 0);
    if (result == 0) {
        tier_changes_announce_gfid(tier, move->moved.entry.gfid);
    } else if (error != ENOENT && error != ESTALE && IA_ISDIR(move->moved.type) &&
               dentry_of(move->from, &dentry) == 0) {
        /* storage/posix drops the handle before it tries, and spillwayd would see a removal. */
        (void)sw_brick_restore_handle(tier->self.brick, move->moved.entry.gfid, &dentry);
    }
    tier_journal_unlock(tier);
    return sw_rename_cbk(frame, cookie, this, result, error, status, old_before, old_after,
                         new_before, new_after, xdata);
}

/* All the entries have one time and one job, so that the PFS shows all of it or none. */
static int
begin_rename(struct tier *tier, struct move *move, const loc_t *to)
{
    if (tier_is_reserved(to))
        return -EPERM;
    move->moved = object_at(tier, move->from->inode, to);
    int rc = journal_new_name(tier, &move->moved, to);

    if (rc == 0 && to->inode && !gf_uuid_is_null(to->inode->gfid)) {
        move->replaced = object_at(tier, to->inode, to);
        move->replaced.entry.time_ns = move->moved.entry.time_ns;
        move->replaced.entry.is_replaced = true;
        move->replaced.entry.job = move->moved.entry.job;
        rc = begin_removal(tier, &move->replaced, to);
    }
    return rc < 0 ? rc : journal_name(tier, &move->moved, move->from, true);
}

int
tier_rename(call_frame_t *frame, xlator_t *this, loc_t *from, loc_t *to, dict_t *xdata)
{
    struct move move = {from};

    tier_journal_lock_shared(this->private);
    int rc = begin_rename(this->private, &move, to);
    if (rc < 0)
        return on_rename(frame, &move, this, -1, -rc, NULL, NULL, NULL, NULL, NULL, NULL);
    SW_WIND(rename, on_rename, &move, from, to, xdata);
    return 0;
}

static int
on_added(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, inode_t *inode,
         struct iatt *status, struct iatt *parent_before, struct iatt *parent_after, dict_t *xdata)
{
    struct tier *tier = this->private;

    tier_journal_unlock(tier);
    if (result == 0 && IA_ISREG(status->ia_type)) {
        struct tier_file *file = sw_file_get(tier->table, sw_gfid_from(status->ia_gfid));
        if (file)
            tier_file_created(file, status->ia_size == 0 && status->ia_nlink < 2);
        sw_file_put(file);
    }
    return sw_entry_cbk(frame, cookie, this, result, error, inode, status, parent_before,
                        parent_after, xdata);
}

/* Winds the fop, unless `begun`, the result of begin_addition and what follows it, is an error. */
#define WIND_ADDITION(begun, fop, ...)                                                             \
    ({                                                                                             \
        int refusal = (begun);                                                                     \
        if (refusal < 0)                                                                           \
            on_added(frame, NULL, this, -1, -refusal, NULL, NULL, NULL, NULL, NULL);               \
        else                                                                                       \
            SW_WIND(fop, on_added, NULL, __VA_ARGS__);                                             \
        0;                                                                                         \
    })

/* Takes the journal lock, which on_added releases. */
static int
begin_addition(struct tier *tier, const loc_t *loc)
{
    tier_journal_lock_shared(tier);
    return tier_is_reserved(loc) ? -EPERM : 0;
}

/* As begin_addition, for a directory or a symbolic link, which the PFS tree shows at once. */
static int
begin_creation(const call_frame_t *frame, const loc_t *loc, bool is_directory, dict_t *xdata)
{
    struct tier *tier = frame->this->private;
    struct sw_journal_entry entry = {.kind = is_directory ? SW_JOURNAL_DIRECTORY : SW_JOURNAL_NAME};
    int rc = begin_addition(tier, loc);

    /* Without a gfid, storage/posix refuses too. */
    if (rc < 0 || tier_is_importer(frame) || !xdata ||
        dict_get_gfuuid(xdata, "gfid-req", &entry.gfid.bytes) != 0)
        return rc;
    if (sw_is_shard_directory(entry.gfid)) {
        tier->has_shard_directory = true;
        return 0;
    }
    entry.job =
        tier_jobs_of_dentry(tier, parent_of(loc), entry.gfid, is_directory, frame->root->uid);
    rc = dentry_of(loc, &entry.dentry);
    return rc < 0 ? rc : tier_journal_append(tier, &entry);
}

int
tier_link(call_frame_t *frame, xlator_t *this, loc_t *from, loc_t *to, dict_t *xdata)
{
    int rc = begin_addition(this->private, to);
    struct object object = object_at(this->private, from->inode, to);

    /* It has been adopted since the importer looked, and may no longer be what the PFS has there.
     */
    if (rc == 0 && frame->root->pid == SW_IMPORTER_PID && !sw_is_imported(&object.record))
        rc = -EAGAIN;

    return WIND_ADDITION(rc < 0 ? rc : journal_new_name(this->private, &object, to), link, from, to,
                         xdata);
}

int
tier_mkdir(call_frame_t *frame, xlator_t *this, loc_t *loc, mode_t mode, mode_t umask,
           dict_t *xdata)
{
    return WIND_ADDITION(begin_creation(frame, loc, true, xdata), mkdir, loc, mode, umask,
                         sw_hide_record(xdata));
}

int
tier_symlink(call_frame_t *frame, xlator_t *this, const char *target, loc_t *loc, mode_t umask,
             dict_t *xdata)
{
    return WIND_ADDITION(begin_creation(frame, loc, false, xdata), symlink, target, loc, umask,
                         sw_hide_record(xdata));
}

/* Self-heal gives a file another name by a mknod with its gfid, of which storage/posix makes a
 * link. */
static int
begin_mknod(const call_frame_t *frame, const loc_t *loc, dict_t *xdata)
{
    struct tier *tier = frame->this->private;
    struct sw_gfid gfid;
    struct stat status;
    int rc = begin_addition(tier, loc);

    if (rc < 0 || !tier_is_self_heal(frame) || !xdata ||
        dict_get_gfuuid(xdata, "gfid-req", &gfid.bytes) != 0 ||
        sw_brick_kind(tier->self.brick, gfid, &status) != SW_KIND_FILE)
        return rc;

    struct object object = describe_object(tier, gfid, IA_IFREG, loc);
    return journal_new_name(tier, &object, loc);
}

int
tier_mknod(call_frame_t *frame, xlator_t *this, loc_t *loc, mode_t mode, dev_t device, mode_t umask,
           dict_t *xdata)
{
    return WIND_ADDITION(begin_mknod(frame, loc, xdata), mknod, loc, mode, device, umask,
                         sw_hide_record(xdata));
}
