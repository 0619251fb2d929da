#include "daemons/spillwayd/buffer/fsck.h"

#include "daemons/spillwayd/buffer/fsck_progress.h"
#include "daemons/spillwayd/buffer/redis_index.h"
#include "daemons/spillwayd/buffer/replay/tree.h"
#include "lib/buffer/pfs/foreign_file.h"
#include "lib/buffer/pfs/inspect.h"
#include "lib/program/brick_paths.h"
#include "lib/program/foreach.h"

#include <fcntl.h>

#define MAX_LISTED 1000
#define SCAN_THREADS 8
#define SAVE_INTERVAL_NS SW_SECOND_NS

enum fault {
    FAULT_NONE,
    FAULT_LOST,
    FAULT_STRIPE,
    FAULT_RECORD,
    FAULT_UNREADABLE,
    FAULT_COPY,
    FAULT_NAME,
    FAULT_LEAK,
    FAULT_ORPHAN,
    FAULT_REDIS,
    FAULT_NO_REDIS,
};

static const struct {
    const char *kind;
    const char *text;
} faults[] = {
    [FAULT_LOST] = {"lost", "its only copy, on the PFS, was removed or changed"},
    [FAULT_STRIPE] = {"stripe", "one of its stripes was lost with a brick"},
    [FAULT_RECORD] = {"record", "its tier record is damaged, or of a newer Spillway"},
    [FAULT_UNREADABLE] = {"unreadable", "its PFS copy gives an I/O error"},
    [FAULT_COPY] = {"copy", "its PFS copy was removed or changed; the SSD has the bytes"},
    [FAULT_NAME] = {"name", "the PFS tree does not show it"},
    [FAULT_LEAK] = {"leak", "the PFS has a copy that it does not use"},
    [FAULT_ORPHAN] = {"leak", "the volume has stripes of it, although it is gone"},
    [FAULT_REDIS] = {"redis", "Redis's index differs from the brick"},
    [FAULT_NO_REDIS] = {"redis", "Redis does not answer"},
};

struct finding {
    enum fault fault;
    struct sw_gfid gfid;
    uint64_t copy_id; /* of a leak */
    bool repaired;
};

struct fsck {
    struct brick *brick;
    bool deep;
    bool resumes;
    const _Atomic bool *cancelled;
    int control_fd;
    struct tree tree;
    struct sw_reply reply;
    GArray *findings;
    GHashTable *journalled; /* gfids with changes that the PFS tree has yet to follow */
    GHashTable *surveyed;   /* gfid of a whole file -> the fault that the last survey found */
    uint64_t files;
    bool has_repaired;
};

struct fsck *
fsck_create(struct brick *brick, bool deep, bool resumes, const _Atomic bool *cancelled)
{
    struct fsck *fsck = g_new(struct fsck, 1);

    *fsck = (struct fsck){brick,
                          deep,
                          resumes,
                          cancelled,
                          sw_tier_connect(brick->self.brick),
                          .findings = g_array_new(FALSE, FALSE, sizeof(struct finding)),
                          .journalled = gfid_set_new(),
                          .surveyed = gfid_set_new()};
    return fsck;
}

void
fsck_free(struct fsck *fsck)
{
    tree_close(&fsck->tree);
    sw_close(&fsck->control_fd);
    g_array_unref(fsck->findings);
    g_hash_table_unref(fsck->journalled);
    g_hash_table_unref(fsck->surveyed);
    g_free(fsck);
}

static int
ask(struct fsck *fsck, enum sw_op op, struct sw_gfid gfid, uint64_t copy_id)
{
    return *fsck->cancelled
               ? -ECANCELED
               : sw_tier_call(fsck->control_fd,
                              (struct sw_request){.op = op, .gfid = gfid, .copy_id = copy_id},
                              &fsck->reply);
}

static int
note_journalled(int directory_fd, const char *name, void *gfids)
{
    char text[SW_JOURNAL_TEXT_SIZE];
    struct sw_journal_entry entry;

    if (sw_read_link(directory_fd, name, text, sizeof(text)) == 0 &&
        sw_journal_entry_parse(text, &entry) == 0)
        gfid_set_add(gfids, entry.gfid);
    return 0;
}

static int
read_journal(struct fsck *fsck)
{
    SW_AUTO_FD fd = sw_brick_open_directory(fsck->brick->self.brick, SW_BRICK_JOURNAL);

    g_hash_table_remove_all(fsck->journalled);
    return fd < 0 ? fd : sw_each_name(fd, ".", note_journalled, fsck->journalled);
}

/* These return an enum fault, or an error. */

static int
examine_file(struct fsck *fsck, struct sw_gfid gfid)
{
    int rc = ask(fsck, SW_OP_DESCRIBE, gfid, 0);
    struct sw_file_info file = fsck->reply.file;

    if (rc < 0 || file.kind == SW_KIND_GONE || file.kind == SW_KIND_OTHER)
        return rc;
    if (sw_is_shard_directory(gfid) || sw_foreign_file_is_imported(fsck->brick->self.brick, gfid))
        return FAULT_NONE;
    if (file.kind == SW_KIND_FILE) {
        fsck->files += !file.is_stripe;
        if (file.error < 0 || file.record.state == SW_DIRTY)
            return file.error < 0 ? FAULT_RECORD : FAULT_NONE;
        rc = sw_copy_inspect(&fsck->brick->self, &file, fsck->deep);
        rc = rc == -ESTALE ? -EBADMSG : rc;
        if (rc == -EBADMSG && ask(fsck, SW_OP_DESCRIBE, gfid, 0) == 0 &&
            fsck->reply.file.generation != file.generation)
            return FAULT_NONE; /* it was written meanwhile */
        if (rc == -EBADMSG)
            return file.record.state == SW_CLEAN ? FAULT_COPY : FAULT_LOST;
        if (rc == -EIO)
            return FAULT_UNREADABLE;
        if (rc < 0 || file.record.state == SW_DIRECT || file.is_stripe)
            return rc;
    }
    rc = g_hash_table_contains(fsck->journalled, &gfid) ? true : name_is_shown(&fsck->tree, &file);
    return rc < 0 ? rc : rc ? FAULT_NONE : FAULT_NAME;
}

static int
examine_copy(struct fsck *fsck, struct sw_gfid gfid, uint64_t copy_id)
{
    static const char *const suffixes[] = {"", SW_CHECKSUMS_SUFFIX};
    struct stat status;
    if (g_hash_table_contains(fsck->journalled, &gfid))
        return FAULT_NONE;
    int rc = ask(fsck, SW_OP_USES, gfid, copy_id);

    for (size_t i = 0; rc == 0 && !fsck->reply.use.used && i < SW_COUNT(suffixes); i++) {
        if (sw_pfs_stat(fsck->tree.hidden_fd,
                        sw_pfs_copy_path(&fsck->brick->pfs, gfid, copy_id, suffixes[i]).text,
                        &status) == 0)
            return FAULT_LEAK;
    }
    return rc;
}

static int
examine_redis(const struct fsck *fsck)
{
    int rc = redis_index_compare(fsck->brick);

    return rc == 0 ? FAULT_NONE : rc == -EBADMSG ? FAULT_REDIS : FAULT_NO_REDIS;
}

static int
add_finding(struct fsck *fsck, int fault, struct sw_gfid gfid, uint64_t copy_id)
{
    if (fault > 0)
        g_array_append_vals(fsck->findings, &(struct finding){(enum fault)fault, gfid, copy_id}, 1);
    return MIN(fault, 0);
}

static int
scan_handle(struct sw_gfid gfid, void *fsck)
{
    return add_finding(fsck, examine_file(fsck, gfid), gfid, 0);
}

static int
scan_copy(struct sw_gfid gfid, uint64_t copy_id, void *fsck)
{
    return add_finding(fsck, examine_copy(fsck, gfid, copy_id), gfid, copy_id);
}

static int
open_tree(struct fsck *fsck)
{
    struct brick *brick = fsck->brick;

    return fsck->control_fd < 0
               ? fsck->control_fd
               : tree_open(&fsck->tree, brick->self.brick, &brick->pfs, fsck->control_fd);
}

/* What the threads of a scan share. */
struct scan {
    const struct fsck *fsck;
    GMutex lock;
    struct fsck_progress progress;
    unsigned next_part;
    uint64_t saved_ns;
    int error;
};

static bool
take_part(struct scan *scan, unsigned *part)
{
    LOCK_SCOPE(&scan->lock);
    while (scan->next_part < FSCK_PARTS && scan->progress.is_done[scan->next_part])
        scan->next_part++;
    *part = scan->next_part++;
    return scan->error == 0 && *part < FSCK_PARTS;
}

/* Moves what the thread has found in the part to the scan. */
static void
finish_part(struct scan *scan, struct fsck *own, unsigned part, int rc)
{
    LOCK_SCOPE(&scan->lock);
    scan->error = scan->error ?: rc;
    if (rc < 0)
        return;
    SW_FOREACH_ELEMENT (const struct finding, finding, own->findings)
        g_array_append_vals(
            scan->progress.suspects,
            &(struct fsck_suspect){finding->gfid, finding->fault == FAULT_LEAK, finding->copy_id},
            1);
    g_array_set_size(own->findings, 0);
    scan->progress.files += own->files;
    own->files = 0;
    scan->progress.is_done[part] = true;
    if (sw_now_ns() - scan->saved_ns >= SAVE_INTERVAL_NS) {
        fsck_progress_save(&scan->progress, own->brick->self.brick);
        scan->saved_ns = sw_now_ns();
    }
}

static gpointer
scan_parts(gpointer context)
{
    struct scan *scan = context;
    struct brick *brick = scan->fsck->brick;
    g_autoptr(fsck_t) own = fsck_create(brick, scan->fsck->deep, false, scan->fsck->cancelled);
    int rc = open_tree(own);

    for (unsigned part; take_part(scan, &part); finish_part(scan, own, part, rc)) {
        rc = rc < 0 ? rc : sw_brick_each_handle(brick->self.brick, part, scan_handle, own);
        rc = rc < 0 ? rc
                    : sw_pfs_each_copy_in(&brick->pfs, own->tree.hidden_fd, part, scan_copy, own);
    }
    return NULL;
}

int
fsck_scan(struct fsck *fsck)
{
    const char *brick = fsck->brick->self.brick;
    g_autoptr(GArray) suspects = g_array_new(FALSE, FALSE, sizeof(struct fsck_suspect));
    struct scan scan = {fsck, .progress = {fsck->deep, .suspects = suspects},
                        .saved_ns = sw_now_ns()};
    GThread *threads[SCAN_THREADS];
    int rc = open_tree(fsck);
    if (rc < 0)
        return rc;

    if (fsck->resumes)
        fsck_progress_load(&scan.progress, brick);
    g_mutex_init(&scan.lock);
    for (size_t i = 0; i < SCAN_THREADS; i++)
        threads[i] = g_thread_new("fsck", scan_parts, &scan);
    for (size_t i = 0; i < SCAN_THREADS; i++)
        g_thread_join(threads[i]);
    g_mutex_clear(&scan.lock);
    if (scan.error < 0) {
        fsck_progress_save(&scan.progress, brick);
        return scan.error;
    }
    fsck_progress_remove(brick);
    fsck->files = scan.progress.files;
    /* The recheck finds out what is wrong with a file. */
    SW_FOREACH_ELEMENT (const struct fsck_suspect, suspect, suspects)
        (void)add_finding(fsck, suspect->is_copy ? FAULT_LEAK : FAULT_NAME, suspect->gfid,
                          suspect->copy_id);
    return add_finding(fsck, examine_redis(fsck), sw_root_gfid, 0);
}

GQueue
fsck_list_striped(const struct fsck *fsck)
{
    g_autoptr(GHashTable) seen = gfid_set_new();
    GQueue gfids = G_QUEUE_INIT;

    SW_FOREACH_VALUE (const struct entry, entry, fsck->brick->index.entries) {
        if (entry->has_stripes ||
            (entry->is_stripe &&
             g_hash_table_add(seen, g_memdup2(&entry->base, sizeof(entry->base)))))
            g_queue_push_tail(&gfids, g_memdup2(&entry->gfid, sizeof(entry->gfid)));
    }
    return gfids;
}

void
fsck_note_survey(struct fsck *fsck, GHashTable *errors)
{
    GHashTableIter iterator;
    gpointer gfid;
    gpointer error;

    g_hash_table_remove_all(fsck->surveyed);
    g_hash_table_iter_init(&iterator, errors);
    while (g_hash_table_iter_next(&iterator, &gfid, &error)) {
        const struct entry *entry = index_find(&fsck->brick->index, *(struct sw_gfid *)gfid);
        int rc = -GPOINTER_TO_INT(error);
        enum fault fault = rc == MOVE_IS_ORPHAN ? FAULT_ORPHAN : FAULT_STRIPE;

        if (!entry || (rc != MOVE_IS_ORPHAN && rc != MOVE_STRIPE_IS_LOST))
            continue;

        struct sw_gfid file = entry->is_stripe ? entry->base : entry->gfid;
        g_hash_table_replace(fsck->surveyed, g_memdup2(&file, sizeof(file)),
                             GINT_TO_POINTER(fault));
        if (!fsck->has_repaired)
            (void)add_finding(fsck, (int)fault, file, 0);
    }
}

static enum fault
surveyed_fault(const struct fsck *fsck, struct sw_gfid file)
{
    return (enum fault)GPOINTER_TO_INT(g_hash_table_lookup(fsck->surveyed, &file));
}

GQueue
fsck_list_orphans(const struct fsck *fsck)
{
    GQueue gfids = G_QUEUE_INIT;

    SW_FOREACH_VALUE (const struct entry, entry, fsck->brick->index.entries) {
        if (entry->is_stripe && surveyed_fault(fsck, entry->base) == FAULT_ORPHAN)
            g_queue_push_tail(&gfids, g_memdup2(&entry->gfid, sizeof(entry->gfid)));
    }
    return gfids;
}

int
fsck_recheck(struct fsck *fsck)
{
    uint64_t files = fsck->files;
    int rc = read_journal(fsck);
    if (rc < 0)
        return rc;

    for (guint i = fsck->findings->len; i-- > 0;) {
        struct finding *finding = &g_array_index(fsck->findings, struct finding, i);

        /* What others have removed or replaced on the PFS is no fault: the volume follows it. */
        if (finding->fault == FAULT_LOST || finding->fault == FAULT_COPY ||
            finding->fault == FAULT_NAME)
            (void)ask(fsck, SW_OP_REVALIDATE, finding->gfid, 0);

        int fault = finding->fault >= FAULT_REDIS ? examine_redis(fsck)
                    : finding->fault == FAULT_STRIPE || finding->fault == FAULT_ORPHAN
                        ? (int)surveyed_fault(fsck, finding->gfid)
                    : finding->fault == FAULT_LEAK
                        ? examine_copy(fsck, finding->gfid, finding->copy_id)
                        : examine_file(fsck, finding->gfid);
        if (fault < 0)
            return fault;
        if (fault != FAULT_NONE)
            finding->fault = (enum fault)fault;
        else if (fsck->has_repaired)
            finding->repaired = true;
        else
            g_array_remove_index_fast(fsck->findings, i);
    }
    fsck->files = files;
    return 0;
}

int
fsck_repair(struct fsck *fsck, GQueue *gfids, GQueue *incomplete)
{
    int rc = 0;

    for (guint i = 0; rc == 0 && i < fsck->findings->len; i++) {
        const struct finding *finding = &g_array_index(fsck->findings, struct finding, i);

        if (finding->fault == FAULT_LOST || finding->fault == FAULT_COPY)
            g_queue_push_tail(gfids, g_memdup2(&finding->gfid, sizeof(finding->gfid)));
        else if (finding->fault == FAULT_STRIPE)
            g_queue_push_tail(incomplete, g_memdup2(&finding->gfid, sizeof(finding->gfid)));
        else if (finding->fault == FAULT_NAME || finding->fault == FAULT_LEAK)
            rc = ask(fsck, finding->fault == FAULT_NAME ? SW_OP_SHOW : SW_OP_COLLECT, finding->gfid,
                     finding->copy_id);
        else if (finding->fault == FAULT_REDIS)
            redis_index_invalidate(fsck->brick);
    }
    fsck->has_repaired = true;
    return rc;
}

static int
worst_first(gconstpointer a, gconstpointer b)
{
    return sw_order(((const struct finding *)a)->fault, ((const struct finding *)b)->fault);
}

json_t *
fsck_report(const struct fsck *fsck)
{
    struct brick *brick = fsck->brick;
    json_t *listed = json_array();
    uint64_t repaired = 0;
    uint64_t lost = 0;

    g_array_sort(fsck->findings, worst_first);
    for (guint i = 0; i < fsck->findings->len; i++) {
        const struct finding *finding = &g_array_index(fsck->findings, struct finding, i);
        bool is_lost = finding->fault == FAULT_LOST && !finding->repaired;
        g_autofree char *path = is_lost || i < MAX_LISTED
                                    ? sw_brick_printable_path(brick->self.brick, finding->gfid)
                                    : NULL;

        if (is_lost)
            g_warning("%s: %s: %s", brick->self.brick, path, faults[FAULT_LOST].text);
        if (i < MAX_LISTED)
            json_array_append_new(listed, json_pack("{ss ss ss sb}", "path", path, "kind",
                                                    faults[finding->fault].kind, "problem",
                                                    faults[finding->fault].text, "repaired",
                                                    finding->repaired));
        lost += is_lost;
        repaired += finding->repaired;
    }
    LOCK_SCOPE(&brick->lock);
    brick->lost_files = lost;
    return json_pack("{so sI sI sI sI}", "findings", listed, "checked_files",
                     (json_int_t)fsck->files, "faults", (json_int_t)fsck->findings->len, "repaired",
                     (json_int_t)repaired, "lost_files", (json_int_t)lost);
}
