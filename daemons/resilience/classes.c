#include "daemons/resilience/classes.h"

#include <sys/xattr.h>

bool
classes_check_code(const struct topology *topology, struct sw_code code,
                   char reason[SW_REASON_SIZE])
{
    struct sw_brick_location sites[SW_MAX_BRICKS];

    for (unsigned i = 0; i < topology->membership.count; i++) {
        sites[i] = topology->sites[i];
        sites[i].may_keep = !topology->membership.members[i].leaving;
    }
    return sw_domains_allow_code(sites, topology->membership.count, topology->membership.replicas,
                                 code, reason);
}

static int
parent_of(struct sw_gfid gfid, bool is_directory, struct sw_gfid *parent)
{
    struct sw_dentry dentry;
    int rc = sw_gfid_equal(gfid, sw_root_gfid) ? -ENOENT
             : is_directory ? sw_brick_directory_dentry(encoder.brick, gfid, &dentry)
                            : sw_brick_first_dentry(encoder.brick, gfid, &dentry);

    if (rc == 0)
        *parent = dentry.parent;
    return rc;
}

static int
find(struct sw_gfid gfid, struct file_class *class)
{
    struct stat status;
    bool is_directory = sw_brick_kind(encoder.brick, gfid, &status) == SW_KIND_DIRECTORY;

    for (unsigned step = 0; step < SW_MAX_DEPTH; step++) {
        int rc = sw_class_read(sw_brick_handle(encoder.brick, gfid).path, &class->asked);

        if (rc == 0 || rc == -EBADMSG) {
            class->origin = step == 0 ? "own" : "directory";
            return rc;
        }
        if (parent_of(gfid, is_directory || step > 0, &gfid) < 0)
            break;
    }
    return 0;
}

struct file_class
classes_resolve(const struct topology *topology, struct sw_gfid gfid)
{
    struct file_class class = {.asked = topology->settings.code, .origin = "volume"};
    const char *refusal = NULL;

    if (find(gfid, &class) < 0)
        refusal = "its class is damaged, or from a newer Spillway: set it again";
    else if (topology->settings.decoding)
        refusal = "resilience is being disabled";
    else if (lgetxattr(sw_brick_handle(encoder.brick, gfid).path, "security.capability", NULL, 0) >
             0)
        refusal = "freeing its blocks would remove its capabilities";
    if (refusal)
        g_strlcpy(class.refusal, refusal, sizeof(class.refusal));
    else if (classes_check_code(topology, class.asked, class.refusal))
        class.code = class.asked;
    return class;
}
