#include "daemons/spillwayd/control.h"

#include "daemons/spillwayd/jobs/catalog.h"
#include "daemons/spillwayd/throttle.h"
#include "lib/format/socket.h"
#include "lib/policy/turns.h"

#define BUSY_NS (500 * SW_MILLISECOND_NS) /* a brick is busy for this long after a job's I/O */
#define CLOSING_NS (3 * SW_SECOND_NS)
#define SAMPLE_NS (40 * SW_MILLISECOND_NS)
#define WRITING_SHARE 10      /* jobs are writing when they use a tenth of the device */
#define RATE_STEPS 20         /* a smaller change of the rate is not worth writing */
#define DIVERTED_LEAST SW_MIB /* a smaller file takes no room worth a trip to the PFS */

struct control {
    struct brick *brick;
    int scheduler_fd;
    struct sw_schedule_request word;
    struct sw_schedule_reply queues;

    uint64_t requests;
    uint64_t room_bytes; /* these two as of the last pass */
    uint64_t leaving_bytes;
    uint64_t buffered_bytes; /* the brick's count of them, when last added to the load */
    uint64_t sample_ns;
    uint64_t sample_bytes;
    uint64_t bytes_per_second;

    uint64_t rate; /* as last given to the throttle */
    GArray *capped;
};

struct control *
control_create(struct brick *brick)
{
    struct control *control = g_new0(struct control, 1);

    control->brick = brick;
    control->scheduler_fd = -1;
    control->capped = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    throttle_set_device(brick->self.brick, 0);
    return control;
}

void
control_destroy(struct control *control)
{
    throttle_set_device(control->brick->self.brick, 0);
    sw_close(&control->scheduler_fd);
    g_array_unref(control->capped);
    g_free(control);
}

/* Without the scheduler, jobs have no rhythm and writes no pace; the rest works. */
static void
ask_scheduler(struct control *control)
{
    struct brick *brick = control->brick;

    if (control->scheduler_fd < 0) /* it starts a moment after the tier */
        control->scheduler_fd = sw_socket_connect(brick->self.brick, SW_SCHEDULE_SOCKET);
    g_mutex_lock(&brick->lock);
    control->word = brick->word;
    control->word.version = SW_SCHEDULE_VERSION;
    control->word.write_bytes_per_second = brick->pace.write_bytes_per_second;
    g_mutex_unlock(&brick->lock);

    ssize_t length = control->scheduler_fd < 0
                         ? -ENOTCONN
                         : sw_socket_call(control->scheduler_fd, &control->word,
                                          sw_schedule_request_size(&control->word),
                                          &control->queues, sizeof(control->queues));
    if (length < 0 || control->queues.version != SW_SCHEDULE_VERSION ||
        (size_t)length != sw_schedule_reply_size(&control->queues))
        memset(&control->queues, 0, offsetof(struct sw_schedule_reply, bursts));
}

static bool
is_writing(struct control *control, uint64_t now)
{
    const struct brick *brick = control->brick;
    const struct sw_queue_stats *queues = &control->queues.stats;
    uint64_t elapsed = now - control->sample_ns;

    if (elapsed >= SAMPLE_NS) {
        control->bytes_per_second =
            (uint64_t)((double)(control->buffered_bytes - control->sample_bytes) /
                       sw_seconds(elapsed));
        control->sample_ns = now;
        control->sample_bytes = control->buffered_bytes;
    }
    return queues->queued_bytes + queues->device_bytes >= SW_MIB ||
           control->bytes_per_second > brick->device.write_max / WRITING_SHARE;
}

static GArray *
expect_checkpoints(const struct roster *roster)
{
    GArray *arrivals = g_array_new(FALSE, FALSE, sizeof(struct sw_arrival));
    uint64_t now = sw_unix_ns();
    GHashTableIter iterator;
    gpointer item;

    g_hash_table_iter_init(&iterator, roster->jobs);
    while (g_hash_table_iter_next(&iterator, NULL, &item)) {
        const struct job *job = item;
        struct sw_arrival next[SW_ARRIVALS_PER_JOB];
        size_t count =
            sw_rhythm_expect(&job->rhythm, job->period_ns, job->burst.began_ns != 0, now, next);

        if (count > 0 && job->diverted)
            next[0].bytes = 0;
        g_array_append_vals(arrivals, next, (guint)count);
    }
    sw_arrivals_sort((struct sw_arrival *)arrivals->data, arrivals->len);
    return arrivals;
}

/* Notes whether a job is writing straight to the PFS, and perhaps sends one there. */
static void
bypass(struct brick *brick, struct sw_outlook *outlook)
{
    struct sw_contender contenders[SW_MAX_BURSTS] = {0};
    struct job *jobs[SW_MAX_BURSTS];
    size_t count = 0;

    brick->word.bypassing_job = 0;
    for (uint32_t i = 0; i < brick->queues.count; i++) {
        const struct sw_burst *burst = &brick->queues.bursts[i];
        struct job *job = roster_find(&brick->roster, sw_job_id(burst->job));
        uint64_t left = sw_less(sw_rhythm_bytes(&job->rhythm, true), burst->bytes);

        if (job->diverted) {
            /* What it has sent may still be in the PFS's cache, until its fsync returns. */
            bool busy = burst->writing || job->open_files > 0;
            outlook->writing_direct = outlook->writing_direct || busy;
            brick->word.bypassing_job = busy ? job->id : brick->word.bypassing_job;
        } else if (burst->writing) {
            contenders[count] = (struct sw_contender){(double)left, job->failures_per_second};
            jobs[count++] = job;
        }
    }
    size_t chosen =
        sw_choose_bypass(brick->roster.config.demotion_policy, outlook, contenders, count);
    if (chosen < count && brick->work_error == 0) {
        jobs[chosen]->diverted = CAUSE_BYPASSED;
        brick->word.bypassing_job = jobs[chosen]->id;
        outlook->writing_direct = true;
    }
}

/*
 * XFS sets aside up to a growing file's size again, and gives it back just after the close. That
 * is no reason to evict anything, unless writes are waiting.
 */
static uint64_t
room_of(struct control *control)
{
    struct brick *brick = control->brick;
    uint64_t earlier = control->room_bytes;
    uint64_t spare = 0;
    GHashTableIter iterator;
    gpointer gfid;

    g_hash_table_iter_init(&iterator, brick->index.swollen);
    while (g_hash_table_iter_next(&iterator, &gfid, NULL)) {
        const struct entry *entry = index_find(&brick->index, *(struct sw_gfid *)gfid);
        struct stat status;

        if (entry && entry->has_writers)
            spare += sw_less(entry->ssd_bytes, entry->size);
        else if (entry && sw_less(sw_unix_ns(), entry->heat.used_ns) < CLOSING_NS &&
                 lstat(sw_brick_handle(brick->self.brick, entry->gfid).path, &status) == 0)
            spare += sw_less((uint64_t)status.st_blocks * 512, entry->size);
        else
            g_hash_table_iter_remove(&iterator);
    }
    control->room_bytes = sw_min(brick->stats.room_bytes + spare, brick->stats.capacity_bytes);
    /* The room and the files are not read at one instant, so a shortage counts when seen twice. */
    return brick->stats.held_bytes ? brick->stats.room_bytes : sw_max(control->room_bytes, earlier);
}

static void
decide(struct control *control, bool anyone_capped)
{
    struct brick *brick = control->brick;
    const struct sw_config *config = &brick->roster.config;
    const struct entry *wanted = index_first(&brick->index, LINE_WANTED);
    uint64_t now = sw_now_ns();
    uint64_t buffered_bytes = sw_less(brick->totals.written, brick->totals.direct);

    sw_load_add(&brick->load, sw_unix_ns() / config->period_ns,
                sw_less(buffered_bytes, control->buffered_bytes));
    control->buffered_bytes = sw_max(buffered_bytes, control->buffered_bytes);
    if (brick->stats.requests != control->requests)
        brick->used_ns = now;
    control->requests = brick->stats.requests;

    g_autoptr(GArray) arrivals = expect_checkpoints(&brick->roster);
    struct sw_outlook outlook = {
        .device = sw_device_is_valid(&brick->device) ? &brick->device : NULL,
        .buffer = {.capacity_bytes = brick->stats.capacity_bytes,
                   .room_bytes = room_of(control),
                   .dirty_bytes = brick->index.dirty_bytes,
                   .held_bytes = brick->stats.held_bytes,
                   .busy = now - brick->used_ns < BUSY_NS},
        .load = brick->load,
        .writing = is_writing(control, now) && brick->orders.length == 0,
        .can_demote = brick->demoting > 0 || index_first(&brick->index, LINE_CLOSED),
        .arrivals = (const struct sw_arrival *)arrivals->data,
        .arrival_count = arrivals->len};

    bypass(brick, &outlook);
    brick->pace = sw_pace(config->demotion_policy, &config->tiering, &outlook);
    brick->buffer = outlook.buffer;
    brick->buffer.due_bytes =
        sw_max(sw_bytes_due(config->demotion_policy, &outlook), wanted ? wanted->size + SW_MIB : 0);
    if (anyone_capped || (wanted && !index_first(&brick->index, LINE_COLD)))
        brick->pace.urge = SW_AT_ONCE;
}

static const struct sw_rank *
coldest_held(const struct index *index)
{
    const struct entry *clean = index_coldest(index, LINE_COLD);
    const struct entry *dirty = index_coldest(index, LINE_CLOSED);

    return sw_rank_colder(clean ? &clean->rank : NULL, dirty ? &dirty->rank : NULL);
}

static uint64_t
count_running(const struct roster *roster)
{
    GHashTableIter iterator;
    gpointer job;
    uint64_t count = 0;

    g_hash_table_iter_init(&iterator, roster->jobs);
    while (g_hash_table_iter_next(&iterator, NULL, &job))
        count += !((struct job *)job)->ended && ((struct job *)job)->rhythm.count > 0;
    return count;
}

/* Why a file that is being written should go past the buffer, if it should. */
static enum cause
reason_to_divert(struct brick *brick, const struct entry *entry, uint64_t share_bytes,
                 const struct sw_rank *coldest)
{
    struct job *job = entry->piece ? entry->piece->job : NULL;

    if (user_is_capped(roster_user(&brick->roster, entry->owner)))
        return CAUSE_CAP;
    if (!job || !job->reviewed_ns || entry->pinned)
        return CAUSE_UNKNOWN;
    /* Not the job's log, which has been open all along. */
    if (job->diverted == CAUSE_BYPASSED && entry->began_ns + SW_BURST_GAP_NS >= job->burst.began_ns)
        return CAUSE_BYPASSED;
    if (entry->size < DIVERTED_LEAST)
        return CAUSE_UNKNOWN;
    if (job->dirty_bytes > share_bytes)
        return CAUSE_SHARE;
    /* It holds for the whole burst: the job's first file would make the next look no colder. */
    if (job->diverted == CAUSE_ARRIVED_COLD ||
        sw_is_too_cold(&brick->roster.config.tiering, &brick->buffer, &entry->rank, coldest)) {
        job->diverted = job->burst.began_ns ? CAUSE_ARRIVED_COLD : CAUSE_UNKNOWN;
        return CAUSE_ARRIVED_COLD;
    }
    return CAUSE_UNKNOWN;
}

static GArray *
choose_diverted(struct brick *brick)
{
    GArray *gfids = g_array_new(FALSE, FALSE, sizeof(struct sw_gfid));
    const struct sw_rank *coldest = coldest_held(&brick->index);
    uint64_t share_bytes = sw_job_share(brick->roster.config.demotion_policy,
                                        brick->stats.capacity_bytes, count_running(&brick->roster));

    for (const GList *link = brick->index.lines[LINE_OPEN].head; link && brick->work_error == 0;
         link = link->next) {
        struct entry *entry = link->data;
        if (entry->state != SW_DIRTY || entry->diverted)
            continue;

        entry->cause = reason_to_divert(brick, entry, share_bytes, coldest);
        entry->diverted = entry->cause != CAUSE_UNKNOWN;
        if (entry->diverted)
            g_array_append_val(gfids, entry->gfid);
    }
    return gfids;
}

/* After diverting, or a job's first file would make room seem enough for its next. */
static void
count_leaving(struct control *control, bool newly_diverted)
{
    struct brick *brick = control->brick;
    uint64_t earlier = control->leaving_bytes;

    control->leaving_bytes = brick->index.leaving_bytes;
    for (const GList *link = brick->index.lines[LINE_OPEN].head; link; link = link->next) {
        const struct entry *entry = link->data;
        control->leaving_bytes +=
            entry->diverted && entry->state == SW_DIRTY ? entry->ssd_bytes : 0;
    }
    brick->buffer.leaving_bytes = sw_max(control->leaving_bytes, earlier); /* see room_of */
    if (newly_diverted)
        brick->buffer.held_bytes = 0; /* they may be those files' writes: look again */
}

static GArray *
choose_capped(const struct roster *roster)
{
    GArray *uids = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), 1);
    GHashTableIter iterator;
    gpointer item;

    g_hash_table_iter_init(&iterator, roster->users);
    while (uids->len < SW_MAX_CAPPED_OWNERS && g_hash_table_iter_next(&iterator, NULL, &item)) {
        const struct user *user = item;

        if (user_is_capped(user))
            g_array_append_vals(uids, &(uint32_t){(uint32_t)user->uid}, 1);
    }
    return uids;
}

static int
tell_tier(struct control *control, const GArray *diverted, GArray *capped)
{
    int fd = control->brick->control_fd;
    size_t length = capped->len * sizeof(uint32_t);
    int rc = 0;

    if (capped->len != control->capped->len ||
        (length > 0 && memcmp(capped->data, control->capped->data, length) != 0))
        rc = sw_control_send(fd, (struct sw_request){.op = SW_OP_CAP}, capped->data, length);
    g_array_unref(control->capped);
    control->capped = g_array_ref(capped);
    for (guint i = 0; rc == 0 && i < diverted->len; i++)
        rc =
            sw_control_send(fd,
                            (struct sw_request){.op = SW_OP_DIVERT,
                                                .gfid = g_array_index(diverted, struct sw_gfid, i)},
                            "", 0);
    return rc;
}

int
control_run(struct control *control)
{
    struct brick *brick = control->brick;

    ask_scheduler(control);
    g_mutex_lock(&brick->lock);
    memcpy(&brick->queues, &control->queues, sw_schedule_reply_size(&control->queues));
    roster_observe(&brick->roster, brick->self.brick, &brick->queues);
    g_autoptr(GArray) capped = choose_capped(&brick->roster);
    decide(control, capped->len > 0);
    g_autoptr(GArray) diverted = choose_diverted(brick);
    count_leaving(control, diverted->len > 0);
    uint64_t rate = brick->pace.demote_bytes_per_second;
    g_mutex_unlock(&brick->lock);

    if (sw_less(sw_max(rate, control->rate), sw_min(rate, control->rate)) > rate / RATE_STEPS) {
        control->rate = rate;
        throttle_set_device(brick->self.brick, rate);
    }
    return tell_tier(control, diverted, capped);
}
