#include "daemons/spillwayd/tree/replay.h"

#include "daemons/spillwayd/brick.h"
#include "daemons/spillwayd/jobs/pointers.h"
#include "daemons/spillwayd/tree/tree.h"
#include "lib/pfs/copy.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#define BATCH_ENTRIES 512
#define RETRY_NS SW_SECOND_NS

/* A copy that its file no longer uses. Names are recognised by it until journal_end is reached. */
struct garbage {
    struct sw_gfid gfid;
    uint64_t copy_id;
    uint64_t journal_end;
};

struct replayer {
    struct brick *brick;
    int control_fd;
    int home_fd; /* the brick's */
    int journal_fd;
    struct tree tree;
    struct sw_reply reply;

    bool started;
    bool stalled; /* the last pass could do nothing */
    uint64_t next;
    GArray *failed; /* sequence numbers, to try again without holding up the rest */
    GHashTable *failed_gfids;
    int failure; /* why, unless all of them only have to wait */
    uint64_t retry_ns;
    GArray *garbage;
};

/* The brick's log is ordered, so this makes all earlier changes to it durable. */
static int
sync_brick(const struct replayer *replayer)
{
    SW_AUTO_FD fd = sw_check(
        openat(replayer->home_fd, "barrier", O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
    int rc = fd < 0 ? fd : sw_check(fchmod(fd, S_IRUSR | S_IWUSR));

    return rc < 0 ? rc : sw_check(fsync(fd));
}

static int
consider_copy(struct sw_gfid gfid, uint64_t copy_id, void *context)
{
    struct replayer *replayer = context;
    int rc = sw_control_call(
        replayer->control_fd,
        (struct sw_request){.op = SW_OP_USES, .gfid = gfid, .copy_id = copy_id}, &replayer->reply);

    if (rc == 0 && !replayer->reply.use.used) {
        struct garbage garbage = {gfid, copy_id, replayer->reply.use.journal_end};
        g_array_append_val(replayer->garbage, garbage);
    }
    return rc;
}

static int
collect_garbage(struct replayer *replayer)
{
    GArray *list = replayer->garbage;
    int rc = list->len > 0 ? sync_brick(replayer) : 0;

    for (guint i = list->len; rc == 0 && i-- > 0;) {
        struct garbage item = g_array_index(list, struct garbage, i);

        if (item.journal_end > replayer->next ||
            g_hash_table_contains(replayer->failed_gfids, &item.gfid))
            continue;
        rc = sw_copy_remove(&replayer->brick->pfs, replayer->tree.home_fd, item.gfid, item.copy_id);
        if (rc == 0)
            g_array_remove_index_fast(list, i);
    }
    return rc;
}

static int
adopt_one(struct sw_gfid gfid, void *context)
{
    struct replayer *replayer = context;
    struct stat status;
    int kind = sw_brick_kind(replayer->brick->self.brick, gfid, &status);
    struct sw_entry entry = {.kind = kind == SW_KIND_DIRECTORY ? SW_ENTRY_DIRECTORY : SW_ENTRY_FILE,
                             .gfid = gfid};

    if (kind != SW_KIND_DIRECTORY && kind != SW_KIND_SYMLINK)
        return MIN(kind, 0);
    return tree_apply(&replayer->tree, &entry);
}

/* Directories and links from before `spillway enable` have no entries. Files get demoted. */
static int
adopt(struct replayer *replayer)
{
    char found[32];
    g_autofree char *epoch = g_strdup_printf("1 %u", replayer->brick->self.epoch);
    int rc = 0;

    if (sw_read_link(replayer->home_fd, "adopted", found, sizeof(found)) == 0 &&
        strcmp(found, epoch) == 0)
        return 0;
    for (unsigned part = 0; rc == 0 && part <= UINT8_MAX; part++)
        rc = sw_brick_each_handle(replayer->brick->self.brick, part, adopt_one, replayer);
    rc = rc < 0 ? rc : tree_sync(&replayer->tree);
    return rc < 0 ? rc : sw_replace_link(replayer->home_fd, "adopted", epoch);
}

/* The sweep finds what a crash left behind: unfinished copies, and garbage not yet collected. */
static int
start(struct replayer *replayer)
{
    int rc =
        sw_pfs_each_copy(&replayer->brick->pfs, replayer->tree.home_fd, consider_copy, replayer);

    rc = rc < 0 ? rc : adopt(replayer);
    replayer->started = rc == 0;
    return rc;
}

static void
replay_one(struct replayer *replayer, uint64_t sequence, GArray *done)
{
    struct sw_entry entry = {0};
    int rc = sw_journal_get(replayer->journal_fd, sequence, &entry);
    if (rc == -ENOENT)
        return;

    if (rc == 0)
        rc = entry.kind == SW_ENTRY_GARBAGE ? consider_copy(entry.gfid, entry.copy_id, replayer)
                                            : tree_apply(&replayer->tree, &entry);
    g_array_append_val(rc == 0 ? done : replayer->failed, sequence);
    if (rc < 0) {
        replayer->failure = rc == TREE_MUST_WAIT ? replayer->failure : rc;
        gfid_set_add(replayer->failed_gfids, entry.gfid);
    }
}

static int
replay_batch(struct replayer *replayer, uint64_t end, bool retry)
{
    g_autoptr(GArray) done = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    /* The PFS must not get ahead of what the brick would remember after a power failure. */
    int rc = sync_brick(replayer);
    if (rc < 0)
        return rc;

    if (retry) {
        g_autoptr(GArray) again = replayer->failed;
        replayer->failed = g_array_new(FALSE, FALSE, sizeof(uint64_t));
        g_hash_table_remove_all(replayer->failed_gfids);
        replayer->failure = 0;
        for (guint i = 0; i < again->len; i++)
            replay_one(replayer, g_array_index(again, uint64_t, i), done);
    }
    for (end = sw_min(end, replayer->next + BATCH_ENTRIES); replayer->next < end; replayer->next++)
        replay_one(replayer, replayer->next, done);

    rc = tree_sync(&replayer->tree);
    if (rc < 0) {
        replayer->failure = rc;
        g_array_append_vals(replayer->failed, done->data, done->len);
        return rc;
    }
    for (guint i = 0; i < done->len; i++)
        (void)sw_journal_remove(replayer->journal_fd, g_array_index(done, uint64_t, i));
    return 0;
}

static int
replay(struct replayer *replayer, uint64_t end, bool retry)
{
    struct brick *brick = replayer->brick;
    int rc = tree_open(&replayer->tree, brick->self.brick, &brick->pfs, replayer->control_fd);
    int start_rc = rc == 0 && !replayer->started && retry ? start(replayer) : 0;

    replayer->tree.must_wait = pointer_must_wait;
    replayer->tree.context = brick;
    rc = rc < 0 ? rc : replay_batch(replayer, end, retry);
    rc = rc < 0 ? rc : collect_garbage(replayer);
    tree_close(&replayer->tree);
    if (start_rc < 0)
        replayer->failure = start_rc;
    return rc;
}

static int
open_brick(struct replayer *replayer)
{
    struct brick *brick = replayer->brick;
    uint64_t end;

    replayer->control_fd = sw_control_connect(brick->self.brick);
    replayer->home_fd = sw_brick_open_home(brick->self.brick);
    replayer->journal_fd =
        sw_check(openat(replayer->home_fd, "journal", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (replayer->control_fd < 0 || replayer->journal_fd < 0)
        return MIN(replayer->control_fd, replayer->journal_fd);

    /* Entries that the listing misses are new, and so numbered from here on. */
    g_mutex_lock(&brick->lock);
    while (brick->alive && brick->stats.capacity_bytes == 0)
        brick_wait(brick);
    uint64_t settled = brick->stats.journal_end;
    g_mutex_unlock(&brick->lock);

    int rc = sw_journal_bounds(replayer->journal_fd, &replayer->next, &end);
    replayer->next = end ? sw_min(replayer->next, settled) : settled;
    return rc;
}

/* Enters and leaves with the brick's lock. */
static void
run_pass(struct replayer *replayer, bool retry)
{
    struct brick *brick = replayer->brick;
    uint64_t pass = ++brick->replays.begun;
    uint64_t end = brick->stats.journal_end;

    brick->replay_wanted = false;
    g_mutex_unlock(&brick->lock);
    int rc = replay(replayer, end, retry);
    replayer->stalled = rc < 0;
    if (rc == 0 && (replayer->failed->len > 0 || !replayer->started))
        rc = replayer->failure;
    if (retry)
        replayer->retry_ns = sw_now_ns() + RETRY_NS;
    g_mutex_lock(&brick->lock);

    if (rc < 0 && rc != brick->replay_error)
        g_warning("%s: the PFS tree cannot follow: %s", brick->self.brick, sw_pfs_strerror(rc));
    brick->replay_error = rc;
    brick->replayed = replayer->next;
    brick->retried = retry ? pass : brick->retried;
    brick->replays.finished = pass;
    g_cond_broadcast(&brick->changed);
}

gpointer
replay_main(gpointer argument)
{
    struct brick *brick = argument;
    g_autofree struct replayer *replayer = g_new0(struct replayer, 1);

    replayer->brick = brick;
    replayer->failed = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    replayer->failed_gfids = gfid_set_new();
    replayer->garbage = g_array_new(FALSE, FALSE, sizeof(struct garbage));
    int rc = open_brick(replayer);

    g_mutex_lock(&brick->lock);
    brick->replay_error = rc;
    while (rc == 0 && brick->alive) {
        replayer->started = replayer->started && !brick->sweep_wanted;
        brick->sweep_wanted = false;

        bool unfinished =
            brick->replay_error < 0 || !replayer->started || replayer->failed->len > 0;
        bool retry = brick->replay_wanted || (unfinished && sw_now_ns() >= replayer->retry_ns);

        if (retry || (!replayer->stalled && brick->stats.journal_end > replayer->next))
            run_pass(replayer, retry);
        else
            brick_wait(brick);
    }
    g_mutex_unlock(&brick->lock);

    (void)shutdown(brick->control_fd, SHUT_RDWR); /* a brick without a replayer is attached anew */
    sw_close(&replayer->control_fd);
    sw_close(&replayer->home_fd);
    sw_close(&replayer->journal_fd);
    g_array_unref(replayer->failed);
    g_array_unref(replayer->garbage);
    g_hash_table_unref(replayer->failed_gfids);
    brick_put(brick);
    return NULL;
}
