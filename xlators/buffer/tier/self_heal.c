#include "xlators/buffer/tier/self_heal.h"

#define MAX_DEPTH 16 /* Gluster's threads have small stacks */
#define NEW_OBJECT_NS (SW_SECOND_NS * 24 * 3600)

struct walk {
    call_frame_t *frame;
    inode_t *directory;
    tier_remover *remove;
    bool is_final;
    unsigned depth;
};

static void empty(struct walk walk, const loc_t *loc);

static int
remove_name(int directory_fd, const char *name, void *context)
{
    const struct walk *walk = context;
    inode_table_t *table = walk->directory->table;
    loc_t loc = {.path = name, .name = name, .parent = walk->directory};
    struct sw_gfid gfid;
    struct stat status;

    if (fstatat(directory_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        sw_brick_gfid(sw_fd_path(directory_fd, name).text, &gfid) < 0 ||
        !(loc.inode = inode_find(table, gfid.bytes) ?: inode_new(table)))
        return 0;
    gf_uuid_copy(loc.pargfid, walk->directory->gfid);
    gf_uuid_copy(loc.gfid, gfid.bytes);
    gf_uuid_copy(loc.inode->gfid, gfid.bytes);
    loc.inode->ia_type = ia_type_from_st_mode(status.st_mode);
    if (S_ISDIR(status.st_mode))
        empty(*walk, &loc);
    walk->remove(walk->frame, &loc, walk->is_final);
    inode_unref(loc.inode);
    return 0;
}

/* Self-heal may have made the directory again under a new name, and its gfid then leads there. */
static void
empty(struct walk walk, const loc_t *loc)
{
    const char *brick = ((const struct tier *)walk.frame->this->private)->self.brick;
    struct sw_gfid gfid = sw_gfid_from(loc->inode->gfid);
    struct sw_dentry dentry;

    walk.directory = loc->inode;
    if (walk.depth++ < MAX_DEPTH && sw_brick_directory_dentry(brick, gfid, &dentry) == 0 &&
        sw_gfid_equal(dentry.parent, sw_gfid_from(loc->pargfid)) &&
        strcmp(dentry.name, loc->name) == 0)
        (void)sw_each_name_and_close(sw_brick_open_gfid(brick, gfid), remove_name, &walk);
}

void
tier_empty_directory(call_frame_t *frame, const loc_t *loc, tier_remover *remove)
{
    const struct tier *tier = frame->this->private;
    bool is_final = sw_is_anonymous_directory(tier->self.volume_id, sw_gfid_from(loc->pargfid));

    empty((struct walk){frame, .remove = remove, .is_final = is_final}, loc);
}

bool
tier_is_premature_time(const call_frame_t *frame, const inode_t *inode)
{
    const struct tier *tier = frame->this->private;
    struct sw_replica_set set;
    struct statx status;

    return frame->root->pid == GF_CLIENT_PID_SET_UTIME &&
           sw_brick_read_replica_set(tier->self.brick, &set) == 0 &&
           statx(AT_FDCWD, sw_brick_handle(tier->self.brick, sw_gfid_from(inode->gfid)).path,
                 IA_ISDIR(inode->ia_type) ? 0 : AT_SYMLINK_NOFOLLOW, STATX_BTIME, &status) == 0 &&
           (status.stx_mask & STATX_BTIME) &&
           sw_unix_ns() < (uint64_t)status.stx_btime.tv_sec * SW_SECOND_NS + NEW_OBJECT_NS;
}
