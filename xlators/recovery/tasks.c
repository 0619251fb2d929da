/* The calls that the translator holds. Each gets a thread of its own, on which it may block. */
#include "lib/recovery/gluster/fail_fast.h"
#include "xlators/recovery/recovery.h"

static void
run_task(struct sw_work *work)
{
    struct task *task = caa_container_of(work, struct task, work);
    uid_t root = 0;

    /* Tasks run as root, as shard does: the caller's rights were checked on the base file. */
    (void)syncopctx_setfsuid(&root);
    (void)syncopctx_setfsgid(&root);
    sw_sync_fail_fast(false);
    task->waits_for = WAITS_FOR_BRICKS;
    task->run(task);

    pthread_mutex_lock(&task->recovery->lock);
    list_del(&task->link);
    pthread_mutex_unlock(&task->recovery->lock);
    GF_FREE(task);
}

int
task_start(call_stub_t *stub, inode_t *inode, void (*run)(struct task *task))
{
    xlator_t *this = stub->frame->this;
    struct recovery *recovery = this->private;
    struct task *task = sw_allocate(this, sw_mt_call, sizeof(*task));

    if (!task) {
        call_unwind_error(stub, -1, ENOMEM);
        return 0;
    }
    *task =
        (struct task){.recovery = recovery,
                      .volume = {FIRST_CHILD(this), inode->table},
                      .stub = stub,
                      .run = run,
                      .fop = stub->fop,
                      .gfid = stub_inode(stub) ? sw_gfid_from(inode->gfid) : (struct sw_gfid){{0}},
                      .since_ns = sw_now_ns(),
                      .waits_for = "a free thread"};
    pthread_mutex_lock(&recovery->lock);
    list_add_tail(&task->link, &recovery->tasks);
    pthread_mutex_unlock(&recovery->lock);
    sw_pool_submit(recovery->pool, &task->work, run_task);
    return 0;
}

void
task_fail_fast(struct task *task)
{
    task->fails_fast = true;
    sw_sync_fail_fast(true);
}

void
task_dump_all(struct recovery *recovery)
{
    const struct task *task;
    unsigned count = 0;

    list_for_each_entry (task, &recovery->tasks, link) {
        gf_proc_dump_add_section("xlator.user.recovery.held_call.%u", count++);
        gf_proc_dump_write("fop", "%s", gf_fop_list[task->fop]);
        gf_proc_dump_write("gfid", "%s", sw_gfid_text(task->gfid).text);
        gf_proc_dump_write("held_seconds", "%.3f", sw_seconds(sw_now_ns() - task->since_ns));
        gf_proc_dump_write("waits_for", "%s", (const char *)task->waits_for);
    }
}
