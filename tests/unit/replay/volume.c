#include "tests/unit/replay/volume.h"

#include "daemons/spillwayd/buffer/replay/point_aggregation.h"
#include "lib/buffer/journal.h"
#include "lib/common/brick_socket.h"
#include "lib/common/server.h"

#include <fcntl.h>
#include <unistd.h>

#define LARGE_BYTES (2 * SW_BLOCK_BYTES)
#define PASS_NS (10 * SW_MILLISECOND_NS)
#define DENTRY_XATTR "trusted.gfid2path.0"

struct volume volume;

static struct object root = {.is_directory = true};
static struct job jobs[] = {{JOB}, {JOB + 1}};
static struct file_group file_groups[] = {{.job = &jobs[0]}, {.job = &jobs[1]}};
static _Atomic uint64_t clock_ns;
static uint64_t last_id;
static bool is_in_pass;
static char *last_state;

static char *
brick_path(unsigned brick, const struct object *object)
{
    g_autofree char *path = volume_path(object);

    return g_build_filename(volume.bricks[brick].brick.self.brick, path, NULL);
}

static struct sw_handle
handle_of(unsigned brick, const struct object *object)
{
    return sw_brick_handle(volume.bricks[brick].brick.self.brick, object->gfid);
}

static struct sw_dentry
dentry_of(const struct object *object)
{
    struct sw_dentry dentry;

    assert_int_equal(sw_dentry_set(&dentry, object->parent->gfid, object->name), 0);
    return dentry;
}

static struct file_group *
group_of(const struct object *object)
{
    return &file_groups[strcmp(object->parent->name, OTHER_JOB) == 0];
}

static bool
is_on(const struct object *object, unsigned brick)
{
    return object->is_directory || object->brick == brick;
}

/*
 * The C library's calls, redirected by the linker. Only root can have Gluster's trusted xattrs, so
 * they are answered from the objects. Nothing loses power here, so fsync is skipped.
 */
#define WRAPPED(type, name, ...)                                                                   \
    type __real_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

static const struct object *
object_with(ino_t inode)
{
    for (guint i = 0; i < volume.objects->len; i++) {
        const struct object *object = volume.objects->pdata[i];

        for (unsigned brick = 0; brick < BRICKS; brick++) {
            if (object->inodes[brick] == inode)
                return object;
        }
    }
    return NULL;
}

static ssize_t
get_xattr(ino_t inode, const char *name, void *value)
{
    const struct object *object = object_with(inode);

    if (object && strcmp(name, "trusted.gfid") == 0) {
        memcpy(value, object->gfid.bytes, sizeof(object->gfid.bytes));
        return sizeof(object->gfid.bytes);
    }
    if (object && strcmp(name, DENTRY_XATTR) == 0) {
        struct sw_dentry dentry = dentry_of(object);

        sw_dentry_format(&dentry, value);
        return (ssize_t)strlen(value);
    }
    if (object && strcmp(name, SW_RECORD_XATTR) == 0 && object->record.copy_id != 0)
        return (ssize_t)sw_record_encode(&object->record, value);
    errno = ENODATA;
    return -1;
}

WRAPPED(ssize_t, lgetxattr, const char *path, const char *name, void *value, size_t size)
{
    struct stat status;

    return lstat(path, &status) < 0 ? -1 : get_xattr(status.st_ino, name, value);
}

WRAPPED(ssize_t, fgetxattr, int fd, const char *name, void *value, size_t size)
{
    struct stat status;

    return fstat(fd, &status) < 0 ? -1 : get_xattr(status.st_ino, name, value);
}

WRAPPED(ssize_t, llistxattr, const char *path, char *names, size_t size)
{
    return access(path, F_OK) < 0 ? -1 : (ssize_t)g_strlcpy(names, DENTRY_XATTR, size) + 1;
}

WRAPPED(int, fsync, int fd)
{
    return 0;
}

WRAPPED(int, clock_gettime, clockid_t clock, struct timespec *time)
{
    uint64_t now_ns = ++clock_ns;

    *time = (struct timespec){(time_t)(now_ns / SW_SECOND_NS), (long)(now_ns % SW_SECOND_NS)};
    return 0;
}

static int
observe_pfs(int result)
{
    if (result < 0 || !is_in_pass)
        return result;
    g_autofree char *state = pfs_listing(false);

    if (strcmp(state, last_state) != 0) {
        g_string_append_printf(volume.pfs_states, " -> %s", state);
        g_free(last_state);
        last_state = g_steal_pointer(&state);
        if (volume.on_pfs_change)
            volume.on_pfs_change(last_state);
    }
    return result;
}

WRAPPED(int, linkat, int from_fd, const char *from, int to_fd, const char *to, int flags)
{
    return observe_pfs(__real_linkat(from_fd, from, to_fd, to, flags));
}

WRAPPED(int, unlinkat, int fd, const char *path, int flags)
{
    return observe_pfs(__real_unlinkat(fd, path, flags));
}

WRAPPED(int, renameat, int from_fd, const char *from, int to_fd, const char *to)
{
    return observe_pfs(__real_renameat(from_fd, from, to_fd, to));
}

WRAPPED(int, renameat2, int from_fd, const char *from, int to_fd, const char *to, unsigned flags)
{
    if (flags == 0 || !volume.lacks_exchange)
        return observe_pfs(__real_renameat2(from_fd, from, to_fd, to, flags));
    errno = EINVAL;
    return -1;
}

/* The tier translator. It runs only while the test's thread waits for its reply. */

static void
journal(unsigned brick, struct sw_journal_entry entry)
{
    struct test_brick *on = &volume.bricks[brick];

    if (volume.has_pass_before_entry) {
        volume.has_pass_before_entry = false;
        volume_run_pass(brick);
    }
    entry.job = entry.job ?: JOB;
    g_assert_cmpint(sw_journal_put(on->journal_fd, on->journal_end++, &entry), ==, 0);
}

static bool
is_used(struct sw_gfid gfid, uint64_t copy_id)
{
    for (guint i = 0; i < volume.objects->len; i++) {
        const struct object *object = volume.objects->pdata[i];

        if (sw_gfid_equal(object->gfid, gfid))
            return object->record.copy_id == copy_id;
    }
    return false;
}

static void
answer(unsigned brick, const struct sw_request *request, struct sw_reply *reply)
{
    const struct test_brick *on = &volume.bricks[brick];

    switch (request->op) {
    case SW_OP_JOURNAL:
    case SW_OP_USES:
        reply->use =
            (struct sw_use){is_used(request->gfid, request->copy_id), false, on->journal_end};
        break;
    case SW_OP_POINT:
        for (guint i = 0; i < on->lost_revisions->len; i++) {
            struct sw_span lost = g_array_index(on->lost_revisions, struct sw_span, i);

            if (lost.from <= request->time_ns && request->time_ns < lost.to)
                reply->point.error = -ESTALE;
        }
        break;
    case SW_OP_SHOW:
        journal(brick, (struct sw_journal_entry){SW_JOURNAL_SHOW, .gfid = request->gfid});
        break;
    case SW_OP_COLLECT:
        journal(brick, (struct sw_journal_entry){SW_JOURNAL_GARBAGE, .gfid = request->gfid,
                                                 .copy_id = request->copy_id});
        break;
    default:
        g_assert_cmpint(request->op, ==, SW_OP_DENTRY);
        reply->error = -ENOENT; /* no rename is ever half done */
    }
}

static void
serve(int fd, void *brick)
{
    g_autofree struct sw_reply *reply = g_new(struct sw_reply, 1);
    struct sw_request request;

    while (sw_ipc_receive_packet(fd, SW_IPC_BYTES(&request, sizeof(request)), SW_NO_DEADLINE) > 0) {
        memset(reply, 0, offsetof(struct sw_reply, hello) + sizeof(reply->hello));
        reply->version = SW_TIER_PROTOCOL_VERSION;
        answer(GPOINTER_TO_UINT(brick), &request, reply);
        (void)sw_ipc_send(fd, SW_IPC_BYTES(reply, sw_reply_size(request.op, reply)),
                          SW_NO_DEADLINE);
    }
}

/* The job and the movers. */

char *
volume_path(const struct object *object)
{
    g_assert(object && object != &root);
    g_autofree char *above = object->parent == &root ? NULL : volume_path(object->parent);

    return above ? g_strconcat(above, "/", object->name, NULL) : g_strdup(object->name);
}

struct object *
volume_find(const char *path)
{
    for (guint i = 0; i < volume.objects->len; i++) {
        g_autofree char *found = volume_path(volume.objects->pdata[i]);

        if (strcmp(found, path) == 0)
            return volume.objects->pdata[i];
    }
    return strcmp(path, ".") == 0 ? &root : NULL;
}

static void
set_path(struct object *object, const char *path)
{
    g_autofree char *directory = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);

    assert_non_null(object->parent = volume_find(directory));
    g_strlcpy(object->name, name, sizeof(object->name));
}

static struct object *
create(const char *path, unsigned brick, bool is_directory)
{
    struct object *object = g_new(struct object, 1);

    last_id++;
    *object = (struct object){
        {{1, 0, last_id >> 8, last_id}}, .is_directory = is_directory, .brick = brick};
    set_path(object, path);
    g_ptr_array_add(volume.objects, object);
    for (brick = 0; brick < BRICKS; brick++) {
        g_autofree char *stored = brick_path(brick, object);
        struct sw_dentry dentry = dentry_of(object);
        struct stat status;

        if (is_directory) {
            journal(brick, (struct sw_journal_entry){SW_JOURNAL_DIRECTORY, .time_ns = clock_ns + 1,
                                                     .gfid = object->gfid});
            assert_int_equal(mkdir(stored, S_IRWXU), 0);
            assert_int_equal(sw_brick_restore_handle(volume.bricks[brick].brick.self.brick,
                                                     object->gfid, &dentry),
                             0);
        } else if (is_on(object, brick)) {
            assert_int_equal(mknod(stored, S_IFREG | S_IRUSR | S_IWUSR, 0), 0);
            assert_int_equal(link(stored, handle_of(brick, object).path), 0);
        }
        object->inodes[brick] = lstat(stored, &status) == 0 ? status.st_ino : 0;
    }
    clock_ns++;
    return object;
}

struct object *
volume_mkdir(const char *path)
{
    return create(path, 0, true);
}

static void
update_index(const struct object *file, enum sw_kind kind)
{
    struct sw_file_info info = {file->gfid, kind, .record = file->record,
                                .revision.complete_ns = file->revision_ns};
    struct entry *entry = index_update(&volume.bricks[file->brick].brick.index, &info, clock_ns);

    if (entry)
        entry->file_group = group_of(file);
}

static void
destroy_revision(const struct object *file, uint64_t time_ns)
{
    if (file->revision_ns != 0 && file->record.state == SW_DIRTY)
        g_array_append_vals(volume.bricks[file->brick].lost_revisions,
                            &(struct sw_span){file->revision_ns, time_ns}, 1);
}

static uint64_t
bytes_of(const struct object *file)
{
    return file->size == LARGE ? LARGE_BYTES : strlen(file->text);
}

struct object *
volume_write(const char *path, unsigned brick, enum size size, const char *text)
{
    struct object *file = volume_find(path) ?: create(path, brick, false);
    SW_AUTO_FD fd = open(handle_of(file->brick, file).path, O_WRONLY | O_TRUNC | O_CLOEXEC);

    destroy_revision(file, ++clock_ns);
    g_strlcpy(file->text, text, sizeof(file->text));
    file->size = size;
    file->revision_ns = clock_ns;
    file->record.state = SW_DIRTY;
    assert_int_equal(sw_write_all(fd, text, strlen(text), 0), 0);
    assert_int_equal(ftruncate(fd, (off_t)bytes_of(file)), 0);
    update_index(file, SW_KIND_FILE);
    return file;
}

static void
journal_garbage(const struct object *file)
{
    if (file->record.copy_id != 0)
        journal(file->brick, (struct sw_journal_entry){SW_JOURNAL_GARBAGE, .gfid = file->gfid,
                                                       .copy_id = file->record.copy_id});
}

void
volume_demote(struct object *file)
{
    struct sw_copy copy;

    if (file->is_directory || file->record.state != SW_DIRTY)
        return;
    assert_int_equal(sw_copy_create(&copy, &volume.bricks[file->brick].brick.pfs,
                                    &(struct sw_new_file){NULL, file->gfid, geteuid(), getegid()},
                                    ++last_id, true),
                     0);
    assert_int_equal(sw_copy_write(&copy, file->text, strlen(file->text), 0), 0);
    assert_int_equal(sw_copy_resize(&copy, bytes_of(file)), 0);
    sw_copy_close(&copy);
    journal(file->brick,
            (struct sw_journal_entry){SW_JOURNAL_COPY, .time_ns = file->revision_ns,
                                      .job = group_of(file)->job->id, .gfid = file->gfid,
                                      .copy_id = last_id, .old_copy_id = file->record.copy_id});
    journal_garbage(file);
    file->record = (struct sw_record){SW_CLEAN, .copy_id = last_id};
    update_index(file, SW_KIND_FILE);
}

/* `entry` has the time, and says whether the object gains or loses its present name. */
static void
journal_name(const struct object *object, struct sw_journal_entry entry)
{
    entry.kind = SW_JOURNAL_NAME;
    entry.is_directory = object->is_directory;
    entry.job = group_of(object)->job->id;
    entry.gfid = object->gfid;
    entry.copy_id = object->record.copy_id;
    entry.dentry = dentry_of(object);
    for (unsigned brick = 0; brick < BRICKS; brick++) {
        if (is_on(object, brick))
            journal(brick, entry);
    }
}

static void
remove_object(struct object *object, uint64_t time_ns, bool is_replaced)
{
    if (object->is_directory || object->record.copy_id != 0)
        journal_name(object, (struct sw_journal_entry){
                                 .existed = true, .is_replaced = is_replaced, .time_ns = time_ns});
    journal_garbage(object);
    destroy_revision(object, time_ns);
    update_index(object, SW_KIND_GONE);
    for (unsigned brick = 0; brick < BRICKS; brick++) {
        g_autofree char *stored = brick_path(brick, object);

        if (is_on(object, brick))
            assert_true(remove(stored) == 0 && unlink(handle_of(brick, object).path) == 0);
    }
    g_ptr_array_remove(volume.objects, object);
}

void
volume_remove(const char *path)
{
    struct object *object = volume_find(path);

    for (guint i = 0; i < volume.objects->len; i++) {
        if (((struct object *)volume.objects->pdata[i])->parent == object) {
            g_autofree char *child = volume_path(volume.objects->pdata[i]);

            volume_remove(child);
            volume_remove(path);
            return;
        }
    }
    remove_object(object, ++clock_ns, false);
}

void
volume_set_attributes(const char *path)
{
    const struct object *file = volume_find(path);

    journal(file->brick, (struct sw_journal_entry){SW_JOURNAL_ATTRIBUTES, .gfid = file->gfid});
}

void
volume_rename(const char *from, const char *to)
{
    struct object *object = volume_find(from);
    struct object *replaced = volume_find(to);
    struct object before = *object;
    uint64_t time_ns = ++clock_ns;

    if (replaced)
        remove_object(replaced, time_ns, true);
    set_path(object, to);
    if (!object->is_directory)
        update_index(object, SW_KIND_FILE);
    journal_name(object, (struct sw_journal_entry){.time_ns = time_ns});
    journal_name(&before, (struct sw_journal_entry){.existed = true, .time_ns = time_ns});
    for (unsigned brick = 0; brick < BRICKS; brick++) {
        g_autofree char *old = brick_path(brick, &before);
        g_autofree char *new = brick_path(brick, object);
        struct sw_dentry dentry = dentry_of(object);

        if (is_on(object, brick))
            assert_int_equal(rename(old, new), 0);
        if (object->is_directory)
            assert_true(unlink(handle_of(brick, object).path) == 0 &&
                        sw_brick_restore_handle(volume.bricks[brick].brick.self.brick, object->gfid,
                                                &dentry) == 0);
    }
}

/* Listings. */

static int
compare_texts(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static char *
join_sorted(GPtrArray *items)
{
    g_ptr_array_sort(items, compare_texts);
    g_ptr_array_add(items, NULL);
    return g_strjoinv(" ", (char **)items->pdata);
}

char *
volume_listing(void)
{
    g_autoptr(GPtrArray) items = g_ptr_array_new_with_free_func(g_free);

    for (guint i = 0; i < volume.objects->len; i++) {
        const struct object *object = volume.objects->pdata[i];
        g_autofree char *path = volume_path(object);

        g_ptr_array_add(items,
                        g_strconcat(path, object->is_directory ? "/" : "=", object->text, NULL));
    }
    return join_sorted(items);
}

static void
list_pfs(const char *prefix, bool with_temporary, GPtrArray *items)
{
    g_autofree char *path = g_build_filename(volume.pfs.root, prefix, NULL);
    g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);

    for (const char *name; (name = g_dir_read_name(directory));) {
        g_autofree char *child = g_build_filename(path, name, NULL);
        char text[32] = "";

        if (with_temporary ? strcmp(name, SW_PFS_HIDDEN_DIRECTORY) == 0
                           : g_str_has_prefix(name, SW_PFS_HIDDEN_DIRECTORY))
            continue;
        SW_AUTO_FD fd = open(child, O_RDONLY | O_CLOEXEC);
        bool is_directory = read(fd, text, sizeof(text) - 1) < 0;
        char *item = g_strconcat(prefix, name, is_directory ? "/" : "=", text, NULL);
        g_ptr_array_add(items, item);
        if (is_directory)
            list_pfs(item, with_temporary, items);
    }
}

char *
pfs_listing(bool with_temporary)
{
    g_autoptr(GPtrArray) items = g_ptr_array_new_with_free_func(g_free);

    list_pfs("", with_temporary, items);
    return join_sorted(items);
}

void
pfs_write(const char *path, const char *text)
{
    g_autofree char *whole = g_build_filename(volume.pfs.root, path, NULL);
    SW_AUTO_FD fd = open(whole, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);

    assert_int_equal(sw_write_all(fd, text, strlen(text), 0), 0);
}

void
pfs_remove(const char *path)
{
    g_autofree char *whole = g_build_filename(volume.pfs.root, path, NULL);

    assert_int_equal(remove(whole), 0);
}

static int
assert_used(struct sw_gfid gfid, uint64_t copy_id, void *unused)
{
    assert_true(is_used(gfid, copy_id));
    return 0;
}

void
assert_replayed(void)
{
    g_autofree char *expected = volume_listing();
    SW_AUTO_FD pfs_fd = sw_pfs_open(&volume.pfs.pfs);

    assert_pfs(expected);
    for (unsigned brick = 0; brick < BRICKS; brick++) {
        const struct test_brick *on = &volume.bricks[brick];
        uint64_t first;
        uint64_t end;

        assert_int_equal(on->brick.replay_error, 0);
        assert_int_equal(sw_journal_bounds(on->journal_fd, &first, &end), 0);
        assert_int_equal(end, 0);
        assert_int_equal(sw_pfs_each_copy(&on->brick.pfs, pfs_fd, assert_used, NULL), 0);
    }
}

/* spillwayd. */

/* Does the aggregator's work, for three servers with a brick each. */
static GHashTable *
sum_reports(GArray *members)
{
    g_autoptr(GPtrArray) messages = g_ptr_array_new_with_free_func(g_free);

    for (unsigned i = 0; i < BRICKS; i++) {
        const struct brick *brick = &volume.bricks[i].brick;
        struct point_message message = {brick->self.brick_id, 0, brick->reported_ns,
                                        brick->reports};

        message.id = brick->reports && !volume.bricks[i].is_down ? message.id : 0;
        g_array_append_val(members, message.id);
        if (message.id)
            g_ptr_array_add(messages, g_memdup2(&message, sizeof(message)));
    }
    return point_aggregation_sum(messages, sw_unix_ns());
}

struct point_report
volume_point(uint64_t job)
{
    g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GHashTable) sums = sum_reports(members);
    const struct point_report *sum = g_hash_table_lookup(sums, &job);

    return sum ? *sum : (struct point_report){0};
}

void
volume_run_pass(unsigned brick)
{
    struct brick *own = &volume.bricks[brick].brick;

    clock_ns += PASS_NS;
    own->polls.finished = ++own->polls.begun;
    own->indexed_ns = sw_unix_ns();
    /* A third of the passes go by old sums. */
    if (own->reports &&
        (own->polls.begun % 3 != 0 || clock_ns - own->remote.heard_ns > 9 * PASS_NS)) {
        GArray *members = g_array_new(FALSE, FALSE, sizeof(uint64_t));
        g_autoptr(GHashTable) sums = sum_reports(members);

        remote_reports_clear(&own->remote);
        own->remote = (struct remote_reports){point_aggregation_select(sums, own->reports), members,
                                              clock_ns};
    }
    is_in_pass = true;
    (void)replay_run_pass(volume.bricks[brick].replayer);
    is_in_pass = false;
}

void
volume_replay(void)
{
    for (unsigned pass = 0; pass < 2 * SW_SECOND_NS / PASS_NS; pass++) {
        if (!volume.bricks[pass % BRICKS].is_down)
            volume_run_pass(pass % BRICKS);
    }
}

void
volume_drain(void)
{
    for (guint i = 0; i < volume.objects->len; i++)
        volume_demote(volume.objects->pdata[i]);
    volume_replay();
}

void
volume_begin_states(void)
{
    g_free(last_state);
    last_state = pfs_listing(false);
    g_string_assign(volume.pfs_states, last_state);
}

void
volume_restart_replayer(unsigned brick)
{
    struct test_brick *on = &volume.bricks[brick];

    g_clear_pointer(&on->replayer, replay_close);
    g_clear_pointer(&on->brick.reports, g_array_unref);
    g_hash_table_remove_all(on->brick.conflicts);
    assert_non_null(on->replayer = replay_open(&on->brick));
}

static void
set_up_brick(unsigned position)
{
    struct test_brick *on = &volume.bricks[position];
    struct brick *brick = &on->brick;
    g_autofree char *path = g_dir_make_tmp("spillway-XXXXXX", NULL);
    g_autofree char *handles = g_build_filename(path, ".glusterfs/01/00", NULL);

    *brick = (struct brick){
        .self = {"unit-test", .volume_id = sw_root_gfid, .brick_id = position + 1},
        .pfs = {volume.pfs.root, sw_root_gfid, position + 1},
        .wake_fd = -1,
        .overwriting_jobs = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
        .topology = {BRICKS, 1, position, 1},
        .conflicts = g_hash_table_new_full(sw_gfid_key_hash, sw_gfid_key_equal, g_free, g_free),
        .waiting_jobs = id_table_new(g_free, NULL)};
    g_strlcpy(brick->self.brick, path, sizeof(brick->self.brick));
    index_init(&brick->index);
    job_table_init(&brick->job_table);

    assert_int_equal(g_mkdir_with_parents(handles, S_IRWXU), 0);
    close(sw_brick_open_state(path));
    on->journal_fd = sw_brick_open_directory(path, SW_BRICK_JOURNAL);
    on->lost_revisions = g_array_new(FALSE, FALSE, sizeof(struct sw_span));
    assert_int_equal(
        sw_server_start(sw_brick_listen(path, SW_TIER_SOCKET),
                        (struct sw_service){"tier", 4, serve, GUINT_TO_POINTER(position)},
                        &on->tier),
        0);
    volume_restart_replayer(position);
}

int
volume_set_up(void **state)
{
    volume = (struct volume){.objects = g_ptr_array_new_with_free_func(g_free),
                             .pfs_states = g_string_new("")};
    root.gfid = sw_root_gfid;
    clock_ns = 1000 * SW_SECOND_NS;
    last_id = SW_ADOPTED_COPY_ID; /* the last that is reserved */
    is_in_pass = false;
    test_pfs_create(&volume.pfs);
    for (unsigned brick = 0; brick < BRICKS; brick++)
        set_up_brick(brick);
    volume_begin_states();
    return 0;
}

int
volume_tear_down(void **state)
{
    is_in_pass = false;
    for (struct test_brick *on = volume.bricks; on < volume.bricks + BRICKS; on++) {
        struct brick *brick = &on->brick;

        replay_close(on->replayer);
        sw_server_stop(on->tier);
        sw_close(&on->journal_fd);
        g_array_unref(on->lost_revisions);
        g_array_unref(brick->overwriting_jobs);
        remote_reports_clear(&brick->remote);
        g_clear_pointer(&brick->reports, g_array_unref);
        g_hash_table_unref(brick->conflicts);
        g_hash_table_unref(brick->waiting_jobs);
        index_clear(&brick->index);
        job_table_clear(&brick->job_table);
        test_pfs_remove(&(struct test_pfs){g_strdup(brick->self.brick)});
    }
    test_pfs_remove(&volume.pfs);
    g_ptr_array_unref(volume.objects);
    g_string_free(volume.pfs_states, TRUE);
    g_clear_pointer(&last_state, g_free);
    return 0;
}
