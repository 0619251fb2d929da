#include "daemons/buffer/mover.h"
#include "daemons/buffer/stripe/stripes.h"
#include "lib/buffer/pfs/inspect.h"
#include "lib/common/ipc.h"
#include "lib/program/helper.h"

#include <fcntl.h>
#include <glib.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define REPORT_NS (200 * SW_MILLISECOND_NS)
#define MAX_STEPS 8 /* a file that changes under that many steps is being written */
#define FINISHED 1
#define FOLLOW_PATIENCE_NS (5 * SW_SECOND_NS)
#define FOLLOW_RETRY_US 50000

int
mover_call(const struct mover *mover, struct sw_request request)
{
    struct sw_reply reply;

    request.slot = mover->slot;
    return sw_tier_call(mover->control_fd, request, &reply);
}

static int
send_report(struct mover *mover)
{
    int sent = sw_ipc_send(STDIN_FILENO, SW_IPC_BYTES(&mover->report, sizeof(mover->report)),
                           SW_NO_DEADLINE);

    mover->report = (struct move_report){0};
    mover->reported_ns = sw_now_ns();
    return sent < 0 ? -EPIPE : 0;
}

int
mover_progress(struct mover *mover, uint64_t demoted_bytes)
{
    mover->report.demoted_bytes += demoted_bytes;
    int rc = sw_now_ns() - mover->reported_ns >= REPORT_NS ? send_report(mover) : 0;
    return rc < 0 ? rc : mover_call(mover, (struct sw_request){.op = SW_OP_CHECK});
}

static int
on_rehash(uint64_t bytes, void *mover)
{
    return mover_progress(mover, 0);
}

int
mover_rehash(struct mover *mover, struct sw_copy *copy, struct sw_span span)
{
    return sw_copy_rehash(copy, span, on_rehash, mover);
}

void
mover_abandon_copy(const struct mover *mover)
{
    (void)mover_call(mover, (struct sw_request){.op = SW_OP_COLLECT,
                                                .gfid = mover->file.gfid,
                                                .copy_id = mover->claimed_id});
}

int
mover_renew_copy_id(struct mover *mover)
{
    int rc = mover_call(mover, (struct sw_request){.op = SW_OP_CHECK});

    mover->claimed_id = sw_random_id();
    return rc < 0 ? rc
                  : mover_call(mover, (struct sw_request){.op = SW_OP_RESERVE,
                                                          .copy_id = mover->claimed_id});
}

static int
claim(struct mover *mover, struct sw_request request)
{
    struct sw_reply reply;

    request.slot = mover->slot;
    request.copy_id = mover->claimed_id = sw_random_id();
    mover->is_clone = request.op == SW_OP_CLAIM_CLONE;
    int rc = sw_tier_call(mover->control_fd, request, &reply);
    if (rc == 0)
        mover->file = reply.file;
    return rc;
}

int
mover_claim(struct mover *mover, const struct move_request *request)
{
    return claim(mover, (struct sw_request){.op = SW_OP_CLAIM,
                                            .flag = (uint8_t)request->completion,
                                            .may_clone = request->may_clone,
                                            .may_pause = request->may_pause,
                                            .gfid = request->gfid});
}

/* -ENOENT if no clone is due. */
static int
demote_clone(struct mover *mover, struct sw_gfid gfid)
{
    int rc = claim(mover, (struct sw_request){.op = SW_OP_CLAIM_CLONE, .gfid = gfid});

    mover->keeps_changing = false;
    rc = rc < 0 ? rc : mover_demote(mover);
    (void)mover_call(mover, (struct sw_request){.op = SW_OP_UNCLAIM, .error = rc});
    return rc;
}

static int
finish(int rc)
{
    return rc < 0 ? rc : FINISHED;
}

/*
 * Others may have changed the file itself, which the volume then follows. Returns whether it has.
 * That must wait for a journal entry or a close that is under way, on any replica. To demote the
 * file again instead would make a conflict of a change that only one side has made.
 */
static bool
was_dropped(const struct mover *mover)
{
    const struct sw_request request = {.op = SW_OP_REVALIDATE, .gfid = mover->file.gfid};
    uint64_t deadline_ns = sw_now_ns() + FOLLOW_PATIENCE_NS;
    struct stat status;

    if (mover_call(mover, request) == -EBUSY && !mover->file.is_stripe) {
        g_message("%s was changed on the PFS: waiting until the volume can follow",
                  sw_gfid_text(request.gfid).text);
        while (mover_call(mover, request) == -EBUSY && sw_now_ns() < deadline_ns)
            g_usleep(FOLLOW_RETRY_US);
    }
    return sw_brick_kind(mover->self.brick, mover->file.gfid, &status) == SW_KIND_GONE;
}

static int
step_on_drained(struct mover *mover, enum goal goal)
{
    const struct sw_file_info *file = &mover->file;
    bool is_clean = file->record.state == SW_CLEAN;

    if (goal == GOAL_DEMOTE || (goal == GOAL_RECALL && is_clean))
        return FINISHED;
    if (goal == GOAL_EVICT && sw_has_stripes(&file->layout))
        (void)stripes_label(mover); /* it may just have lost its pin */

    /* Users can change the PFS, so the copy is checked before anything relies on it. */
    int rc = goal == GOAL_FREE && !is_clean
                 ? 0
                 : sw_copy_inspect(&mover->self, file, goal == GOAL_REPAIR);
    /* Where root is squashed, a file gets its new owner with a new copy. */
    if (rc == SW_PFS_OTHER_OWNER)
        return mover_call(mover, (struct sw_request){.op = is_clean ? SW_OP_DISOWN : SW_OP_RECALL});
    if ((rc == -EBADMSG || rc == -ESTALE) && was_dropped(mover))
        return FINISHED;
    if ((rc == -EBADMSG || rc == -ESTALE) && is_clean) {
        g_warning("the PFS copy of %s was changed or removed: it will be demoted again",
                  sw_gfid_text(file->gfid).text);
        return mover_call(mover, (struct sw_request){.op = SW_OP_DISOWN});
    }
    /* On a replicated volume, the other replicas still have the file as it was. */
    if (rc == -ESTALE || (rc == -EBADMSG && goal == GOAL_REPAIR))
        rc = sw_is_imported(&file->record) ? -EBADMSG : mover_replace_copy(mover);
    if (rc < 0 || goal == GOAL_DRAIN || goal == GOAL_REPAIR || goal == GOAL_INSPECT)
        return finish(rc);
    if (goal == GOAL_RECALL)
        return finish(mover_call(mover, (struct sw_request){.op = SW_OP_RECALL}));

    if (is_clean || file->ssd_bytes > 0)
        rc = mover_call(mover, (struct sw_request){.op = SW_OP_EVICT});
    if (rc == 0) {
        mover->report.freed_bytes += file->ssd_bytes;
        mover_drop_chunk_map(mover);
    }
    return finish(rc);
}

/* A direct stripe first becomes a stub of its own copy. */
static int
place_stripe(struct mover *mover)
{
    enum sw_state state = mover->file.record.state;

    if (mover->file.wanted_assembly == 0)
        return FINISHED;

    int rc = sw_is_drained(state) ? stripes_place(mover) : mover_demote(mover);
    rc = MIN(rc, 0);
    if (rc == -EINPROGRESS || (rc == 0 && state == SW_DIRECT))
        return rc;
    bool has_failed = rc != -ECANCELED && rc != -EBUSY && rc != MOVE_IS_STALE;
    (void)mover_call(mover,
                     (struct sw_request){.op = SW_OP_ANSWER_REQUEST, .error = has_failed ? rc : 0});
    return finish(rc);
}

/* Takes the claimed file one step towards the goal. Returns FINISHED, 0 for more, or an error. */
static int
step(struct mover *mover, const struct move_request *request)
{
    enum goal goal = request->goal == GOAL_FETCH ? GOAL_RECALL : request->goal;
    const struct sw_file_info *file = &mover->file;

    if (file->kind != SW_KIND_FILE)
        return FINISHED;
    if (goal == GOAL_REMOVE)
        return finish(mover_remove_version(mover, request));
    if (goal == GOAL_PLACE)
        return place_stripe(mover);
    if (goal == GOAL_LABEL || goal == GOAL_SURVEY)
        return finish(goal == GOAL_LABEL ? stripes_label(mover) : stripes_check(mover));
    if (goal == GOAL_REMOVE_ORPHAN)
        return finish(stripes_remove_orphan(mover));
    if (goal == GOAL_EVICT && file->pinned)
        return -ETXTBSY;
    if (sw_is_drained(file->record.state) && file->mid_write && goal == GOAL_DRAIN)
        return -ECANCELED;
    if (sw_is_drained(file->record.state))
        return step_on_drained(mover, goal);
    if (goal == GOAL_INSPECT)
        return finish(mover_fill_overlay(mover));
    if (goal == GOAL_FREE || (goal == GOAL_RECALL && file->record.state == SW_DIRTY))
        return FINISHED;

    bool is_open = file->mid_write;
    bool allows_open_file = goal == GOAL_DEMOTE || goal == GOAL_DRAIN;
    if ((is_open && !allows_open_file) ||
        (file->revision.changing_ns && !file->revision.complete_ns))
        return -ECANCELED;

    mover->keeps_changing = allows_open_file && (mover->keeps_changing || is_open);
    int rc = mover_demote(mover);
    if (rc == 0 && file->record.state == SW_DIRECT && !mover->keeps_changing) {
        mover->report.freed_bytes += file->ssd_bytes;
        mover_drop_chunk_map(mover);
    }
    if (rc == -ECANCELED && request->may_clone) {
        rc = demote_clone(mover, file->gfid);
        is_open = true;
        mover->keeps_changing = true;
        if (rc == -ENOENT)
            return 0;
    }
    if (goal == GOAL_DEMOTE || (goal == GOAL_DRAIN && rc == 0))
        return rc == 0 && is_open && goal == GOAL_DRAIN ? -ECANCELED : finish(rc);
    return rc == -ECANCELED ? 0 : rc;
}

static int
work_on_file(struct mover *mover, const struct move_request *request)
{
    int rc = 0;

    mover->keeps_changing = false;
    mover->is_retry = request->is_retry;
    for (int i = 0; rc == 0 && i < MAX_STEPS; i++) {
        rc = mover_claim(mover, request);
        rc = rc < 0 ? rc : step(mover, request);
    }
    (void)mover_call(mover, (struct sw_request){.op = SW_OP_UNCLAIM});
    if (rc == 0)
        return request->goal == GOAL_DRAIN ? -EAGAIN : -ECANCELED;
    return rc < 0 ? rc : 0;
}

static int
trim(struct mover *mover, const struct move_request *request)
{
    struct fstrim_range range = {.start = request->offset, .len = request->length};
    SW_AUTO_FD fd = sw_check(open(mover->self.brick, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    int rc = fd < 0 ? fd : sw_check(ioctl(fd, FITRIM, &range));

    mover->report.trimmed_bytes = rc == 0 ? range.len : 0;
    return rc;
}

static int
perform(struct mover *mover, const struct move_request *request)
{
    if (request->goal == GOAL_TRIM)
        return trim(mover, request);
    if (request->goal == GOAL_REAP)
        return stripes_remove_all(mover);
    if (request->goal == GOAL_SNAPSHOT) {
        int rc = demote_clone(mover, sw_root_gfid);
        return rc == -ENOENT ? -ECANCELED : rc;
    }
    return request->goal == GOAL_CALIBRATE ? mover_calibrate(mover) : work_on_file(mover, request);
}

/* `demoted` is the batch's result. Whatever the batch has not finished is done file by file. */
static int
complete(struct mover *mover, const struct move_request *request, int demoted)
{
    if (demoted == -EINPROGRESS || (demoted == 0 && request->goal != GOAL_EVICT))
        return demoted;

    int rc = demoted == -ECANCELED && request->may_clone ? demote_clone(mover, request->gfid) : 0;
    return rc < 0 && rc != -ENOENT ? rc : perform(mover, request);
}

static int
serve(struct mover *mover, const struct move_request *requests, size_t count)
{
    int results[SW_MAX_CLAIMS] = {-EAGAIN}; /* a single request is no batch */
    int rc = 0;

    mover->reported_ns = sw_now_ns();
    mover->striping = requests->striping;
    mover->is_replicated = requests->is_replicated;
    if (count > 1)
        mover_demote_batch(mover, requests, count, results);
    for (size_t i = 0; rc == 0 && i < count; i++) {
        int error = complete(mover, &requests[i], results[i]);
        mover->report.done = true;
        mover->report.error = error;
        rc = send_report(mover);
    }
    return rc;
}

int
main(int argc, char **argv)
{
    const char *brick = sw_helper_init(argc, argv);
    struct mover mover = {.control_fd = sw_tier_connect(brick)};
    struct sw_reply reply;
    struct move_request requests[SW_MAX_CLAIMS];
    ssize_t length;

    if (mover.control_fd < 0 || sw_pfs_obey_quotas() < 0 ||
        sw_tier_call(mover.control_fd, (struct sw_request){.op = SW_OP_HELLO}, &reply) < 0)
        return 1;
    mover.self = reply.hello;
    mover.pfs = sw_pfs_of(&mover.self);

    do {
        length = sw_ipc_receive_packet(STDIN_FILENO, SW_IPC_BYTES(requests, sizeof(requests)),
                                       SW_NO_DEADLINE);
    } while (length >= (ssize_t)sizeof(*requests) &&
             serve(&mover, requests, (size_t)length / sizeof(*requests)) == 0);
    _exit(0); /* exit handlers would free what libgfapi's threads still use */
}
