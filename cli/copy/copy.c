#include "cli/copy/copy.h"

#include "cli/copy/attributes.h"
#include "cli/copy/files.h"
#include "cli/copy/merge.h"
#include "cli/copy/partial.h"
#include "lib/common/hash.h"
#include "lib/program/foreach.h"

#include <fcntl.h>
#include <fts.h>
#include <sys/file.h>
#include <sys/xattr.h>

#define MAX_ITEMS 4000000
#define PROGRESS_NS (SW_SECOND_NS / 2)
#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

struct run {
    const struct copy_plan *plan;
    struct copier *copier;
    GPtrArray *items; /* each directory before its entries */
    GStringChunk *paths;
    GHashTable *linked; /* of the items that are the first of several names */
    char *work;
    int lock_fd;
    uint64_t began_ns;
    uint64_t shown_ns;
};

static bool
check(int rc, const char *action, const char *path, GError **error)
{
    g_autofree char *shown = rc < 0 ? sw_printable(path) : NULL;

    return rc >= 0 || sw_fail(error, "cannot %s %s: %s", action, shown, g_strerror(-rc));
}

static guint
hash_inode(gconstpointer item)
{
    return (guint)((const struct item *)item)->status.st_ino;
}

static bool
is_same_inode(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_dev == b->st_dev;
}

static gboolean
have_same_inode(gconstpointer a, gconstpointer b)
{
    return is_same_inode(&((const struct item *)a)->status, &((const struct item *)b)->status);
}

static const char *
join(struct run *run, const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);

    return g_string_chunk_insert(run->paths, path);
}

static struct item *
add_item(struct run *run, const struct item *parent, const char *name)
{
    struct item *item = g_new0(struct item, 1);

    item->parent = parent;
    item->below = "";
    if (parent) {
        item->destination = join(run, parent->destination, name);
        item->path = run->plan->is_output ? join(run, parent->path, name) : item->destination;
    }
    g_ptr_array_add(run->items, item);
    return item;
}

static int
note_inheritance(struct item *directory)
{
    struct stat status;
    int rc = sw_check(stat(directory->path, &status));

    directory->group = rc == 0 && (status.st_mode & S_ISGID) ? status.st_gid : getegid();
    directory->has_default_acl = getxattr(directory->path, "system.posix_acl_default", NULL, 0) > 0;
    return rc;
}

/* An output does not open a directory that someone has protected, unless its source is so too. */
static int
make_writable(const struct run *run, struct item *directory, const struct stat *present)
{
    if ((present->st_mode & S_IRWXU) == S_IRWXU || present->st_uid != geteuid() ||
        (run->plan->is_output && (directory->status.st_mode & S_IWUSR)))
        return 0;
    directory->closed_mode = present->st_mode;
    return sw_check(chmod(directory->destination, (present->st_mode & ALLPERMS) | S_IRWXU));
}

/* A new directory is private until all is in it. */
static int
make_directory(const struct run *run, struct item *item)
{
    struct stat present;
    int rc = 0;

    item->is_new =
        item->parent->is_new || lstat(item->destination, &present) < 0 || !S_ISDIR(present.st_mode);
    if (!item->is_new) {
        item->keeps_attributes |= geteuid() != 0 && present.st_uid != geteuid();
        rc = make_writable(run, item, &present);
    }
    if (rc == 0 && (item->is_new || run->plan->is_output) &&
        (rc = sw_check(mkdir(item->path, S_IRWXU))) == -EEXIST) {
        rc = sw_check(lstat(item->path, &present));
        if (rc == 0 && !S_ISDIR(present.st_mode))
            rc = sw_check(unlink(item->path)) ?: sw_check(mkdir(item->path, S_IRWXU));
    }
    item->keeps_attributes = item->keeps_attributes && !item->is_new;
    return rc < 0 ? rc : note_inheritance(item);
}

/* Where a link or special file is made: an input's replaces the old one in a single step. */
static char *
begin_replacement(const struct run *run, const struct item *item)
{
    char *path = run->plan->is_output ? g_strdup(item->path) : partial_name(item->path);

    (void)remove(path);
    return path;
}

static int
end_replacement(const struct item *item, const char *path, int rc)
{
    if (rc == 0 && strcmp(path, item->path) != 0) {
        (void)rmdir(item->path);
        rc = sw_check(rename(path, item->path));
    }
    if (rc < 0)
        (void)unlink(path);
    return rc;
}

static int
make_special(const struct run *run, const struct item *item)
{
    const struct stat *status = &item->status;
    g_autofree char *target = g_file_read_link(item->source, NULL);
    g_autofree char *present = g_file_read_link(item->destination, NULL);
    SW_AUTO_ATTRIBUTES wanted;
    struct stat old;
    int rc = attributes_wanted(item, &wanted);

    if (rc == 0 && S_ISLNK(status->st_mode) && !target)
        rc = -EIO;
    g_autofree char *path = begin_replacement(run, item);
    if (rc < 0 || (attributes_are_present(&wanted, item->destination) &&
                   lstat(item->destination, &old) == 0 && old.st_rdev == status->st_rdev &&
                   (!S_ISLNK(status->st_mode) || g_strcmp0(target, present) == 0)))
        return rc;

    rc = sw_check(
        S_ISLNK(status->st_mode)
            ? symlink(target, path)
            : mknod(path, (status->st_mode & S_IFMT) | S_IRUSR | S_IWUSR, status->st_rdev));
    if (!S_ISLNK(status->st_mode) && (rc == -EPERM || rc == -EOPNOTSUPP)) {
        g_autofree char *shown = sw_printable(item->source);

        g_printerr("%s: warning: leaving out the special file %s: %s\n", g_get_prgname(), shown,
                   g_strerror(-rc));
        return 0;
    }
    return end_replacement(item, path, rc < 0 ? rc : attributes_apply_by_name(&wanted, path));
}

static int
make_hard_link(const struct run *run, const struct item *item)
{
    const struct item *first = item->first_name;
    const char *existing = first->was_current ? first->destination : first->path;
    g_autofree char *path = begin_replacement(run, item);
    struct stat wanted;
    struct stat present;

    if (lstat(existing, &wanted) == 0 && lstat(item->destination, &present) == 0 &&
        is_same_inode(&wanted, &present))
        return 0;
    return end_replacement(item, path, sw_check(link(existing, path)));
}

static int
copy_item(struct run *run, struct item *item)
{
    if (S_ISDIR(item->status.st_mode))
        return make_directory(run, item);
    if (!S_ISREG(item->status.st_mode))
        return make_special(run, item);
    if (item->status.st_nlink > 1 && (item->first_name = g_hash_table_lookup(run->linked, item)))
        return 0;
    if (item->status.st_nlink > 1)
        g_hash_table_add(run->linked, item);
    copier_add(run->copier, item);
    return 0;
}

/* Returns whether files remain. */
static bool
show_progress(struct run *run, uint64_t timeout_ns, struct copy_totals *totals)
{
    bool more = copier_wait(run->copier, timeout_ns, totals);
    bool is_last = !more && timeout_ns > 0;
    uint64_t now_ns = sw_now_ns();
    double rate = (double)totals->copied_bytes / sw_seconds(sw_max(now_ns - run->began_ns, 1));

    if (run->plan->shows_progress && (is_last || now_ns - run->shown_ns >= PROGRESS_NS)) {
        run->shown_ns = now_ns;
        g_printerr("%" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT " files, %s of %s, %s/s%s",
                   totals->files, totals->listed_files,
                   sw_size_text(totals->present_bytes + totals->copied_bytes).text,
                   sw_size_text(totals->bytes).text, sw_size_text((uint64_t)rate).text,
                   isatty(STDERR_FILENO) && !is_last ? "\033[K\r" : "\n");
    }
    return more;
}

/* The order decides which name of a file is its first, and that must be the same next time. */
static int
by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool
is_work_directory(const FTSENT *entry)
{
    return entry->fts_level > 0 && g_str_has_prefix(entry->fts_name, COPY_WORK_PREFIX);
}

static struct item *
add_entry(struct run *run, struct item *top, const FTSENT *entry)
{
    const struct copy_plan *plan = run->plan;
    const char *root = plan->goes_into ? "" : plan->sources[0];
    g_autofree char *name = g_path_get_basename(
        entry->fts_level > 0 || plan->goes_into ? entry->fts_path : plan->destination);
    bool is_top = entry->fts_level == 0 && top->source;
    struct item *item =
        is_top ? top
               : add_item(run, entry->fts_level > 0 ? entry->fts_parent->fts_pointer : top, name);

    item->source = g_string_chunk_insert(run->paths, entry->fts_path);
    item->below = item->source + strlen(root) + (item->source[strlen(root)] == '/');
    item->status = *entry->fts_statp;
    return item;
}

static bool
walk(struct run *run, struct item *top, GError **error)
{
    /* What a pattern has matched is copied as it is, but a link that was named is followed. */
    int options = FTS_PHYSICAL | FTS_NOCHDIR | (run->plan->goes_into ? 0 : FTS_COMFOLLOW);
    FTS *tree = fts_open(run->plan->sources, options, by_name);
    bool walked = tree || sw_fail(error, "%s", g_strerror(errno));
    struct copy_totals totals;

    for (FTSENT *entry; walked && (entry = fts_read(tree));) {
        if (entry->fts_info == FTS_DP || is_work_directory(entry)) {
            (void)fts_set(tree, entry, FTS_SKIP);
        } else if (entry->fts_errno || entry->fts_info == FTS_DC) {
            walked = check(-(entry->fts_errno ?: ELOOP), "read", entry->fts_path, error);
        } else if (run->items->len > MAX_ITEMS) {
            walked = sw_fail(error, "a tree can have at most %d entries", MAX_ITEMS);
        } else {
            struct item *item = entry->fts_pointer = add_entry(run, top, entry);

            walked = item == top || check(copy_item(run, item), "make", item->destination, error);
            (void)show_progress(run, 0, &totals);
        }
    }
    if (tree)
        fts_close(tree);
    return walked;
}

/* A file from a server is like one that the user has just written. */
static void
add_download(struct run *run, const struct item *top, mode_t mask)
{
    g_autofree char *name = g_path_get_basename(run->plan->destination);
    struct item *item = add_item(run, top, name);

    item->status.st_mode = S_IFREG | (DEFFILEMODE & ~mask);
    copier_add(run->copier, item);
}

static bool
open_work_directory(struct run *run, struct item *top, GError **error)
{
    g_autofree char *work = g_build_filename(top->destination, run->plan->work_name, NULL);
    g_autofree char *lock = g_build_filename(work, "lock", NULL);
    struct stat status;

    if (!check(sw_ensure_directory(AT_FDCWD, work, S_IRWXU), "write in", top->destination, error))
        return false;
    if (lstat(work, &status) < 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return check(-EEXIST, "make", work, error);
    run->lock_fd = sw_check(open(lock, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
    if (run->lock_fd >= 0 && flock(run->lock_fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return sw_fail(error, "the same copy is running already");

    top->path = join(run, work, "tree");
    run->work = g_steal_pointer(&work);
    return check(run->lock_fd < 0 ? run->lock_fd
                                  : sw_ensure_directory(AT_FDCWD, top->path, S_IRWXU),
                 "write in", run->work, error);
}

static int
finish_directory(const struct item *item)
{
    SW_AUTO_FD fd = sw_check(open(item->destination, DIRECTORY_FLAGS));
    SW_AUTO_ATTRIBUTES wanted = {0};
    int rc = fd < 0 || !item->source ? fd : attributes_wanted(item, &wanted);

    /* The destination may be one that the user can write in, but not list. */
    if (fd == -EACCES && item->keeps_attributes)
        return 0;
    if (rc >= 0 && item->source && item->keeps_attributes)
        (void)attributes_apply_times(&wanted.status, fd);
    else if (rc >= 0 && item->source)
        rc = attributes_apply(&wanted, fd);
    return rc < 0 ? rc : sw_check(fsync(fd));
}

/*
 * The directory that holds all the copies. One that is there already keeps its rights, since it may
 * be the user's home. So a new one gets them at once, where a later attempt would not give them.
 */
static bool
open_top(struct run *run, struct item *top, GError **error)
{
    const struct copy_plan *plan = run->plan;
    bool is_tree = plan->sources && !plan->goes_into && stat(plan->sources[0], &top->status) == 0 &&
                   S_ISDIR(top->status.st_mode);
    g_autofree char *parent = g_path_get_dirname(plan->destination);
    struct stat present;
    int rc = 0;

    top->path = top->destination =
        join(run, is_tree || plan->goes_into ? plan->destination : parent, NULL);
    top->source = is_tree ? plan->sources[0] : NULL;
    if (is_tree && (top->is_new = mkdir(top->destination, S_IRWXU) == 0))
        rc = finish_directory(top);
    else if (is_tree && errno != EEXIST)
        rc = sw_check(-1);
    top->keeps_attributes = true;
    rc = rc < 0 ? rc : sw_check(stat(top->destination, &present));
    if (rc == 0 && is_tree)
        rc = S_ISDIR(present.st_mode) ? make_writable(run, top, &present) : -ENOTDIR;
    top->is_new = false;
    return check(rc, "make", top->destination, error) &&
           (!plan->is_output || open_work_directory(run, top, error)) &&
           check(note_inheritance(top), "write in", top->destination, error);
}

static bool
copy_all(struct run *run, struct item *top, mode_t mask, struct copy_totals *totals, GError **error)
{
    run->copier = copier_create(run->plan);
    if (!run->plan->sources)
        add_download(run, top, mask);

    bool copied = !run->plan->sources || walk(run, top, error);
    while (show_progress(run, PROGRESS_NS, totals))
        continue;
    copied = copier_destroy(run->copier, copied ? error : NULL) && copied;
    SW_FOREACH_POINTER (const struct item, item, run->items) {
        if (copied && item->first_name)
            copied = check(make_hard_link(run, item), "make", item->destination, error);
    }
    return copied;
}

/* From the bottom up, since a directory's mode may shut the user out of what is in it. */
static bool
finish_directories(const struct run *run, bool copied, GError **error)
{
    for (guint i = run->items->len; i-- > 0;) {
        const struct item *item = run->items->pdata[i];

        if (i > 0 && !S_ISDIR(item->status.st_mode))
            continue;
        copied = copied && check(finish_directory(item), "finish", item->destination, error);
        if (item->closed_mode && (!copied || item->keeps_attributes))
            (void)chmod(item->destination, item->closed_mode & ALLPERMS);
    }
    return copied;
}

bool
copy_run(const struct copy_plan *plan, struct copy_totals *totals, GPtrArray *files, GError **error)
{
    g_autoptr(GPtrArray) items = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GStringChunk) paths = g_string_chunk_new(64 * SW_KIB);
    g_autoptr(GHashTable) linked = g_hash_table_new(hash_inode, have_same_inode);
    struct run run = {plan,
                      NULL,
                      items,
                      paths,
                      linked,
                      .lock_fd = -1,
                      .began_ns = sw_now_ns(),
                      .shown_ns = sw_now_ns()};
    struct item *top = add_item(&run, NULL, NULL);
    mode_t mask = umask(0);
    bool copied = open_top(&run, top, error) && copy_all(&run, top, mask, totals, error) &&
                  (!plan->is_output || merge_directory(top->path, top->destination, error));

    /* After a failure too: the source is still there, and the destination may be full. */
    sw_close(&run.lock_fd);
    if (run.work)
        copied = copy_remove_work(run.work, copied ? error : NULL) && copied;
    copied = finish_directories(&run, copied, error);
    (void)umask(mask);
    g_free(run.work);
    SW_FOREACH_POINTER (const struct item, item, items) {
        if (files && S_ISREG(item->status.st_mode) && item != top && !item->first_name)
            g_ptr_array_add(files, g_strdup(item->destination));
    }
    return copied;
}

char *
copy_work_name(uid_t user, const char *source, const char *destination)
{
    uint64_t hash = sw_hash(user, source, strlen(source) + 1);

    return g_strdup_printf(COPY_WORK_PREFIX "%016" G_GINT64_MODIFIER "x",
                           sw_hash(hash, destination, strlen(destination)));
}

static int
remove_entry(int directory_fd, const char *name, void *unused)
{
    int rc = sw_check(unlinkat(directory_fd, name, 0));

    if (rc == -EISDIR || rc == -EPERM) {
        rc = sw_check(fchmodat(directory_fd, name, S_IRWXU, AT_SYMLINK_NOFOLLOW));
        rc = rc < 0 ? rc : sw_each_name(directory_fd, name, remove_entry, NULL);
        rc = rc < 0 ? rc : sw_check(unlinkat(directory_fd, name, AT_REMOVEDIR));
    }
    return rc == -ENOENT || rc == -ENOTDIR ? 0 : rc;
}

/* It is renamed first, so that a copy which still runs cannot put a half-removed tree in place. */
bool
copy_remove_work(const char *path, GError **error)
{
    g_autofree char *removed = g_strconcat(path, ".removed", NULL);
    int rc = remove_entry(AT_FDCWD, removed, NULL);

    if (rc == 0)
        rc = remove_entry(AT_FDCWD, rename(path, removed) == 0 ? removed : path, NULL);
    return check(rc, "remove", path, error);
}
