#include "lib/buffer/pfs/new_file.h"

#include "lib/buffer/pfs/directory_map.h"
#include "lib/buffer/pfs/projects.h"
#include "lib/buffer/stripe/stripe_file.h"
#include "lib/common/hash.h"

#include <inttypes.h>
#include <string.h>

#define PROJECTS "projects"

/* The file's directory on the PFS, or while that is still to be made, the nearest above it. */
static int
open_nearest_directory(int hidden_fd, const struct sw_new_file *file)
{
    struct sw_stripe_label label;
    struct sw_dentry dentry;
    int rc = file->brick ? sw_brick_first_dentry(file->brick, file->gfid, &dentry) : -ENOENT;

    if (rc == 0 && sw_is_shard_directory(dentry.parent) &&
        (rc = sw_stripe_file_label(file->brick, file->gfid, &label)) == 0)
        dentry = label.dentry;
    for (unsigned depth = 0; rc == 0 && depth <= SW_MAX_DEPTH; depth++) {
        int fd = sw_directory_map_open(hidden_fd, dentry.parent, NULL);
        if (fd >= 0)
            return fd;
        rc = sw_brick_directory_dentry(file->brick, dentry.parent, &dentry);
    }
    return sw_directory_map_open(hidden_fd, sw_root_gfid, NULL);
}

int
sw_new_file_create(int hidden_fd, const char *path, const struct sw_new_file *file)
{
    /* A file system without projects is not Lustre either. */
    SW_AUTO_FD directory_fd =
        sw_project_of(hidden_fd).is_supported ? open_nearest_directory(hidden_fd, file) : -1;
    struct sw_project project = sw_project_of(directory_fd);
    SW_AUTO_FD fd =
        sw_striping_create_file(hidden_fd, path, directory_fd, file->striping, file->size);

    if (fd == -EOPNOTSUPP)
        fd = sw_pfs_create_for(hidden_fd, path, file->owner);
    if (fd < 0)
        return fd;

    int rc = project.is_inherited ? sw_project_set(fd, (struct sw_project){.id = project.id}) : 0;
    rc = rc < 0 ? rc : sw_pfs_set_owner(fd, file->owner, file->group);
    if (rc == 0)
        return sw_steal(&fd);
    sw_close(&fd);
    (void)sw_pfs_unlink(hidden_fd, path, 0);
    return rc;
}

int
sw_new_link_create(int hidden_fd, const char *path, const char *target, uid_t owner,
                   int directory_fd)
{
    struct sw_project project = sw_project_of(directory_fd);
    struct sw_pfs_path parent = sw_pfs_format_path(PROJECTS "/%" PRIu32, project.id);
    struct sw_pfs_path made =
        sw_pfs_format_path("%s/%016" PRIx64, parent.text, sw_hash(0, path, strlen(path)));
    int rc = sw_pfs_ensure_directory(hidden_fd, PROJECTS);

    rc = rc < 0 ? rc : sw_pfs_ensure_directory(hidden_fd, parent.text);
    SW_AUTO_FD parent_fd = rc < 0 ? rc : sw_pfs_open_directory(hidden_fd, parent.text);
    rc = parent_fd < 0 ? parent_fd : project.is_inherited ? sw_project_set(parent_fd, project) : 0;
    if (rc < 0)
        return rc;

    /* A link, since Lustre's rename would give it the project of the hidden directory. */
    (void)sw_pfs_unlink(hidden_fd, made.text, 0);
    rc = sw_pfs_symlink_for(target, hidden_fd, made.text, owner);
    if (rc == 0 && (rc = sw_pfs_unlink(hidden_fd, path, 0)) == -ENOENT)
        rc = 0;
    rc = rc < 0 ? rc : sw_pfs_link(hidden_fd, made.text, hidden_fd, path);
    (void)sw_pfs_unlink(hidden_fd, made.text, 0);
    return rc;
}
