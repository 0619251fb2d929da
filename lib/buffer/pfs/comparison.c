#include "lib/buffer/pfs/comparison.h"

#include "lib/buffer/pfs/directory_map.h"
#include "lib/buffer/pfs/fingerprint.h"
#include "lib/buffer/pfs/foreign_file.h"
#include "lib/common/hash.h"

#include <fcntl.h>

/* The replayer does not set directories' times, so they only tell of others' work in imported ones.
 */
bool
sw_compare_follows_time(const struct stat *found, const struct sw_volume_object *object)
{
    const struct stat *own = &object->status;

    if (S_ISDIR(own->st_mode))
        return sw_is_imported_gfid(object->gfid) &&
               sw_timespec_ns(found->st_mtim) > sw_timespec_ns(own->st_mtim);
    return found->st_size == own->st_size &&
           !sw_fingerprint_is_time(found->st_mtim, sw_fingerprint_time(own->st_mtim));
}

int
sw_compare_attributes(int pfs_fd, const struct sw_volume_object *object)
{
    SW_AUTO_ATTRIBUTES found;
    int rc = sw_attributes_read(pfs_fd, &found);
    if (rc < 0)
        return rc;

    struct sw_xattr_digest digest = sw_attributes_digest(&found);
    if (found.status.st_mode != object->status.st_mode ||
        !sw_pfs_has_owner(&found.status, object->status.st_uid) ||
        !sw_pfs_has_group(&found.status, object->status.st_gid) ||
        digest.acls != object->digest.acls)
        return SW_OTHER_RIGHTS;
    return digest.others != object->digest.others || sw_compare_follows_time(&found.status, object)
               ? SW_OTHER_DETAILS
               : SW_NO_DIFFERENCE;
}

/* For a copy whose fingerprint a purge has taken. */
static bool
looks_the_same(const struct stat *found, const struct stat *own)
{
    return (found->st_mode & S_IFMT) == (own->st_mode & S_IFMT) && found->st_size == own->st_size &&
           sw_pfs_has_owner(found, own->st_uid) &&
           sw_fingerprint_is_time(found->st_mtim, sw_fingerprint_time(own->st_mtim));
}

static int
compare_once(const struct sw_pfs *pfs, int hidden_fd, int fd, const struct sw_dentry *dentry,
             const struct sw_volume_object *object)
{
    struct sw_fingerprint fingerprint;
    struct stat found;
    int rc = sw_pfs_stat(fd, "", &found);

    if (rc < 0 || S_ISDIR(found.st_mode))
        return rc < 0 ? rc : SW_OTHER_OBJECT;
    if (object->is_imported &&
        sw_gfid_equal(sw_foreign_file_gfid(pfs, dentry, &found), object->gfid))
        return SW_NO_DIFFERENCE;

    rc = sw_fingerprint_find(hidden_fd, dentry, &found, &fingerprint);
    if (rc < 0 && rc != -ENOENT)
        return rc;
    if (rc == 1 &&
        sw_gfid_equal(fingerprint.gfid, object->gfid)) /* this replica's copy, or another's */
        return object->is_imported ? SW_NO_DIFFERENCE : sw_compare_attributes(fd, object);
    if (rc == -ENOENT && !object->is_imported && found.st_nlink > 1 &&
        looks_the_same(&found, &object->status))
        return sw_compare_attributes(fd, object);
    return SW_OTHER_OBJECT;
}

int
sw_compare_file(const struct sw_pfs *pfs, int hidden_fd, int parent_fd,
                const struct sw_dentry *dentry, const struct sw_volume_object *object)
{
    int rc = object->is_settled ? SW_OTHER_OBJECT : SW_NO_DIFFERENCE;

    /* Twice, since another replica may be between changing its copy and its fingerprint. */
    for (int attempt = 0; rc == SW_OTHER_OBJECT && attempt < 2; attempt++) {
        SW_AUTO_FD fd =
            parent_fd < 0 ? parent_fd : sw_pfs_open_name(parent_fd, dentry->name, O_PATH);
        rc = fd == -ENOENT ? SW_OTHER_OBJECT
             : fd < 0      ? fd
                           : compare_once(pfs, hidden_fd, fd, dentry, object);
    }
    return rc;
}

int
sw_compare_directory(int hidden_fd, const struct sw_volume_object *object)
{
    bool is_remade;

    if (!object->is_settled)
        return SW_NO_DIFFERENCE;

    SW_AUTO_FD fd = sw_directory_map_find(hidden_fd, object->gfid, &is_remade);
    int rc = fd == -ENOENT ? SW_OTHER_OBJECT : fd < 0 ? fd : sw_compare_attributes(fd, object);
    return rc == SW_NO_DIFFERENCE && is_remade ? SW_OTHER_DETAILS : rc;
}

uint64_t
sw_directory_stamp(const struct stat *status)
{
    uint64_t facts[] = {status->st_ino, sw_fingerprint_time(status->st_ctim),
                        sw_fingerprint_time(status->st_mtim)};

    return sw_hash(0, facts, sizeof(facts)) | 1;
}
