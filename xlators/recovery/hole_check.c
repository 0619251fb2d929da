/*
 * Shard takes a missing piece for a hole: it creates it, and reads zeros. That is right only if no
 * brick is down, and none has lost its data since the file was created. So files bear their epoch.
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
guard_admits(struct recovery *recovery, const loc_t *loc, dict_t *xdata)
{
    struct sw_census census;
    struct sw_gfid file;
    uint64_t piece;

    if (!census_peek(recovery, &census))
        return false;
    if (!node_parse_piece(loc, &file, &piece))
        return add_epoch(xdata, census.stamp.epoch) == 0;

    struct node node = node_of_file(loc->inode->table, file);
    return census.stamped > 0 && census.down == 0 && !node.input &&
           node.epoch == census.stamp.epoch;
}

static bool
has_all_pieces(const struct sw_volume *volume, const struct sw_found *first)
{
    SW_AUTO_FOUND directory = {0};
    SW_AUTO_FOUND found = {0};
    struct sw_dentry place;
    int rc = 0;

    for (uint64_t piece = 1; rc == 0 && piece * sw_piece_bytes(first) < sw_file_size(first);
         piece++) {
        sw_piece_place(sw_gfid_from(first->stat.ia_gfid), piece, &place);
        rc = directory.inode ? 0 : sw_find(volume, sw_shard_directory, &directory);
        rc = rc < 0 ? rc : sw_find_in(volume, directory.inode, place.name, &found);
        if (rc == 0 && sw_dict_has(found.xattrs, SW_UNFINISHED_XATTR))
            rc = -ENOENT;
    }
    return rc == 0;
}

bool
guard_is_whole(const struct task *task, const struct sw_found *first)
{
    struct sw_census census = census_recent(task);

    return (census.down == 0 && sw_epoch_of(first->xattrs) == census.stamp.epoch) ||
           has_all_pieces(&task->volume, first);
}

/* A file that has lost nothing joins the present epoch as it grows, so that it may have holes. */
static void
renew_epoch(const struct task *task, struct sw_found *first, uint64_t epoch)
{
    SW_AUTO_DICT *values = dict_new();
    SW_AUTO_LOC loc = {0};

    sw_loc_of(first->inode, &loc);
    if (has_all_pieces(&task->volume, first) && add_epoch(values, epoch) == 0 &&
        syncop_setxattr(task->volume.dht, &loc, values, 0, NULL, NULL) == 0)
        (void)node_is_home(task, first->inode);
}

static int
judge(const struct task *task, const struct sw_census *census, struct sw_gfid file, uint64_t piece)
{
    SW_AUTO_FOUND first = {0};
    SW_AUTO_JSON *known = NULL;

    if (node_may_be_input(task, file) && (census->down > 0 || census->stamp.epoch > 0)) {
        json_t *request = coordinator_request("find", file);

        sw_json_set_count(request, "piece", piece);
        int rc = coordinator_ask(task, request, &known);
        if (rc != -ENOENT) /* on EEXIST, shard looks the piece up again */
            return rc < 0 ? rc : json_object_get(known, "hole") ? 0 : -EEXIST;
    }
    int rc = sw_find_even_unlinked(&task->volume, file, &first);
    if (rc < 0)
        return -EIO;

    node_note_found(&first);
    bool current = sw_epoch_of(first.xattrs) == census->stamp.epoch;
    if (piece * sw_piece_bytes(&first) >= sw_file_size(&first)) {
        if (!current && census->down == 0)
            renew_epoch(task, &first, census->stamp.epoch);
        return 0;
    }
    if (current && census->down == 0)
        return 0;
    gf_log(task->recovery->xlator->name, GF_LOG_ERROR,
           "piece %" PRIu64 " of %s is missing since a brick was lost, and has no source", piece,
           sw_gfid_text(file).text);
    return -EIO;
}

void
guard_create(struct task *task)
{
    default_args_t *args = &task->stub->args;
    struct sw_census census = census_recent(task);
    struct sw_gfid file;
    uint64_t piece;
    int rc;

    if (!args->xdata)
        args->xdata = dict_new();
    if (node_parse_piece(&args->loc, &file, &piece))
        rc = judge(task, &census, file, piece);
    else
        rc = add_epoch(args->xdata, census.stamp.epoch);
    task_conclude(task, rc);
}
