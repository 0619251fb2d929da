#include "daemons/recovery/inputs.h"

#include "daemons/recovery/backend.h"
#include "daemons/recovery/recovery.h"

#define CHECKERS 4
#define LOCKS 64

/* A client that was already writing the file learns within a second that it is an input. */
#define SECOND_LOOK_NS (2 * SW_SECOND_NS)

#define REVIEW_NS (3600 * SW_SECOND_NS)
#define FAILED_SEARCH_NS (60 * SW_SECOND_NS) /* until it is tried again */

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
static _Atomic uint64_t next_search_ns; /* never, while one is under way */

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
inputs_unname(struct sw_gfid file, const struct sw_dentry *place)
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

bool
inputs_refresh(struct sw_gfid file, const struct sw_dentry *hint, enum input_news news)
{
    g_autoptr(GMutexLocker) locker = lock_file(file);
    g_autoptr(input_t) old = catalog_get(file);
    g_autoptr(input_t) input = input_new(file);

    if (old)
        g_array_append_vals(input->places, old->places->data, old->places->len);
    int rc = recoverd.backend->look(input, hint);
    if (rc == 0) {
        judge(input, old, news != INPUT_NO_NEWS);
        store(input);
        if (!input->sums && !input->problem)
            g_thread_pool_push(checkers, g_memdup2(&file, sizeof(file)), NULL);
        return true;
    }

    bool gone = rc == -ENODATA || ((old || news) && rc != -ENOTCONN && is_settled());
    if (!gone && news == INPUT_CHANGED) {
        g_autofree char *name = old ? input_name(old) : NULL;

        inputs_want_search();
        if (name)
            g_message("giving up %s, which may have changed and cannot be found", name);
    }
    if (old && (gone || news == INPUT_CHANGED))
        forget(old);
    return gone;
}

static GBytes *
read_sums(struct input *input, char **problem)
{
    uint64_t count = sw_stripes(input->size);
    g_autofree struct sw_sum *sums = g_new(struct sw_sum, count + 1);
    g_autofree char *bytes = g_malloc(SW_STRIPE_BYTES);
    int rc = recoverd.backend->sw_brick_list_files(input);

    for (uint64_t i = 0; rc == 0 && i < count; i++) {
        rc = recoverd_is_stopping() ? -ECANCELED : recoverd.backend->read(input, i, bytes);
        sums[i] = sw_sum_of(bytes, rc < 0 ? 0 : sw_stripe_length(input->size, i));
    }
    if (rc == -ETXTBSY)
        *problem = g_strdup("it is open for writing");
    else if (rc < 0)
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
    if (input->sums && recoverd.backend->each_report)
        g_async_queue_push(
            second_looks,
            g_memdup2(&(struct look){*file, sw_now_ns() + SECOND_LOOK_NS}, sizeof(struct look)));
}

static void
visit(struct sw_gfid file, const struct sw_dentry *place)
{
    struct sw_gfid known;

    if (!catalog_find(place, &known) || !sw_gfid_equal(known, file))
        inputs_refresh(file, place, INPUT_NO_NEWS);
}

static bool
has_all_targets(void)
{
    struct sw_census census;

    return recoverd.backend->count(&census) == 0 && census.down == 0;
}

static void
search(void)
{
    uint64_t wanted = catalog_searches_wanted();
    bool complete = has_all_targets();
    int rc = recoverd.backend->each_input(visit);

    if (rc < 0 && !recoverd_is_stopping())
        g_warning("some inputs may not be protected: cannot search the volume: %s",
                  g_strerror(-rc));
    if (rc == 0 && complete && has_all_targets())
        catalog_note_search(wanted);
    next_search_ns = sw_now_ns() + (rc < 0 ? FAILED_SEARCH_NS : 0);
}

static void
crawl(gpointer item, gpointer unused)
{
    enum reach reach = GPOINTER_TO_INT(item);
    g_autoptr(GArray) files = catalog_files(reach != CATALOG);

    for (guint i = 0; i < files->len && !recoverd_is_stopping(); i++)
        inputs_refresh(g_array_index(files, struct sw_gfid, i), NULL, INPUT_NO_NEWS);
    if (reach == VOLUME)
        search();
}

void
inputs_want_search(void)
{
    if (recoverd.backend->each_input)
        catalog_want_search();
}

void
inputs_check_all(void)
{
    if (g_thread_pool_unprocessed(crawler) == 0)
        g_thread_pool_push(crawler, GINT_TO_POINTER(UNCHECKED), NULL);
}

/* While a target is down, one search finds what it can, and the next waits for all of them. */
static void
tend_search(bool all_up)
{
    static bool searched_in_part;

    if (sw_now_ns() < next_search_ns || (searched_in_part && !all_up) ||
        catalog_searches_wanted() == 0)
        return;
    searched_in_part = !all_up;
    next_search_ns = UINT64_MAX;
    g_thread_pool_push(crawler, GINT_TO_POINTER(VOLUME), NULL);
}

void
inputs_tend(bool all_up)
{
    static uint64_t reviewed_ns;
    struct look *look;

    if (recoverd.backend->each_input) {
        tend_search(all_up);
    } else if (!reviewed_ns || sw_now_ns() - reviewed_ns > REVIEW_NS) {
        reviewed_ns = sw_now_ns();
        g_thread_pool_push(crawler, GINT_TO_POINTER(CATALOG), NULL);
    }
    while ((look = g_async_queue_try_pop(second_looks)) && look->due_ns <= sw_now_ns()) {
        inputs_refresh(look->file, NULL, INPUT_NO_NEWS);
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
