/* spillway stage-in. */
#include "cli/mount.h"
#include "cli/recovery/copier.h"
#include "lib/common/units.h"
#include "lib/recovery/source/uri.h"

#include <fcntl.h>
#include <fts.h>

#define MAX_FILES 1000000

struct settings {
    uint64_t streams;
};

const struct option_row stage_in_options[] = {
    ORIGIN_OPTIONS,
    {"N",
     "Transfers at a time (4)",
     {"streams", NULL, offsetof(struct settings, streams), "a number from 1 to 64",
      .parse = sw_parse_count, 1, 64}},
    {"", "Show progress even if standard error is no terminal", {"progress"}},
    {NULL},
};

static int
copy_link(const char *from, const char *to)
{
    g_autofree char *target = g_file_read_link(from, NULL);
    g_autofree char *present = g_file_read_link(to, NULL);

    return !target ? -EIO : g_strcmp0(target, present) == 0 ? 0 : sw_check(symlink(target, to));
}

static int
add_item(struct copier *copier, const FTSENT *item, const char *below, const char *to,
         GPtrArray *paths)
{
    switch (item->fts_info) {
    case FTS_D:
        return sw_ensure_directory(AT_FDCWD, to,
                                   (item->fts_statp->st_mode & ACCESSPERMS) | S_IRWXU);
    case FTS_DP:
        return 0;
    case FTS_SL:
    case FTS_SLNONE:
        return copy_link(item->fts_path, to);
    case FTS_F:
        if (paths->len == MAX_FILES)
            return -EMFILE;
        copier_add(copier, below, to, item->fts_statp->st_mode & ACCESSPERMS);
        g_ptr_array_add(paths, g_strdup(to));
        return 0;
    default:
        return item->fts_errno ? -item->fts_errno : -EOPNOTSUPP;
    }
}

static bool
add_tree(struct copier *copier, const char *root, const char *destination, GPtrArray *paths,
         GError **error)
{
    FTS *tree =
        fts_open((char *[]){(char *)root, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    bool added = tree || sw_fail(error, "%s", g_strerror(errno));
    const FTSENT *item;

    while (added && (item = fts_read(tree))) {
        const char *below = item->fts_path + strlen(root) + (item->fts_path[strlen(root)] == '/');
        g_autofree char *to = g_build_filename(destination, below, NULL);
        g_autofree char *shown = sw_printable(item->fts_path);
        int rc = add_item(copier, item, below, to, paths);

        if (rc == -EOPNOTSUPP)
            g_printerr("%s: leaving out %s, which is no file\n", g_get_prgname(), shown);
        else if (rc < 0)
            added = sw_fail(error, "cannot copy %s: %s", shown,
                            rc == -EMFILE ? "the limit is a million files" : g_strerror(-rc));
    }
    if (tree)
        fts_close(tree);
    return added;
}

/* A file goes into a directory that is named; a tree's contents go into it. */
static char *
choose_destination(const char *given, const char *uri, bool is_tree, GError **error)
{
    g_auto(sw_uri_t) parts = {0};
    bool is_directory = g_file_test(given, G_FILE_TEST_IS_DIR);
    g_autofree char *parent =
        is_directory || (g_str_has_suffix(given, "/") && !is_tree) ? g_strdup(given) : NULL;
    g_autofree char *path = g_canonicalize_filename(given, NULL);

    parent = parent ? parent : g_path_get_dirname(path);
    g_autofree char *directory = mount_resolve_input(parent, error);
    if (!directory || !sw_uri_split(uri, &parts))
        return NULL;
    if (!is_tree && g_str_has_suffix(parts.path, "/")) {
        sw_fail(error, "only a local directory can be copied as a tree: name a file");
        return NULL;
    }
    g_autofree char *name = g_path_get_basename(is_directory ? parts.path : path);
    g_autofree char *destination =
        g_build_filename(directory, is_directory && is_tree ? NULL : name, NULL);
    g_autofree char *source = *parts.host ? NULL : realpath(parts.path, NULL);
    if (source && sw_is_within(destination, source)) {
        sw_fail(error, "the destination is the source, or lies within it");
        return NULL;
    }
    return g_steal_pointer(&destination);
}

static void
show_progress(const struct copy_totals *totals, unsigned files, uint64_t began_ns, bool last)
{
    double rate = (double)totals->copied_bytes / sw_seconds(sw_max(sw_now_ns() - began_ns, 1));

    g_printerr("%" G_GUINT64_FORMAT " of %u files, %s of %s, %s/s%s", totals->files, files,
               sw_size_text(totals->present_bytes + totals->copied_bytes).text,
               sw_size_text(totals->bytes).text, sw_size_text((uint64_t)rate).text,
               isatty(STDERR_FILENO) && !last ? "\033[K\r" : "\n");
}

bool
command_stage_in(struct invocation *call, GError **error)
{
    struct settings settings = {4};
    g_auto(origin_t) origin = {0};
    struct stat status;

    call->misused = !read_options(call, &settings, error);
    if (call->misused || !origin_init(&origin, call, call->arguments[0], error))
        return false;
    g_autofree char *local = sw_uri_local_path(origin.uris->pdata[0]);
    mode_t mode = local && stat(local, &status) == 0 ? status.st_mode : DEFFILEMODE;
    g_autofree char *destination =
        choose_destination(call->arguments[1], origin.uris->pdata[0], S_ISDIR(mode), error);
    if (!destination)
        return false;

    struct copier *copier = copier_create(&origin, (unsigned)settings.streams);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    bool shows = option_flag(call, "progress") || isatty(STDERR_FILENO);
    uint64_t began_ns = sw_now_ns();
    struct copy_totals totals;
    bool listed = !S_ISDIR(mode) || add_tree(copier, local, destination, paths, error);

    if (!S_ISDIR(mode)) {
        copier_add(copier, "", destination, mode & ACCESSPERMS);
        g_ptr_array_add(paths, g_strdup(destination));
    }
    for (bool more = true; more;) {
        more = copier_wait(copier, &totals);
        if (shows)
            show_progress(&totals, paths->len, began_ns, !more);
    }
    if (!copier_destroy(copier, listed ? error : NULL) || !listed)
        return false;

    unsigned protected = input_await_protection(paths);
    print_result(call,
                 json_pack("{si si sI sI}", "files", (int)paths->len, "protected_files",
                           (int)protected, "bytes", (json_int_t)totals.bytes, "copied_bytes",
                           (json_int_t)totals.copied_bytes),
                 "Staged %u file%s, %s, of which %s had to be copied.", paths->len,
                 paths->len == 1 ? "" : "s", sw_size_text(totals.bytes).text,
                 sw_size_text(totals.copied_bytes).text);
    return true;
}
