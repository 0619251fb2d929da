/*
 * No replica may outlive a change to its file, yet a write to a file without replicas must take no
 * lock. So a change first counts itself in its bucket and then looks for file entries there, while
 * a build first adds its file's entry and then waits until the bucket counts no change. Whichever
 * comes second sees the other.
 *
 * Functions that begin with __ need the mutation lock; __find_file needs either lock.
 */
#include "xlators/layout/store.h"

#include "lib/common/io.h"
#include "lib/layout/replica_index.h"

#define BUCKETS 4096
#define CHANGES_TIMEOUT_NS (5 * SW_SECOND_NS)

/* A file that has replicas, finished or not. */
struct file_entry {
    struct list_head link;
    struct sw_gfid gfid;
    struct list_head replicas; /* the finished ones */
    struct sw_replica_index index;
    unsigned builds;
    uint64_t generation;         /* raised to cancel the builds */
    _Atomic uint64_t missed_end; /* where the last read ended, if no replica had it */
};

struct store_bucket {
    struct list_head files;
    _Atomic unsigned file_count;
    _Atomic unsigned changes; /* under way, to any file of this bucket */
};

struct store {
    int directory_fd;
    uint64_t activation;
    pthread_mutex_t mutation; /* comes first, and is held across unlink, rename and fsync */
    pthread_rwlock_t lists;   /* for lookups, which must not wait for the disk. Writers hold both */
    struct store_bucket buckets[BUCKETS];
    uint64_t index_entries;
    struct store_totals totals;
};

static struct store_bucket *
bucket_of(struct store *store, struct sw_gfid gfid)
{
    return &store->buckets[sw_gfid_hash(gfid) % BUCKETS];
}

static struct file_entry *
__find_file(struct store *store, struct sw_gfid gfid)
{
    struct file_entry *file;

    list_for_each_entry (file, &bucket_of(store, gfid)->files, link) {
        if (sw_gfid_equal(file->gfid, gfid))
            return file;
    }
    return NULL;
}

/* Counts the replica, as an unfinished one. */
static int
__admit(struct store *store, struct replica *replica)
{
    struct file_entry *file = __find_file(store, replica->gfid);

    if (store->totals.replicas == SW_MAX_BRICK_REPLICAS ||
        store->index_entries + replica->index_entries > SW_MAX_BRICK_ENTRIES)
        return -EDQUOT;
    if (!file) {
        struct store_bucket *bucket = bucket_of(store, replica->gfid);

        file = calloc(1, sizeof(*file));
        if (!file)
            return -ENOMEM;
        file->gfid = replica->gfid;
        file->missed_end = UINT64_MAX;
        INIT_LIST_HEAD(&file->replicas);
        pthread_rwlock_wrlock(&store->lists);
        list_add(&file->link, &bucket->files);
        bucket->file_count++;
        pthread_rwlock_unlock(&store->lists);
    }
    file->builds++;
    replica->generation = file->generation;
    store->totals.replicas++;
    store->totals.used_bytes += replica->footprint_bytes;
    store->index_entries += replica->index_entries;
    return 0;
}

/* Lets reads find an admitted replica. */
static bool
__publish(struct store *store, struct replica *replica)
{
    struct file_entry *file = __find_file(store, replica->gfid);

    pthread_rwlock_wrlock(&store->lists);
    replica->indexed = sw_replica_index_add(&file->index, &replica->stored, replica);
    if (replica->indexed) {
        list_add_tail(&replica->link, &file->replicas);
        file->builds--;
    }
    pthread_rwlock_unlock(&store->lists);
    return replica->indexed;
}

/* Removes an admitted replica from memory only, and its file's entry with the last. */
static void
__forget(struct store *store, struct replica *replica)
{
    struct file_entry *file = __find_file(store, replica->gfid);

    pthread_rwlock_wrlock(&store->lists);
    if (replica->indexed) {
        sw_replica_index_remove(&file->index, replica->indexed);
        list_del(&replica->link);
    } else {
        file->builds--;
    }
    if (file->builds == 0 && list_empty(&file->replicas)) {
        list_del(&file->link);
        bucket_of(store, file->gfid)->file_count--;
        free(file);
    }
    pthread_rwlock_unlock(&store->lists);
    store->totals.replicas--;
    store->totals.used_bytes -= replica->footprint_bytes;
    store->index_entries -= replica->index_entries;
    store->totals.drops++;
    replica_unref(replica);
}

static int
remove_file(const struct store *store, const char *name)
{
    int rc = sw_check(unlinkat(store->directory_fd, name, 0));

    return rc == -ENOENT ? 0 : rc;
}

static int
load_or_remove(int directory_fd, const char *name, void *context)
{
    struct store *store = context;
    struct replica *replica;
    struct sw_gfid gfid;
    uint64_t id;

    if (sw_replica_name_parse(name, &gfid, &id) < 0 ||
        replica_load(store->directory_fd, gfid, id, false, store->activation, &replica) < 0)
        return remove_file(store, name);
    if (__admit(store, replica) < 0)
        replica_unref(replica);
    else if (!__publish(store, replica))
        __forget(store, replica);
    else
        return 0;
    return remove_file(store, name);
}

int
store_open(int directory_fd, uint64_t activation, struct store **opened)
{
    struct store *store = *opened = calloc(1, sizeof(*store));
    pthread_rwlockattr_t attributes;
    if (!store)
        return -ENOMEM;

    store->directory_fd = directory_fd;
    store->activation = activation;
    pthread_mutex_init(&store->mutation, NULL);
    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setkind_np(&attributes, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    pthread_rwlock_init(&store->lists, &attributes);
    for (size_t i = 0; i < BUCKETS; i++)
        INIT_LIST_HEAD(&store->buckets[i].files);

    /* The sync also makes durable any removal that a crash of the process interrupted. */
    int rc = sw_each_name(directory_fd, ".", load_or_remove, store);
    return rc < 0 ? rc : sw_check(fsync(directory_fd));
}

/* The finished replica with that id, or with id 0 any of the file's. */
static struct replica *
__find_replica(struct store *store, struct sw_gfid gfid, uint64_t id)
{
    struct file_entry *file = __find_file(store, gfid);
    struct replica *replica;

    if (file) {
        list_for_each_entry (replica, &file->replicas, link) {
            if (id == 0 || replica->id == id)
                return replica;
        }
    }
    return NULL;
}

void
store_close(struct store *store)
{
    size_t count = 0;
    struct sw_replica_state *states = store ? store_list(store, (struct sw_gfid){0}, &count) : NULL;

    for (size_t i = 0; i < count; i++)
        __forget(store, __find_replica(store, states[i].gfid, 0));
    free(states);
    free(store);
}

static int
__drop(struct store *store, struct sw_gfid gfid, uint64_t id)
{
    struct file_entry *file = __find_file(store, gfid);
    struct replica *replica;
    int rc = 0;

    if (file && id == 0)
        file->generation++;
    if (!file || !__find_replica(store, gfid, id))
        return 0;
    list_for_each_entry (replica, &file->replicas, link) {
        if (rc == 0 && (id == 0 || replica->id == id))
            rc = remove_file(store, sw_replica_name(gfid, replica->id, false).text);
    }
    /* They stay in memory until the sync has succeeded, so that other changes wait for it too. */
    rc = rc < 0 ? rc : sw_check(fsync(store->directory_fd));
    while (rc == 0 && (replica = __find_replica(store, gfid, id)))
        __forget(store, replica);
    return rc;
}

int
store_drop(struct store *store, struct sw_gfid gfid, uint64_t id)
{
    SW_LOCK_SCOPE(&store->mutation);
    return __drop(store, gfid, id);
}

int
store_begin_change(struct store *store, struct sw_gfid gfid, struct store_bucket **change)
{
    struct store_bucket *bucket = *change = bucket_of(store, gfid);

    bucket->changes++;
    if (bucket->file_count == 0)
        return 0;
    pthread_rwlock_rdlock(&store->lists);
    bool has_replicas = __find_file(store, gfid);
    pthread_rwlock_unlock(&store->lists);
    if (!has_replicas)
        return 0;

    store->totals.waiting_changes++;
    int rc = store_drop(store, gfid, 0);
    store->totals.waiting_changes--;
    if (rc < 0)
        store_end_change(*change);
    return rc;
}

void
store_end_change(struct store_bucket *change)
{
    change->changes--;
}

struct replica *
store_find(struct store *store, struct sw_gfid gfid, uint64_t offset, uint64_t length,
           uint64_t *position)
{
    struct replica *replica = NULL;

    if (bucket_of(store, gfid)->file_count == 0)
        return NULL;
    pthread_rwlock_rdlock(&store->lists);
    struct file_entry *file = __find_file(store, gfid);
    /* A sequential reader is served faster by the file, so a read that continues a miss is one. */
    if (file && offset != file->missed_end) {
        struct sw_index_hit hit = sw_replica_index_find(&file->index, offset, length);

        replica = hit.owner && !((struct replica *)hit.owner)->failed ? hit.owner : NULL;
        *position = hit.position;
    }
    if (replica)
        replica->references++;
    if (file)
        file->missed_end = replica ? UINT64_MAX : offset + length;
    pthread_rwlock_unlock(&store->lists);
    return replica;
}

struct replica *
store_find_parts(struct store *store, struct sw_gfid gfid, const struct sw_pattern *pattern)
{
    pthread_rwlock_rdlock(&store->lists);
    const struct file_entry *file = __find_file(store, gfid);
    struct replica *replica = file ? sw_replica_index_find_parts(&file->index, pattern) : NULL;
    if (replica)
        replica->references++;
    pthread_rwlock_unlock(&store->lists);
    return replica;
}

struct replica *
store_find_parts_beginning(struct store *store, struct sw_gfid gfid,
                           const struct sw_pattern *beginning)
{
    struct replica *longest = NULL;
    struct replica *replica;

    pthread_rwlock_rdlock(&store->lists);
    struct file_entry *file = __find_file(store, gfid);
    if (file) {
        list_for_each_entry (replica, &file->replicas, link) {
            if (replica->stored.header.parts > 0 && !replica->failed &&
                sw_pattern_begins_with(replica->stored.patterns, beginning) &&
                (!longest || replica->footprint_bytes > longest->footprint_bytes))
                longest = replica;
        }
    }
    if (longest)
        longest->references++;
    pthread_rwlock_unlock(&store->lists);
    return longest;
}

int
store_begin_build(struct store *store, struct replica *replica, struct store_limits limits)
{
    const struct store_bucket *bucket = bucket_of(store, replica->gfid);
    int rc;

    pthread_mutex_lock(&store->mutation);
    if (store->totals.used_bytes + replica->footprint_bytes > limits.budget_bytes)
        rc = -EDQUOT;
    else if (replica->footprint_bytes > limits.available_bytes)
        rc = -ENOSPC;
    else
        rc = __admit(store, replica);
    pthread_mutex_unlock(&store->mutation);
    if (rc < 0) {
        replica_unref(replica);
        return rc;
    }

    store->totals.waiting_builds++;
    for (uint64_t start_ns = sw_now_ns(); rc == 0 && bucket->changes > 0; usleep(100)) {
        if (sw_now_ns() - start_ns > CHANGES_TIMEOUT_NS)
            rc = store_end_build(store, replica, false);
    }
    store->totals.waiting_builds--;
    return rc;
}

bool
store_build_is_current(struct store *store, const struct replica *replica)
{
    SW_LOCK_SCOPE(&store->mutation);
    return __find_file(store, replica->gfid)->generation == replica->generation;
}

int
store_end_build(struct store *store, struct replica *replica, bool keep)
{
    struct sw_replica_name name = sw_replica_name(replica->gfid, replica->id, true);
    int rc = -ECANCELED;

    pthread_mutex_lock(&store->mutation);
    /* Memory first, so that the disk never has a finished replica that a change would not drop. */
    if (keep && __find_file(store, replica->gfid)->generation == replica->generation)
        rc = __publish(store, replica) ? 0 : -ENOMEM;
    if (rc == 0)
        rc = sw_check(renameat(store->directory_fd, name.text, store->directory_fd,
                               sw_replica_name(replica->gfid, replica->id, false).text));
    if (rc < 0)
        __forget(store, replica);
    pthread_mutex_unlock(&store->mutation);
    if (rc < 0)
        (void)remove_file(store, name.text);
    return rc;
}

static void
__list_file(const struct file_entry *file, struct sw_replica_state *states, size_t *count)
{
    const struct replica *replica;

    list_for_each_entry (replica, &file->replicas, link)
        states[(*count)++] = (struct sw_replica_state){replica->gfid,
                                                       replica->id,
                                                       replica->key,
                                                       replica->stored.header,
                                                       replica->footprint_bytes,
                                                       replica->index_entries,
                                                       replica->used_ns,
                                                       replica->served_bytes,
                                                       replica->served_ns,
                                                       replica->failed};
}

struct sw_replica_state *
store_list(struct store *store, struct sw_gfid gfid, size_t *count)
{
    bool all = sw_gfid_equal(gfid, (struct sw_gfid){0});
    const struct file_entry *file;

    *count = 0;
    SW_LOCK_SCOPE(&store->mutation);
    struct sw_replica_state *states = calloc(store->totals.replicas + 1, sizeof(*states));
    for (size_t i = 0; states && i < BUCKETS; i++) {
        list_for_each_entry (file, &store->buckets[i].files, link) {
            if (all || sw_gfid_equal(file->gfid, gfid))
                __list_file(file, states, count);
        }
    }
    return states;
}

const struct store_totals *
store_totals(const struct store *store)
{
    return &store->totals;
}
