/*
 * A burst buffer may have a copy of an input on the PFS. It is the brick of the input's base file
 * that knows where. If that brick is the lost one, this host looks at the input's path on the PFS.
 */
#include "daemons/recovery/gluster/gluster.h"
#include "lib/buffer/stripe/protocol.h"
#include "lib/buffer/tier_protocol.h"

#include <linux/openat2.h>
#include <sys/syscall.h>

static int
read_through_base(const struct sw_volume *volume, const struct input *input, struct extent extent,
                  void *bytes)
{
    SW_AUTO_LOOKUP base = {0};
    SW_AUTO_DICT *xdata = dict_new();
    int rc = sw_dict_set(xdata, SW_STRIPE_FROM_COPY_KEY, "1", 1);

    rc = rc < 0 ? rc : sw_sync_lookup(volume, input->file, &base);
    return rc < 0
               ? rc
               : sw_sync_read_with(volume, base.inode, bytes, extent.length, extent.offset, xdata);
}

static int
find_pfs(const struct sw_volume *volume, char root[PATH_MAX])
{
    int rc = -ENODATA;

    for (const xlator_list_t *brick = volume->dht->children; brick && rc < 0; brick = brick->next)
        rc = sw_sync_get_text(brick->xlator, volume->table->root, SW_PFS_XATTR, root, PATH_MAX);
    return rc;
}

/* Users can put anything there, so no link is followed, and nothing but a regular file is opened.
 */
static int
open_beneath(const char *root, const char *path)
{
    struct open_how how = {O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS};
    SW_AUTO_FD directory = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    SW_AUTO_FD found = (int)syscall(SYS_openat2, directory, path, &how, sizeof(how));
    struct stat status;

    return found >= 0 && fstat(found, &status) == 0 && S_ISREG(status.st_mode)
               ? sw_check(open(sw_fd_path(found, NULL).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC))
               : -ENOENT;
}

static int
read_at_path(const struct sw_volume *volume, const char *root, const struct sw_dentry *dentry,
             struct extent extent, void *bytes)
{
    char directory[PATH_MAX];
    int rc = gluster_path_of(volume, dentry->parent, directory);
    g_autofree char *path = rc < 0 ? NULL : g_build_filename(directory, dentry->name, NULL);
    SW_AUTO_FD fd = rc < 0 ? rc : open_beneath(root, path);

    return fd < 0 ? fd : sw_check((int)pread(fd, bytes, extent.length, (off_t)extent.offset));
}

int
pfs_copy_read(const struct input *input, uint64_t segment, void *bytes)
{
    USE_VOLUME();
    struct extent extent = segment_extent(input, segment);
    char root[PATH_MAX];
    int rc = find_pfs(volume, root);

    if (rc < 0)
        return rc;
    rc = read_through_base(volume, input, extent, bytes);
    for (guint i = 0; rc != (int)extent.length && i < input->dentries->len; i++)
        rc = read_at_path(volume, root, &g_array_index(input->dentries, struct sw_dentry, i),
                          extent, bytes);
    return rc == (int)extent.length ? 0 : -ENODATA;
}
