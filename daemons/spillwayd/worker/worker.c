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
claim(struct worker *worker, struct sw_request request)
{
    struct sw_reply reply;

    request.copy_id = worker->claimed_id = sw_random_id();
    worker->is_snapshot = request.op == SW_OP_CLAIM_SNAPSHOT;
    int rc = sw_control_call(worker->control_fd, request, &reply);
    if (rc == 0)
        worker->file = reply.file;
    return rc;
}

int
worker_claim(struct worker *worker, const struct chore *chore)
{
    return claim(worker, (struct sw_request){.op = SW_OP_CLAIM,
                                             .flag = (uint8_t)chore->completion,
                                             .snapshots = chore->snapshots,
                                             .gfid = chore->gfid});
}

/* -ENOENT if none is due. */
static int
demote_snapshot(struct worker *worker, struct sw_gfid gfid)
{
    int rc = claim(worker, (struct sw_request){.op = SW_OP_CLAIM_SNAPSHOT, .gfid = gfid});

    worker->is_restless = false;
    rc = rc < 0 ? rc : worker_demote(worker);
    (void)worker_ask(worker, (struct sw_request){.op = SW_OP_UNCLAIM, .error = rc});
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
    if ((rc == -EBADMSG || rc == -ESTALE) && is_clean) {
        g_warning("the PFS copy of %s was changed or removed: it will be demoted again",
                  sw_gfid_text(file->gfid).text);
        return worker_ask(worker, (struct sw_request){.op = SW_OP_DISOWN});
    }
    /* On a replicated volume, the other replicas still have the file as it was. */
    if (rc == -ESTALE && !worker->is_replicated)
        return worker_follow_edit(worker);
    if (rc == -ESTALE || (rc == -EBADMSG && goal == GOAL_MEND))
        rc = worker_replace_copy(worker);
    if (rc < 0 || goal == GOAL_DRAIN || goal == GOAL_MEND || goal == GOAL_INSPECT)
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
    if (sw_is_drained(file->record.state) && file->mid_write &&
        (goal == GOAL_DRAIN || goal == GOAL_RELEASE))
        return -ECANCELED;
    if (sw_is_drained(file->record.state))
        return step_on_drained(worker, goal);
    if (goal == GOAL_INSPECT)
        return finish(worker_fill_overlay(worker));
    if (goal == GOAL_FREE || (goal == GOAL_RECALL && file->record.state == SW_DIRTY))
        return FINISHED;

    bool is_open = file->mid_write;
    bool takes_part = goal == GOAL_DEMOTE || goal == GOAL_DRAIN;
    if ((is_open && !takes_part) || (file->revision.changing_ns && !file->revision.complete_ns))
        return -ECANCELED;

    worker->is_restless = takes_part && (worker->is_restless || is_open);
    int rc = worker_demote(worker);
    if (rc == 0 && file->record.state == SW_DIRECT && !worker->is_restless) {
        worker->report.freed_bytes += file->ssd_bytes;
        worker_tidy_coded(worker);
    }
    if (rc == -ECANCELED && chore->snapshots) {
        rc = demote_snapshot(worker, file->gfid);
        is_open = true;
        worker->is_restless = true;
        if (rc == -ENOENT)
            return 0;
    }
    if (goal == GOAL_DEMOTE || (goal == GOAL_DRAIN && rc == 0))
        return rc == 0 && is_open && goal == GOAL_DRAIN ? -ECANCELED : finish(rc);
    return rc == -ECANCELED ? 0 : rc;
}

static int
pursue(struct worker *worker, const struct chore *chore)
{
    int rc = 0;

    worker->is_restless = false;
    for (int i = 0; rc == 0 && i < MAX_STEPS; i++) {
        rc = worker_claim(worker, chore);
        rc = rc < 0 ? rc : step(worker, chore);
    }
    (void)worker_ask(worker, (struct sw_request){.op = SW_OP_UNCLAIM});
    if (rc == 0)
        return chore->goal == GOAL_DRAIN ? -EAGAIN : -ECANCELED;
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
    if (chore->goal == GOAL_SNAPSHOT) {
        int rc = demote_snapshot(worker, sw_root_gfid);
        return rc == -ENOENT ? -ECANCELED : rc;
    }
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
    if (worker.control_fd < 0 || sw_pfs_obey_quotas() < 0 ||
        sw_control_call(worker.control_fd, (struct sw_request){.op = SW_OP_HELLO}, &reply) < 0)
        return 1;
    worker.self = reply.hello;
    worker.pfs = sw_pfs_of(&worker.self);

    while (recv(STDIN_FILENO, &chore, sizeof(chore), 0) == sizeof(chore)) {
        worker.reported_ns = sw_now_ns();
        worker.striping = chore.striping;
        worker.is_replicated = chore.is_replicated;
        int rc = perform(&worker, &chore);
        worker.report.done = true;
        worker.report.error = rc;
        if (send_report(&worker) < 0)
            break;
    }
    _exit(0); /* a client of the volume has threads that exit handlers would pull the ground from */
}
