/* Gives an object in the volume the attributes that others have set on the PFS. */
#include "daemons/buffer/importer/importer.h"

#include <sys/xattr.h>

#define PORTABLE_XATTR_BYTES 2048 /* any PFS that has xattrs can store this many */

struct update {
    const struct volume *volume;
    struct entry *entry;
    int pfs_fd;
    const struct sw_attributes *found;
    int result;
};

static void
note(struct update *update, int rc)
{
    update->result = rc < 0 ? rc : true;
}

static void
set_status(struct update *update, struct stat status, int valid)
{
    struct iatt wanted = {0};

    iatt_from_stat(&wanted, &status);
    if (update->result >= 0 && valid)
        note(update, syncop_setattr(update->volume->dht, &update->entry->loc, &wanted, valid, NULL,
                                    NULL, NULL, NULL));
}

/* If the PFS could not store it, nobody has removed it there. */
static bool
was_removed(const struct update *update, const char *name, const data_t *value)
{
    SW_ACT_AS_OWNER(update->pfs_fd);

    return value && sw_xattr_is_mirrored(name) && !sw_attributes_find(update->found, name).name &&
           value->len <= PORTABLE_XATTR_BYTES &&
           sw_check((int)getxattr(sw_fd_path(update->pfs_fd, NULL).text, name, NULL, 0)) ==
               -ENODATA;
}

static int
remove_xattr(dict_t *xattrs, char *name, data_t *value, void *context)
{
    struct update *update = context;

    if (update->result >= 0 && was_removed(update, name, value))
        note(update,
             syncop_removexattr(update->volume->dht, &update->entry->loc, name, NULL, NULL));
    return 0;
}

static void
set_xattrs(struct update *update, dict_t *own)
{
    for (struct sw_xattr xattr = {0};
         update->result >= 0 && sw_attributes_next(update->found, &xattr);) {
        const data_t *value = dict_get(own, (char *)xattr.name);
        if (value && (size_t)value->len == xattr.length &&
            memcmp(value->data, xattr.value, xattr.length) == 0)
            continue;

        SW_AUTO_DICT *request = dict_new();
        int rc = sw_dict_set(request, xattr.name, xattr.value, xattr.length);
        note(update, rc < 0 ? rc
                            : syncop_setxattr(update->volume->dht, &update->entry->loc, request, 0,
                                              NULL, NULL));
    }
}

int
follow_attributes(const struct volume *volume, struct entry *entry, int pfs_fd)
{
    const struct stat *own = &entry->object.status;
    SW_AUTO_ATTRIBUTES found = {0};
    SW_AUTO_DICT *xattrs = NULL;
    int rc = sw_compare_attributes(pfs_fd, &entry->object);
    if (rc <= SW_NO_DIFFERENCE)
        return rc;
    if (volume_has_unsettled_replica(volume, entry))
        return false;

    rc = sw_attributes_read(pfs_fd, &found);
    rc = rc < 0 ? rc : syncop_listxattr(volume->dht, &entry->loc, &xattrs, NULL, NULL);
    if (rc < 0 || !xattrs)
        return rc < 0 ? rc : -ENOMEM;

    struct update update = {volume, entry, pfs_fd, &found};
    const data_t *acl = dict_get(xattrs, SW_ACCESS_ACL);
    bool loses_acl = was_removed(&update, SW_ACCESS_ACL, acl);
    bool keeps_mode = S_ISLNK(own->st_mode) ||
                      (acl && !loses_acl && !sw_attributes_find(&found, SW_ACCESS_ACL).name);
    int new_ids = (sw_pfs_has_owner(&found.status, own->st_uid) ? 0 : GF_SET_ATTR_UID) |
                  (sw_pfs_has_group(&found.status, own->st_gid) ? 0 : GF_SET_ATTR_GID);
    bool is_narrowed = !keeps_mode && (new_ids || loses_acl);

    /* In between, the mode grants only what it grants both before and after. */
    set_status(&update, (struct stat){.st_mode = own->st_mode & found.status.st_mode},
               is_narrowed ? GF_SET_ATTR_MODE : 0);
    set_status(&update, found.status, new_ids);
    (void)dict_foreach(xattrs, remove_xattr, &update);
    set_xattrs(&update, xattrs);
    set_status(
        &update, found.status,
        (is_narrowed || (!keeps_mode && found.status.st_mode != own->st_mode) ? GF_SET_ATTR_MODE
                                                                              : 0) |
            (sw_compare_follows_time(&found.status, &entry->object) ? GF_SET_ATTR_MTIME : 0));
    return update.result == -EBUSY ? false : update.result;
}
