/* The scheduler's queues and options, above a device that finishes a write when the test says. */
#include "tests/unit/translator.h"

#include "xlators/buffer/scheduler/queue.h"

#define WRITE_BYTES SW_MIB

static struct test_graph *graph;
static struct scheduler *scheduler;
static GAsyncQueue *at_device; /* of frames, each with its write's number in `local` */
static _Atomic int failures;

static int
device_write(call_frame_t *frame, xlator_t *this, fd_t *fd, struct iovec *vector, int count,
             off_t offset, uint32_t flags, struct iobref *iobref, dict_t *xdata)
{
    frame->local = GINT_TO_POINTER(offset);
    g_async_queue_push(at_device, frame);
    return 0;
}

static int
on_written(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
           struct iatt *before, struct iatt *after, dict_t *xdata)
{
    failures += result < 0 && error == ENOTCONN;
    STACK_DESTROY(frame->root);
    return 0;
}

static void
start(const char *const *options)
{
    static struct xlator_fops device = {.writev = device_write};

    at_device = g_async_queue_new();
    failures = 0;
    graph = test_graph_create(&device, options);
    scheduler = THIS->private;
    assert_int_equal(sw_translator.start(THIS, &graph->brick), 0);
    /* The timer would end waits that these tests end themselves. */
    sw_timer_stop(scheduler->timer);
}

/* Finishes the device's oldest write, and returns its number; or -1 if it has none. */
static int
finish_write(void)
{
    call_frame_t *frame = g_async_queue_try_pop(at_device);
    if (!frame)
        return -1;

    int number = GPOINTER_TO_INT(frame->local);
    frame->local = NULL;
    STACK_UNWIND_STRICT(writev, frame, 0, 0, NULL, NULL, NULL);
    return number;
}

static int
stop(void **unused)
{
    while (finish_write() >= 0)
        continue;
    sw_translator.stop(&graph->translator);
    test_graph_destroy(graph, scheduler);
    g_async_queue_unref(at_device);
    return 0;
}

static void
close_file(fd_t **fd)
{
    while (finish_write() >= 0)
        continue;
    fd_unref(*fd);
}

#define AUTO_FILE __attribute__((cleanup(close_file))) fd_t

static fd_t *
open_file(uint8_t number, uint32_t job)
{
    inode_t *inode = test_inode(graph, number);
    struct file *file = sw_allocate(THIS, sw_mt_file, sizeof(*file));
    uint64_t context = (uintptr_t)file;
    fd_t *fd = fd_create(inode, 1);

    *file = (struct file){.job = {.owner = job}, .job_found_ns = sw_now_ns(), .fd = -1};
    assert_int_equal(inode_ctx_set0(inode, THIS, &context), 0);
    inode_unref(inode);
    return fd;
}

/* The write's number travels as its offset. */
static void
submit_write(fd_t *fd, int number, size_t bytes, client_t *client)
{
    struct iovec vector = {NULL, bytes};
    call_frame_t *frame = test_frame(graph);
    xlator_t *translator = &graph->translator;

    frame->root->client = client;
    STACK_WIND(frame, on_written, translator, translator->fops->writev, fd, &vector, 1, number, 0,
               NULL, NULL);
}

static const char *const patient[] = {"max-wait", "300s", NULL};

static void
the_job_that_began_first_finishes_first(void **unused)
{
    start(patient);
    AUTO_FILE *first = open_file(1, 1);
    AUTO_FILE *second = open_file(2, 2);

    for (int i = 0; i < 4; i++) {
        submit_write(first, i, WRITE_BYTES, NULL);
        submit_write(second, 10 + i, WRITE_BYTES, NULL);
    }
    for (int i = 0; i < 8; i++)
        assert_int_equal(finish_write(), i < 4 ? i : 6 + i);
}

static void
a_job_alone_is_not_held(void **unused)
{
    start(patient);
    AUTO_FILE *fd = open_file(1, 1);

    for (int i = 0; i < 32; i++)
        submit_write(fd, i, WRITE_BYTES, NULL);
    assert_int_equal(g_async_queue_length(at_device), 32);
}

static void
a_small_write_waits_only_for_its_own_file(void **unused)
{
    start(patient);
    AUTO_FILE *first = open_file(1, 1);
    AUTO_FILE *waiting = open_file(2, 2);
    AUTO_FILE *other = open_file(3, 2);

    submit_write(first, 0, WRITE_BYTES, NULL);
    submit_write(waiting, 1, WRITE_BYTES, NULL);
    submit_write(waiting, 2, 100, NULL);
    submit_write(other, 3, 100, NULL);
    static const int expected[] = {0, 3, 1, 2};
    for (size_t i = 0; i < SW_COUNT(expected); i++)
        assert_int_equal(finish_write(), expected[i]);
}

static void
the_oldest_writes_go_when_memory_is_short(void **unused)
{
    start((const char *[]){"max-wait", "300s", "max-memory", "2M", NULL});
    AUTO_FILE *first = open_file(1, 1);
    AUTO_FILE *second = open_file(2, 2);

    submit_write(first, 0, WRITE_BYTES, NULL);
    for (int i = 1; i <= 5; i++)
        submit_write(second, i, WRITE_BYTES, NULL);
    assert_int_equal(g_async_queue_length(at_device), 4);
}

static void
a_client_that_has_gone_loses_only_its_own_queued_writes(void **unused)
{
    static client_t gone;

    start(patient);
    AUTO_FILE *first = open_file(1, 1);
    AUTO_FILE *second = open_file(2, 2);

    submit_write(first, 0, WRITE_BYTES, &gone);
    submit_write(second, 1, WRITE_BYTES, &gone);
    submit_write(second, 2, WRITE_BYTES, NULL);
    sw_translator.cbks->client_disconnect(THIS, &gone);
    assert_int_equal(failures, 1);
    assert_int_equal(finish_write(), 0);
    assert_int_equal(finish_write(), 2);
    assert_int_equal(finish_write(), -1);
}

static void
a_bad_option_keeps_the_default_at_the_start_and_the_old_value_later(void **unused)
{
    start((const char *[]){"max-wait", "301s", "small-write", "1MiB", "queues", "maybe", NULL});
    assert_int_equal(scheduler->max_wait_ns, SW_SECOND_NS);
    assert_int_equal(scheduler->small_bytes, SW_MIB);
    assert_int_equal(scheduler->enabled, 1);

    assert_int_equal(dict_set_str(THIS->options, "small-write", "0"), 0);
    assert_int_equal(dict_set_str(THIS->options, "max-wait", "300s"), 0);
    assert_int_equal(xlator_api.reconfigure(THIS, THIS->options), 0);
    assert_int_equal(scheduler->small_bytes, SW_MIB);
    assert_int_equal(scheduler->max_wait_ns, 300 * SW_SECOND_NS);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(the_job_that_began_first_finishes_first, stop),
        cmocka_unit_test_teardown(a_job_alone_is_not_held, stop),
        cmocka_unit_test_teardown(a_small_write_waits_only_for_its_own_file, stop),
        cmocka_unit_test_teardown(the_oldest_writes_go_when_memory_is_short, stop),
        cmocka_unit_test_teardown(a_client_that_has_gone_loses_only_its_own_queued_writes, stop),
        cmocka_unit_test_teardown(
            a_bad_option_keeps_the_default_at_the_start_and_the_old_value_later, stop),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
