/*
 * A chunk's transitions, and the calls that wait for them, in a running translator with real maps
 * and shards. The brick holds every shard itself. The file has no name on the brick, so that its
 * map's header stays in memory: storing that would need root.
 */
#include "tests/unit/translator.h"

#include "xlators/offload/file_lock.h"
#include "xlators/offload/held_call.h"
#include "xlators/resilience/chunk_state.h"
#include "xlators/resilience/cleanup.h"
#include "xlators/resilience/map_store.h"

#define PAGES 4 /* of the file, and so of its one chunk's group */
#define FILE_BYTES (PAGES * SW_PAGE_BYTES)

static struct test_graph *graph;
static struct resilience *res;
static struct res_file *file;
static fd_t *fd;
static GAsyncQueue *replies; /* of results, plus 1000 so that none is NULL */
static unsigned char content[FILE_BYTES];
static unsigned char bytes_read[FILE_BYTES];

static struct {
    _Atomic int syncs;
    _Atomic int writes;
    int sync_error;
    void (*during_sync)(void);
} device;

static int
device_fsync(call_frame_t *frame, xlator_t *this, fd_t *unused, int datasync, dict_t *xdata)
{
    int result = device.sync_error ? -1 : 0;
    struct iatt status = {0};

    device.syncs++;
    if (device.during_sync)
        device.during_sync();
    STACK_UNWIND_STRICT(fsync, frame, result, device.sync_error, &status, &status, NULL);
    return 0;
}

static int
device_fstat(call_frame_t *frame, xlator_t *this, fd_t *unused, dict_t *xdata)
{
    struct iatt status = {.ia_size = FILE_BYTES};

    STACK_UNWIND_STRICT(fstat, frame, 0, 0, &status, NULL);
    return 0;
}

static int
device_write(call_frame_t *frame, xlator_t *this, fd_t *unused, struct iovec *vector, int count,
             off_t offset, uint32_t flags, struct iobref *iobref, dict_t *xdata)
{
    struct iatt status = {.ia_size = FILE_BYTES};

    device.writes++;
    STACK_UNWIND_STRICT(writev, frame, iov_length(vector, count), 0, &status, &status, NULL);
    return 0;
}

static int
start(void **unused)
{
    static struct xlator_fops fops = {
        .fsync = device_fsync, .fstat = device_fstat, .writev = device_write};
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

    fill(random, content, sizeof(content));
    memset(&device, 0, sizeof(device));
    replies = g_async_queue_new();
    graph = test_graph_create(&fops, NULL);
    /* No volume has this name, so the translator finds no volfile and connects to no brick. */
    g_strlcpy(graph->brick.volume, strrchr(graph->brick.path, '/') + 1,
              sizeof(graph->brick.volume));
    assert_int_equal(sw_brick_id(graph->brick.path, &graph->brick.id), 0);
    res = THIS->private;
    assert_int_equal(sw_translator.start(THIS, &graph->brick), 0);

    inode_t *inode = test_inode(graph, 1);
    fd = fd_create(inode, 0);
    fd->flags = O_RDWR;
    file = sw_file_of(res->files, inode, inode->gfid);
    inode_unref(inode);
    return 0;
}

static int
stop(void **unused)
{
    (void)sw_pool_wait_idle(res->request_pool);
    (void)sw_pool_wait_idle(res->save_pool);
    fd_unref(fd);
    sw_translator.stop(&graph->translator);
    test_graph_destroy(graph, res);
    g_async_queue_unref(replies);
    return 0;
}

static struct sw_parity_group
group_with_id(uint64_t id)
{
    return (struct sw_parity_group){id,
                                    sw_content_hash(0, content, FILE_BYTES),
                                    FILE_BYTES,
                                    {3, 2},
                                    .holders = {res->id, res->id, res->id}};
}

static int
commit(uint64_t id)
{
    struct sw_parity_group group = group_with_id(id);

    pthread_mutex_lock(&file->save_lock);
    int rc = res_chunk_apply(file, 0, (struct res_transition){RES_COMMIT, .group = &group});
    pthread_mutex_unlock(&file->save_lock);
    return rc;
}

static int
free_blocks(void)
{
    return res_chunk_apply(file, 0, (struct res_transition){RES_FREE_BLOCKS, .fd = fd});
}

static int
note_pages(unsigned first, unsigned end)
{
    return res_chunk_note_write(file, first * SW_PAGE_BYTES, end * SW_PAGE_BYTES);
}

static struct sw_shard
shard_of(const struct sw_parity_group *group, unsigned index)
{
    return (struct sw_shard){
        res->shards_fd, {res->id, 0, file->base.gfid, group->id}, group, index};
}

/* A brick has only one shard of a group, so this is the first. It has the first two pages. */
static void
store_shard(uint64_t id)
{
    struct sw_parity_group group = group_with_id(id);
    struct sw_shard shard = shard_of(&group, 0);

    assert_int_equal(sw_shard_write(&shard, content), 0);
}

/* Stopping the clean-up waits for the drops that are queued. */
static bool
has_shard(uint64_t id)
{
    struct sw_parity_group group = group_with_id(id);
    struct sw_shard shard = shard_of(&group, 0);

    res_cleanup_stop(res);
    assert_int_equal(res_cleanup_start(res), 0);
    return sw_shard_verify(&shard, false) == 0;
}

static struct sw_slot
saved_slot(void)
{
    struct sw_slot slot;

    assert_int_equal(sw_slot_load(res->brick, file->base.gfid, &file->header, 0, &slot), 0);
    return slot;
}

static enum res_chunk_state
state(void)
{
    struct sw_slot slot;
    int rc = res_map_slot(file, 0, &slot);

    if (rc < 0)
        return rc == -EBADMSG ? RES_DAMAGED : RES_UNREADABLE;
    return slot.group.id == 0 ? RES_PLAIN : slot.local[0] ? RES_MIXED : RES_CODED;
}

static void
overwrite_map(off_t offset)
{
    SW_AUTO_FD map_fd = open(sw_map_path(res->brick, file->base.gfid).path, O_WRONLY);

    assert_int_equal(pwrite(map_fd, "\x09", 1, offset), 1);
}

static void
enter(enum res_chunk_state wanted)
{
    assert_int_equal(res_chunk_trim(file, fd, 0), 0);
    if (wanted != RES_PLAIN)
        assert_int_equal(commit(7), 0);
    if (wanted == RES_MIXED)
        assert_int_equal(note_pages(0, 1), 0);
    assert_int_equal(res_map_save(file, fd, false), 0);
    if (wanted >= RES_DAMAGED)
        overwrite_map(wanted == RES_DAMAGED ? 200 : 0); /* the page bits, or the version */
    assert_int_equal(state(), wanted);
}

static void
every_event_in_every_state(void **unused)
{
    enum {
        P = RES_PLAIN,
        C = RES_CODED,
        M = RES_MIXED,
        NO = -1
    };
    static const struct {
        struct res_transition transition;
        int results[RES_STATE_COUNT]; /* from plain, coded, mixed, damaged and unreadable */
    } cases[] = {
        {{RES_COMMIT}, {C, C, C, NO, NO}},
        {{RES_FREE_BLOCKS}, {P, C, M, NO, NO}},
        {{RES_WRITE_PAGES, 1, 2}, {P, M, M, NO, NO}},
        {{RES_WRITE_PAGES, 1, PAGES}, {P, M, P, NO, NO}},
        {{RES_WRITE_PAGES, 0, PAGES}, {P, P, P, NO, NO}},
        {{RES_WRITE_PAGES, PAGES, PAGES + 1}, {P, C, M, NO, NO}},
        {{RES_WRITE_CHUNK, 0, SW_CHUNK_PAGES}, {P, P, P, P, NO}},
        {{RES_REMOVE_MAP}, {P, P, P, P, P}},
    };

    for (size_t i = 0; i < SW_COUNT(cases); i++) {
        struct res_transition transition = cases[i].transition;

        for (int from = 0; from < RES_STATE_COUNT; from++) {
            bool legal = cases[i].results[from] != NO;
            int error = legal ? 0 : from == RES_DAMAGED ? -EBADMSG : -EPROTONOSUPPORT;

            enter(from);
            if (transition.end > 0)
                assert_int_equal(res_chunk_check_write(file, transition.first * SW_PAGE_BYTES,
                                                       transition.end * SW_PAGE_BYTES),
                                 error);
            assert_int_equal(transition.event == RES_COMMIT ? commit(8)
                                                            : res_chunk_apply(file, 0, transition),
                             error);
            assert_int_equal(state(), legal ? cases[i].results[from] : from);
            assert_true(legal || res_map_is_saved(file));
        }
    }
}

static void
a_damaged_header_allows_only_removing_the_map(void **unused)
{
    enter(RES_CODED);
    file->error = -EBADMSG;
    assert_int_equal(note_pages(0, SW_CHUNK_PAGES), -EBADMSG);
    assert_int_equal(commit(8), -EBADMSG);
    assert_int_equal(free_blocks(), -EBADMSG);
    assert_int_equal(res_chunk_trim(file, fd, 0), 0);
    assert_int_equal(state(), RES_PLAIN);
}

static void
blocks_are_freed_only_once_the_slot_is_saved(void **unused)
{
    assert_int_equal(commit(7), 0);
    assert_int_equal(saved_slot().group.id, 0);

    device.sync_error = EIO;
    assert_int_equal(free_blocks(), -EIO);
    assert_int_equal(saved_slot().group.id, 0);
    device.sync_error = 0;

    struct sw_handle map = sw_map_path(res->brick, file->base.gfid);
    g_autofree char *aside = g_strconcat(map.path, ".aside", NULL);
    assert_int_equal(rename(map.path, aside), 0);
    assert_int_equal(mkdir(map.path, 0700), 0);
    assert_int_equal(free_blocks(), -EISDIR);
    assert_int_equal(rmdir(map.path), 0);
    assert_int_equal(rename(aside, map.path), 0);

    assert_int_equal(free_blocks(), 0);
    assert_int_equal(saved_slot().group.id, 7);
}

static void
a_commit_fails_if_its_slot_cannot_be_made(void **unused)
{
    assert_int_equal(mkdir(sw_map_path(res->brick, file->base.gfid).path, 0700), 0);
    assert_int_equal(commit(7), -EISDIR);
    assert_int_equal(state(), RES_PLAIN);
}

static void
write_second_page(void)
{
    assert_int_equal(note_pages(1, 2), 0);
}

static void
a_write_during_a_save_is_kept_and_needs_no_second_sync_to_free_blocks(void **unused)
{
    assert_int_equal(commit(7), 0);
    device.during_sync = write_second_page;
    assert_int_equal(res_map_save(file, fd, false), 0);
    assert_int_equal(saved_slot().local[0], 0);
    assert_int_equal(state(), RES_MIXED);
    assert_int_equal(free_blocks(), 0);
    assert_int_equal(device.syncs, 1);
}

static void
a_replaced_group_is_dropped_only_after_the_save(void **unused)
{
    enter(RES_CODED);
    store_shard(7);
    store_shard(8);
    assert_int_equal(commit(8), 0);
    device.sync_error = EIO;
    assert_int_equal(res_map_save(file, fd, false), -EIO);
    assert_true(has_shard(7));

    device.sync_error = 0;
    assert_int_equal(note_pages(0, PAGES), 0); /* group 8 never reaches the disk */
    assert_true(has_shard(8));
    assert_int_equal(res_map_save(file, fd, false), 0);
    assert_false(has_shard(7));
    assert_false(has_shard(8));
    assert_int_equal(access(sw_map_path(res->brick, file->base.gfid).path, F_OK), -1);
}

static int
on_reply(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
         struct iatt *before, struct iatt *after, dict_t *xdata)
{
    STACK_DESTROY(frame->root);
    g_async_queue_push(replies, GINT_TO_POINTER(1000 + (result < 0 ? -error : result)));
    return 0;
}

static int
on_read(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
        struct iovec *vector, int count, struct iatt *status, struct iobref *iobref, dict_t *xdata)
{
    if (result > 0)
        iov_unload((char *)bytes_read, vector, count);
    return on_reply(frame, cookie, this, result, error, NULL, NULL, xdata);
}

#define CALL(fop, callback, ...)                                                                   \
    do {                                                                                           \
        call_frame_t *frame = test_frame(graph);                                                   \
        STACK_WIND(frame, callback, res->xlator, sw_translator.fops->fop, fd, __VA_ARGS__, NULL);  \
    } while (0)

static void
client_write(size_t offset, size_t length)
{
    struct iovec bytes = {content + offset, length};

    CALL(writev, on_reply, &bytes, 1, (off_t)offset, 0, NULL);
}

static int
await_reply(void)
{
    return GPOINTER_TO_INT(g_async_queue_pop(replies)) - 1000;
}

static const char *_Atomic noted_wait;

static void
note_wait(void)
{
    pthread_mutex_lock(&file->base.lock);
    noted_wait = list_last_entry(&file->base.calls, struct sw_held_call, link)->waits_for;
    pthread_mutex_unlock(&file->base.lock);
}

static void
a_write_waits_for_the_file_lock_and_says_so(void **unused)
{
    enter(RES_CODED);
    assert_int_equal(res_file_lock(file, "decoding"), 0);
    client_write(0, SW_PAGE_BYTES);
    note_wait();
    assert_string_equal(noted_wait, "file lock");
    assert_string_equal(file->base.locked_for, "decoding");
    assert_int_equal(device.writes, 0);

    sw_file_unlock(&file->base);
    assert_int_equal(await_reply(), SW_PAGE_BYTES);
    assert_int_equal(state(), RES_MIXED);
}

static void
note_first_wait(void)
{
    device.during_sync = NULL;
    note_wait();
}

static void
an_fsync_returns_once_the_written_pages_are_in_the_saved_slot(void **unused)
{
    enter(RES_CODED);
    client_write(SW_PAGE_BYTES, 2 * SW_PAGE_BYTES);
    assert_int_equal(await_reply(), 2 * SW_PAGE_BYTES);
    assert_int_equal(saved_slot().local[0], 0);

    device.during_sync = note_first_wait;
    CALL(fsync, on_reply, 0);
    assert_int_equal(await_reply(), 0);
    assert_string_equal(noted_wait, "chunk map save");
    assert_int_equal(saved_slot().local[0], 0x6);
}

static void
coded_pages_come_from_their_shard_or_fail(void **unused)
{
    enter(RES_CODED);
    store_shard(7);
    CALL(readv, on_read, 5000, 100, 0);
    assert_int_equal(await_reply(), 5000);
    assert_memory_equal(bytes_read, content + 100, 5000);

    client_write(10, 20); /* the rest of its page is fetched first */
    assert_int_equal(await_reply(), 20);
    assert_int_equal(device.writes, 2);

    assert_int_equal(res_map_save(file, fd, false), 0);
    overwrite_map(200);
    CALL(readv, on_read, 10, 0, 0);
    assert_int_equal(await_reply(), -EIO);
    client_write(0, SW_PAGE_BYTES);
    assert_int_equal(await_reply(), -EIO);
    assert_int_equal(device.writes, 2);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, stop)

int
main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_event_in_every_state),
        TEST(a_damaged_header_allows_only_removing_the_map),
        TEST(blocks_are_freed_only_once_the_slot_is_saved),
        TEST(a_commit_fails_if_its_slot_cannot_be_made),
        TEST(a_write_during_a_save_is_kept_and_needs_no_second_sync_to_free_blocks),
        TEST(a_replaced_group_is_dropped_only_after_the_save),
        TEST(a_write_waits_for_the_file_lock_and_says_so),
        TEST(an_fsync_returns_once_the_written_pages_are_in_the_saved_slot),
        TEST(coded_pages_come_from_their_shard_or_fail),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
