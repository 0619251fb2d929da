#include "daemons/buffer/mover.h"
#include "lib/common/ipc.h"
#include "lib/program/helper.h"

#include "lib/buffer/pfs/inspect.h"

#include <fcntl.h>
#include <glib.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define REPORT_NS (200 * SW_MILLISECOND_NS)
#define MAX_STEPS 8 /* a file that changes under that many steps is being written */
#define FINISHED 1

int
worker_ask(const struct worker *worker, struct sw_request request)
{
    struct sw_reply reply;

    return sw_tier_call(worker->control_fd, request, &reply);
}

static int
send_report(struct worker *worker)
{
    int sent = sw_ipc_send(STDIN_FILENO, SW_IPC_BYTES(&worker->report, sizeof(worker->report)),
                           SW_NO_DEADLINE);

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
    int rc = sw_tier_call(worker->control_fd, request, &reply);
    if (rc == 0)
        worker->file = reply.file;
    return rc;
}

int
worker_claim(struct worker *worker, const struct move_request *move_request)
{
    return claim(worker, (struct sw_request){.op = SW_OP_CLAIM,
                                             .flag = (uint8_t)move_request->completion,
                                             .snapshots = move_request->snapshots,
                                             .gfid = move_request->gfid});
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
    int rc = sw_copy_inspect(&worker->self, file, goal == GOAL_MEND);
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
step(struct worker *worker, const struct move_request *move_request)
{
    enum goal goal = move_request->goal == GOAL_FETCH ? GOAL_RECALL : move_request->goal;
    const struct sw_file_info *file = &worker->file;

    if (goal == GOAL_RETAIN || (goal == GOAL_RELEASE && file->kind != SW_KIND_FILE))
        return mark(worker, goal == GOAL_RELEASE);
    if (file->kind != SW_KIND_FILE)
        return FINISHED;
    if (goal == GOAL_ADOPT)
        return finish(worker_adopt(worker));
    if (goal == GOAL_REMOVE)
        return finish(worker_remove(worker, move_request));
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
    if (rc == -ECANCELED && move_request->snapshots) {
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
pursue(struct worker *worker, const struct move_request *move_request)
{
    int rc = 0;

    worker->is_restless = false;
    for (int i = 0; rc == 0 && i < MAX_STEPS; i++) {
        rc = worker_claim(worker, move_request);
        rc = rc < 0 ? rc : step(worker, move_request);
    }
    (void)worker_ask(worker, (struct sw_request){.op = SW_OP_UNCLAIM});
    if (rc == 0)
        return move_request->goal == GOAL_DRAIN ? -EAGAIN : -ECANCELED;
    return rc < 0 ? rc : 0;
}

static int
trim(struct worker *worker, const struct move_request *move_request)
{
    struct fstrim_range range = {.start = move_request->offset, .len = move_request->length};
    SW_AUTO_FD fd = sw_check(open(worker->self.brick, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    int rc = fd < 0 ? fd : sw_check(ioctl(fd, FITRIM, &range));

    worker->report.trimmed_bytes = rc == 0 ? range.len : 0;
    return rc;
}

static int
perform(struct worker *worker, const struct move_request *move_request)
{
    if (move_request->goal == GOAL_TRIM)
        return trim(worker, move_request);
    if (move_request->goal == GOAL_SNAPSHOT) {
        int rc = demote_snapshot(worker, sw_root_gfid);
        return rc == -ENOENT ? -ECANCELED : rc;
    }
    return move_request->goal == GOAL_CALIBRATE ? worker_calibrate(worker)
                                                : pursue(worker, move_request);
}

int
main(int argc, char **argv)
{
    const char *brick = sw_helper_init(argc, argv);
    struct worker worker = {.control_fd = sw_tier_connect(brick)};
    struct sw_reply reply;
    struct move_request move_request;

    if (worker.control_fd < 0 || sw_pfs_obey_quotas() < 0 ||
        sw_tier_call(worker.control_fd, (struct sw_request){.op = SW_OP_HELLO}, &reply) < 0)
        return 1;
    worker.self = reply.hello;
    worker.pfs = sw_pfs_of(&worker.self);

    while (sw_ipc_receive_packet(STDIN_FILENO, SW_IPC_BYTES(&move_request, sizeof(move_request)),
                                 SW_NO_DEADLINE) == sizeof(move_request)) {
        worker.reported_ns = sw_now_ns();
        worker.striping = move_request.striping;
        worker.is_replicated = move_request.is_replicated;
        int rc = perform(&worker, &move_request);
        worker.report.done = true;
        worker.report.error = rc;
        if (send_report(&worker) < 0)
            break;
    }
    _exit(0); /* a client of the volume has threads that exit handlers would pull the ground from */
}
