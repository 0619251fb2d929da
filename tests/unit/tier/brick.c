#include "tests/unit/tier/brick.h"

#include <sys/statvfs.h>
#include <sys/xattr.h>

struct test_brick brick;

__typeof__(lgetxattr) __real_lgetxattr, __wrap_lgetxattr;
__typeof__(lsetxattr) __real_lsetxattr, __wrap_lsetxattr;
__typeof__(fsetxattr) __real_fsetxattr, __wrap_fsetxattr;
__typeof__(fsync) __real_fsync, __wrap_fsync;
__typeof__(statvfs) __wrap_statvfs64;

static const char *
unprivileged(const char *name)
{
    return strcmp(name, SW_RECORD_XATTR) == 0 ? "user.spillway.tier" : name;
}

static int
fail_with(int error)
{
    errno = error;
    return -1;
}

ssize_t
__wrap_lgetxattr(const char *path, const char *name, void *value, size_t size)
{
    return __real_lgetxattr(path, unprivileged(name), value, size);
}

int
__wrap_lsetxattr(const char *path, const char *name, const void *value, size_t size, int flags)
{
    return brick.setxattr_error ? fail_with(brick.setxattr_error)
                                : __real_lsetxattr(path, unprivileged(name), value, size, flags);
}

int
__wrap_fsetxattr(int fd, const char *name, const void *value, size_t size, int flags)
{
    if (brick.on_setxattr)
        brick.on_setxattr();
    return brick.setxattr_error ? fail_with(brick.setxattr_error)
                                : __real_fsetxattr(fd, unprivileged(name), value, size, flags);
}

/* Nothing here has to outlast a crash, and real syncs would take most of the tests' time. */
int
__wrap_fsync(int fd)
{
    brick.fsyncs++;
    if (brick.on_fsync)
        brick.on_fsync();
    return brick.fsync_error ? fail_with(brick.fsync_error) : 0;
}

int
__wrap_statvfs64(const char *path, struct statvfs *fs)
{
    *fs = (struct statvfs){.f_frsize = 1, .f_blocks = SSD_BYTES, .f_bavail = brick.free_bytes};
    return 0;
}

static struct sw_handle
handle_of(const unsigned char *gfid)
{
    return sw_brick_handle(brick.graph->brick.path, sw_gfid_from(gfid));
}

/* In place of storage/posix, which needs root. */
static int
child_writev(call_frame_t *frame, xlator_t *this, fd_t *fd, struct iovec *vector, int count,
             off_t offset, uint32_t flags, struct iobref *iobref, dict_t *xdata)
{
    struct iatt status = {0};
    SW_AUTO_FD file_fd = open(handle_of(fd->inode->gfid).path, O_WRONLY | O_CLOEXEC);
    int error = atomic_exchange(&brick.write_error, 0);
    int result = error ? -1 : (int)pwritev(file_fd, vector, count, offset);

    STACK_UNWIND_STRICT(writev, frame, result, error, &status, &status, NULL);
    return 0;
}

int
brick_setup(void **state)
{
    static struct xlator_fops child_fops = {.writev = child_writev};
    const char *options[] = {"epoch", G_STRINGIFY(ACTIVATION), NULL};

    brick = (struct test_brick){test_graph_create(&child_fops, options), .free_bytes = SSD_BYTES};
    brick.tier = brick.graph->translator.private;
    brick.inodes = g_ptr_array_new();

    xlator_t *child = &brick.graph->child;
    g_autofree char *pfs = g_build_filename(brick.graph->brick.path, "pfs", NULL);
    child->type = "storage/posix";
    child->options = dict_new();
    assert_int_equal(
        dict_set_str(child->options, "volume-id", "11111111-2222-4333-8444-555555555555"), 0);
    assert_int_equal(dict_set_dynstr_with_alloc(THIS->options, "pfs", pfs), 0);
    assert_int_equal(g_mkdir(pfs, 0700), 0);
    SW_AUTO_FD hidden_fd = sw_brick_open_state(brick.graph->brick.path);
    assert_true(hidden_fd >= 0);
    assert_int_equal(sw_translator.start(THIS, &brick.graph->brick), 0);
    sw_timer_stop(brick.tier->timer);
    assert_int_equal(sw_pfs_create(&brick.tier->pfs), 0);
    return 0;
}

int
brick_teardown(void **state)
{
    brick.on_fsync = brick.on_setxattr = NULL;
    sw_translator.stop(&brick.graph->translator);
    for (unsigned i = 0; i < brick.inodes->len; i++)
        inode_unref(brick.inodes->pdata[i]);
    g_ptr_array_unref(brick.inodes);
    dict_unref(brick.graph->child.options);
    test_graph_destroy(brick.graph, brick.tier);
    return 0;
}

inode_t *
brick_create(uint64_t size, const struct sw_record *record)
{
    inode_t *inode = test_inode(brick.graph, (uint8_t)(brick.inodes->len + 1));
    struct sw_handle handle = handle_of(inode->gfid);
    g_autofree char *directory = g_path_get_dirname(handle.path);
    g_autofree char *bytes = g_strnfill(size, 'x');

    g_ptr_array_add(brick.inodes, inode);
    assert_int_equal(g_mkdir_with_parents(directory, 0700), 0);
    assert_true(g_file_set_contents_full(handle.path, bytes, (gssize)size, G_FILE_SET_CONTENTS_NONE,
                                         0600, NULL));
    if (record)
        assert_int_equal(sw_record_write(handle.path, record), 0);
    return inode;
}

struct tier_file *
brick_load(inode_t *inode)
{
    struct tier_file *file = sw_file_of(brick.tier->table, inode, inode->gfid);

    assert_int_equal(file->error, 0);
    return file;
}

struct sw_record
brick_stored_record(const struct tier_file *file)
{
    struct sw_record record;

    assert_int_equal(sw_record_read(handle_of(file->base.gfid.bytes).path, &record), 0);
    return record;
}

bool
brick_has_data(const struct tier_file *file)
{
    SW_AUTO_FD fd = open(handle_of(file->base.gfid.bytes).path, O_RDONLY | O_CLOEXEC);

    assert_true(fd >= 0);
    return lseek(fd, 0, SEEK_DATA) >= 0;
}
