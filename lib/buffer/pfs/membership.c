#include "lib/buffer/pfs/membership.h"

#include <string.h>
#include <unistd.h>

#define COMPLETE "all-joined"
#define BRICK_PATH "joined/%u"
#define BRICK_TEXT "1 %u"

int
sw_membership_check(int hidden_fd)
{
    int rc = sw_pfs_check_name(hidden_fd, COMPLETE);

    return rc == -ENOENT ? SW_PFS_MIXED_BRICKS : rc;
}

int
sw_membership_set_complete(int hidden_fd, bool is_complete)
{
    int rc = is_complete ? sw_pfs_replace_link(hidden_fd, COMPLETE, "1")
                         : sw_pfs_unlink(hidden_fd, COMPLETE, 0);

    return rc < 0 && rc != -ENOENT ? rc : sw_check(fsync(hidden_fd));
}

int
sw_membership_join(struct sw_membership *membership, int hidden_fd, uint32_t activation,
                   unsigned position, unsigned brick_count)
{
    struct sw_pfs_path expected = sw_pfs_format_path(BRICK_TEXT, activation);
    struct sw_pfs_path found;
    int rc = sw_membership_check(hidden_fd);

    if (rc != SW_PFS_MIXED_BRICKS || brick_count == 0)
        return rc;
    if (!membership->has_joined) {
        SW_AUTO_FD fd = sw_pfs_put_link(hidden_fd, sw_pfs_format_path(BRICK_PATH, position).text,
                                        expected.text);
        if ((rc = fd < 0 ? fd : sw_check(fsync(fd))) < 0)
            return rc;
        membership->has_joined = true;
    }
    for (; membership->seen < brick_count; membership->seen++) {
        if (sw_pfs_read_link(hidden_fd, sw_pfs_format_path(BRICK_PATH, membership->seen).text,
                             found.text, sizeof(found.text)) < 0 ||
            strcmp(found.text, expected.text) != 0)
            return SW_PFS_MIXED_BRICKS;
    }
    return sw_membership_set_complete(hidden_fd, true);
}
