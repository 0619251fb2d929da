#include "daemons/spillwayd/buffer/index.h"

#include "lib/common/io.h"

void
index_init(struct index *index)
{
    *index = (struct index){
        .entries = gfid_set_new(), .preallocated = gfid_set_new(), .unreadable = gfid_set_new()};
    for (size_t i = 0; i < RANKED_QUEUES; i++)
        index->ranked[i] = g_sequence_new(NULL);
}

void
index_clear(struct index *index)
{
    for (size_t i = 0; i < RANKED_QUEUES; i++)
        g_sequence_free(index->ranked[i]);
    g_queue_clear_full(&index->due, g_free);
    g_queue_clear_full(&index->suspects, g_free);
    g_queue_clear_full(&index->wanted, g_free);
    g_queue_clear_full(&index->unlabelled, g_free);
    g_hash_table_unref(index->entries);
    g_hash_table_unref(index->preallocated);
    g_hash_table_unref(index->unreadable);
    g_clear_pointer(&index->changed, g_hash_table_unref);
}

struct entry *
index_find(const struct index *index, struct sw_gfid gfid)
{
    return g_hash_table_lookup(index->entries, &gfid);
}

struct entry *
index_first(const struct index *index, enum queue queue)
{
    return index->queues[queue].head ? index->queues[queue].head->data : NULL;
}

struct entry *
index_coldest(const struct index *index, enum queue queue)
{
    GSequenceIter *first = g_sequence_get_begin_iter(index->ranked[queue]);

    return g_sequence_iter_is_end(first) ? NULL : g_sequence_get(first);
}

uint64_t
entry_dirty_bytes(const struct entry *entry)
{
    return sw_is_drained(entry->state) ? 0 : sw_min(entry->ssd_bytes, entry->size);
}

static void
add_once(GQueue *gfids, const struct entry *entry, bool *is_listed)
{
    if (!*is_listed)
        g_queue_push_tail(gfids, g_memdup2(&entry->gfid, sizeof(entry->gfid)));
    *is_listed = true;
}

void
index_make_due(struct index *index, struct entry *entry)
{
    add_once(&index->due, entry, &entry->is_due);
}

void
index_note_label(struct index *index, struct entry *entry, uint64_t key)
{
    if (entry->label_key != key)
        add_once(&index->unlabelled, entry, &entry->needs_label);
    entry->label_key = key;
}

void
index_suspect(struct index *index, struct entry *entry)
{
    add_once(&index->suspects, entry, &entry->is_suspect);
}

uint64_t
index_oldest_undrained_ns(const struct index *index, uint64_t now_ns)
{
    const GList *first = index->undrained.head;

    return first ? sw_sub_sat(now_ns, ((const struct entry *)first->data)->undrained_since_ns) : 0;
}

static void
track_age(struct index *index, struct entry *entry, bool waits, uint64_t now_ns)
{
    if (waits == (entry->in_undrained.data != NULL))
        return;
    entry->in_undrained.data = waits ? entry : NULL;
    entry->undrained_since_ns = now_ns;
    (waits ? g_queue_push_tail_link : g_queue_unlink)(&index->undrained, &entry->in_undrained);
}

static int
compare_ranks(gconstpointer a, gconstpointer b, gpointer unused)
{
    return sw_rank_compare(&((const struct entry *)a)->rank, &((const struct entry *)b)->rank);
}

static enum queue
queue_for(const struct entry *entry)
{
    if (entry->busy)
        return QUEUE_NONE;
    if (!sw_is_drained(entry->state))
        return entry->has_writers ? QUEUE_OPEN : QUEUE_CLOSED;
    if (entry->state == SW_STUB && (entry->pinned || entry->heat.eviction_class == SW_PREFETCHED))
        return QUEUE_RECALL;
    if (entry->state == SW_STUB && entry->ssd_bytes == 0 && !entry->has_writers &&
        !entry->has_pin && !entry->is_retained && !entry->is_stripe && !entry->has_stripes)
        return QUEUE_STUB;
    return entry->ssd_bytes > 0 && entry->size > 0 && !entry->pinned ? QUEUE_EVICTABLE : QUEUE_NONE;
}

static void
enqueue(struct index *index, struct entry *entry, enum queue queue, uint64_t now_ns)
{
    if (entry->queue != QUEUE_NONE)
        g_queue_unlink(&index->queues[entry->queue], &entry->link);
    g_clear_pointer(&entry->ranked, g_sequence_remove);
    if (queue < RANKED_QUEUES)
        entry->ranked = g_sequence_insert_sorted(index->ranked[queue], entry, compare_ranks, NULL);
    entry->queue = queue;
    entry->since_ns = now_ns;
    if (queue != QUEUE_NONE)
        g_queue_push_tail_link(&index->queues[queue], &entry->link);
}

/* The sign is 1 or -1; unsigned arithmetic wraps to the right total. */
static void
account(struct index *index, const struct entry *entry, uint64_t sign)
{
    index->files[entry->state] += sign;
    index->stripes[entry->state] += sign * entry->is_stripe;
    index->bytes[entry->state] += sign * entry->size;
    index->ssd_bytes += sign * entry->ssd_bytes;
    index->dirty_bytes += sign * entry_dirty_bytes(entry);
    index->leaving_bytes += sign * entry->leaving_bytes;
}

struct entry *
index_update(struct index *index, const struct sw_file_info *info, uint64_t now_ns)
{
    struct entry *entry = index_find(index, info->gfid);
    bool is_file = info->kind == SW_KIND_FILE;

    if (is_file && info->error < 0)
        gfid_set_add(index->unreadable, info->gfid);
    else
        g_hash_table_remove(index->unreadable, &info->gfid);
    if (index->changed && (entry || is_file))
        gfid_set_add(index->changed, info->gfid);
    if (entry)
        account(index, entry, UINT64_MAX);

    if (!is_file || info->error < 0) {
        if (entry) {
            enqueue(index, entry, QUEUE_NONE, now_ns);
            track_age(index, entry, false, now_ns);
        }
        g_hash_table_remove(index->entries, &info->gfid);
        return NULL;
    }
    if (!entry) {
        entry = g_new(struct entry, 1);
        *entry = (struct entry){.gfid = info->gfid, .link.data = entry, .queue = QUEUE_NONE};
        g_hash_table_add(index->entries, entry);
    }

    /* Only a change sends a file to the back of its queue: reading must not delay its demotion. */
    bool moves = entry->generation != info->generation;
    if (entry->revision.copied_ns != info->revision.copied_ns)
        track_age(index, entry, false, now_ns);
    entry->revision = info->revision;
    entry->state = info->record.state;
    entry->has_writers = info->has_writers;
    entry->generation = info->generation;
    entry->copy_id = sw_backing_id(&info->record);
    entry->size = info->size;
    entry->data_bytes = sw_min(info->size, info->ssd_bytes + info->record.blocks * 512);
    entry->ssd_bytes = info->ssd_bytes;
    /* A direct file shows as a stub before its blocks are free. They are once its mover is done. */
    if (entry->state != SW_STUB || !entry->busy)
        entry->leaving_bytes = entry->state == SW_DIRECT ? entry->ssd_bytes : 0;
    entry->cached_bytes = info->cached_bytes;
    entry->owner = info->owner;
    entry->group = info->group;
    entry->has_pin = info->pinned;
    entry->is_stripe = info->is_stripe;
    entry->has_stripes = sw_has_stripes(&info->layout);
    if (entry->is_stripe)
        entry->base = info->stripe.file;
    if (info->wanted_assembly != 0)
        add_once(&index->wanted, entry, &entry->is_wanted);
    account(index, entry, 1);
    bool has_changes =
        !entry->has_writers || entry->revision.complete_ns || entry->revision.changing_ns;
    track_age(index, entry, has_changes && !sw_is_drained(entry->state), now_ns);
    if (info->copy_failed && !entry->busy)
        index_suspect(index, entry);
    if (sw_sub_sat(info->ssd_bytes, info->size) > SW_MIB)
        gfid_set_add(index->preallocated, info->gfid);
    if (entry->queue != QUEUE_RETRY && (moves || entry->queue != queue_for(entry)))
        enqueue(index, entry, queue_for(entry), now_ns);
    return entry;
}

void
index_rank(struct index *index, struct entry *entry, enum sw_placement_policy policy)
{
    entry->rank = sw_rank(policy, &entry->heat);
    if (entry->queue != QUEUE_RETRY && entry->queue != queue_for(entry))
        enqueue(index, entry, queue_for(entry), entry->since_ns);
    else if (entry->ranked)
        g_sequence_sort_changed(entry->ranked, compare_ranks, NULL);
}

void
index_begin_work(struct index *index, struct entry *entry)
{
    entry->busy = true;
    enqueue(index, entry, QUEUE_NONE, 0);
}

void
index_finish_work(struct index *index, struct entry *entry, bool failed, uint64_t now_ns)
{
    entry->busy = false;
    if (entry->state != SW_DIRECT) {
        index->leaving_bytes -= entry->leaving_bytes;
        entry->leaving_bytes = 0;
    }
    enqueue(index, entry, failed ? QUEUE_RETRY : queue_for(entry), now_ns);
}
