#include "xlators/layout/store.h"

#include "lib/layout/replica_index.h"

#include <stdatomic.h>
#include <sys/statvfs.h>

#define BUCKETS 4096
#define STEP_BYTES (SW_REPLICA_WINDOW_BYTES / 2)
#define DRAIN_NS (5 * SW_SECOND_NS)
#define TOUCH_NS (60 * SW_SECOND_NS)
#define YIELD_STEP_BYTES SW_MIB
#define LEAST_FREE_PERCENT 5
#define LEAST_FREE_BYTES (32 * SW_MIB)

/* A file that has replicas or drafts. */
struct shelf {
    struct list_head link;
    struct sw_gfid gfid;
    struct list_head replicas;
    struct sw_lookup lookup;
    unsigned drafts;
    uint64_t generation;
    _Atomic uint64_t missed_end; /* of the last read that no replica had */
};

/*
 * A change counts itself, and then looks for shelves. A draft puts up its shelf, and then waits for
 * a moment without changes. So either sees the other, and files without a shelf take no lock.
 */
struct bucket {
    struct list_head shelves;
    _Atomic unsigned shelf_count;
    _Atomic unsigned changes;
};

struct store {
    pthread_mutex_t mutation; /* held across the disk's part. Changing the lists takes both */
    pthread_rwlock_t lists;
    struct bucket buckets[BUCKETS];
    _Atomic uint64_t count; /* these three include drafts */
    _Atomic uint64_t used_bytes;
    uint64_t entries;
    _Atomic uint64_t written_bytes;
    _Atomic uint64_t drops;
    _Atomic uint64_t shortages;
};

static struct bucket *
bucket_of(struct store *store, struct sw_gfid gfid)
{
    return &store->buckets[sw_gfid_hash(gfid) % BUCKETS];
}

static struct shelf *
__find_shelf(struct store *store, struct sw_gfid gfid)
{
    struct shelf *shelf;

    list_for_each_entry (shelf, &bucket_of(store, gfid)->shelves, link) {
        if (sw_gfid_equal(shelf->gfid, gfid))
            return shelf;
    }
    return NULL;
}

void
store_put(struct replica *replica)
{
    if (!replica || --replica->references > 0)
        return;
    if (replica->fd >= 0)
        close(replica->fd);
    free(replica->stored.patterns);
    free(replica);
}

static int
load(const struct layout *layout, struct sw_gfid gfid, uint64_t id, bool is_draft,
     struct replica **loaded)
{
    SW_AUTO_FD fd = sw_check(openat(layout->directory_fd, sw_replica_name(gfid, id, is_draft).text,
                                    O_RDONLY | O_CLOEXEC));
    struct replica *replica = calloc(1, sizeof(*replica));
    struct stat status;
    if (!replica)
        return -ENOMEM;

    *replica = (struct replica){.gfid = gfid, .id = id, .references = 1, .fd = -1};
    int rc = fd < 0 ? fd : sw_check(fstat(fd, &status));
    rc = rc < 0 ? rc : sw_replica_read(fd, &replica->stored);
    if (rc == 0 && replica->stored.header.epoch != layout->epoch)
        rc = -ESTALE;
    if (rc < 0) {
        store_put(replica);
        return rc;
    }
    replica->used_ns = sw_timespec_ns(status.st_mtim);
    replica->key = sw_replica_key(&replica->stored);
    replica->footprint_bytes = sw_replica_footprint(&replica->stored);
    replica->entries = sw_lookup_entries(&replica->stored);
    *loaded = replica;
    return 0;
}

/* Counts it as a draft. This and the next two need the mutation lock. */
static int
__admit(struct store *store, struct replica *replica)
{
    struct shelf *shelf = __find_shelf(store, replica->gfid);

    if (store->count == SW_MAX_BRICK_REPLICAS ||
        store->entries + replica->entries > SW_MAX_BRICK_ENTRIES)
        return -EDQUOT;
    if (!shelf) {
        struct bucket *bucket = bucket_of(store, replica->gfid);

        shelf = calloc(1, sizeof(*shelf));
        if (!shelf)
            return -ENOMEM;
        shelf->gfid = replica->gfid;
        shelf->missed_end = UINT64_MAX;
        INIT_LIST_HEAD(&shelf->replicas);
        pthread_rwlock_wrlock(&store->lists);
        list_add(&shelf->link, &bucket->shelves);
        bucket->shelf_count++;
        pthread_rwlock_unlock(&store->lists);
    }
    shelf->drafts++;
    replica->generation = shelf->generation;
    store->count++;
    store->used_bytes += replica->footprint_bytes;
    store->entries += replica->entries;
    return 0;
}

static bool
__publish(struct store *store, struct replica *replica)
{
    struct shelf *shelf = __find_shelf(store, replica->gfid);

    pthread_rwlock_wrlock(&store->lists);
    replica->indexed = sw_lookup_add(&shelf->lookup, &replica->stored, replica);
    if (replica->indexed) {
        list_add_tail(&replica->link, &shelf->replicas);
        shelf->drafts--;
    }
    pthread_rwlock_unlock(&store->lists);
    return replica->indexed;
}

/* A replica or a draft, from memory only. Its shelf goes with the last. */
static void
__dismiss(struct store *store, struct replica *replica)
{
    struct shelf *shelf = __find_shelf(store, replica->gfid);

    pthread_rwlock_wrlock(&store->lists);
    if (replica->indexed) {
        sw_lookup_remove(&shelf->lookup, replica->indexed);
        list_del(&replica->link);
    } else {
        shelf->drafts--;
    }
    if (shelf->drafts == 0 && list_empty(&shelf->replicas)) {
        list_del(&shelf->link);
        bucket_of(store, shelf->gfid)->shelf_count--;
        free(shelf);
    }
    pthread_rwlock_unlock(&store->lists);
    store->count--;
    store->used_bytes -= replica->footprint_bytes;
    store->entries -= replica->entries;
    store->drops++;
    store_put(replica);
}

static int
remove_file(const struct layout *layout, const char *name)
{
    int rc = sw_check(unlinkat(layout->directory_fd, name, 0));

    return rc == -ENOENT ? 0 : rc;
}

static int
take_up(int directory_fd, const char *name, void *context)
{
    struct layout *layout = context;
    struct replica *replica;
    struct sw_gfid gfid;
    uint64_t id;

    if (sw_replica_name_parse(name, &gfid, &id) < 0 || load(layout, gfid, id, false, &replica) < 0)
        return remove_file(layout, name);
    if (__admit(layout->store, replica) < 0)
        store_put(replica);
    else if (!__publish(layout->store, replica))
        __dismiss(layout->store, replica);
    else
        return 0;
    return remove_file(layout, name);
}

int
store_open(struct layout *layout)
{
    struct store *store = calloc(1, sizeof(*store));
    pthread_rwlockattr_t attributes;
    if (!store)
        return -ENOMEM;

    layout->store = store;
    pthread_mutex_init(&store->mutation, NULL);
    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&store->lists, &attributes);
    for (size_t i = 0; i < BUCKETS; i++)
        INIT_LIST_HEAD(&store->buckets[i].shelves);

    /* The sync also finishes a removal that a crash cut short. */
    int rc = sw_each_name(layout->directory_fd, ".", take_up, layout);
    return rc < 0 ? rc : sw_check(fsync(layout->directory_fd));
}

static struct replica *
__first_replica(struct store *store, struct sw_gfid gfid, uint64_t id)
{
    struct shelf *shelf = __find_shelf(store, gfid);
    struct replica *replica;

    if (shelf) {
        list_for_each_entry (replica, &shelf->replicas, link) {
            if (id == 0 || replica->id == id)
                return replica;
        }
    }
    return NULL;
}

void
store_close(struct layout *layout)
{
    struct store *store = layout->store;
    size_t count = 0;
    struct sw_replica_state *states =
        store ? store_list(layout, (struct sw_gfid){0}, &count) : NULL;

    for (size_t i = 0; i < count; i++)
        __dismiss(store, __first_replica(store, states[i].gfid, 0));
    free(states);
    free(store);
}

static int
__drop(struct layout *layout, struct sw_gfid gfid, uint64_t id)
{
    struct shelf *shelf = __find_shelf(layout->store, gfid);
    struct replica *replica;
    int rc = 0;

    if (!__first_replica(layout->store, gfid, id))
        return 0;
    list_for_each_entry (replica, &shelf->replicas, link) {
        if (rc == 0 && (id == 0 || replica->id == id))
            rc = remove_file(layout, sw_replica_name(gfid, replica->id, false).text);
    }
    /* Until then they stay in memory, so that no change to the file passes. */
    rc = rc < 0 ? rc : sw_check(fsync(layout->directory_fd));
    while (rc == 0 && (replica = __first_replica(layout->store, gfid, id)))
        __dismiss(layout->store, replica);
    return rc;
}

int
store_drop(struct layout *layout, struct sw_gfid gfid, uint64_t id)
{
    pthread_mutex_lock(&layout->store->mutation);
    struct shelf *shelf = __find_shelf(layout->store, gfid);
    if (shelf && id == 0)
        shelf->generation++;
    int rc = __drop(layout, gfid, id);
    pthread_mutex_unlock(&layout->store->mutation);
    return rc;
}

int
store_begin_change(struct layout *layout, struct sw_gfid gfid, void **change)
{
    struct store *store = layout->store;
    struct bucket *bucket = bucket_of(store, gfid);

    bucket->changes++;
    *change = bucket;
    if (bucket->shelf_count == 0)
        return 0;
    pthread_rwlock_rdlock(&store->lists);
    bool has_shelf = __find_shelf(store, gfid);
    pthread_rwlock_unlock(&store->lists);

    int rc = has_shelf ? store_drop(layout, gfid, 0) : 0;
    if (rc < 0)
        bucket->changes--;
    return rc;
}

void
store_end_change(void *change)
{
    ((struct bucket *)change)->changes--;
}

struct replica *
store_find(struct layout *layout, struct sw_gfid gfid, uint64_t offset, uint64_t length,
           uint64_t *position)
{
    struct store *store = layout->store;
    struct replica *replica = NULL;

    if (bucket_of(store, gfid)->shelf_count == 0)
        return NULL;
    pthread_rwlock_rdlock(&store->lists);
    struct shelf *shelf = __find_shelf(store, gfid);
    /* A reader that is streaming through the file is best left to it. */
    if (shelf && offset != shelf->missed_end) {
        struct sw_hit hit = sw_lookup_range(&shelf->lookup, offset, length);

        replica = hit.owner && !((struct replica *)hit.owner)->failed ? hit.owner : NULL;
        *position = hit.position;
    }
    if (replica)
        replica->references++;
    if (shelf)
        shelf->missed_end = replica ? UINT64_MAX : offset + length;
    pthread_rwlock_unlock(&store->lists);
    return replica;
}

struct replica *
store_find_parts(struct layout *layout, struct sw_gfid gfid, const struct sw_pattern *pattern)
{
    pthread_rwlock_rdlock(&layout->store->lists);
    const struct shelf *shelf = __find_shelf(layout->store, gfid);
    struct replica *replica = shelf ? sw_lookup_pattern(&shelf->lookup, pattern) : NULL;
    if (replica)
        replica->references++;
    pthread_rwlock_unlock(&layout->store->lists);
    return replica;
}

int
store_read(struct layout *layout, struct replica *replica, void *buffer, size_t length,
           uint64_t position)
{
    uint64_t offset = sw_replica_data_offset(&replica->stored) + position;
    uint64_t window = offset / STEP_BYTES + 1;

    if (replica->fd < 0) {
        SW_AUTO_FD fd = sw_check(openat(layout->directory_fd,
                                        sw_replica_name(replica->gfid, replica->id, false).text,
                                        O_RDONLY | O_CLOEXEC));
        if (fd < 0)
            return fd;
        if (atomic_compare_exchange_strong(&replica->fd, &(int){-1}, fd))
            (void)sw_steal(&fd);
    }
    /* The kernel's own read-ahead takes small steps, and it cuts advice short at one request. */
    uint64_t before = atomic_exchange(&replica->window, window);
    for (uint64_t step = before + 1 == window && position > 0 ? window + 1 : window - 1;
         (before != window || position == 0) && step <= window + 1; step++)
        (void)posix_fadvise(replica->fd, (off_t)(step * STEP_BYTES), STEP_BYTES,
                            POSIX_FADV_WILLNEED);
    return TEMP_FAILURE_RETRY(pread(replica->fd, buffer, length, (off_t)offset)) == (ssize_t)length
               ? 0
               : -EIO;
}

void
store_note_use(struct layout *layout, struct replica *replica, uint64_t bytes, uint64_t took_ns)
{
    uint64_t now_ns = sw_unix_ns();

    layout->served_bytes += bytes;
    replica->served_bytes += bytes;
    replica->served_ns += took_ns;
    if (atomic_exchange(&replica->used_ns, now_ns) / TOUCH_NS != now_ns / TOUCH_NS)
        (void)utimensat(layout->directory_fd,
                        sw_replica_name(replica->gfid, replica->id, false).text, NULL, 0);
}

struct room {
    uint64_t total_bytes;
    uint64_t free_bytes;
};

static struct room
measure(const struct layout *layout)
{
    struct statvfs fs = {0};

    (void)fstatvfs(layout->directory_fd, &fs);
    return (struct room){(uint64_t)fs.f_blocks * fs.f_frsize, (uint64_t)fs.f_bavail * fs.f_frsize};
}

static uint64_t
floor_bytes(struct room room, uint64_t percent)
{
    return sw_max(room.total_bytes / 100 * sw_max(percent, LEAST_FREE_PERCENT),
                  sw_min(LEAST_FREE_BYTES, room.total_bytes / 4));
}

static uint64_t
budget_bytes(const struct layout *layout, struct room room)
{
    return layout->budget_bytes ? layout->budget_bytes
                                : room.total_bytes / 100 * layout->budget_percent;
}

static int
by_use(const void *a, const void *b)
{
    return sw_order(((const struct sw_replica_state *)a)->used_ns,
                    ((const struct sw_replica_state *)b)->used_ns);
}

void
store_yield(struct layout *layout, uint64_t bytes)
{
    struct store *store = layout->store;
    size_t count = 0;

    if (atomic_fetch_add(&store->written_bytes, bytes) + bytes < YIELD_STEP_BYTES)
        return;
    bytes = atomic_exchange(&store->written_bytes, 0);
    struct room room = measure(layout);
    uint64_t lacking = sw_sub_sat(floor_bytes(room, layout->free_percent) + bytes, room.free_bytes);
    if (lacking == 0)
        return;

    store->shortages++;
    struct sw_replica_state *states =
        store->count ? store_list(layout, (struct sw_gfid){0}, &count) : NULL;
    if (states)
        qsort(states, count, sizeof(*states), by_use);
    /* A brick can be short by design, as a cache is. Then no more goes than the writes take. */
    lacking = sw_min(lacking, bytes);
    for (size_t i = 0; states && i < count && lacking > 0; i++) {
        if (states[i].header.parts == 0 && store_drop(layout, states[i].gfid, states[i].id) == 0)
            lacking = sw_sub_sat(lacking, states[i].footprint_bytes);
    }
    free(states);
}

int
store_begin_draft(struct layout *layout, struct sw_gfid gfid, uint64_t id, struct replica **draft)
{
    struct store *store = layout->store;
    struct replica *replica;
    int rc = load(layout, gfid, id, true, &replica);
    if (rc < 0)
        return rc;

    struct room room = measure(layout);
    pthread_mutex_lock(&store->mutation);
    if (store->used_bytes + replica->footprint_bytes > budget_bytes(layout, room))
        rc = -EDQUOT;
    else if (room.free_bytes < floor_bytes(room, 0) + replica->footprint_bytes)
        rc = -ENOSPC;
    else
        rc = __admit(store, replica);
    pthread_mutex_unlock(&store->mutation);
    if (rc < 0) {
        store_put(replica);
        return rc;
    }
    for (uint64_t start_ns = sw_now_ns(); bucket_of(store, gfid)->changes > 0; usleep(100)) {
        if (sw_now_ns() - start_ns > DRAIN_NS)
            return store_end_draft(layout, replica, false);
    }
    *draft = replica;
    return 0;
}

bool
store_is_current(struct layout *layout, const struct replica *draft)
{
    pthread_mutex_lock(&layout->store->mutation);
    bool current = __find_shelf(layout->store, draft->gfid)->generation == draft->generation;
    pthread_mutex_unlock(&layout->store->mutation);
    return current;
}

int
store_end_draft(struct layout *layout, struct replica *draft, bool keep)
{
    struct store *store = layout->store;
    struct sw_replica_name name = sw_replica_name(draft->gfid, draft->id, true);
    int rc = -ECANCELED;

    pthread_mutex_lock(&store->mutation);
    /* In memory first, so that the disk never has one that a change would not find. */
    if (keep && __find_shelf(store, draft->gfid)->generation == draft->generation)
        rc = __publish(store, draft) ? 0 : -ENOMEM;
    if (rc == 0)
        rc = sw_check(renameat(layout->directory_fd, name.text, layout->directory_fd,
                               sw_replica_name(draft->gfid, draft->id, false).text));
    if (rc < 0)
        __dismiss(store, draft);
    pthread_mutex_unlock(&store->mutation);
    if (rc < 0)
        (void)remove_file(layout, name.text);
    return rc;
}

static void
__list_shelf(const struct shelf *shelf, struct sw_replica_state *states, size_t *count)
{
    const struct replica *replica;

    list_for_each_entry (replica, &shelf->replicas, link)
        states[(*count)++] = (struct sw_replica_state){replica->gfid,
                                                       replica->id,
                                                       replica->key,
                                                       replica->stored.header,
                                                       replica->footprint_bytes,
                                                       replica->entries,
                                                       replica->used_ns,
                                                       replica->served_bytes,
                                                       replica->served_ns,
                                                       replica->failed};
}

struct sw_replica_state *
store_list(struct layout *layout, struct sw_gfid gfid, size_t *count)
{
    struct store *store = layout->store;
    bool all = sw_gfid_equal(gfid, (struct sw_gfid){0});
    const struct shelf *shelf;

    *count = 0;
    pthread_mutex_lock(&store->mutation);
    struct sw_replica_state *states = calloc(store->count + 1, sizeof(*states));
    for (size_t i = 0; states && i < BUCKETS; i++) {
        list_for_each_entry (shelf, &store->buckets[i].shelves, link) {
            if (all || sw_gfid_equal(shelf->gfid, gfid))
                __list_shelf(shelf, states, count);
        }
    }
    pthread_mutex_unlock(&store->mutation);
    return states;
}

void
store_report(struct layout *layout, struct sw_layout_news *news)
{
    news->budget_bytes = budget_bytes(layout, measure(layout));
    news->used_bytes = layout->store->used_bytes;
    news->drops = layout->store->drops;
    news->shortages = layout->store->shortages;
}
