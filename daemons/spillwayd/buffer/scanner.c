#include "daemons/spillwayd/buffer/scanner.h"

#include "daemons/spillwayd/buffer/inode_table.h"
#include "daemons/spillwayd/buffer/jobs/accounting.h"
#include "daemons/spillwayd/buffer/jobs/learned.h"
#include "lib/program/brick_paths.h"
#include "lib/program/foreach.h"

#define HANDLE_BUCKETS 256
#define RESCANS_PER_STEP 256
#define STUBS_PER_STEP 512
#define STEP_NS (50 * SW_MILLISECOND_NS)
#define SETTLED_NS SW_SECOND_NS /* a later change of an inode then gives it another ctime */
#define CATALOG_PAUSE_NS (600 * SW_SECOND_NS)

enum stage {
    READING_HANDLES,
    READING_INODES,
    FOLLOWING_CHANGES,
};

struct scanner {
    struct brick *brick;
    enum stage stage;
    unsigned bucket;
    int root_fd;
    uint64_t last_inode;
    GQueue rescans;
    struct sw_reply reply;
};

/* Each failure of a catalog makes a brick start over, so none is tried for a while. */
static _Atomic uint64_t catalogs_paused_until_ns;

struct scanner *
scanner_create(struct brick *brick)
{
    struct scanner *scanner = g_new0(struct scanner, 1);
    struct catalog *catalog =
        sw_now_ns() >= catalogs_paused_until_ns ? catalog_open(brick->self.brick) : NULL;

    scanner->brick = brick;
    scanner->root_fd = catalog_totals(catalog).stubs > 0 ? inode_table_open(brick->self.brick) : -1;
    scanner->stage = scanner->root_fd >= 0 ? READING_INODES : READING_HANDLES;

    LOCK_SCOPE(&brick->lock);
    if (scanner->stage == READING_HANDLES)
        catalog_remove_range(catalog, 0, INODE_TABLE_END);
    brick->catalog = catalog;
    learned_load(brick);
    return scanner;
}

void
scanner_destroy(struct scanner *scanner)
{
    struct brick *brick = scanner->brick;

    g_mutex_lock(&brick->lock);
    struct catalog *catalog = g_steal_pointer(&brick->catalog);
    brick->alive = false; /* its figures now lack the catalog's stubs */
    g_mutex_unlock(&brick->lock);
    g_clear_pointer(&catalog, catalog_close);
    sw_close(&scanner->root_fd);
    g_queue_clear_full(&scanner->rescans, g_free);
    g_free(scanner);
}

/* Leaves the translator's description in scanner->reply. */
static int
index_gfid(struct sw_gfid gfid, void *context)
{
    struct scanner *scanner = context;
    struct brick *brick = scanner->brick;
    const struct sw_file_info *info = &scanner->reply.file;
    int rc = sw_tier_call(brick->control_fd,
                          (struct sw_request){.op = SW_OP_DESCRIBE, .gfid = gfid}, &scanner->reply);

    if (rc == 0 && info->kind == SW_KIND_DIRECTORY) {
        LOCK_SCOPE(&brick->lock);
        job_table_reread(&brick->job_table, brick->self.brick, gfid);
    } else if (rc == 0) {
        accounting_update(brick, info, false);
    }
    return rc;
}

static bool
has_settled(struct inode_version inode)
{
    uint64_t now_ns = sw_unix_ns();

    return sw_max(now_ns, inode.changed_ns) - sw_min(now_ns, inode.changed_ns) > SETTLED_NS;
}

/* An inode that is neither a file of the volume nor a job's directory gets a row, to be passed
 * over. */
static int
index_inode(struct scanner *scanner, const struct inode_table_step *step,
            struct inode_version inode)
{
    struct brick *brick = scanner->brick;
    bool is_settled = has_settled(inode);
    struct sw_gfid gfid;
    int rc = inode_table_gfid(scanner->root_fd, step, inode.number, &gfid);
    bool has_gfid = rc == 0;

    rc = has_gfid ? index_gfid(gfid, scanner) : rc;
    if (rc < 0 && rc != -ENODATA)
        return rc == -ESTALE ? 0 : rc;

    LOCK_SCOPE(&brick->lock);
    if (is_settled &&
        (!has_gfid ||
         (scanner->reply.file.kind != SW_KIND_FILE &&
          !job_table_find(&brick->job_table, sw_job_id((struct sw_job_key){gfid, SW_ANY_OWNER})))))
        catalog_add(brick->catalog, inode, NULL);
    return 0;
}

/* A stub's ctime does not show that it has come into a job with retention, which must know it. */
static void
rescan_retained_jobs(struct scanner *scanner)
{
    struct brick *brick = scanner->brick;
    g_autoptr(GArray) directories = g_array_new(FALSE, FALSE, sizeof(struct sw_gfid));

    g_mutex_lock(&brick->lock);
    SW_FOREACH_VALUE (const struct job, job, brick->job_table.jobs) {
        if (sw_job_keep(job->record) > 0)
            g_array_append_val(directories, job->key.directory);
    }
    g_mutex_unlock(&brick->lock);
    SW_FOREACH_ELEMENT (const struct sw_gfid, directory, directories)
        scanner_add_files_below(scanner, *directory);
}

static int
read_inodes(struct scanner *scanner)
{
    struct brick *brick = scanner->brick;
    g_autoptr(inode_table_step_t) step = NULL;
    int rc = inode_table_read(scanner->root_fd, scanner->last_inode, &step);
    if (rc < 0)
        return rc;

    g_mutex_lock(&brick->lock);
    catalog_compare(brick->catalog, scanner->last_inode, step->last, step->inodes);
    g_mutex_unlock(&brick->lock);
    for (guint i = 0; rc == 0 && i < step->inodes->len; i++)
        rc = index_inode(scanner, step, g_array_index(step->inodes, struct inode_version, i));
    scanner->last_inode = step->last;
    if (step->last == INODE_TABLE_END) {
        scanner->stage = FOLLOWING_CHANGES;
        sw_close(&scanner->root_fd);
        rescan_retained_jobs(scanner);
    }
    return rc;
}

static int
read_handles(struct scanner *scanner)
{
    int rc = sw_brick_each_handle(scanner->brick->self.brick, scanner->bucket, index_gfid, scanner);

    scanner->stage = ++scanner->bucket == HANDLE_BUCKETS ? FOLLOWING_CHANGES : READING_HANDLES;
    return rc;
}

static bool
find_excess_stub(struct brick *brick, struct sw_gfid *gfid)
{
    LOCK_SCOPE(&brick->lock);
    if (!brick->catalog ||
        brick->index.queues[QUEUE_STUB].length <= brick->job_table.config.stubs_in_memory)
        return false;
    *gfid = index_first(&brick->index, QUEUE_STUB)->gfid;
    return true;
}

/*
 * The ctime is read before the file is described, so a row never vouches for a later state. Returns
 * 1 if the stub has to stay for the moment.
 */
static int
move_to_catalog(struct scanner *scanner, struct sw_gfid gfid)
{
    struct brick *brick = scanner->brick;
    struct stat status = {0};
    bool exists = lstat(sw_brick_handle(brick->self.brick, gfid).path, &status) == 0;
    struct inode_version inode = {status.st_ino, sw_timespec_ns(status.st_ctim)};
    int rc = has_settled(inode) ? index_gfid(gfid, scanner) : 1;
    if (rc != 0)
        return rc;

    LOCK_SCOPE(&brick->lock);
    struct entry *entry = index_find(&brick->index, gfid);
    if (!entry || entry->queue != QUEUE_STUB)
        return 0;
    if (!exists || entry->is_suspect)
        return 1;
    catalog_add(brick->catalog, inode, &(struct catalog_stub){gfid, entry->size, entry->copy_id});
    accounting_forget(brick, entry);
    return 0;
}

static int
rescan_some(struct scanner *scanner)
{
    struct brick *brick = scanner->brick;
    int rc = 0;

    g_mutex_lock(&brick->lock);
    GQueue suspects = brick->suspect_stubs;
    g_queue_init(&brick->suspect_stubs);
    g_mutex_unlock(&brick->lock);
    for (struct sw_gfid *gfid; (gfid = g_queue_pop_head(&suspects)); g_free(gfid)) {
        rc = rc < 0 ? rc : index_gfid(*gfid, scanner);

        LOCK_SCOPE(&brick->lock);
        struct entry *entry = index_find(&brick->index, *gfid);
        if (entry)
            index_suspect(&brick->index, entry);
    }
    for (int i = 0; rc == 0 && i < RESCANS_PER_STEP && scanner->rescans.length > 0; i++) {
        g_autofree struct sw_gfid *gfid = g_queue_pop_head(&scanner->rescans);
        rc = index_gfid(*gfid, scanner);
    }
    return rc;
}

int
scanner_run(struct scanner *scanner)
{
    uint64_t deadline_ns = sw_now_ns() + STEP_NS;
    bool was_starting = scanner_is_starting(scanner);
    struct sw_gfid gfid;
    int rc = 0;

    while (rc == 0 && scanner_is_starting(scanner) && sw_now_ns() < deadline_ns)
        rc = scanner->stage == READING_HANDLES ? read_handles(scanner) : read_inodes(scanner);
    rc = rc < 0 ? rc : rescan_some(scanner);
    for (int i = 0;
         rc == 0 && (was_starting || i < STUBS_PER_STEP) && find_excess_stub(scanner->brick, &gfid);
         i++)
        rc = move_to_catalog(scanner, gfid);
    if (catalog_commit(scanner->brick->catalog))
        return MIN(rc, 0);
    catalogs_paused_until_ns = sw_now_ns() + CATALOG_PAUSE_NS;
    return -EIO;
}

bool
scanner_is_starting(const struct scanner *scanner)
{
    return scanner->stage != FOLLOWING_CHANGES;
}

bool
scanner_is_done(const struct scanner *scanner)
{
    return !scanner_is_starting(scanner) && scanner->rescans.length == 0;
}

void
scanner_add_files_below(struct scanner *scanner, struct sw_gfid directory)
{
    (void)sw_brick_list_files_below(scanner->brick->self.brick, directory, &scanner->rescans);
}

int
scanner_load(struct scanner *scanner, struct sw_gfid gfid)
{
    struct brick *brick = scanner->brick;

    g_mutex_lock(&brick->lock);
    bool is_missing = catalog_totals(brick->catalog).stubs > 0 && !index_find(&brick->index, gfid);
    g_mutex_unlock(&brick->lock);
    return is_missing ? index_gfid(gfid, scanner) : 0;
}
