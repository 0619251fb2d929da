#include "daemons/resilience/classes.h"

#include <sys/xattr.h>

#define MAX_STEPS 2048 /* a path can have no more */

bool
class_is_possible(const struct scene *scene, struct sw_code code, char reason[SW_REASON_SIZE])
{
    struct sw_site sites[SW_MAX_BRICKS];

    for (unsigned i = 0; i < scene->roster.count; i++) {
        sites[i] = scene->sites[i];
        sites[i].may_keep = !scene->roster.members[i].leaving;
    }
    return sw_code_suits(sites, scene->roster.count, scene->roster.replicas, code, reason);
}

static int
parent_of(struct sw_gfid gfid, bool is_directory, struct sw_gfid *parent)
{
    struct sw_dentry place;
    int rc = sw_gfid_equal(gfid, sw_root_gfid) ? -ENOENT
             : is_directory ? sw_brick_directory_dentry(coder.brick, gfid, &place)
                            : sw_brick_first_dentry(coder.brick, gfid, &place);

    if (rc == 0)
        *parent = place.parent;
    return rc;
}

static int
find(struct sw_gfid gfid, struct redundancy_class *class)
{
    struct stat status;
    bool is_directory = sw_brick_kind(coder.brick, gfid, &status) == SW_KIND_DIRECTORY;

    for (unsigned step = 0; step < MAX_STEPS; step++) {
        int rc = sw_class_read(sw_brick_handle(coder.brick, gfid).path, &class->asked);

        if (rc == 0 || rc == -EBADMSG) {
            class->origin = step == 0 ? "own" : "directory";
            return rc;
        }
        if (parent_of(gfid, is_directory || step > 0, &gfid) < 0)
            break;
    }
    return 0;
}

struct redundancy_class
class_of(const struct scene *scene, struct sw_gfid gfid)
{
    struct redundancy_class class = {.asked = scene->settings.code, .origin = "volume"};
    const char *objection = NULL;

    if (find(gfid, &class) < 0)
        objection = "its class is damaged, or from a newer Spillway: set it again";
    else if (scene->settings.decoding)
        objection = "resilience is being disabled";
    else if (lgetxattr(sw_brick_handle(coder.brick, gfid).path, "security.capability", NULL, 0) > 0)
        objection = "freeing its blocks would remove its capabilities";
    if (objection)
        g_strlcpy(class.objection, objection, sizeof(class.objection));
    else if (class_is_possible(scene, class.asked, class.objection))
        class.code = class.asked;
    return class;
}
