#include "lib/buffer/pfs/directory_map.h"

#include "lib/common/io.h"

#include <fcntl.h>
#include <string.h>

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
    int rc = sw_read_link(hidden_fd, path, stored, sizeof(stored));

    if (rc < 0)
        return rc;
    if (strncmp(stored, "1 ", 2) != 0)
        return -EPROTONOSUPPORT;
    return sw_format(text, SW_DIRECTORY_MAP_TEXT_SIZE, "%s", stored + 2);
}

static int
resolve(int hidden_fd, struct sw_gfid directory, struct sw_dentry *own, unsigned depth)
{
    char text[SW_DIRECTORY_MAP_TEXT_SIZE];
    struct sw_dentry dentry;

    if (sw_gfid_equal(directory, sw_root_gfid))
        return sw_open_subdirectory(hidden_fd, "..");
    int rc = depth > 2 * SW_MAX_DEPTH
                 ? -ENOENT
                 : sw_directory_map_read(hidden_fd, sw_directory_map_path(directory).text, text);
    if (rc < 0)
        return rc;
    if (text[0] == '=' && sw_gfid_parse(text + 1, &dentry.parent))
        return own ? -ENOENT : resolve(hidden_fd, dentry.parent, NULL, depth + 1);
    if (sw_dentry_parse(text, &dentry) < 0)
        return -EBADMSG;
    if (own)
        *own = dentry;

    SW_AUTO_FD parent_fd = resolve(hidden_fd, dentry.parent, NULL, depth + 1);
    return parent_fd < 0 ? parent_fd : sw_open_subdirectory(parent_fd, dentry.name);
}

int
sw_directory_map_open(int hidden_fd, struct sw_gfid directory, struct sw_dentry *own)
{
    return resolve(hidden_fd, directory, own, 0);
}
