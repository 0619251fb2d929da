#include "daemons/spillwayd/buffer/pfs_check.h"

#include "lib/buffer/pfs/coherence_probe.h"
#include "lib/common/io.h"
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

/* Returns what the PFS cannot do, with errno set; or NULL. */
static const char *
try_operations(int directory_fd, const char *name, const char *second_name)
{
    struct flock range = {.l_type = F_WRLCK, .l_len = 1};
    SW_AUTO_FD fd =
        openat(directory_fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);

    if (fd < 0)
        return "create a file";
    if (fchown(fd, 1, 1) < 0)
        return "give a file to another user (is root squashed?)";
    if (linkat(directory_fd, name, directory_fd, second_name, 0) < 0)
        return "make a hard link";
    if (fcntl(fd, F_OFD_SETLK, &range) < 0)
        return "lock a file (Lustre needs the mount option flock)";
    return NULL;
}

bool
pfs_check_operations(const struct sw_pfs *pfs, bool prepared, GError **error)
{
    g_autofree char *shown = sw_printable(pfs->root);
    SW_AUTO_FD root_fd = sw_check(open(pfs->root, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    SW_AUTO_FD directory_fd = root_fd < 0 ? root_fd : sw_pfs_open(pfs);

    if (directory_fd < 0 && (prepared || directory_fd != -ENOMEDIUM))
        return sw_fail(error, "cannot use the PFS at %s: %s", shown, sw_pfs_strerror(directory_fd));

    int fd = directory_fd < 0 ? root_fd : directory_fd;
    g_autofree char *name =
        g_strdup_printf(SW_PFS_HIDDEN_DIRECTORY "-probe-%016" PRIx64, sw_random_id());
    g_autofree char *second_name = g_strconcat(name, "-link", NULL);
    const char *failure = try_operations(fd, name, second_name);
    int cause = errno;

    (void)unlinkat(fd, name, 0);
    (void)unlinkat(fd, second_name, 0);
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
