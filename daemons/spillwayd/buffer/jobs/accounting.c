#include "daemons/spillwayd/buffer/jobs/accounting.h"

#include <fcntl.h>

#define PINNABLE_PERCENT 80

uint64_t
catalog_pinnable_bytes(const struct brick *brick)
{
    return sw_sub_sat(brick->stats.capacity_bytes / 100 * PINNABLE_PERCENT,
                      brick->roster.pinned_bytes);
}

void
catalog_warm(struct brick *brick, struct entry *entry)
{
    const struct job *job = entry->piece ? entry->piece->job : NULL;
    struct sw_heat *heat = &entry->heat;

    heat->standing = job && job->ended ? SW_ENDED : SW_CURRENT;
    if (job && entry->piece->verdict.superseded)
        heat->standing = SW_SUPERSEDED;
    if (entry->wanted_until_ns > sw_unix_ns())
        heat->standing = SW_WANTED;
    heat->failures_per_second = job ? job->failures_per_second : 0;
    index_rank(&brick->index, entry, brick->roster.config.placement_policy);
}

struct wish {
    uint64_t until_ns;
    struct sw_gfid gfid;
};

void
catalog_want(struct brick *brick, struct entry *entry)
{
    bool listed = entry->wanted_until_ns > sw_unix_ns();

    entry->heat.used_ns = sw_unix_ns();
    entry->wanted_until_ns = entry->heat.used_ns + brick->roster.config.period_ns;
    if (!listed)
        g_queue_push_tail(
            &brick->roster.wishes,
            g_memdup2(&(struct wish){entry->wanted_until_ns, entry->gfid}, sizeof(struct wish)));
    catalog_warm(brick, entry);
}

void
catalog_cool(struct brick *brick)
{
    GQueue *wishes = &brick->roster.wishes;
    uint64_t now = sw_unix_ns();
    uint64_t latest = now + brick->roster.config.period_ns; /* the period may have been shortened */

    for (guint left = wishes->length; left > 0; left--) {
        struct wish *wish = g_queue_peek_head(wishes);
        if (wish->until_ns > now && wish->until_ns <= latest)
            break;

        struct entry *entry = index_find(&brick->index, wish->gfid);
        g_queue_pop_head(wishes);
        if (entry) {
            wish->until_ns = entry->wanted_until_ns = sw_min(entry->wanted_until_ns, latest);
            catalog_warm(brick, entry);
        }
        if (entry && wish->until_ns > now)
            g_queue_push_tail(wishes, wish);
        else
            g_free(wish);
    }
}

/* The sign is 1 or -1; unsigned arithmetic wraps to the right total. */
static void
account(struct roster *roster, const struct entry *entry, uint64_t sign)
{
    struct user *user = roster_user(roster, entry->owner);
    struct piece *piece = entry->piece;

    user->dirty_bytes += sign * entry_dirty_bytes(entry);
    user->pinned_bytes += sign * entry->pinned * entry->size;
    roster->pinned_bytes += sign * entry->pinned * entry->size;
    if (!piece)
        return;
    piece->shown.files += sign;
    piece->shown.bytes += sign * entry->size;
    piece->shown.open_files += sign * entry->has_writers;
    piece->shown.undrained_files += sign * !sw_is_drained(entry->state);
    piece->job->open_files += sign * entry->has_writers;
    piece->job->dirty_bytes += sign * entry_dirty_bytes(entry);
    piece->job->ssd_bytes += sign * sw_min(entry->ssd_bytes, entry->size);
}

static void
leave_piece(struct entry *entry)
{
    struct piece *piece = g_steal_pointer(&entry->piece);

    if (!piece)
        return;
    job_touch(piece->job);
    g_queue_unlink(&piece->entries, &entry->in_piece);
    if (piece->entries.length == 0)
        g_sequence_remove(piece->place);
}

static bool
fits(const struct piece *piece, const struct sw_piece *file, uint64_t gap_ns)
{
    const struct sw_name *name = &piece->shown.name;

    return sw_pieces_belong_together(&piece->shown, file, gap_ns) &&
           name->numbered == file->name.numbered && name->temporary == file->name.temporary &&
           name->pointer == file->name.pointer;
}

static int
compare_pieces(gconstpointer a, gconstpointer b, gpointer unused)
{
    return sw_piece_compare(a, b);
}

static struct piece *
find_piece(struct job *job, struct sw_piece *file, uint64_t gap_ns)
{
    GSequenceIter *after = g_sequence_search(job->pieces, file, compare_pieces, NULL);
    GSequenceIter *neighbours[] = {g_sequence_iter_prev(after), after};

    for (size_t i = 0; i < SW_COUNT(neighbours); i++) {
        if (!g_sequence_iter_is_end(neighbours[i]) &&
            fits(g_sequence_get(neighbours[i]), file, gap_ns))
            return g_sequence_get(neighbours[i]);
    }
    struct piece *piece = g_new(struct piece, 1);
    *piece =
        (struct piece){.shown = *file, .job = job, .place = g_sequence_insert_before(after, piece)};
    return piece;
}

static void
join_piece(struct roster *roster, struct entry *entry, struct job *job, struct sw_piece file)
{
    uint64_t gap_ns = job_gap_ns(roster, job);
    struct piece *piece = entry->piece;

    if (!piece || piece->job != job || entry->began_ns != file.began_ns ||
        !fits(piece, &file, gap_ns)) {
        leave_piece(entry);
        piece = entry->piece = find_piece(job, &file, gap_ns);
        piece->verdict.expired = false;
        entry->in_piece = (GList){.data = entry};
        g_queue_push_tail_link(&piece->entries, &entry->in_piece);
    }
    entry->began_ns = file.began_ns;
    piece->shown.ended_ns = sw_max(piece->shown.ended_ns, file.ended_ns);
    if (file.began_ns < piece->shown.began_ns) {
        piece->shown.began_ns = file.began_ns;
        g_sequence_sort_changed(piece->place, compare_pieces, NULL);
    }
    job->active_ns = sw_max(job->active_ns, file.ended_ns);
}

/* What only the brick's file system can say. */
struct origin {
    bool known;
    struct sw_job_key job;
    char path[PATH_MAX];
    uint64_t born_ns;
};

static void
trace(const char *brick, const struct sw_file_info *info, struct origin *origin)
{
    struct statx status;

    origin->known = info->kind == SW_KIND_FILE && info->error == 0 &&
                    sw_job_of(brick, info->gfid, info->owner, &origin->job, origin->path) == 0;
    origin->born_ns = info->modified_ns;
    if (origin->known && !info->began_ns &&
        statx(AT_FDCWD, sw_brick_handle(brick, info->gfid).path, AT_SYMLINK_NOFOLLOW, STATX_BTIME,
              &status) == 0 &&
        (status.stx_mask & STATX_BTIME))
        origin->born_ns =
            sw_timespec_ns((struct timespec){status.stx_btime.tv_sec, status.stx_btime.tv_nsec});
}

static void
attribute(struct brick *brick, struct entry *entry, const struct sw_file_info *info,
          const struct origin *origin, bool rewritten)
{
    struct job *job = roster_job(&brick->roster, brick->self.brick, origin->job);
    uint64_t began_ns = info->began_ns ? info->began_ns : origin->born_ns;
    struct sw_piece file = {.name = sw_name_of(origin->path, job_pattern(job)),
                            .began_ns =
                                rewritten ? sw_min(began_ns, info->modified_ns) : entry->began_ns,
                            .ended_ns = info->modified_ns};

    file.name.pointer = file.name.pointer && info->size <= SW_POINTER_MAX_BYTES;
    /* What a pattern leaves out is no version of anything. */
    if (file.name.series == 0)
        file.name = (struct sw_name){.series = sw_gfid_hash(info->gfid) + UINT64_C(2),
                                     .pointer = file.name.pointer};
    join_piece(&brick->roster, entry, job, file);
}

static bool
may_pin(struct brick *brick, const struct entry *entry)
{
    const struct user *user = roster_user(&brick->roster, entry->owner);

    return entry->size <= sw_sub_sat(user->pinned_limit, user->pinned_bytes) &&
           entry->size <= catalog_pinnable_bytes(brick);
}

static void
note_cause(struct brick *brick, struct entry *entry, const struct entry *before)
{
    const struct user *user = roster_user(&brick->roster, entry->owner);

    if (!entry->has_writers)
        entry->diverted = false;
    if (sw_is_resident(entry->state) && !entry->diverted && !entry->busy)
        entry->cause = CAUSE_UNKNOWN;
    else if (entry->state == SW_DIRECT && entry->cause == CAUSE_UNKNOWN && before->state != SW_STUB)
        entry->cause = user_is_capped(user) ? CAUSE_CAP : CAUSE_NO_ROOM;
}

static void
note_change(const struct entry *entry, const struct entry *before)
{
    struct piece *piece = entry->piece;
    bool moved = piece != before->piece;

    if (moved || entry->state != before->state || entry->size != before->size ||
        entry->has_writers != before->has_writers ||
        entry->heat.written_ns != before->heat.written_ns)
        job_touch(piece->job);
}

void
catalog_update(struct brick *brick, const struct sw_file_info *info, bool used)
{
    struct origin origin;

    trace(brick->self.brick, info, &origin);
    LOCK_SCOPE(&brick->lock);
    struct entry *entry = index_find(&brick->index, info->gfid);
    const struct entry before = entry ? *entry : (struct entry){0};

    if (entry)
        account(&brick->roster, entry, UINT64_MAX);
    if (entry && (info->kind != SW_KIND_FILE || info->error < 0))
        leave_piece(entry);
    entry = index_update(&brick->index, info, sw_now_ns());
    if (!entry)
        return;

    /* A file that cannot be traced is being moved, and will be announced again. */
    if (origin.known)
        attribute(brick, entry, info, &origin,
                  !before.piece || before.heat.written_ns != info->modified_ns);
    entry->heat.written_ns = info->modified_ns;
    entry->heat.used_ns = sw_max(used ? sw_unix_ns() : info->modified_ns, entry->heat.used_ns);
    entry->pinned = info->pinned && may_pin(brick, entry);
    account(&brick->roster, entry, 1);
    note_cause(brick, entry, &before);
    if (entry->piece)
        note_change(entry, &before);
    catalog_warm(brick, entry);
}
