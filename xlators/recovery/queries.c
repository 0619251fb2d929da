#include "xlators/recovery/tasks.h"

static int
ask(const struct task *task, const char *op, json_t **reply)
{
    inode_t *inode = task_inode(task);
    struct sw_gfid file = sw_gfid_from(inode->gfid);
    SW_AUTO_FOUND first = {0};
    struct sw_dentry place;

    if (strcmp(op, "enabled") == 0) {
        *reply = json_object();
        return 0;
    }
    if (strcmp(op, "show") != 0 && strcmp(op, "recover") != 0 && strcmp(op, "status") != 0)
        return -ENODATA;
    if (IA_ISREG(inode->ia_type) && sw_find(&task->volume, file, &first) == 0 &&
        !sw_is_input(first.xattrs)) {
        *reply = json_pack("{ss sb}", "state", "none", "damaged", !guard_is_whole(task, &first));
        return 0;
    }

    json_t *request = coordinator_request(op, file);
    sw_json_set_count(request, "uid", task->stub->frame->root->uid);
    node_place(inode, &place);
    json_object_set_new(request, "place", sw_json_dentry(&place));
    return coordinator_try(task, request, reply);
}

void
questions_answer(struct task *task)
{
    const char *name = task->stub->args.name;
    SW_AUTO_JSON *reply = NULL;
    SW_AUTO_DICT *values = dict_new();
    int rc = ask(task, name + strlen(SW_RECOVERY_ASK_PREFIX), &reply);
    char *text = reply ? json_dumps(reply, JSON_COMPACT) : NULL;

    /* The command reads a refusal in the reply. */
    if (text)
        rc = sw_dict_set(values, name, text, strlen(text));
    if (text && rc == 0)
        TASK_UNWIND(task, getxattr, (int)strlen(text), 0, values, NULL);
    else
        call_unwind_error(task->stub, -1, rc < 0 ? -rc : ENOMEM);
    free(text);
}
