#include "xlators/recovery/tasks.h"

static int
ask(struct task *task, const char *op, json_t **reply)
{
    inode_t *inode = task_inode(task);
    struct sw_gfid file = sw_gfid_from(inode->gfid);
    SW_AUTO_LOOKUP base = {0};
    struct sw_dentry dentry;

    if (strcmp(op, "enabled") == 0) {
        *reply = json_object();
        return 0;
    }
    if (strcmp(op, "show") != 0 && strcmp(op, "recover") != 0 && strcmp(op, "status") != 0)
        return -ENODATA;
    if (IA_ISREG(inode->ia_type) && sw_sync_lookup(&task->volume, file, &base) == 0 &&
        !sw_is_input(base.xattrs)) {
        *reply = json_pack("{ss sb}", "state", "none", "damaged",
                           !hole_check_file_is_whole(task, &base));
        return 0;
    }

    json_t *request = coordinator_request(op, file);
    sw_json_set_count(request, "uid", task->stub->frame->root->uid);
    inode_state_dentry(inode, &dentry);
    json_object_set_new(request, "place", sw_json_dentry(&dentry));
    return coordinator_call(task, request, FAIL_IF_DOWN, reply);
}

void
queries_answer(struct task *task)
{
    const char *name = task->stub->args.name;
    SW_AUTO_JSON *reply = NULL;
    SW_AUTO_DICT *values = dict_new();
    int rc = ask(task, name + strlen(SW_RECOVERY_ASK_PREFIX), &reply);
    char *text = reply ? json_dumps(reply, JSON_COMPACT) : NULL;

    /* A reply with an error is passed on too, so that the command can show its message. */
    if (text)
        rc = sw_dict_set(values, name, text, strlen(text));
    if (text && rc == 0)
        TASK_UNWIND(task, getxattr, (int)strlen(text), 0, values, NULL);
    else
        call_unwind_error(task->stub, -1, rc < 0 ? -rc : ENOMEM);
    free(text);
}
