#include "cli/simulator/simulation.h"

#include "lib/buffer/policy/job_order.h"
#include "lib/common/io.h"

#include <math.h>

#define TICKS_PER_PERIOD 200 /* the controller is asked at least this often while jobs write */
#define ROUNDING_BYTES 1024  /* a transfer with less left than this is complete */

struct file {
    struct share *share;
    GSequenceIter
        *position; /* among the closed or the clean; NULL while it is written or demoted */
    double bytes;  /* on the SSD */
    bool whole;    /* else the rest went to the PFS, and demotion leaves a stub */
    double closed;
    struct sw_heat heat;
    struct sw_rank rank;
};

struct server {
    struct event wake;
    struct simulation *sim;
    GPtrArray *shares;
    GQueue writers; /* in the order of their turns */
    GSequence *closed;
    GSequence *clean;
    struct file *demoting;
    double demoting_left;
    double free_bytes;
    double dirty_bytes;
    struct sw_load load;

    double updated;     /* the rates below have held since then */
    double write_rate;  /* to the SSD, for each writer that has its turn */
    double direct_rate; /* to the PFS, for each */
    double demote_rate;
    bool stalled;
};

static int
compare_ranks(gconstpointer a, gconstpointer b, gpointer unused)
{
    return sw_rank_compare(&((const struct file *)a)->rank, &((const struct file *)b)->rank);
}

static struct file *
first_of(GSequence *files)
{
    return g_sequence_is_empty(files) ? NULL : g_sequence_get(g_sequence_get_begin_iter(files));
}

static void
rank_file(const struct server *server, struct file *file)
{
    file->rank = sw_rank(server->sim->scenario->placement_policy, &file->heat);
    if (file->position)
        g_sequence_sort_changed(file->position, compare_ranks, NULL);
}

static void
evict(struct server *server, struct file *file)
{
    struct share *share = file->share;

    share->current = share->current == file ? NULL : share->current;
    share->next = share->next == file ? NULL : share->next;
    server->free_bytes += file->bytes;
    g_clear_pointer(&file->position, g_sequence_remove);
    g_free(file);
}

static struct sw_buffer
buffer_of(const struct server *server)
{
    return (struct sw_buffer){.capacity_bytes = server->sim->scenario->capacity_bytes,
                              .available_bytes =
                                  (uint64_t)fmax(server->free_bytes - ROUNDING_BYTES, 0),
                              .dirty_bytes = (uint64_t)fmax(server->dirty_bytes, 0),
                              .busy = server->writers.length > 0};
}

/* Under the scheduler only the first writer has the SSD; without it, they all share it. */
static void
move_data(struct server *server)
{
    const struct simulation *sim = server->sim;
    double seconds = sim->now - server->updated;
    double written = 0;
    bool has_turn = true;

    for (const GList *link = server->writers.head; link; link = link->next) {
        struct share *share = link->data;
        bool direct = share->ssd_left == 0;
        double bytes = direct ? fmin(server->direct_rate * seconds, share->pfs_left)
                              : fmin(has_turn * server->write_rate * seconds, share->ssd_left);

        if (share->job->due >= sim->measured_from) {
            sim->outcome->written_bytes += bytes;
            sim->outcome->direct_bytes += direct * bytes;
        }
        if (direct) {
            share->pfs_left -= bytes;
            continue;
        }
        share->wait_seconds += !has_turn * seconds;
        share->stall_seconds += has_turn * server->stalled * seconds;
        share->ssd_left -= bytes;
        share->next->bytes += bytes;
        share->dirty_bytes += bytes;
        written += bytes;
        has_turn = !sim->scenario->scheduled;
    }
    server->free_bytes -= written;
    server->dirty_bytes += written;
    server->demoting_left -= server->demote_rate * seconds;
    sw_load_add(&server->load, server->load.period, (uint64_t)written);
    sw_load_add(&server->load, simulation_ns(sim) / sim->scenario->period_ns, 0);
    server->updated = sim->now;
}

static void
finish_transfers(struct server *server)
{
    struct file *file = server->demoting;

    if (file && server->demoting_left < ROUNDING_BYTES) {
        server->demoting = NULL;
        server->dirty_bytes -= file->bytes;
        file->share->dirty_bytes -= file->bytes;
        file->position = g_sequence_insert_sorted(server->clean, file, compare_ranks, NULL);
        if (!file->whole)
            evict(server, file);
    }
    for (GList *link = server->writers.head, *next; link; link = next) {
        struct share *share = link->data;

        next = link->next;
        share->ssd_left = share->ssd_left < ROUNDING_BYTES ? 0 : share->ssd_left;
        if (share->ssd_left > 0 || share->pfs_left >= ROUNDING_BYTES)
            continue;
        g_queue_delete_link(&server->writers, link);
        file = share->next;
        file->closed = server->sim->now;
        file->heat.written_ns = file->heat.used_ns = simulation_ns(server->sim);
        rank_file(server, file);
        file->position = g_sequence_insert_sorted(server->closed, file, compare_ranks, NULL);
        simulation_share_done(share);
    }
}

static void
spill(struct share *share, double kept_bytes)
{
    kept_bytes = fmin(fmax(kept_bytes, 0), share->ssd_left);
    share->pfs_left += share->ssd_left - kept_bytes;
    share->ssd_left = kept_bytes;
    share->next->whole = share->pfs_left == 0;
}

static GArray *
expect_checkpoints(const struct server *server)
{
    GArray *arrivals = g_array_new(FALSE, FALSE, sizeof(struct sw_arrival));

    for (guint i = 0;
         server->sim->scenario->demotion_policy == SW_ADAPTIVE && i < server->shares->len; i++) {
        const struct share *share = server->shares->pdata[i];
        struct sw_burst_history burst_history = share->job->burst_history;
        struct sw_arrival next[SW_ARRIVALS_PER_JOB];
        bool writing = share->ssd_left > 0;

        if (writing)
            burst_history.bursts[burst_history.count - 1].bytes = (uint64_t)share->next->bytes;
        g_array_append_vals(arrivals, next,
                            (guint)sw_burst_history_expect(&burst_history, share->job->period_ns,
                                                           writing, simulation_ns(server->sim),
                                                           next));
    }
    sw_arrivals_sort((struct sw_arrival *)arrivals->data, arrivals->len);
    return arrivals;
}

static void
count_writers(const struct server *server, double *to_ssd, double *to_pfs)
{
    *to_ssd = *to_pfs = 0;
    for (const GList *link = server->writers.head; link; link = link->next)
        *(((struct share *)link->data)->ssd_left > 0 ? to_ssd : to_pfs) += 1;
}

static void
bypass(struct server *server, struct sw_controller_input *outlook)
{
    g_autofree struct sw_bypass_candidate *contenders =
        g_new(struct sw_bypass_candidate, server->writers.length + 1);
    g_autoptr(GPtrArray) shares = g_ptr_array_new();

    for (const GList *link = server->writers.head; link; link = link->next) {
        struct share *share = link->data;

        if (share->ssd_left > 0) {
            contenders[shares->len] =
                (struct sw_bypass_candidate){share->ssd_left, share->job->failures_per_second};
            g_ptr_array_add(shares, share);
        }
    }
    size_t chosen =
        sw_choose_bypass(server->sim->scenario->demotion_policy, outlook, contenders, shares->len);
    if (chosen < shares->len) {
        spill(shares->pdata[chosen], 0);
        outlook->writing_direct = true;
    }
}

/* Evicts what the policy asks for, and returns the rates that it sets. */
static struct sw_pace
decide(struct server *server)
{
    const struct scenario *scenario = server->sim->scenario;
    g_autoptr(GArray) arrivals = expect_checkpoints(server);
    struct sw_controller_input outlook = {.device = &scenario->device,
                                          .load = server->load,
                                          .can_demote =
                                              server->demoting || first_of(server->closed),
                                          .arrivals = (const struct sw_arrival *)arrivals->data,
                                          .arrival_count = arrivals->len};
    double to_ssd;
    double to_pfs;

    count_writers(server, &to_ssd, &to_pfs);
    for (bool evicts = true; evicts;) {
        outlook.buffer = buffer_of(server);
        outlook.buffer.held_bytes = to_ssd > 0 && outlook.buffer.available_bytes == 0;
        outlook.buffer.due_bytes = sw_bytes_due(scenario->demotion_policy, &outlook);
        evicts =
            first_of(server->clean) && sw_bytes_to_evict(&scenario->tiering, &outlook.buffer) > 0;
        if (evicts)
            evict(server, first_of(server->clean));
    }
    server->stalled = outlook.buffer.held_bytes > 0;
    for (GList *link = server->writers.head; link && server->stalled && !outlook.can_demote;
         link = link->next)
        spill(link->data, 0); /* nothing can free space */
    outlook.writing = to_ssd > 0;
    outlook.writing_direct = to_pfs > 0;
    bypass(server, &outlook);
    return sw_pace(scenario->demotion_policy, &scenario->tiering, &outlook);
}

static void
begin_demotion(struct server *server, enum sw_urgency urgency)
{
    struct file *file =
        server->demoting || urgency == SW_DEMOTE_LATER ? NULL : first_of(server->closed);
    struct sw_buffer buffer = buffer_of(server);

    if (file &&
        (urgency == SW_DEMOTE_NOW ||
         sw_should_demote(&server->sim->scenario->tiering, &buffer, false,
                          (uint64_t)((server->sim->now - file->closed) * (double)SW_SECOND_NS) +
                              1000))) {
        g_clear_pointer(&file->position, g_sequence_remove);
        server->demoting = file;
        server->demoting_left = file->bytes;
    }
}

/* Demotion and direct writes share the PFS. Writes get what demotion leaves of the device. */
static void
set_rates(struct server *server, const struct sw_pace *pace)
{
    const struct sw_device *device = &server->sim->scenario->device;
    double pfs = (double)device->demote_max;
    double slope = (double)(device->write_max - device->write_min) /
                   (double)(device->demote_max - device->demote_min);
    double to_ssd;
    double to_pfs;

    count_writers(server, &to_ssd, &to_pfs);
    server->demote_rate = server->demoting ? pfs / (1 + to_pfs) : 0;
    if (pace->demote_bytes_per_second)
        server->demote_rate = fmin(server->demote_rate, (double)pace->demote_bytes_per_second);
    server->direct_rate = (pfs - server->demote_rate) / fmax(to_pfs, 1);

    double rate = (double)device->write_max -
                  slope * fmax(server->demote_rate - (double)device->demote_min, 0);
    if (pace->write_bytes_per_second)
        rate = fmin(rate, (double)pace->write_bytes_per_second);
    server->write_rate =
        server->stalled || to_ssd == 0 ? 0 : rate / (server->sim->scenario->scheduled ? 1 : to_ssd);
}

static double
seconds_for(double bytes, double rate)
{
    return rate > 0 ? fmax(bytes, 0) / rate : INFINITY;
}

static double
seconds_to_next_event(const struct server *server)
{
    const struct scenario *scenario = server->sim->scenario;
    const struct file *waiting = server->demoting ? NULL : first_of(server->closed);
    double seconds = seconds_for(server->demoting_left, server->demote_rate);
    double filling = 0;

    for (const GList *link = server->writers.head; link; link = link->next) {
        const struct share *share = link->data;

        if (share->ssd_left == 0) {
            seconds = fmin(seconds, seconds_for(share->pfs_left, server->direct_rate));
        } else if (filling == 0 || !scenario->scheduled) {
            seconds = fmin(seconds, seconds_for(share->ssd_left, server->write_rate));
            filling += server->write_rate;
        }
    }
    seconds = fmin(seconds, seconds_for(server->free_bytes, filling));
    if (filling > 0) /* the controller's tick, at most eight times in one checkpoint */
        seconds = fmin(seconds, fmax(sw_seconds(scenario->period_ns) / TICKS_PER_PERIOD,
                                     (double)scenario->checkpoint_bytes / (double)scenario->stripe /
                                         filling / 8));
    if (waiting && server->writers.length == 0)
        seconds = fmin(seconds,
                       waiting->closed + sw_seconds(scenario->tiering.quiet_ns) - server->sim->now);
    return seconds;
}

static void
wake(struct event *event)
{
    struct server *server = (struct server *)event;
    double now = server->sim->now;

    move_data(server);
    finish_transfers(server);
    struct sw_pace pace = decide(server);
    begin_demotion(server, pace.urgency);
    set_rates(server, &pace);
    simulation_schedule(server->sim, event,
                        fmax(now + seconds_to_next_event(server), nextafter(now, INFINITY)));
}

static int
compare_turns(gconstpointer first, gconstpointer second, gpointer unused)
{
    const struct job *a = ((const struct share *)first)->job;
    const struct job *b = ((const struct share *)second)->job;

    return sw_turn_is_before(
               &(struct sw_turn){0, a->burst_history.bursts[a->burst_history.count - 1].began_ns,
                                 a->number},
               &(struct sw_turn){0, b->burst_history.bursts[b->burst_history.count - 1].began_ns,
                                 b->number})
               ? -1
               : 1;
}

void
server_write(struct share *share, double bytes)
{
    struct server *server = share->server;
    const struct scenario *scenario = server->sim->scenario;
    const struct file *clean = first_of(server->clean);
    const struct file *closed = first_of(server->closed);
    const struct sw_rank *coldest =
        sw_rank_colder(clean ? &clean->rank : NULL, closed ? &closed->rank : NULL);

    move_data(server);
    share->next = g_new(struct file, 1);
    *share->next = (struct file){share, .heat = {SW_CURRENT, share->job->failures_per_second}};
    rank_file(server, share->next);
    share->ssd_left = bytes;
    share->pfs_left = share->wait_seconds = share->stall_seconds = 0;

    /* The daemon would see this as soon as the checkpoint had begun to fill the buffer. */
    struct sw_buffer buffer = buffer_of(server);
    buffer.due_bytes = bytes > server->free_bytes;
    buffer.available_bytes = sw_sub_sat(buffer.available_bytes, (uint64_t)bytes);
    uint64_t allowed =
        sw_job_share(scenario->demotion_policy, scenario->capacity_bytes, server->shares->len);
    spill(share, sw_is_too_cold(&scenario->tiering, &buffer, &share->next->rank, coldest)
                     ? 0
                     : (double)allowed - share->dirty_bytes);
    g_queue_insert_sorted(&server->writers, share, compare_turns, NULL);
    simulation_schedule(server->sim, &server->wake, server->sim->now);
}

void
server_promote(struct share *share)
{
    if (share->current) {
        share->current->heat.eviction_class = SW_SUPERSEDED;
        rank_file(share->server, share->current);
    }
    share->current = g_steal_pointer(&share->next);
}

bool
server_read(struct share *share)
{
    if (!share->current)
        return false;
    share->current->heat.used_ns = simulation_ns(share->server->sim);
    rank_file(share->server, share->current);
    return share->current->whole;
}

void
server_add(struct server *server, struct share *share)
{
    share->server = server;
    g_ptr_array_add(server->shares, share);
}

struct server *
server_create(struct simulation *sim)
{
    struct server *server = g_new(struct server, 1);

    *server = (struct server){.wake.handle = wake,
                              .sim = sim,
                              .shares = g_ptr_array_new(),
                              .closed = g_sequence_new(NULL),
                              .clean = g_sequence_new(NULL),
                              .free_bytes = (double)sim->scenario->capacity_bytes};
    return server;
}

/* The events run out only when all is written and demoted. */
void
server_destroy(struct server *server)
{
    g_assert(server->writers.length == 0 && !server->demoting && !first_of(server->closed));
    while (first_of(server->clean))
        evict(server, first_of(server->clean));
    g_sequence_free(server->closed);
    g_sequence_free(server->clean);
    g_ptr_array_unref(server->shares);
    g_free(server);
}
