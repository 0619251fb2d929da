#include "daemons/spillwayd/buffer/owners.h"

#include "lib/program/brick_paths.h"

bool
owners_has(const struct brick *brick, uint32_t user, struct sw_gfid gfid)
{
    struct stat status;
    int kind = sw_brick_kind(brick->self.brick, gfid, &status);

    return kind > SW_KIND_GONE &&
           (kind != SW_KIND_DIRECTORY ||
            stat(sw_brick_handle(brick->self.brick, gfid).path, &status) == 0) &&
           status.st_uid == user;
}

void
owners_keep_own(const struct brick *brick, uint32_t user, GQueue *gfids)
{
    for (guint left = user == 0 ? 0 : gfids->length; left > 0; left--) {
        struct sw_gfid *gfid = g_queue_pop_head(gfids);

        if (owners_has(brick, user, *gfid))
            g_queue_push_tail(gfids, gfid);
        else
            g_free(gfid);
    }
}

char *
owners_path_for(const struct brick *brick, uint32_t user, struct sw_gfid gfid)
{
    return user == 0 || owners_has(brick, user, gfid)
               ? sw_brick_printable_path(brick->self.brick, gfid)
               : g_strdup("another user's file");
}
