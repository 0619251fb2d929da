#include "lib/buffer/pfs/directory_map.h"

#include "lib/common/directory_walk.h"
#include "lib/common/io.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct sw_pfs_path
sw_directory_map_path(struct sw_gfid directory)
{
    return sw_pfs_format_path("directories/%02x/%s", directory.bytes[0],
                              sw_gfid_text(directory).text);
}

int
sw_directory_map_read(int hidden_fd, const char *path, char text[SW_DIRECTORY_MAP_TEXT_SIZE])
{
    char stored[SW_DIRECTORY_MAP_TEXT_SIZE];
    int rc = sw_pfs_read_link(hidden_fd, path, stored, sizeof(stored));

    if (rc < 0)
        return rc;
    if (strncmp(stored, "1 ", 2) != 0)
        return -EPROTONOSUPPORT;
    return sw_format(text, SW_DIRECTORY_MAP_TEXT_SIZE, "%s", stored + 2);
}

struct resolution {
    int hidden_fd;
    struct sw_dentry *own; /* for the first step, which then must not be an alias */
};

static int
open_mapped(struct sw_gfid directory, struct sw_dentry *dentry, void *context)
{
    struct resolution *resolution = context;
    char text[SW_DIRECTORY_MAP_TEXT_SIZE] = "=";

    for (unsigned aliases = 0; text[0] == '='; aliases++) {
        if (aliases > (resolution->own ? 0 : SW_MAX_DEPTH))
            return -ENOENT;
        if (sw_gfid_equal(directory, sw_root_gfid))
            return sw_pfs_open_directory(resolution->hidden_fd, "..");
        int rc = sw_directory_map_read(resolution->hidden_fd, sw_directory_map_path(directory).text,
                                       text);
        if (rc < 0)
            return rc == -ENOENT ? -ENODATA : rc;
        if (text[0] == '=' ? !sw_gfid_parse(text + 1, &directory)
                           : sw_dentry_parse(text, dentry) < 0)
            return -EBADMSG;
    }
    if (resolution->own)
        *resolution->own = *dentry;
    resolution->own = NULL;
    return SW_WALK_UP;
}

static int
resolve(int hidden_fd, struct sw_gfid directory, struct sw_dentry *own)
{
    int fd = sw_walk_to_directory(directory, open_mapped, sw_pfs_open_directory,
                                  &(struct resolution){hidden_fd, own});

    return fd == -ELOOP ? -ENOENT : fd;
}

int
sw_directory_map_open(int hidden_fd, struct sw_gfid directory, struct sw_dentry *own)
{
    int fd = resolve(hidden_fd, directory, own);

    return fd == -ENODATA ? -ENOENT : fd;
}

/* The index by inode number is only a hint, since numbers are reused. */
static int
read_hint(int hidden_fd, ino_t inode, struct sw_gfid *directory)
{
    char text[SW_DIRECTORY_MAP_TEXT_SIZE];
    int rc = sw_directory_map_read(hidden_fd,
                                   sw_pfs_inode_path(SW_DIRECTORY_MAP_INODES, inode).text, text);

    return rc < 0 ? rc : sw_gfid_parse(text, directory) ? 0 : -ENOENT;
}

static bool
is_indexed(int hidden_fd, struct sw_gfid directory, int fd)
{
    struct sw_gfid found;
    struct stat status;

    return sw_gfid_equal(directory, sw_root_gfid) ||
           (fstat(fd, &status) == 0 && read_hint(hidden_fd, status.st_ino, &found) == 0 &&
            sw_gfid_equal(found, directory));
}

int
sw_directory_map_lock(int hidden_fd, short type)
{
    static const char *const intents[] = {SW_DIRECTORY_MAP_MOVING, SW_DIRECTORY_MAP_EXCHANGING};
    SW_AUTO_FD lock_fd = sw_pfs_lock(hidden_fd, type, 0);
    struct stat status;

    for (size_t i = 0; lock_fd >= 0 && i < SW_COUNT(intents); i++) {
        int rc = sw_pfs_stat(hidden_fd, intents[i], &status);
        if (rc != -ENOENT)
            return rc < 0 ? rc : -EAGAIN;
    }
    return sw_steal(&lock_fd);
}

int
sw_directory_map_find(int hidden_fd, struct sw_gfid directory, bool *is_remade)
{
    SW_AUTO_FD fd = resolve(hidden_fd, directory, NULL);

    if (is_remade)
        *is_remade = false;
    if (fd >= 0 ? is_indexed(hidden_fd, directory, fd) : fd != -ENOENT)
        return sw_steal(&fd);

    SW_AUTO_FD lock_fd = sw_directory_map_lock(hidden_fd, F_RDLCK);
    if (lock_fd < 0)
        return lock_fd == -ENOENT ? -ENOMEDIUM : lock_fd;
    sw_close(&fd);
    fd = resolve(hidden_fd, directory, NULL);
    if (is_remade)
        *is_remade = fd >= 0 && !is_indexed(hidden_fd, directory, fd);
    return sw_steal(&fd);
}

int
sw_directory_map_gfid_of(int hidden_fd, ino_t inode, struct sw_gfid *directory)
{
    struct sw_dentry dentry;
    struct stat status;
    int rc = read_hint(hidden_fd, inode, directory);
    SW_AUTO_FD fd = rc < 0 ? rc : sw_directory_map_open(hidden_fd, *directory, &dentry);

    return fd < 0 ? fd : fstat(fd, &status) == 0 && status.st_ino == inode ? 0 : -ENOENT;
}

static int
put(int hidden_fd, struct sw_pfs_path path, const char *prefix, const char *text)
{
    char stored[SW_DIRECTORY_MAP_TEXT_SIZE];

    (void)sw_format(stored, sizeof(stored), "1 %s%s", prefix, text);
    return sw_pfs_put_link(hidden_fd, path.text, stored);
}

int
sw_directory_map_put_inode(int hidden_fd, struct sw_gfid directory, ino_t inode)
{
    return put(hidden_fd, sw_pfs_inode_path(SW_DIRECTORY_MAP_INODES, inode), "",
               sw_gfid_text(directory).text);
}

int
sw_directory_map_put_dentry(int hidden_fd, struct sw_gfid directory, const struct sw_dentry *dentry)
{
    char text[SW_DENTRY_TEXT_SIZE];

    sw_dentry_format(dentry, text);
    return put(hidden_fd, sw_directory_map_path(directory), "", text);
}

int
sw_directory_map_put_alias(int hidden_fd, struct sw_gfid removed, struct sw_gfid successor)
{
    return put(hidden_fd, sw_directory_map_path(removed), "=", sw_gfid_text(successor).text);
}

int
sw_directory_map_forget(int hidden_fd, struct sw_gfid directory, ino_t inode)
{
    struct sw_gfid indexed;

    if (read_hint(hidden_fd, inode, &indexed) == 0 && sw_gfid_equal(indexed, directory))
        (void)sw_pfs_unlink(hidden_fd, sw_pfs_inode_path(SW_DIRECTORY_MAP_INODES, inode).text, 0);
    int rc = sw_pfs_unlink(hidden_fd, sw_directory_map_path(directory).text, 0);
    return rc == -ENOENT ? 0 : rc;
}
