/*
 * The coordinator answers for an input once its first piece is gone, so it must hear of every
 * change before the caller does. If it cannot be reached, a flag on the bricks makes it look for
 * itself.
 */
#include "xlators/recovery/tasks.h"

/* Kept in frame->local while the call is under way. */
struct news {
    struct sw_gfid files[2];
    size_t count;
    struct sw_place place; /* the first file's name, if that is known */
};

bool
changes_are_free(inode_t *inode)
{
    if (!inode || !IA_ISREG(inode->ia_type))
        return true;

    struct node node = node_of(inode);
    struct node first = node.piece > 0 ? node_of_file(inode->table, node.file) : node;
    return !node.lost && !first.input && node_is_fresh(&first);
}

/* Asks only the file's own brick, since every writer does this once a second. */
static bool
is_input(const struct task *task, inode_t *first)
{
    uint64_t asked_ns = sw_now_ns();
    char text[2];
    int rc = node_of(first).lost
                 ? -ESTALE
                 : sw_get_text(task->volume.dht, first, SW_SOURCE_XATTR, text, sizeof(text));
    bool input =
        rc == 0 && sw_get_text(task->volume.dht, first, SW_MODIFIED_XATTR, text, sizeof(text)) != 0;

    if (rc < 0 && rc != -ENODATA)
        return node_may_be_input(task, sw_gfid_from(first->gfid));
    node_set_input(first, input, asked_ns);
    return input;
}

static int
flag(const struct task *task, struct sw_gfid file)
{
    return census_recent(task).stamped == 0 ? 0 : sw_untold_flag(&task->volume, file);
}

static int
disown(const struct task *task, inode_t *first)
{
    struct sw_gfid file = sw_gfid_from(first->gfid);
    int rc = coordinator_try(task, coordinator_request("changing", file), NULL);
    bool untold = rc == -ESRCH;

    rc = untold ? flag(task, file) : rc;
    if (rc == 0 && !node_is_home(task, first)) {
        node_set_input(first, false, sw_now_ns());
        return -ESTALE;
    }
    rc = rc < 0 ? rc : sw_set_text(task->volume.dht, first, SW_MODIFIED_XATTR, "1");
    if (rc < 0)
        return rc;
    node_set_input(first, false, sw_now_ns());
    return untold ? flag(task, file) : 0; /* again: it may have looked too soon */
}

/* Shard notes a truncated file's size before it tries. A lookup through it corrects that. */
static void
correct_shard(const struct task *task, inode_t *first)
{
    const xlator_list_t *above = task->recovery->xlator->parents;
    SW_AUTO_LOC loc = {0};

    sw_loc_of(first, &loc);
    if (above && strcmp(above->xlator->type, "features/shard") == 0)
        (void)syncop_lookup(above->xlator, &loc, NULL, NULL, NULL, NULL);
}

static int
disown_file_of(const struct task *task, inode_t *piece)
{
    struct node node = node_of(piece);
    SW_AUTO_INODE *first = inode_find(task->volume.table, node.file.bytes);
    int rc = first && is_input(task, first) ? disown(task, first) : 0;

    if (rc < 0 && rc != -ESTALE)
        correct_shard(task, first);
    return rc;
}

void
changes_before_data(struct task *task)
{
    inode_t *inode = task_inode(task);
    int rc = disown_file_of(task, inode);

    if (rc == 0 && node_of(inode).lost && !node_is_home(task, inode))
        rc = -EIO;
    task_conclude(task, rc);
}

bool
changes_record(const char *name, dict_t *values)
{
    if (name)
        return strcmp(name, SW_SOURCE_XATTR) == 0 || strcmp(name, SW_MODIFIED_XATTR) == 0;
    return sw_dict_has(values, SW_SOURCE_XATTR) || sw_dict_has(values, SW_MODIFIED_XATTR);
}

/* The source is read with the owner's rights, so write permission is not enough. */
static int
check_owner(const struct task *task, inode_t *inode)
{
    SW_AUTO_FOUND found = {0};
    uid_t caller = task->stub->frame->root->uid;
    int rc = caller == 0 ? 0 : sw_find(&task->volume, sw_gfid_from(inode->gfid), &found);

    return rc < 0 || caller == 0 || caller == found.stat.ia_uid ? rc : -EPERM;
}

/* Returns 1 if that has also removed the name. */
static int
bring_home(const struct task *task, inode_t *inode, const struct sw_place *place)
{
    SW_AUTO_JSON *reply = NULL;
    bool removes = task->stub->fop == GF_FOP_UNLINK;

    if (!node_of(inode).lost || node_is_home(task, inode))
        return 0;
    json_t *request = coordinator_request(removes ? "remove" : "mend", sw_gfid_from(inode->gfid));
    json_object_set_new(request, "place", sw_json_place(place));
    int rc = coordinator_ask(task, request, &reply);
    if (rc == 0 && json_object_get(reply, "removed"))
        return 1;
    return rc < 0 || node_is_home(task, inode) ? rc : -ESTALE;
}

/* Shard does this after the file has been removed, but also as the first step of truncating it. */
static void
remove_piece(struct task *task)
{
    inode_t *inode = task_inode(task);
    int rc = disown_file_of(task, inode);

    if (rc < 0 && rc != -ESTALE)
        call_unwind_error(task->stub, -1, -rc);
    else if (!node_of(inode).lost || node_is_home(task, inode))
        call_resume(task->stub);
    else
        call_unwind_error(task->stub, -1, census_recent(task).down > 0 ? ENOTCONN : ENOENT);
}

void
changes_before_names(struct task *task)
{
    const default_args_t *args = &task->stub->args;
    inode_t *inode = task_inode(task);
    if (node_of(inode).piece > 0) {
        remove_piece(task);
        return;
    }

    struct news news = {.files = {sw_gfid_from(inode->gfid)}};
    bool records = changes_record(args->name, args->xattr);
    const loc_t *named = args->loc2.parent ? &args->loc2 : &args->loc;
    if (named->parent && named->name)
        (void)sw_place_set(&news.place, sw_gfid_from(named->parent->gfid), named->name);
    else
        node_place(inode, &news.place);

    int rc = IA_ISREG(inode->ia_type) ? bring_home(task, inode, &news.place) : 0;
    if (rc > 0) {
        TASK_UNWIND(task, unlink, 0, 0, &(struct iatt){0}, &(struct iatt){0}, NULL);
        return;
    }
    rc = rc < 0 || !records ? rc : check_owner(task, inode);
    news.count = rc == 0 && IA_ISREG(inode->ia_type) && (records || is_input(task, inode));
    if (task->stub->fop == GF_FOP_RENAME && !changes_are_free(args->loc2.inode) &&
        is_input(task, args->loc2.inode))
        news.files[news.count++] = sw_gfid_from(args->loc2.inode->gfid);

    struct news *kept = rc == 0 && news.count > 0 ? malloc(sizeof(news)) : NULL;
    if (kept)
        task->stub->frame->local = memcpy(kept, &news, sizeof(news));
    task_conclude(task, rc == 0 && news.count > 0 && !kept ? -ENOMEM : rc);
}

void
changes_after_names(struct task *task)
{
    struct news *news = task->stub->frame->local;

    task->stub->frame->local = NULL;
    for (size_t i = 0; i < news->count && task->stub->args_cbk.op_ret >= 0; i++) {
        json_t *request = coordinator_request("changed", news->files[i]);
        SW_AUTO_INODE *inode = inode_find(task->volume.table, news->files[i].bytes);

        json_object_set_new(request, "place", sw_json_place(&news->place));
        if (coordinator_try(task, request, NULL) < 0)
            (void)flag(task, news->files[i]);
        if (inode)
            (void)is_input(task, inode);
    }
    free(news);
    call_resume(task->stub);
}
