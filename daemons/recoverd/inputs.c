#include "daemons/recoverd/inputs.h"

#include "daemons/recoverd/backend.h"
#include "daemons/recoverd/recovery.h"

#define CHECKERS 4
#define LOCKS 64

/* A client that was already writing the file learns within a second that it is an input. */
#define SECOND_LOOK_NS (2 * SW_SECOND_NS)

#define REVIEW_NS (3600 * SW_SECOND_NS)

/* What the crawler looks at. */
enum reach {
    UNCHECKED = 1,
    CATALOG,
    VOLUME,
};

struct look {
    struct sw_gfid file;
    uint64_t due_ns;
};

static GMutex locks[LOCKS];
static GThreadPool *checkers;
static GThreadPool *crawler;
static GAsyncQueue *second_looks;

static GMutexLocker *
lock_file(struct sw_gfid file)
{
    return g_mutex_locker_new(&locks[sw_gfid_hash(file) % LOCKS]);
}

static void
store(struct input *input)
{
    catalog_put(input);
    recovery_update(input);
}

static void
forget(const struct input *input)
{
    catalog_drop(input->file);
    recovery_cancel(input->file);
    if (recoverd.backend->abandon)
        recoverd.backend->abandon(input);
}

void
inputs_forget(struct sw_gfid file)
{
    g_autoptr(GMutexLocker) locker = lock_file(file);
    g_autoptr(input_t) input = catalog_get(file);

    if (input)
        forget(input);
}

void
inputs_unname(struct sw_gfid file, const struct sw_place *place)
{
    g_autoptr(GMutexLocker) locker = lock_file(file);
    g_autoptr(input_t) input = catalog_get(file);
    int index = input ? input_find_place(input, place) : -1;

    if (index >= 0)
        g_array_remove_index(input->places, (guint)index);
    if (input && input->places->len > 0)
        store(input);
    else if (input)
        forget(input);
}

static void
judge(struct input *input, const struct input *old, bool changed)
{
    g_autoptr(GError) error = NULL;

    if (input->problem)
        return;
    if (!sw_source_parse(input->record, &input->source, &error)) {
        input->problem = g_strdup(error->message);
    } else if (input->size != input->source.size) {
        input->problem = g_strdup(SW_CAUSE_MODIFIED);
    } else if (old && old->sums && strcmp(old->record, input->record) == 0 &&
               (changed || strcmp(old->version, input->version) == 0)) {
        input->sums = g_bytes_ref(old->sums);
        input->pieces = old->pieces ? g_bytes_ref(old->pieces) : NULL;
    }
}

static bool
is_settled(void)
{
    struct sw_census census;

    return recoverd.backend->count(&census) == 0 && sw_census_is_settled(&census);
}

void
inputs_refresh(struct sw_gfid file, const struct sw_place *hint, bool changed)
{
    g_autoptr(GMutexLocker) locker = lock_file(file);
    g_autoptr(input_t) old = catalog_get(file);
    g_autoptr(input_t) input = input_new(file);

    if (old)
        g_array_append_vals(input->places, old->places->data, old->places->len);
    int rc = recoverd.backend->look(input, hint);
    if (rc == 0) {
        judge(input, old, changed);
        store(input);
        if (!input->sums && !input->problem)
            g_thread_pool_push(checkers, g_memdup2(&file, sizeof(file)), NULL);
    } else if (old && (rc == -ENODATA || changed || (rc != -ENOTCONN && is_settled()))) {
        forget(old);
    }
}

static GBytes *
read_sums(struct input *input, char **problem)
{
    uint64_t count = sw_stripes(input->size);
    g_autofree struct sw_sum *sums = g_new(struct sw_sum, count + 1);
    g_autofree char *bytes = g_malloc(SW_STRIPE_BYTES);
    int rc = recoverd.backend->survey(input);

    for (uint64_t i = 0; rc == 0 && i < count; i++) {
        rc = recoverd_is_stopping() ? -ECANCELED : recoverd.backend->read(input, i, bytes);
        sums[i] = sw_sum_of(bytes, rc < 0 ? 0 : sw_stripe_length(input->size, i));
    }
    if (rc < 0)
        *problem = g_strdup_printf("it could not be read for its checksums: %s", g_strerror(-rc));
    else if (!sw_sum_equal(sw_sum_of_file(sums, input->size), input->source.sums))
        *problem = g_strdup(SW_CAUSE_MODIFIED);
    return *problem ? NULL : g_bytes_new_take(g_steal_pointer(&sums), count * sizeof(*sums));
}

/* The record's one sum vouches for the stripes' sums, which are too many for an attribute. */
static void
check(gpointer item, gpointer unused)
{
    g_autofree struct sw_gfid *file = item;
    g_autoptr(input_t) read = recoverd_is_stopping() ? NULL : catalog_get(*file);
    if (!read || read->sums || read->problem)
        return;
    read->sums = read_sums(read, &read->problem);

    g_autoptr(GMutexLocker) locker = lock_file(*file);
    g_autoptr(input_t) input = catalog_get(*file);
    if (!input || input->sums || strcmp(input->record, read->record) != 0 ||
        strcmp(input->version, read->version) != 0 || recoverd_is_stopping())
        return;
    input->sums = g_steal_pointer(&read->sums);
    input->pieces = g_steal_pointer(&read->pieces);
    input->problem = g_steal_pointer(&read->problem);
    store(input);
    if (input->sums && recoverd.backend->untold)
        g_async_queue_push(
            second_looks,
            g_memdup2(&(struct look){*file, sw_now_ns() + SECOND_LOOK_NS}, sizeof(struct look)));
}

static void
visit(struct sw_gfid file, const struct sw_place *place)
{
    struct sw_gfid known;

    if (!catalog_find(place, &known) || !sw_gfid_equal(known, file))
        inputs_refresh(file, place, false);
}

static void
crawl(gpointer item, gpointer unused)
{
    enum reach reach = GPOINTER_TO_INT(item);
    g_autoptr(GArray) files = catalog_files(reach != CATALOG);

    for (guint i = 0; i < files->len && !recoverd_is_stopping(); i++)
        inputs_refresh(g_array_index(files, struct sw_gfid, i), NULL, false);
    int rc =
        reach == VOLUME && recoverd.backend->each_input ? recoverd.backend->each_input(visit) : 0;
    if (rc < 0 && !recoverd_is_stopping())
        g_warning("some inputs may not be protected: cannot search the volume: %s",
                  g_strerror(-rc));
}

void
inputs_crawl(void)
{
    if (g_thread_pool_unprocessed(crawler) < 2)
        g_thread_pool_push(crawler, GINT_TO_POINTER(VOLUME), NULL);
}

void
inputs_check_all(void)
{
    if (g_thread_pool_unprocessed(crawler) == 0)
        g_thread_pool_push(crawler, GINT_TO_POINTER(UNCHECKED), NULL);
}

/* A flag does not say which file of its group changed, so one that is lost cannot be trusted. */
static void
refresh_untold(uint64_t groups)
{
    g_autoptr(GArray) files = catalog_files(false);

    for (guint i = 0; i < files->len; i++) {
        struct sw_gfid file = g_array_index(files, struct sw_gfid, i);
        g_autoptr(input_t) old =
            recoverd.backend->is_untold(groups, file) ? catalog_get(file) : NULL;
        if (!old)
            continue;

        inputs_refresh(file, NULL, true);
        g_autoptr(input_t) kept = catalog_get(file);
        g_autofree char *name = input_name(old);
        if (!kept)
            g_message("giving up %s, which may have changed unreported", name);
    }
}

void
inputs_tend(bool all_up)
{
    static uint64_t reviewed_ns;
    static bool searched_in_part; /* without the targets that were down */
    uint64_t groups = recoverd.backend->untold ? recoverd.backend->untold() : 0;
    struct look *look;

    if (!recoverd.backend->untold && (!reviewed_ns || sw_now_ns() - reviewed_ns > REVIEW_NS)) {
        reviewed_ns = sw_now_ns();
        g_thread_pool_push(crawler, GINT_TO_POINTER(CATALOG), NULL);
    }
    /* Before clearing, in case of a crash; and after, in case a flag was set again meanwhile. */
    if (groups) {
        refresh_untold(groups);
        recoverd.backend->clear_untold(groups);
        refresh_untold(groups);
    }
    if (groups || (searched_in_part && all_up)) {
        searched_in_part = !all_up;
        inputs_crawl();
    }
    while ((look = g_async_queue_try_pop(second_looks)) && look->due_ns <= sw_now_ns()) {
        inputs_refresh(look->file, NULL, false);
        g_free(look);
    }
    if (look)
        g_async_queue_push_front(second_looks, look);
}

void
inputs_start(void)
{
    checkers = g_thread_pool_new(check, NULL, CHECKERS, TRUE, NULL);
    crawler = g_thread_pool_new(crawl, NULL, 1, TRUE, NULL);
    second_looks = g_async_queue_new_full(g_free);
}

void
inputs_stop(void)
{
    g_thread_pool_free(crawler, TRUE, TRUE);
    g_thread_pool_free(checkers, FALSE, TRUE);
    g_async_queue_unref(second_looks);
}
