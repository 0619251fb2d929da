#include "daemons/recovery/lustre/lustre.h"

#define PREFIX "MDT"

/* Lustre swaps objects only between files of one MDT, so each MDT has its own directory. */
char *
store_for(const struct lustre_file *file)
{
    static GMutex lock;
    int index;

    if (llapi.file_fget_mdtidx(file->fd, &index) < 0)
        return NULL;
    g_autofree char *path =
        g_strdup_printf("%s/" PREFIX "%04x", lustre.control_directory, (unsigned)index);
    g_autofree char *number = g_strdup_printf("%d", index);
    LOCK_SCOPE(&lock);

    return g_file_test(path, G_FILE_TEST_IS_DIR) ||
                   lustre_run((const char *[]){"lfs", "mkdir", "--mdt-index", number, "--mdt-count",
                                               "1", "--mode", "0700", path, NULL})
               ? g_steal_pointer(&path)
               : NULL;
}

struct walk {
    store_visitor *visit;
    void *context;
};

static int
visit_file(int directory_fd, const char *name, void *context)
{
    const struct walk *walk = context;
    struct sw_gfid file;
    const char *suffix = sw_fid_parse(name, &file);

    if (suffix)
        walk->visit(directory_fd, name, file, suffix, walk->context);
    return 0;
}

static int
visit_directory(int control_fd, const char *name, void *walk)
{
    return g_str_has_prefix(name, PREFIX) ? sw_each_name(control_fd, name, visit_file, walk) : 0;
}

int
store_each(store_visitor *visit, void *context)
{
    return sw_each_name(lustre.control_fd, ".", visit_directory, &(struct walk){visit, context});
}
