#include "daemons/spillwayd/worker/worker.h"

#include "daemons/spillwayd/inspect.h"

#include <fcntl.h>
#include <glib.h>
#include <linux/fs.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define REPORT_NS (200 * SW_MILLISECOND_NS)
#define MAX_STEPS 8 /* a file that changes under that many steps is being written */
#define FINISHED 1

int
worker_ask(const struct worker *worker, struct sw_request request)
{
    struct sw_reply reply;

    return sw_control_call(worker->control_fd, request, &reply);
}

static int
send_report(struct worker *worker)
{
    ssize_t sent = send(STDIN_FILENO, &worker->report, sizeof(worker->report), MSG_NOSIGNAL);

    worker->report = (struct report){0};
    worker->reported_ns = sw_now_ns();
    return sent < 0 ? -EPIPE : 0;
}

int
worker_progress(struct worker *worker, uint64_t demoted_bytes)
{
    worker->report.demoted_bytes += demoted_bytes;
    int rc = sw_now_ns() - worker->reported_ns >= REPORT_NS ? send_report(worker) : 0;
    return rc < 0 ? rc : worker_ask(worker, (struct sw_request){.op = SW_OP_CHECK});
}

static int
claim(struct worker *worker, struct sw_gfid gfid)
{
    struct sw_reply reply;

    worker->claimed_id = sw_random_id();
    int rc = sw_control_call(
        worker->control_fd,
        (struct sw_request){.op = SW_OP_CLAIM, .gfid = gfid, .copy_id = worker->claimed_id},
        &reply);
    if (rc == 0)
        worker->file = reply.file;
    return rc;
}

static int
finish(int rc)
{
    return rc < 0 ? rc : FINISHED;
}

static int
mark(const struct worker *worker, bool released)
{
    return finish(worker_ask(
        worker,
        (struct sw_request){.op = SW_OP_RELEASE, .gfid = worker->file.gfid, .flag = released}));
}

static int
step_on_drained(struct worker *worker, enum goal goal)
{
    const struct sw_file_info *file = &worker->file;
    bool is_clean = file->record.state == SW_CLEAN;

    if (goal == GOAL_DEMOTE || (goal == GOAL_RECALL && is_clean))
        return FINISHED;

    /* The PFS is a shared file system, and its copy is about to be relied on. */
    int rc = inspect_copy(&worker->self, file, goal == GOAL_MEND);
    if (rc == -EBADMSG && is_clean) {
        g_warning("the PFS copy of %s was changed or removed: it will be demoted again",
                  sw_gfid_text(file->gfid).text);
        return worker_ask(worker, (struct sw_request){.op = SW_OP_DISOWN});
    }
    if (rc == -EBADMSG && goal == GOAL_MEND)
        rc = worker_replace_copy(worker);
    if (rc < 0 || goal == GOAL_DRAIN || goal == GOAL_MEND)
        return finish(rc);
    if (goal == GOAL_RELEASE)
        return mark(worker, true);
    if (goal == GOAL_RECALL)
        return finish(worker_ask(worker, (struct sw_request){.op = SW_OP_RECALL}));

    if (is_clean || file->ssd_bytes > 0)
        rc = worker_ask(worker, (struct sw_request){.op = SW_OP_EVICT});
    if (rc == 0) {
        worker->report.freed_bytes += file->ssd_bytes;
        worker_tidy_coded(worker);
    }
    return finish(rc);
}

/* Takes the claimed file one step towards the goal. Returns FINISHED, 0 for more, or an error. */
static int
step(struct worker *worker, const struct chore *chore)
{
    enum goal goal = chore->goal == GOAL_FETCH ? GOAL_RECALL : chore->goal;
    const struct sw_file_info *file = &worker->file;

    if (goal == GOAL_RETAIN || (goal == GOAL_RELEASE && file->kind != SW_KIND_FILE))
        return mark(worker, goal == GOAL_RELEASE);
    if (file->kind != SW_KIND_FILE)
        return FINISHED;
    if (goal == GOAL_ADOPT)
        return finish(worker_adopt(worker));
    if (goal == GOAL_REMOVE)
        return finish(worker_remove(worker, chore));
    if (goal == GOAL_EVICT && file->pinned)
        return -ETXTBSY;
    if (sw_is_drained(file->record.state))
        return step_on_drained(worker, goal);
    if (goal == GOAL_FREE || (goal == GOAL_RECALL && file->record.state == SW_DIRTY))
        return FINISHED;
    if (goal != GOAL_DEMOTE && file->mid_write)
        return -ECANCELED;

    int rc = worker_demote(worker);
    if (rc == 0 && file->record.state == SW_DIRECT) {
        worker->report.freed_bytes += file->ssd_bytes;
        worker_tidy_coded(worker);
    }
    if (goal == GOAL_DEMOTE || (goal == GOAL_DRAIN && rc == 0))
        return finish(rc);
    return rc == -ECANCELED ? 0 : rc;
}

static int
pursue(struct worker *worker, const struct chore *chore)
{
    int rc = 0;

    for (int i = 0; rc == 0 && i < MAX_STEPS; i++) {
        rc = claim(worker, chore->gfid);
        rc = rc < 0 ? rc : step(worker, chore);
    }
    (void)worker_ask(worker, (struct sw_request){.op = SW_OP_UNCLAIM});
    if (rc == 0)
        return -ECANCELED;
    return rc < 0 ? rc : 0;
}

static int
trim(struct worker *worker, const struct chore *chore)
{
    struct fstrim_range range = {.start = chore->offset, .len = chore->length};
    SW_AUTO_FD fd = sw_check(open(worker->self.brick, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    int rc = fd < 0 ? fd : sw_check(ioctl(fd, FITRIM, &range));

    worker->report.trimmed_bytes = rc == 0 ? range.len : 0;
    return rc;
}

static int
perform(struct worker *worker, const struct chore *chore)
{
    if (chore->goal == GOAL_TRIM)
        return trim(worker, chore);
    return chore->goal == GOAL_CALIBRATE ? worker_calibrate(worker) : pursue(worker, chore);
}

int
worker_main(const char *brick)
{
    struct worker worker = {.control_fd = sw_control_connect(brick)};
    struct sw_reply reply;
    struct chore chore;

    (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
    (void)prctl(PR_SET_NAME, "spillway-worker");
    if (worker.control_fd < 0 ||
        sw_control_call(worker.control_fd, (struct sw_request){.op = SW_OP_HELLO}, &reply) < 0)
        return 1;
    worker.self = reply.hello;
    worker.pfs = sw_pfs_of(&worker.self);

    while (recv(STDIN_FILENO, &chore, sizeof(chore), 0) == sizeof(chore)) {
        worker.reported_ns = sw_now_ns();
        worker.striping = chore.striping;
        int rc = perform(&worker, &chore);
        worker.report.done = true;
        worker.report.error = rc;
        if (send_report(&worker) < 0)
            break;
    }
    _exit(0); /* a client of the volume has threads that exit handlers would pull the ground from */
}
