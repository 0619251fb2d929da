/*
 * Shard takes a missing stripe file for a hole: it creates it, and reads zeros. That is right only
 * if no brick is down, and none has lost its data since the file was created. So each file records
 * the epoch of its creation, and any other attempt to create a stripe file within it fails.
 */
#include "xlators/recovery/tasks.h"

static int
add_epoch(dict_t *xattrs, uint64_t epoch)
{
    char text[32];

    (void)sw_format(text, sizeof(text), "1 %" PRIu64, epoch);
    return epoch == 0 ? 0 : sw_dict_set(xattrs, SW_EPOCH_XATTR, text, strlen(text));
}

bool
hole_check_allows_create(struct recovery *recovery, const loc_t *loc, dict_t *xdata)
{
    struct sw_health health;
    struct sw_gfid file;
    uint64_t stripe;

    if (!health_get_cached(recovery, &health))
        return false;
    if (!inode_state_parse_stripe(loc, &file, &stripe))
        return add_epoch(xdata, health.label.epoch) == 0;

    struct inode_state state = inode_state_get_by_gfid(loc->inode->table, file);
    return health.labelled > 0 && health.down == 0 && !state.input &&
           state.epoch == health.label.epoch;
}

static bool
has_all_stripes(const struct sw_volume *volume, const struct sw_lookup_result *base)
{
    SW_AUTO_LOOKUP directory = {0};
    SW_AUTO_LOOKUP found = {0};
    struct sw_dentry dentry;
    int rc = 0;

    for (uint64_t stripe = 1; rc == 0 && stripe * sw_stripe_bytes(base) < sw_file_size(base);
         stripe++) {
        sw_stripe_file_dentry(sw_gfid_from(base->stat.ia_gfid), stripe, &dentry);
        rc = directory.inode ? 0 : sw_sync_lookup(volume, sw_shard_directory, &directory);
        rc = rc < 0 ? rc : sw_sync_lookup_name(volume, directory.inode, dentry.name, &found);
        if (rc == 0 && sw_dict_has(found.xattrs, SW_UNFINISHED_XATTR))
            rc = -ENOENT;
    }
    return rc == 0;
}

bool
hole_check_file_is_whole(struct task *task, const struct sw_lookup_result *base)
{
    struct sw_health health = health_get(task);

    return (health.down == 0 && sw_epoch_of(base->xattrs) == health.label.epoch) ||
           has_all_stripes(&task->volume, base);
}

/* A file that has lost nothing moves to the current epoch as it grows, so it may have holes. */
static void
update_epoch(struct task *task, struct sw_lookup_result *base, uint64_t epoch)
{
    SW_AUTO_DICT *values = dict_new();
    SW_AUTO_LOC loc = {0};

    sw_loc_of(base->inode, &loc);
    if (has_all_stripes(&task->volume, base) && add_epoch(values, epoch) == 0 &&
        syncop_setxattr(task->volume.dht, &loc, values, 0, NULL, NULL) == 0)
        (void)inode_state_is_on_brick(task, base->inode);
}

static int
check_new_stripe(struct task *task, const struct sw_health *health, struct sw_gfid file,
                 uint64_t stripe)
{
    SW_AUTO_LOOKUP base = {0};
    SW_AUTO_JSON *known = NULL;

    if (inode_state_may_be_input(task, file) && (health->down > 0 || health->label.epoch > 0)) {
        json_t *request = coordinator_request("find", file);

        sw_json_set_count(request, "piece", stripe);
        int rc = coordinator_call(task, request, WAIT_IF_DOWN, &known);
        if (rc != -ENOENT) /* on EEXIST, shard looks the stripe file up again */
            return rc < 0 ? rc : json_object_get(known, "hole") ? 0 : -EEXIST;
    }
    int rc = sw_sync_lookup_even_unlinked(&task->volume, file, &base);
    if (rc < 0)
        return -EIO;

    inode_state_update_from(&base);
    bool current = sw_epoch_of(base.xattrs) == health->label.epoch;
    if (stripe * sw_stripe_bytes(&base) >= sw_file_size(&base)) {
        if (!current && health->down == 0)
            update_epoch(task, &base, health->label.epoch);
        return 0;
    }
    if (current && health->down == 0)
        return 0;
    sw_log(task->recovery->xlator, ERROR, MSG_STRIPE_LOST,
           "stripe %" PRIu64 " of %s is missing since a brick was lost, and has no source", stripe,
           sw_gfid_text(file).text);
    return -EIO;
}

void
hole_check_create(struct task *task)
{
    default_args_t *args = &task->stub->args;
    struct sw_health health = health_get(task);
    struct sw_gfid file;
    uint64_t stripe;
    int rc;

    if (!args->xdata)
        args->xdata = dict_new();
    if (inode_state_parse_stripe(&args->loc, &file, &stripe))
        rc = check_new_stripe(task, &health, file, stripe);
    else
        rc = add_epoch(args->xdata, health.label.epoch);
    task_resume_or_fail(task, rc);
}
