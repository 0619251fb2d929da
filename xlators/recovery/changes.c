/*
 * The coordinator answers for an input once its first piece is gone, so it must hear of every
 * change before the caller does. If it cannot be reached, the report is stored on the bricks for
 * it. lib/recovery/report.h has the two kinds.
 */
#include "lib/recovery/gluster/reports.h"
#include "xlators/recovery/tasks.h"

#define RETRY_NS (200 * SW_MILLISECOND_NS)

struct change {
    struct sw_report report;
    struct sw_report_copy begun;
};

/* Kept in frame->local while the call is under way. */
struct news {
    struct change changes[2];
    size_t count;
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
        return node_is_home(task, first) ? node_of(first).input
                                         : node_may_be_input(task, sw_gfid_from(first->gfid));
    node_set_input(first, input, asked_ns);
    return input;
}

/* A coordinator that has never run begins by searching the volume. */
static bool
has_coordinator(const struct task *task)
{
    return census_recent(task).stamp.port > 0;
}

/* Returns once the coordinator or a brick has the report, and tries for as long as readers wait. */
static int
report_done(const struct task *task, struct sw_report report)
{
    uint64_t began_ns = sw_now_ns();

    report.id = sw_random_id();
    report.done = true;
    while (has_coordinator(task)) {
        json_t *request = coordinator_request("changed", report.file);

        json_object_set_new(request, "place", sw_json_dentry(&report.place));
        if (coordinator_try(task, request, NULL) == 0 ||
            sw_report_store_everywhere(&task->volume, &report) == 0)
            break;
        if (task->recovery->stopping ||
            sw_now_ns() - began_ns > census_recent(task).stamp.patience_ns) {
            gf_log(task->recovery->xlator->name, GF_LOG_ERROR,
                   "neither spillway-recoverd nor a brick takes the report of a change to %s",
                   sw_gfid_text(report.file).text);
            return -EIO;
        }
        (void)nanosleep(&(struct timespec){.tv_nsec = RETRY_NS}, NULL);
    }
    return 0;
}

/* The call goes on even if no brick takes this report, since its caller has been promised nothing.
 */
static struct change
begin_change(const struct task *task, inode_t *inode, const struct sw_dentry *place)
{
    struct change change = {
        {.id = sw_random_id(), .file = sw_gfid_from(inode->gfid), .place = *place}};

    if (has_coordinator(task))
        change.begun = sw_report_store(&task->volume, &change.report);
    return change;
}

/* A call that lost its brick on the way may have been carried out, so its report stays. */
static int
end_change(const struct task *task, const struct change *change, int outcome)
{
    int rc = outcome < 0 ? outcome : report_done(task, change->report);

    if (outcome < 0 ? outcome != -ENOTCONN : rc == 0)
        sw_report_remove(&task->volume, &change->begun);
    return rc;
}

/*
 * Other clients write as soon as they see the mark, so it is reported before it is made. It is
 * reported again afterwards, since the coordinator may have looked at the file in between.
 */
static int
disown(const struct task *task, inode_t *first)
{
    struct sw_report report = {.file = sw_gfid_from(first->gfid)};
    int rc = coordinator_try(task, coordinator_request("changing", report.file), NULL);

    if (rc < 0 && rc != -ESRCH)
        return rc;
    if (!node_is_home(task, first)) {
        struct sw_census census = census_recent(task);

        if (rc < 0 && !sw_census_is_settled(&census))
            return -ENOTCONN; /* it may be lost, and only the coordinator can give it up */
        node_set_input(first, false, sw_now_ns());
        return -ESTALE;
    }
    node_place(first, &report.place);
    rc = rc < 0 ? report_done(task, report) : 0;
    if (rc < 0)
        return rc;

    struct change change = begin_change(task, first, &report.place);
    int marked = sw_set_text(task->volume.dht, first, SW_MODIFIED_XATTR, "1");
    rc = end_change(task, &change, 0); /* without the mark, that has it taken in again */
    if (marked == 0)
        node_set_input(first, false, sw_now_ns());
    return marked < 0 ? marked : rc;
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
bring_home(const struct task *task, inode_t *inode, const struct sw_dentry *place)
{
    SW_AUTO_JSON *reply = NULL;
    bool removes = task->stub->fop == GF_FOP_UNLINK;

    if (!node_of(inode).lost || node_is_home(task, inode))
        return 0;
    json_t *request = coordinator_request(removes ? "remove" : "mend", sw_gfid_from(inode->gfid));
    json_object_set_new(request, "place", sw_json_dentry(place));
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

    struct sw_dentry place = {0};
    bool records = changes_record(args->name, args->xattr);
    const loc_t *named = args->loc2.parent ? &args->loc2 : &args->loc;
    if (named->parent && named->name)
        (void)sw_dentry_set(&place, sw_gfid_from(named->parent->gfid), named->name);
    else
        node_place(inode, &place);

    int rc = IA_ISREG(inode->ia_type) ? bring_home(task, inode, &place) : 0;
    if (rc > 0) {
        TASK_UNWIND(task, unlink, 0, 0, &(struct iatt){0}, &(struct iatt){0}, NULL);
        return;
    }
    rc = rc < 0 || !records ? rc : check_owner(task, inode);
    bool concerns = rc == 0 && IA_ISREG(inode->ia_type) && (records || is_input(task, inode));
    bool replaces = rc == 0 && task->stub->fop == GF_FOP_RENAME &&
                    !changes_are_free(args->loc2.inode) && is_input(task, args->loc2.inode);
    if (!concerns && !replaces) {
        task_conclude(task, rc);
        return;
    }

    struct news *news = calloc(1, sizeof(*news));
    if (news && concerns)
        news->changes[news->count++] = begin_change(task, inode, &place);
    if (news && replaces)
        news->changes[news->count++] = begin_change(task, args->loc2.inode, &place);
    task->stub->frame->local = news;
    task_conclude(task, news ? 0 : -ENOMEM);
}

void
changes_after_names(struct task *task)
{
    struct news *news = task->stub->frame->local;
    default_args_cbk_t *reply = &task->stub->args_cbk;
    int outcome = reply->op_ret < 0 ? -reply->op_errno : 0;

    task->stub->frame->local = NULL;
    for (size_t i = 0; i < news->count; i++) {
        SW_AUTO_INODE *inode = inode_find(task->volume.table, news->changes[i].report.file.bytes);
        int rc = end_change(task, &news->changes[i], outcome);

        if (rc < 0) {
            reply->op_ret = -1;
            reply->op_errno = -rc;
        }
        if (inode && outcome == 0)
            (void)is_input(task, inode);
    }
    free(news);
    call_resume(task->stub);
}
