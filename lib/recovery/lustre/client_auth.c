#include "lib/recovery/lustre/client_auth.h"

#include "lib/common/hex.h"
#include "lib/common/io.h"
#include "lib/recovery/lustre/fid.h"

#include <fcntl.h>
#include <mntent.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ANSWER_NS (60 * SW_SECOND_NS)
#define PROOF_BYTES 16
#define PROOF_PATH_SIZE (sizeof(SW_CLIENT_AUTH_PROOFS "/") + (size_t)2 * PROOF_BYTES)

/* Not by statfs, which asks every OST. */
bool
sw_is_on_lustre(const char *path)
{
    return sw_fid_of(AT_FDCWD, path, &(struct sw_gfid){0}) == 0;
}

static bool
is_same_device(const char *path, const char *other)
{
    struct statx a;
    struct statx b;

    return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, 0, &a) == 0 &&
           statx(AT_FDCWD, other, AT_STATX_DONT_SYNC, 0, &b) == 0 &&
           a.stx_dev_major == b.stx_dev_major && a.stx_dev_minor == b.stx_dev_minor;
}

/* Checks the owner, since a scratch file system may let anyone make a directory of that name. */
static int
open_in(const char *mount_point)
{
    SW_AUTO_FD root = open(mount_point, O_PATH | O_DIRECTORY | O_CLOEXEC);
    SW_AUTO_FD fd =
        openat(root, SW_CLIENT_AUTH_DIRECTORY, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;

    return fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == 0 &&
                   !(status.st_mode & (S_IWGRP | S_IWOTH))
               ? sw_steal(&fd)
               : -ENODATA;
}

int
sw_client_auth_open(const char *path, const char *name)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    char found_name[NAME_MAX] = "";
    char strings[2 * PATH_MAX];
    struct mntent entry;
    SW_AUTO_FD found = -1;
    int rc = -ENODATA;

    while (table && rc != -ENOTUNIQ && getmntent_r(table, &entry, strings, sizeof(strings))) {
        const char *own = strstr(entry.mnt_fsname, ":/");

        if (strcmp(entry.mnt_type, "lustre") != 0 || !own || strcmp(own + 2, found_name) == 0 ||
            (name && strcmp(own + 2, name) != 0) || (path && !is_same_device(path, entry.mnt_dir)))
            continue;
        SW_AUTO_FD fd = open_in(entry.mnt_dir);
        if (fd >= 0 && found >= 0) {
            rc = -ENOTUNIQ;
        } else if (fd >= 0) {
            found = sw_steal(&fd);
            rc = sw_format(found_name, sizeof(found_name), "%s", own + 2);
        }
    }
    if (table)
        endmntent(table);
    return rc < 0 ? rc : sw_steal(&found);
}

int
sw_client_auth_read_label(int control_fd, struct sw_label *label)
{
    char text[SW_LABEL_TEXT_SIZE] = "";
    int rc = sw_check((int)fgetxattr(control_fd, SW_CLIENT_AUTH_XATTR, text, sizeof(text) - 1));

    return rc < 0 ? rc : sw_label_parse(text, label);
}

static void
name_proof(const unsigned char bytes[PROOF_BYTES], char path[PROOF_PATH_SIZE])
{
    sw_hex(bytes, PROOF_BYTES, stpcpy(path, SW_CLIENT_AUTH_PROOFS "/"));
}

int
sw_client_auth_ask(int control_fd, json_t *request, json_t **reply)
{
    unsigned char proof[PROOF_BYTES];
    char path[PROOF_PATH_SIZE];
    struct sw_channel channel;
    struct sw_label label = {0};
    int rc = sw_client_auth_read_label(control_fd, &label);

    rc = rc < 0 ? rc : sw_check((int)getrandom(proof, sizeof(proof), 0));
    if (rc < 0)
        return rc;
    rc = sw_channel_connect(&channel, label.host, (unsigned)label.port, &label.key);
    SW_AUTO_FD connection = channel.fd;
    if (rc < 0)
        return -ESRCH;

    name_proof(proof, path);
    rc = sw_check(mknodat(control_fd, path, SW_CLIENT_AUTH_PROOF_MODE, 0));
    if (rc < 0)
        return rc;
    json_object_set_new(request, "proof", sw_json_hex(proof, sizeof(proof)));
    if (sw_channel_send(&channel, request) == 0 &&
        sw_channel_receive(&channel, ANSWER_NS, reply) == 0)
        return 0;
    (void)unlinkat(control_fd, path, 0);
    return -ESRCH;
}

/*
 * A user could rename one of root's files into the directory, so a proof needs a mode that no
 * ordinary file has, and one link.
 */
int
sw_client_auth_verify(int control_fd, const json_t *request, uint32_t *uid)
{
    unsigned char proof[PROOF_BYTES];
    char path[PROOF_PATH_SIZE];
    struct stat status;

    if (sw_json_unhex(json_object_get(request, "proof"), proof, sizeof(proof)) != PROOF_BYTES)
        return -EACCES;
    name_proof(proof, path);
    if (fstatat(control_fd, path, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        status.st_mode != SW_CLIENT_AUTH_PROOF_MODE || status.st_nlink != 1 ||
        unlinkat(control_fd, path, 0) < 0)
        return -EACCES;
    *uid = status.st_uid;
    return 0;
}

static int
remove_if_old(int directory_fd, const char *name, void *before_unix_ns)
{
    struct statx status;

    if (statx(directory_fd, name, AT_SYMLINK_NOFOLLOW, STATX_CTIME, &status) == 0 &&
        (uint64_t)status.stx_ctime.tv_sec < *(uint64_t *)before_unix_ns / SW_SECOND_NS)
        (void)unlinkat(directory_fd, name, 0);
    return 0;
}

void
sw_client_auth_remove_old_proofs(int control_fd, uint64_t before_unix_ns)
{
    (void)sw_each_name(control_fd, SW_CLIENT_AUTH_PROOFS, remove_if_old, &before_unix_ns);
}
