/*
 * The coordinator answers for an input once its base file is lost, so it must learn of every change
 * before the call returns. If it cannot be reached, a report is stored on the bricks for it.
 * lib/recovery/report.h has the two kinds of report.
 */
#include "lib/recovery/gluster/reports.h"
#include "xlators/recovery/tasks.h"

#define RETRY_NS (200 * SW_MILLISECOND_NS)

struct change {
    struct sw_report report;
    struct sw_report_copy begun;
};

/* Kept in frame->local while the call is under way. */
struct pending_changes {
    struct change changes[2];
    size_t count;
};

bool
changes_need_no_report(inode_t *inode)
{
    if (!inode || !IA_ISREG(inode->ia_type))
        return true;

    struct inode_state state = inode_state_get(inode);
    struct inode_state base =
        state.stripe > 0 ? inode_state_get_by_gfid(inode->table, state.file) : state;
    return !state.lost && !base.input && inode_state_is_fresh(&base);
}

/* Asks only the file's own brick, since every writer does this once a second. */
static bool
is_input(struct task *task, inode_t *base)
{
    uint64_t asked_ns = sw_now_ns();
    char text[2];
    int rc = inode_state_get(base).lost
                 ? -ESTALE
                 : sw_sync_get_text(task->volume.dht, base, SW_SOURCE_XATTR, text, sizeof(text));
    bool input = rc == 0 && sw_sync_get_text(task->volume.dht, base, SW_MODIFIED_XATTR, text,
                                             sizeof(text)) != 0;

    if (rc < 0 && rc != -ENODATA)
        return inode_state_is_on_brick(task, base)
                   ? inode_state_get(base).input
                   : inode_state_may_be_input(task, sw_gfid_from(base->gfid));
    inode_state_set_input(base, input, asked_ns);
    return input;
}

/* A coordinator that has never run needs no reports, since it begins by searching the volume. */
static bool
has_coordinator(struct task *task)
{
    return health_get(task).label.port > 0;
}

/* Returns once the coordinator or a brick has the report, or fails after recovery-patience. */
static int
report_done(struct task *task, struct sw_report report)
{
    uint64_t began_ns = sw_now_ns();

    report.id = sw_random_id();
    report.done = true;
    while (has_coordinator(task)) {
        json_t *request = coordinator_request("changed", report.file);

        json_object_set_new(request, "place", sw_json_dentry(&report.dentry));
        if (coordinator_call(task, request, FAIL_IF_DOWN, NULL) == 0 ||
            sw_report_store_everywhere(&task->volume, &report) == 0)
            break;
        if (task->recovery->stopping ||
            sw_now_ns() - began_ns > health_get(task).label.patience_ns) {
            sw_log(task->recovery->xlator, ERROR, MSG_CHANGE_UNREPORTED,
                   "neither spillway-recoverd nor a brick takes the report of a change to %s",
                   sw_gfid_text(report.file).text);
            return -EIO;
        }
        task->waits_for = "spillway-recoverd or a brick to take the report of its change";
        (void)nanosleep(&(struct timespec){.tv_nsec = RETRY_NS}, NULL);
    }
    return 0;
}

/* Stores a "begun" report. The call proceeds even if that fails: nothing is promised yet. */
static struct change
begin_change(struct task *task, inode_t *inode, const struct sw_dentry *dentry)
{
    struct change change = {
        {.id = sw_random_id(), .file = sw_gfid_from(inode->gfid), .dentry = *dentry}};

    if (has_coordinator(task))
        change.begun = sw_report_store(&task->volume, &change.report);
    return change;
}

/* A call that lost its brick on the way may have been carried out, so its report stays. */
static int
end_change(struct task *task, const struct change *change, int outcome)
{
    int rc = outcome < 0 ? outcome : report_done(task, change->report);

    if (outcome < 0 ? outcome != -ENOTCONN : rc == 0)
        sw_report_remove(&task->volume, &change->begun);
    return rc;
}

/*
 * Sets SW_MODIFIED_XATTR, which ends the file's protection. Other clients write as soon as they see
 * it, so it is reported before it is set. It is reported again afterwards, since the coordinator
 * may have inspected the file in between.
 */
static int
mark_modified(struct task *task, inode_t *base)
{
    struct sw_report report = {.file = sw_gfid_from(base->gfid)};
    int rc =
        coordinator_call(task, coordinator_request("changing", report.file), FAIL_IF_DOWN, NULL);

    if (rc < 0 && rc != -ESRCH)
        return rc;
    if (!inode_state_is_on_brick(task, base)) {
        if (!sw_health_is_intact(health_get(task)) && rc < 0)
            return -ENOTCONN; /* it may be lost, and only the coordinator can forget it */
        inode_state_set_input(base, false, sw_now_ns());
        return -ESTALE;
    }
    inode_state_dentry(base, &report.dentry);
    rc = rc < 0 ? report_done(task, report) : 0;
    if (rc < 0)
        return rc;

    struct change change = begin_change(task, base, &report.dentry);
    int marked = sw_sync_set_text(task->volume.dht, base, SW_MODIFIED_XATTR, "1");
    rc = end_change(task, &change, 0); /* if marking failed, this restores its catalog entry */
    if (marked == 0)
        inode_state_set_input(base, false, sw_now_ns());
    return marked < 0 ? marked : rc;
}

/* Shard caches the new size even if a truncate fails. A lookup through shard resets that. */
static void
refresh_shard_size(struct task *task, inode_t *base)
{
    const xlator_list_t *above = task->recovery->xlator->parents;
    SW_AUTO_LOC loc = {0};

    sw_loc_of(base, &loc);
    if (above && strcmp(above->xlator->type, "features/shard") == 0)
        (void)syncop_lookup(above->xlator, &loc, NULL, NULL, NULL, NULL);
}

static int
mark_modified_if_input(struct task *task, inode_t *stripe)
{
    struct inode_state state = inode_state_get(stripe);
    SW_AUTO_INODE *base = inode_find(task->volume.table, state.file.bytes);
    int rc = base && is_input(task, base) ? mark_modified(task, base) : 0;

    if (rc < 0 && rc != -ESTALE)
        refresh_shard_size(task, base);
    return rc;
}

void
changes_before_data(struct task *task)
{
    inode_t *inode = task_inode(task);
    int rc = mark_modified_if_input(task, inode);

    if (rc == 0 && inode_state_get(inode).lost && !inode_state_is_on_brick(task, inode))
        rc = -EIO;
    task_resume_or_fail(task, rc);
}

bool
changes_touch_record(const char *name, dict_t *values)
{
    if (name)
        return strcmp(name, SW_SOURCE_XATTR) == 0 || strcmp(name, SW_MODIFIED_XATTR) == 0;
    return sw_dict_has(values, SW_SOURCE_XATTR) || sw_dict_has(values, SW_MODIFIED_XATTR);
}

/* Only the owner may set a source: it is read with the owner's rights. */
static int
check_owner(struct task *task, inode_t *inode)
{
    SW_AUTO_LOOKUP found = {0};
    uid_t caller = task->stub->frame->root->uid;
    int rc = caller == 0 ? 0 : sw_sync_lookup(&task->volume, sw_gfid_from(inode->gfid), &found);

    return rc < 0 || caller == 0 || caller == found.stat.ia_uid ? rc : -EPERM;
}

/*
 * Has the coordinator restore a lost file before it is changed. Returns 1 if the call is an unlink,
 * and the coordinator has removed the name.
 */
static int
restore_if_lost(struct task *task, inode_t *inode, const struct sw_dentry *dentry)
{
    SW_AUTO_JSON *reply = NULL;
    bool removes = task->stub->fop == GF_FOP_UNLINK;

    if (!inode_state_get(inode).lost || inode_state_is_on_brick(task, inode))
        return 0;
    json_t *request = coordinator_request(removes ? "remove" : "mend", sw_gfid_from(inode->gfid));
    json_object_set_new(request, "place", sw_json_dentry(dentry));
    int rc = coordinator_call(task, request, WAIT_IF_DOWN, &reply);
    if (rc == 0 && json_object_get(reply, "removed"))
        return 1;
    return rc < 0 || inode_state_is_on_brick(task, inode) ? rc : -ESTALE;
}

/* Shard unlinks stripe files after removing their file, but also to begin a truncate. */
static void
remove_stripe(struct task *task)
{
    inode_t *inode = task_inode(task);
    int rc = mark_modified_if_input(task, inode);

    if (rc < 0 && rc != -ESTALE)
        call_unwind_error(task->stub, -1, -rc);
    else if (!inode_state_get(inode).lost || inode_state_is_on_brick(task, inode))
        call_resume(task->stub);
    else
        call_unwind_error(task->stub, -1, health_get(task).down > 0 ? ENOTCONN : ENOENT);
}

void
changes_before_metadata(struct task *task)
{
    const default_args_t *args = &task->stub->args;
    inode_t *inode = task_inode(task);
    if (inode_state_get(inode).stripe > 0) {
        remove_stripe(task);
        return;
    }

    struct sw_dentry dentry = {0};
    bool records = changes_touch_record(args->name, args->xattr);
    const loc_t *named = args->loc2.parent ? &args->loc2 : &args->loc;
    if (named->parent && named->name)
        (void)sw_dentry_set(&dentry, sw_gfid_from(named->parent->gfid), named->name);
    else
        inode_state_dentry(inode, &dentry);

    int rc = IA_ISREG(inode->ia_type) ? restore_if_lost(task, inode, &dentry) : 0;
    if (rc > 0) {
        TASK_UNWIND(task, unlink, 0, 0, &(struct iatt){0}, &(struct iatt){0}, NULL);
        return;
    }
    rc = rc < 0 || !records ? rc : check_owner(task, inode);
    bool concerns = rc == 0 && IA_ISREG(inode->ia_type) && (records || is_input(task, inode));
    bool replaces = rc == 0 && task->stub->fop == GF_FOP_RENAME &&
                    !changes_need_no_report(args->loc2.inode) && is_input(task, args->loc2.inode);
    if (!concerns && !replaces) {
        task_resume_or_fail(task, rc);
        return;
    }

    struct pending_changes *pending =
        sw_allocate(task->recovery->xlator, sw_mt_call, sizeof(*pending));
    if (pending && concerns)
        pending->changes[pending->count++] = begin_change(task, inode, &dentry);
    if (pending && replaces)
        pending->changes[pending->count++] = begin_change(task, args->loc2.inode, &dentry);
    task->stub->frame->local = pending;
    task_resume_or_fail(task, pending ? 0 : -ENOMEM);
}

void
changes_after_metadata(struct task *task)
{
    struct pending_changes *pending = task->stub->frame->local;
    default_args_cbk_t *reply = &task->stub->args_cbk;
    int outcome = reply->op_ret < 0 ? -reply->op_errno : 0;

    task->stub->frame->local = NULL;
    for (size_t i = 0; i < pending->count; i++) {
        SW_AUTO_INODE *inode =
            inode_find(task->volume.table, pending->changes[i].report.file.bytes);
        int rc = end_change(task, &pending->changes[i], outcome);

        if (rc < 0) {
            reply->op_ret = -1;
            reply->op_errno = -rc;
        }
        if (inode && outcome == 0)
            (void)is_input(task, inode);
    }
    GF_FREE(pending);
    call_resume(task->stub);
}
