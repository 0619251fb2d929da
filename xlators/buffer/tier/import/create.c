#include "xlators/buffer/tier/import/create.h"

#include "lib/buffer/pfs/attributes.h"
#include "lib/buffer/pfs/directory_map.h"
#include "lib/buffer/pfs/foreign_file.h"
#include "lib/common/gluster_objects.h"
#include "xlators/buffer/tier/import/caller.h"
#include "xlators/buffer/tier/import/check.h"
#include "xlators/buffer/tier/import/fops.h"
#include "xlators/buffer/tier/import/inode.h"
#include "xlators/buffer/tier/pending.h"

#include <sys/xattr.h>

#define INCOMING SW_BRICK_STATE "/incoming"
#define RESERVED_INODES_PERCENT 5 /* for jobs' own files */

/* It can be on the stack: storage/posix answers on the calling thread. */
struct import {
    struct sw_gfid gfid;
    struct sw_attributes attributes; /* its xattrs are borrowed */
    const char *target;
    struct sw_handle path; /* the private name */
};

static int
read_request(dict_t *xdata, struct import *import)
{
    const data_t *xattrs = dict_get(xdata, SW_IMPORT_XATTRS_KEY);
    struct iatt status;

    if (dict_get_gfuuid(xdata, "gfid-req", &import->gfid.bytes) != 0 ||
        dict_get_iatt(xdata, SW_IMPORT_STATUS_KEY, &status) != 0)
        return -EINVAL;
    iatt_to_stat(&status, &import->attributes.status);
    import->attributes.xattrs = xattrs ? xattrs->data : NULL;
    import->attributes.length = xattrs ? xattrs->len : 0;
    return IA_ISLNK(status.ia_type) &&
                   dict_get_str(xdata, SW_IMPORT_TARGET_KEY, (char **)&import->target) != 0
               ? -EINVAL
               : 0;
}

/* storage/posix would store the import's keys as xattrs. */
static dict_t *
without_import_keys(dict_t *xdata)
{
    dict_t *copy = dict_copy_with_ref(xdata, NULL);

    if (copy) {
        dict_del(copy, SW_IMPORT_STATUS_KEY);
        dict_del(copy, SW_IMPORT_XATTRS_KEY);
        dict_del(copy, SW_IMPORT_TARGET_KEY);
    }
    return copy;
}

static int
admit(struct tier *tier, const loc_t *loc, struct sw_gfid gfid)
{
    struct tier_inode *parent = tier_inode_of(tier, loc->parent);
    struct statvfs fs;

    if (parent)
        parent->has_imports = true;
    if (tier->frozen)
        return -ESHUTDOWN;
    if (statvfs(tier->self.brick, &fs) == 0 &&
        fs.f_ffree < fs.f_files / 100 * RESERVED_INODES_PERCENT)
        return -ENOSPC;
    /* It has been imported and removed since the importer looked at the PFS. */
    return tier_pending_has(tier->pending, gfid) ? -EAGAIN : 0;
}

static int
build_file(const struct import *import)
{
    SW_AUTO_FD fd = sw_check(open(import->path.path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0));
    int rc = fd < 0 ? fd : sw_check(ftruncate(fd, import->attributes.status.st_size));

    return rc < 0 ? rc : sw_attributes_write(&import->attributes, fd);
}

static int
build_link(const struct import *import)
{
    const struct stat *status = &import->attributes.status;
    int rc = sw_check(symlink(import->target, import->path.path));

    return rc < 0 ? rc : sw_check(lchown(import->path.path, status->st_uid, status->st_gid));
}

static int
add_handle(const struct tier *tier, const struct import *import)
{
    struct sw_handle handle = sw_brick_handle(tier->self.brick, import->gfid);
    char *slash = strrchr(handle.path, '/');

    *slash = '\0';
    int rc = sw_ensure_directory(AT_FDCWD, handle.path, S_IRWXU);
    *slash = '/';
    return rc < 0 ? rc : sw_check(link(import->path.path, handle.path));
}

static int
build(const struct tier *tier, const struct import *import)
{
    const struct stat *status = &import->attributes.status;
    const char *path = import->path.path;
    struct sw_record record = {status->st_size > 0 ? SW_STUB : SW_CLEAN,
                               .activation = tier->self.activation,
                               .copy_id = SW_IMPORTED_COPY_ID,
                               .blocks = (uint64_t)status->st_blocks,
                               .ctime_ns = sw_timespec_ns(status->st_ctim),
                               .link_count = (uint32_t)status->st_nlink};
    int rc = import->target ? build_link(import) : build_file(import);
    if (rc == -EEXIST)
        return rc;

    rc = rc < 0 ? rc
                : sw_check(lsetxattr(path, "trusted.gfid", import->gfid.bytes,
                                     sizeof(import->gfid.bytes), 0));
    rc = rc < 0 ? rc : sw_record_write(path, &record);
    rc = rc < 0 ? rc : sw_brick_set_times(path, status);
    rc = rc < 0 ? rc : add_handle(tier, import);
    if (rc < 0)
        (void)unlink(path);
    return rc;
}

/* Removes a private name, and the handle too if the file has got no other. */
static int
remove_private_name(int directory_fd, const char *name, void *context)
{
    const struct tier *tier = context;
    struct sw_fd_path path = sw_fd_path(directory_fd, name);
    struct sw_gfid gfid;
    struct stat status;
    struct stat handle;

    if (sw_gfid_parse(name, &gfid) && lstat(path.text, &status) == 0 && status.st_nlink == 2 &&
        lstat(sw_brick_handle(tier->self.brick, gfid).path, &handle) == 0 &&
        handle.st_ino == status.st_ino)
        (void)unlink(sw_brick_handle(tier->self.brick, gfid).path);
    return sw_check(unlinkat(directory_fd, name, 0));
}

int
tier_create_clean_up(struct tier *tier)
{
    SW_AUTO_FD fd = sw_brick_open_directory(tier->self.brick, INCOMING);

    return fd < 0 ? fd : sw_each_name(fd, ".", remove_private_name, tier);
}

static int
on_linked(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, inode_t *inode,
          struct iatt *status, struct iatt *parent_before, struct iatt *parent_after, dict_t *xdata)
{
    struct tier *tier = this->private;
    const struct import *import = cookie;

    if (result < 0)
        (void)unlink(sw_brick_handle(tier->self.brick, import->gfid).path);
    (void)unlink(import->path.path);

    struct tier_file *file =
        result == 0 && !import->target ? sw_file_get(tier->table, import->gfid) : NULL;
    if (file)
        tier_file_created(file, false);
    sw_file_put(file);
    if (result == 0)
        status->ia_nlink = 1;
    return sw_entry_cbk(frame, cookie, this, result, error, inode, status, parent_before,
                        parent_after, xdata);
}

static int
import_file(call_frame_t *frame, xlator_t *this, loc_t *loc, dict_t *xdata)
{
    struct tier *tier = this->private;
    struct import import = {0};
    SW_AUTO_DICT *request = dict_new();
    int rc = request ? read_request(xdata, &import) : -ENOMEM;

    (void)sw_format(import.path.path, sizeof(import.path.path), "%s/" INCOMING "/%s",
                    tier->self.brick, sw_gfid_text(import.gfid).text);
    rc = rc < 0 ? rc : dict_set_gfuuid(request, "gfid-req", import.gfid.bytes, true);
    rc = rc < 0 ? rc : dict_set_str(request, GLUSTERFS_INTERNAL_FOP_KEY, "yes");
    rc = rc < 0 ? rc : admit(tier, loc, import.gfid);
    rc = rc < 0 ? rc : build(tier, &import);
    if (rc < 0)
        return default_mknod_failure_cbk(frame, -rc);
    tier_import_end(tier, loc);
    SW_WIND(mknod, on_linked, &import, loc, S_IFREG, 0, 0, request);
    return 0;
}

/* A replica does not need the bytes of a file that can be imported again once it is forgotten. */
static int
refuse_if_imported(struct tier_check *check)
{
    SW_AUTO_FD hidden_fd = sw_pfs_open(&check->tier->pfs);
    SW_AUTO_FD fd =
        hidden_fd < 0 ? hidden_fd : sw_directory_map_find(hidden_fd, check->dentry.parent, NULL);
    struct stat status;

    return fd >= 0 && sw_pfs_stat(fd, check->dentry.name, &status) == 0 &&
                   sw_gfid_equal(sw_foreign_file_gfid(&check->tier->pfs, &check->dentry, &status),
                                 check->gfid)
               ? -EPERM
               : 0;
}

static bool
may_heal_import(call_frame_t *frame, const loc_t *loc, dict_t *xdata, struct tier_check *check)
{
    *check = (struct tier_check){refuse_if_imported};
    return tier_is_self_heal(frame) && xdata &&
           dict_get_gfuuid(xdata, "gfid-req", &check->gfid.bytes) == 0 &&
           sw_is_imported_gfid(check->gfid) &&
           sw_dentry_set(&check->dentry, sw_gfid_from(loc->parent->gfid), loc->name) == 0;
}

int
tier_import_mknod(call_frame_t *frame, xlator_t *this, loc_t *loc, mode_t mode, dev_t device,
                  mode_t umask, dict_t *xdata)
{
    bool is_link_file = sw_dict_has(xdata, "trusted.glusterfs.dht.linkto");
    struct tier_check check;

    if (!is_link_file && may_heal_import(frame, loc, xdata, &check))
        return TIER_HOLD(check, mknod, tier_mknod, loc, mode, device, umask, xdata);
    if (!sw_dict_has(xdata, SW_IMPORT_STATUS_KEY) || !tier_is_importer(frame))
        return tier_mknod(frame, this, loc, mode, device, umask, xdata);
    if (!is_link_file)
        return import_file(frame, this, loc, xdata);

    /* DHT makes a link file with the keys of the importer's call. */
    SW_AUTO_DICT *request = without_import_keys(xdata);
    return tier_mknod(frame, this, loc, mode, device, umask, request);
}

int
tier_import_symlink(call_frame_t *frame, xlator_t *this, const char *target, loc_t *loc,
                    mode_t umask, dict_t *xdata)
{
    struct tier_check check;

    return may_heal_import(frame, loc, xdata, &check)
               ? TIER_HOLD(check, symlink, tier_symlink, target, loc, umask, xdata)
               : tier_symlink(frame, this, target, loc, umask, xdata);
}

/* If this fails, the directory stays root's alone until its first lookup revalidates it. */
static int
on_mkdir(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, inode_t *inode,
         struct iatt *status, struct iatt *parent_before, struct iatt *parent_after, dict_t *xdata)
{
    const struct tier *tier = this->private;
    const struct import *import = cookie;
    const struct stat *wanted = &import->attributes.status;
    SW_AUTO_FD fd = result == 0 ? sw_brick_open_gfid(tier->self.brick, import->gfid) : -1;

    if (fd >= 0 && sw_attributes_write(&import->attributes, fd) == 0) {
        (void)sw_brick_set_times(sw_fd_path(fd, ".").text, wanted);
        status->ia_uid = wanted->st_uid;
        status->ia_gid = wanted->st_gid;
        status->ia_prot = ia_prot_from_st_mode(wanted->st_mode);
    }
    return sw_entry_cbk(frame, cookie, this, result, error, inode, status, parent_before,
                        parent_after, xdata);
}

int
tier_import_mkdir(call_frame_t *frame, xlator_t *this, loc_t *loc, mode_t mode, mode_t umask,
                  dict_t *xdata)
{
    if (!tier_is_importer(frame) || !sw_dict_has(xdata, SW_IMPORT_STATUS_KEY))
        return tier_mkdir(frame, this, loc, mode, umask, xdata);

    struct import import = {0};
    SW_AUTO_DICT *request = without_import_keys(xdata);
    int rc = request ? read_request(xdata, &import) : -ENOMEM;

    rc = rc < 0 ? rc : admit(this->private, loc, import.gfid);
    if (rc < 0)
        return default_mkdir_failure_cbk(frame, -rc);
    SW_WIND(mkdir, on_mkdir, &import, loc, S_IRWXU, 0, request);
    return 0;
}
