#include "xlators/buffer/tier/import/revalidate.h"

#include "lib/buffer/pfs/directory_map.h"
#include "lib/buffer/pfs/fingerprint.h"
#include "lib/buffer/pfs/foreign_file.h"
#include "lib/buffer/stripe/base_file.h"
#include "xlators/buffer/tier/file.h"
#include "xlators/buffer/tier/pending.h"

static bool
is_mirrored(struct tier *tier)
{
    if (!tier->is_mirrored && sw_brick_is_mirrored(tier->self.brick, tier->self.activation))
        tier->is_mirrored = true;
    return tier->is_mirrored;
}

static bool
has_writers(struct tier *tier, struct sw_gfid gfid)
{
    struct tier_file *file = sw_file_find(tier->table, gfid);
    bool has_any = file && file->writers > 0;

    sw_file_put(file);
    return has_any;
}

/* A change is journalled before it is made, so the record is read first. */
bool
tier_is_settled(struct tier *tier, struct sw_gfid gfid, ia_type_t type)
{
    struct sw_record record = {0};
    struct sw_stripe_id stripe;

    /* It has the bricks' labels, so it must outlast a purge of the PFS. */
    if (sw_gfid_equal(gfid, sw_hidden_directory))
        return false;
    if (sw_is_shard_directory(gfid) ||
        (IA_ISREG(type) && tier_striping_identify(tier, gfid, &stripe)))
        return false;
    if (!IA_ISDIR(type) &&
        ((!IA_ISREG(type) && !IA_ISLNK(type)) || tier_file_record_of(tier, gfid, &record) < 0))
        return false;
    if (sw_is_imported(&record))
        return true;
    if (IA_ISREG(type) && (!sw_is_drained(record.state) || has_writers(tier, gfid)))
        return false;
    return !tier_pending_has(tier->pending, gfid) &&
           !sw_brick_has_conflict(tier->self.brick, gfid) &&
           (sw_is_imported_gfid(gfid) || is_mirrored(tier));
}

int
tier_describe_object(struct tier *tier, struct sw_gfid gfid, struct sw_volume_object *object)
{
    static const ia_type_t types[] = {[SW_KIND_FILE] = IA_IFREG,
                                      [SW_KIND_DIRECTORY] = IA_IFDIR,
                                      [SW_KIND_SYMLINK] = IA_IFLNK,
                                      [SW_KIND_OTHER] = IA_INVAL};
    struct sw_handle handle = sw_brick_handle(tier->self.brick, gfid);
    struct sw_record record = {0};
    struct timespec times[2];

    *object = (struct sw_volume_object){gfid};
    int kind = sw_brick_kind(tier->self.brick, gfid, &object->status);
    if (kind < 0 || !tier_is_settled(tier, gfid, types[kind]))
        return kind == SW_KIND_GONE ? -ENOENT : kind < 0 ? kind : 0;

    SW_AUTO_FD fd = kind == SW_KIND_DIRECTORY
                        ? sw_brick_open_gfid(tier->self.brick, gfid)
                        : sw_check(open(handle.path, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    SW_AUTO_ATTRIBUTES attributes = {0};
    int rc = fd < 0 ? fd : sw_attributes_read(fd, &attributes);
    if (rc < 0)
        return rc;

    if (kind == SW_KIND_DIRECTORY)
        sw_brick_times_fd(fd, &attributes.status, times);
    else
        sw_brick_times(handle.path, &attributes.status, times);
    object->status = attributes.status;
    object->status.st_mtim = times[1];
    if (kind == SW_KIND_FILE)
        object->status.st_size =
            (off_t)sw_base_file_whole_size(handle.path, (uint64_t)object->status.st_size);
    object->digest = sw_attributes_digest(&attributes);
    object->is_imported = tier_file_record_of(tier, gfid, &record) == 0 && sw_is_imported(&record);
    object->is_settled = true;
    return 0;
}

void
tier_describe_to_importer(struct tier *tier, const struct iatt *status, dict_t *xattrs)
{
    struct sw_volume_object object;

    if (xattrs && tier_describe_object(tier, sw_gfid_from(status->ia_gfid), &object) == 0 &&
        object.is_settled && dict_set_uint64(xattrs, SW_IMPORT_ACLS_KEY, object.digest.acls) == 0 &&
        dict_set_uint64(xattrs, SW_IMPORT_OTHERS_KEY, object.digest.others) == 0 &&
        dict_set_uint32(xattrs, SW_IMPORT_IS_IMPORTED_KEY, object.is_imported) != 0)
        dict_del(xattrs, SW_IMPORT_ACLS_KEY);
}

int
tier_is_foreign(struct tier *tier, int hidden_fd, const struct sw_dentry *dentry,
                const struct stat *status)
{
    struct sw_gfid gfid;
    struct stat handle;

    if (sw_foreign_name_is_reserved(dentry))
        return false;
    /* A power failure may have undone the adoption of a file that the volume has removed. */
    if (!S_ISDIR(status->st_mode) && status->st_nlink == 1)
        return !tier_pending_has(tier->pending, sw_foreign_file_gfid(&tier->pfs, dentry, status));
    if (!S_ISDIR(status->st_mode))
        return sw_foreign_file_is(&tier->pfs, hidden_fd, dentry, status);
    return sw_directory_map_gfid_of(hidden_fd, status->st_ino, &gfid) < 0 ||
           (sw_brick_kind(tier->self.brick, gfid, &handle) == SW_KIND_GONE &&
            !tier_pending_has(tier->pending, gfid));
}

/* A copy gets its fingerprint before its first name. */
bool
tier_was_never_shown(struct tier *tier, int hidden_fd, struct sw_gfid gfid)
{
    struct sw_fingerprint fingerprint;
    struct sw_record record;
    struct stat status;

    return !sw_is_imported_gfid(gfid) && tier_file_record_of(tier, gfid, &record) == 0 &&
           sw_pfs_stat(hidden_fd, sw_pfs_copy_path(&tier->pfs, gfid, record.copy_id, "").text,
                       &status) == 0 &&
           status.st_nlink == 1 && sw_fingerprint_get(hidden_fd, status.st_ino, &fingerprint) < 0;
}

/*
 * The replayer may remove a hidden link between an open's two attempts, and the kernel makes no
 * third. So a new link count is only a detail. The handle is one of the brick's two links.
 */
static int
compare_but_links(struct tier *tier, const struct sw_volume_object *object)
{
    struct sw_copy copy;

    if (!S_ISREG(object->status.st_mode) || object->status.st_nlink > 2 ||
        sw_foreign_file_open(&tier->pfs, tier->self.brick, object->gfid, &copy) < 0)
        return SW_OTHER_OBJECT;

    int rc = sw_compare_attributes(copy.data_fd, object);
    sw_copy_close(&copy);
    return rc == SW_NO_DIFFERENCE ? SW_OTHER_DETAILS : SW_OTHER_OBJECT;
}

int
tier_compare_file(struct tier *tier, int hidden_fd, const struct sw_dentry *dentry,
                  const struct sw_volume_object *object)
{
    SW_AUTO_FD parent_fd = sw_directory_map_find(hidden_fd, dentry->parent, NULL);
    int rc = sw_compare_file(&tier->pfs, hidden_fd, parent_fd, dentry, object);

    if (rc == SW_OTHER_OBJECT && object->is_imported)
        return compare_but_links(tier, object);
    return rc == SW_OTHER_OBJECT && tier_was_never_shown(tier, hidden_fd, object->gfid)
               ? SW_NO_DIFFERENCE
               : rc;
}

struct revalidation {
    struct tier_check *check;
    int hidden_fd;
    enum sw_difference least;
    struct sw_volume_object object;
    bool has_changed;
};

static int
follow(struct revalidation *revalidation, int difference, struct sw_import_request request)
{
    struct tier_check *check = revalidation->check;
    struct stat status;

    if (difference < 0 ? difference != -ENODATA : difference < (int)revalidation->least)
        return difference < 0 ? difference : 0;
    /* Only an open passes over details, and it must not go on with what is known to be stale. */
    if (difference >= 0 && revalidation->least > SW_OTHER_DETAILS)
        tier_check_insist(check);

    int rc = tier_check_ask(check, request);
    /* Another importer may have been faster. */
    revalidation->has_changed |=
        rc > 0 ||
        sw_brick_kind(check->tier->self.brick, revalidation->object.gfid, &status) == SW_KIND_GONE;
    return rc < 0 && !revalidation->has_changed ? rc : 0;
}

static int
revalidate_name(const struct sw_dentry *dentry, void *context)
{
    struct revalidation *revalidation = context;

    return follow(revalidation,
                  tier_compare_file(revalidation->check->tier, revalidation->hidden_fd, dentry,
                                    &revalidation->object),
                  (struct sw_import_request){.op = SW_IMPORT_NAME, .dentry = *dentry});
}

int
tier_revalidate(struct tier_check *check, int hidden_fd, struct sw_gfid gfid,
                const struct sw_dentry *dentry, enum sw_difference least)
{
    struct revalidation revalidation = {check, hidden_fd, least};
    int rc =
        hidden_fd < 0 ? hidden_fd : tier_describe_object(check->tier, gfid, &revalidation.object);

    if (rc < 0 || !revalidation.object.is_settled)
        return rc == -ENOENT ? TIER_CHECK_CHANGED : rc;

    if (S_ISDIR(revalidation.object.status.st_mode))
        rc = follow(&revalidation, sw_compare_directory(hidden_fd, &revalidation.object),
                    (struct sw_import_request){.op = SW_IMPORT_DIRECTORY, .gfid = gfid});
    else if (dentry)
        rc = revalidate_name(dentry, &revalidation);
    else
        rc = sw_brick_each_dentry(check->tier->self.brick, gfid, revalidate_name, &revalidation);
    return revalidation.has_changed || rc == -ENOENT ? TIER_CHECK_CHANGED : rc;
}

static int
differs(const struct sw_dentry *dentry, void *context)
{
    const struct revalidation *revalidation = context;

    return tier_compare_file(revalidation->check->tier, revalidation->hidden_fd, dentry,
                             &revalidation->object) == SW_OTHER_OBJECT
               ? -EBUSY
               : 0;
}

int
tier_revalidate_now(struct tier *tier, struct sw_gfid gfid)
{
    struct tier_check check = {.fallback = -EIO,
                               .tier = tier,
                               .since_ns = sw_now_ns(),
                               .deadline_ns = sw_now_ns() + tier->give_up_ns,
                               .may_ask = true};
    SW_AUTO_FD hidden_fd = sw_pfs_open(&tier->pfs);
    int rc = tier_revalidate(&check, hidden_fd, gfid, NULL, SW_OTHER_DETAILS);
    struct revalidation after = {&check, hidden_fd};
    struct sw_record record;

    if (rc != 0 || tier_describe_object(tier, gfid, &after.object) < 0 ||
        !S_ISREG(after.object.status.st_mode))
        return rc < 0 ? rc : 0;
    if (after.object.is_settled)
        return sw_brick_each_dentry(tier->self.brick, gfid, differs, &after);
    return tier_file_record_of(tier, gfid, &record) == 0 && sw_is_drained(record.state) ? -EBUSY
                                                                                        : 0;
}
