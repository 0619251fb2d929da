#include "daemons/buffer/volume.h"

#include "lib/common/hex.h"
#include "lib/common/units.h"
#include "lib/program/gluster_client.h"

int
mover_connect(struct mover *mover)
{
    static glfs_t *volume; /* a batch has a copy of the mover for each file */

    if (!volume)
        volume = sw_gluster_connect(mover->self.volume, false);
    mover->volume = volume;
    return volume ? 0 : -ENOTCONN;
}

static int
check_found(const glfs_object_t *object)
{
    return object ? 0 : errno == ESTALE ? -ENOENT : sw_check(-1);
}

int
volume_find(struct mover *mover, struct sw_gfid gfid, glfs_object_t **object)
{
    struct stat status; /* asking for it makes the library look the object up afresh */
    int rc = mover_connect(mover);

    if (rc < 0)
        return rc;
    *object = glfs_h_create_from_handle(mover->volume, gfid.bytes, sizeof(gfid.bytes), &status);
    return check_found(*object);
}

int
volume_find_name(const struct mover *mover, glfs_object_t *directory, const char *name,
                 glfs_object_t **object)
{
    struct stat status;

    *object = glfs_h_lookupat(mover->volume, directory, name, &status, 0);
    return check_found(*object);
}

struct search {
    struct mover *mover;
    glfs_object_t *found;
    bool is_doubtful;
};

static int
try_dentry(const struct sw_dentry *dentry, void *context)
{
    struct search *search = context;
    g_autoptr(glfs_object_t) parent = NULL;
    g_autoptr(glfs_object_t) object = NULL;
    struct sw_gfid gfid = {0};
    int rc = volume_find(search->mover, dentry->parent, &parent);

    rc = rc < 0 ? rc : volume_find_name(search->mover, parent, dentry->name, &object);
    if (rc == 0 && glfs_h_extract_handle(object, gfid.bytes, sizeof(gfid.bytes)) >= 0 &&
        sw_gfid_equal(gfid, search->mover->file.gfid))
        search->found = g_steal_pointer(&object);
    search->is_doubtful = search->is_doubtful || (rc < 0 && rc != -ENOENT);
    return search->found != NULL;
}

/*
 * A stale replica does not know it: the others blame it. Two that are up to date may both blame a
 * third, so it takes more blame there than here. A client that dies before it has blamed a replica
 * leaves only the mark of its change, on the others. Twice, since a rename can be under way.
 */
enum replica_state
volume_replica_state(struct mover *mover)
{
    struct search search = {mover};
    const char *brick = mover->self.brick;
    int rc = mover->is_replicated ? 0 : -ENOENT;

    for (int attempt = 0; rc == 0 && attempt < 2; attempt++)
        rc = sw_brick_each_dentry(brick, mover->file.gfid, try_dentry, &search);

    g_autoptr(glfs_object_t) object = search.found;
    if (!object)
        return rc == 0 && !search.is_doubtful ? REPLICA_IS_STALE : REPLICA_AGREES;

    g_autofree char *name =
        g_strconcat(SW_OTHER_REPLICA_XATTR, sw_id_text(mover->self.brick_id).text, NULL);
    char text[32] = "";
    uint64_t blamed = 0;
    uint64_t is_changing = 0;
    if (glfs_h_getxattrs(mover->volume, object, name, text, sizeof(text) - 1) > 0 && text[0] == '1')
        (void)sw_parse_field(sw_parse_field(text + 1, UINT_MAX, &blamed), 1, &is_changing);

    struct sw_heal_state own = sw_brick_heal_state(brick, mover->file.gfid);
    bool lacks_mark = is_changing && !own.is_changing && !mover->file.has_writers;

    if (blamed > own.blamed || (blamed == own.blamed && lacks_mark))
        return REPLICA_IS_STALE;
    return is_changing || own.is_changing ? REPLICA_MAY_DIFFER : REPLICA_AGREES;
}
