#include "lib/buffer/stripe/stripe_file.h"

#include "lib/common/brick.h"

#include <sys/xattr.h>

bool
sw_stripe_file_identify(const char *brick, struct sw_gfid gfid, struct sw_stripe_id *id)
{
    struct sw_dentry dentry;

    *id = (struct sw_stripe_id){0};
    if (sw_brick_first_dentry(brick, gfid, &dentry) < 0 || !sw_is_shard_directory(dentry.parent))
        return false;
    id->number = sw_stripe_file_parse(dentry.name, &id->file);
    return true;
}

int
sw_stripe_file_label(const char *brick, struct sw_gfid gfid, struct sw_stripe_label *label)
{
    char text[SW_STRIPE_LABEL_SIZE] = "";
    int rc = sw_check((int)lgetxattr(sw_brick_handle(brick, gfid).path, SW_STRIPE_LABEL_XATTR, text,
                                     sizeof(text) - 1));

    return rc < 0 ? rc : sw_stripe_label_parse(text, label);
}
