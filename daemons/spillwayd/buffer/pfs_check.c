#include "daemons/spillwayd/buffer/pfs_check.h"

#include "lib/buffer/pfs/coherence_probe.h"
#include "lib/buffer/pfs/directory_map.h"
#include "lib/buffer/pfs/new_file.h"
#include "lib/buffer/pfs/projects.h"
#include "lib/program/mount_table.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

bool
pfs_check_translators(GError **error)
{
    static const char *const paths[] = {
        SW_XLATOR_DIRECTORY "/tier.so", SW_XLATOR_DIRECTORY "/layout.so",
        SW_XLATOR_DIRECTORY "/resilience.so", SW_XLATOR_DIRECTORY "/scheduler.so",
        SW_FILTER_DIRECTORY "/spillway-guard"};

    for (size_t i = 0; i < SW_COUNT(paths); i++) {
        if (access(paths[i], R_OK) < 0)
            return sw_fail(error, "%s is missing: run `make install`", paths[i]);
    }
    return true;
}

/* These two return what the PFS cannot do, with errno set; or NULL. */
static const char *
try_as_root(int directory_fd, const char *type, const char *name, const char *second_name)
{
    struct flock range = {.l_type = F_WRLCK, .l_len = 1};
    struct stat status;
    bool may_squash = g_str_has_prefix(type, "nfs") || g_str_has_prefix(type, "fuse");
    SW_AUTO_FD fd =
        openat(directory_fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);

    if (fd < 0 || fstat(fd, &status) < 0)
        return errno == EACCES && may_squash
                   ? "create a file (if root is squashed, give the directory to user 65534)"
                   : "create a file";
    if (!(may_squash && status.st_uid == SW_NOBODY) && fchown(fd, 1, 1) < 0)
        return may_squash
                   ? "give a file to another user (export it with anonuid=65534,anongid=65534)"
                   : "give a file to another user (is root squashed? On Lustre, add this "
                     "server to nosquash_nids)";
    if (linkat(directory_fd, name, directory_fd, second_name, 0) < 0)
        return "make a hard link";
    if (fcntl(fd, F_OFD_SETLK, &range) < 0)
        return "lock a file (Lustre needs the mount option flock)";
    return NULL;
}

static const char *
fail_to(const char *action, int rc)
{
    errno = rc == SW_PFS_OTHER_OWNER ? EPERM : -rc;
    return action;
}

static const char *
try_as_copy(int hidden_fd, const char *path)
{
    int rc = sw_pfs_ensure_directory(hidden_fd, SW_DIRECTORY_MAP_INODES);
    SW_AUTO_FD fd =
        rc < 0 ? rc
               : sw_new_file_create(hidden_fd, path, &(struct sw_new_file){.owner = 1, .group = 1});

    if (fd == SW_PFS_OTHER_OWNER || fd == -EACCES || fd == -EPERM)
        return fail_to("act as a file's owner (export it with sec=sys, and without all_squash)",
                       fd);
    if (fd < 0)
        return fail_to("create a copy", fd);

    struct sw_project project = sw_project_of(fd);
    rc = project.is_supported ? sw_project_set(fd, (struct sw_project){.id = project.id ^ 1}) : 0;
    if (rc == -EPERM || rc == -EACCES)
        return fail_to("give a file a project (on Lustre, see mdt.*.enable_chprojid_gid and the "
                       "nodemap's rbac)",
                       rc);
    (void)sw_project_set(fd, project);

    size_t length = (size_t)getpagesize();
    g_autofree char *page = aligned_alloc(length, length);
    sw_set_direct(fd, true);
    rc = page ? sw_write_all(fd, memset(page, 0, length), length, 0) : 0;
    return rc == -EINVAL ? fail_to("write a page directly (its blocks must be no larger)", rc)
                         : NULL;
}

/* No trial shows these reliably, since they matter only for changes that come close together. */
bool
pfs_check_sharing(const struct sw_pfs *pfs, GError **error)
{
    g_autofree char *type = mount_type_of(pfs->root);

    if (!type || !g_str_has_prefix(type, "nfs"))
        return true;

    g_autofree char *version = mount_option_of(pfs->root, "vers");
    g_autofree char *lookups = mount_option_of(pfs->root, "lookupcache");
    g_autofree char *no_cto = mount_option_of(pfs->root, "nocto");
    if (no_cto)
        return sw_fail(error,
                       "it could read old bytes that another server has replaced on the PFS: "
                       "mount that without nocto");
    return g_strcmp0(version, "4") >= 0 || g_strcmp0(lookups, "none") == 0 ||
           sw_fail(error,
                   "NFS 3 can miss another server's change to a directory: mount the PFS with "
                   "vers=4.2, or with lookupcache=none");
}

bool
pfs_check_operations(const struct sw_pfs *pfs, bool prepared, GError **error)
{
    g_autofree char *shown = sw_printable(pfs->root);
    SW_AUTO_FD root_fd = sw_check(open(pfs->root, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    SW_AUTO_FD hidden_fd = root_fd < 0 ? root_fd : sw_pfs_open(pfs);

    if (hidden_fd < 0 && (prepared || hidden_fd != -ENOMEDIUM))
        return sw_fail(error, "cannot use the PFS at %s: %s", shown, sw_pfs_strerror(hidden_fd));

    int fd = hidden_fd < 0 ? root_fd : hidden_fd;
    g_autofree char *type = mount_type_of(pfs->root);
    g_autofree char *name =
        g_strdup_printf(SW_PFS_HIDDEN_DIRECTORY "-probe-%016" PRIx64, sw_random_id());
    g_autofree char *second_name = g_strconcat(name, "-link", NULL);
    g_autofree char *copy = g_strconcat(SW_DIRECTORY_MAP_INODES "/", name, NULL);
    const char *failure = try_as_root(fd, type ?: "", name, second_name);

    failure = failure || hidden_fd < 0 ? failure : try_as_copy(hidden_fd, copy);
    int cause = errno;
    (void)unlinkat(fd, name, 0);
    (void)unlinkat(fd, second_name, 0);
    (void)sw_pfs_unlink(hidden_fd, copy, 0);
    if (failure)
        return sw_fail(error, "cannot %s on the PFS at %s: %s", failure, shown, g_strerror(cause));
    return true;
}

bool
pfs_check_observe(const struct sw_pfs *pfs, uint64_t id, const char *answer, json_t *reply,
                  GError **error)
{
    struct flock range = {.l_type = F_WRLCK, .l_len = 1};
    char target[SW_PROBE_TARGET_SIZE];
    SW_AUTO_FD directory_fd = sw_pfs_open(pfs);
    if (directory_fd < 0)
        return sw_fail(error, "cannot use the PFS: %s", sw_pfs_strerror(directory_fd));

    g_autofree char *type = mount_type_of(pfs->root);
    SW_AUTO_FD fd = sw_probe_open(directory_fd, id, false);
    if (fd >= 0)
        json_object_set_new(reply, "locked", json_boolean(fcntl(fd, F_OFD_SETLK, &range) < 0));
    sw_probe_get(directory_fd, id, SW_PROBE_QUERY, target);
    json_object_set_new(reply, "target", json_string(target));
    json_object_set_new(reply, "type", json_string(type));

    int rc = sw_probe_put(directory_fd, id, SW_PROBE_ANSWER, answer);
    return rc == 0 || sw_fail(error, "cannot write to the PFS: %s", sw_pfs_strerror(rc));
}
