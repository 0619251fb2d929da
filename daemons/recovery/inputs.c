#include "daemons/recovery/inputs.h"

#include "daemons/recovery/backend.h"
#include "daemons/recovery/recovery.h"

#define CHECKERS 4
#define LOCKS 64

/*
 * A client that is already writing a file takes up to a second to learn that it has become an
 * input. So a new input is inspected again after this long.
 */
#define RECHECK_NS (2 * SW_SECOND_NS)

#define REVIEW_NS (3600 * SW_SECOND_NS)
#define FAILED_SEARCH_NS (60 * SW_SECOND_NS) /* before a failed search is repeated */

/* What the crawler inspects: inputs without checksums, all inputs, or the whole volume. */
enum crawl_scope {
    UNCHECKED = 1,
    CATALOG,
    VOLUME,
};

struct recheck {
    struct sw_gfid file;
    uint64_t due_ns;
};

static GMutex locks[LOCKS];
static GThreadPool *checkers;
static GThreadPool *crawler;
static GAsyncQueue *rechecks;
static _Atomic uint64_t next_search_ns; /* UINT64_MAX during a search */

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
    catalog_remove(input->file);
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
inputs_remove_name(struct sw_gfid file, const struct sw_dentry *dentry)
{
    g_autoptr(GMutexLocker) locker = lock_file(file);
    g_autoptr(input_t) input = catalog_get(file);
    int index = input ? input_find_dentry(input, dentry) : -1;

    if (index >= 0)
        g_array_remove_index(input->dentries, (guint)index);
    if (input && input->dentries->len > 0)
        store(input);
    else if (input)
        forget(input);
}

static void
validate(struct input *input, const struct input *old, bool changed)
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
        input->stripe_gfids = old->stripe_gfids ? g_bytes_ref(old->stripe_gfids) : NULL;
    }
}

/* A failure counts as a target that is down. */
static struct sw_health
read_health(void)
{
    struct sw_health health;

    return recoverd.backend->read_health(&health) == 0 ? health : (struct sw_health){.down = 1};
}

bool
inputs_refresh(struct sw_gfid file, const struct sw_dentry *hint, enum input_report report)
{
    g_autoptr(GMutexLocker) locker = lock_file(file);
    g_autoptr(input_t) old = catalog_get(file);
    g_autoptr(input_t) input = input_new(file);

    if (old)
        g_array_append_vals(input->dentries, old->dentries->data, old->dentries->len);
    int rc = recoverd.backend->inspect(input, hint);
    if (rc == 0) {
        validate(input, old, report != INPUT_NO_REPORT);
        store(input);
        if (!input->sums && !input->problem)
            g_thread_pool_push(checkers, g_memdup2(&file, sizeof(file)), NULL);
        return true;
    }

    bool gone = rc == -ENODATA ||
                ((old || report) && rc != -ENOTCONN && sw_health_is_intact(read_health()));
    if (!gone && report == INPUT_CHANGED) {
        g_autofree char *name = old ? input_name(old) : NULL;

        inputs_request_search();
        if (name)
            g_message("giving up %s, which may have changed and cannot be found", name);
    }
    if (old && (gone || report == INPUT_CHANGED))
        forget(old);
    return gone;
}

static GBytes *
read_sums(struct input *input, char **problem)
{
    uint64_t count = sw_segment_count(input->size);
    g_autofree struct sw_sum *sums = g_new(struct sw_sum, count + 1);
    g_autofree char *bytes = g_malloc(SW_SEGMENT_BYTES);
    int rc = recoverd.backend->list_stripes(input);

    for (uint64_t i = 0; rc == 0 && i < count; i++) {
        rc = recoverd_is_stopping() ? -ECANCELED : recoverd.backend->read(input, i, bytes);
        sums[i] = sw_sum_of(bytes, rc < 0 ? 0 : sw_segment_length(input->size, i));
    }
    if (rc == -ETXTBSY)
        *problem = g_strdup("it is open for writing");
    else if (rc < 0)
        *problem = g_strdup_printf("it could not be read for its checksums: %s", g_strerror(-rc));
    else if (!sw_sum_equal(sw_sum_of_file(sums, input->size), input->source.sums))
        *problem = g_strdup(SW_CAUSE_MODIFIED);
    return *problem ? NULL : g_bytes_new_take(g_steal_pointer(&sums), count * sizeof(*sums));
}

/*
 * The segments' checksums are too many for an attribute, so the record has only a checksum of their
 * list. This reads the file to compute the list, and stores it if it matches.
 */
static void
verify_checksums(gpointer item, gpointer unused)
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
    input->stripe_gfids = g_steal_pointer(&read->stripe_gfids);
    input->problem = g_steal_pointer(&read->problem);
    store(input);
    if (input->sums && recoverd.backend->each_report)
        g_async_queue_push(rechecks, g_memdup2(&(struct recheck){*file, sw_now_ns() + RECHECK_NS},
                                               sizeof(struct recheck)));
}

static void
visit(struct sw_gfid file, const struct sw_dentry *dentry)
{
    struct sw_gfid known;

    if (!catalog_find(dentry, &known) || !sw_gfid_equal(known, file))
        inputs_refresh(file, dentry, INPUT_NO_REPORT);
}

static void
search(void)
{
    uint64_t wanted = catalog_pending_searches();
    bool complete = read_health().down == 0;
    int rc = recoverd.backend->each_input(visit);

    if (rc < 0 && !recoverd_is_stopping())
        g_warning("some inputs may not be protected: cannot search the volume: %s",
                  g_strerror(-rc));
    if (rc == 0 && complete && read_health().down == 0)
        catalog_complete_searches(wanted);
    next_search_ns = sw_now_ns() + (rc < 0 ? FAILED_SEARCH_NS : 0);
}

static void
crawl(gpointer item, gpointer unused)
{
    enum crawl_scope crawl_scope = GPOINTER_TO_INT(item);
    g_autoptr(GArray) files = catalog_files(crawl_scope != CATALOG);

    for (guint i = 0; i < files->len && !recoverd_is_stopping(); i++)
        inputs_refresh(g_array_index(files, struct sw_gfid, i), NULL, INPUT_NO_REPORT);
    if (crawl_scope == VOLUME)
        search();
}

void
inputs_request_search(void)
{
    if (recoverd.backend->each_input)
        catalog_request_search();
}

void
inputs_check_all(void)
{
    if (g_thread_pool_unprocessed(crawler) == 0)
        g_thread_pool_push(crawler, GINT_TO_POINTER(UNCHECKED), NULL);
}

/* While a target is down only one search is made, and the next waits until all targets are up. */
static void
start_search_if_due(bool all_up)
{
    static bool searched_in_part;

    if (sw_now_ns() < next_search_ns || (searched_in_part && !all_up) ||
        catalog_pending_searches() == 0)
        return;
    searched_in_part = !all_up;
    next_search_ns = UINT64_MAX;
    g_thread_pool_push(crawler, GINT_TO_POINTER(VOLUME), NULL);
}

void
inputs_run_due_work(bool all_up)
{
    static uint64_t reviewed_ns;
    struct recheck *recheck;

    if (recoverd.backend->each_input) {
        start_search_if_due(all_up);
    } else if (!reviewed_ns || sw_now_ns() - reviewed_ns > REVIEW_NS) {
        reviewed_ns = sw_now_ns();
        g_thread_pool_push(crawler, GINT_TO_POINTER(CATALOG), NULL);
    }
    while ((recheck = g_async_queue_try_pop(rechecks)) && recheck->due_ns <= sw_now_ns()) {
        inputs_refresh(recheck->file, NULL, INPUT_NO_REPORT);
        g_free(recheck);
    }
    if (recheck)
        g_async_queue_push_front(rechecks, recheck);
}

void
inputs_start(void)
{
    checkers = g_thread_pool_new(verify_checksums, NULL, CHECKERS, TRUE, NULL);
    crawler = g_thread_pool_new(crawl, NULL, 1, TRUE, NULL);
    rechecks = g_async_queue_new_full(g_free);
}

void
inputs_stop(void)
{
    g_thread_pool_free(crawler, TRUE, TRUE);
    g_thread_pool_free(checkers, FALSE, TRUE);
    g_async_queue_unref(rechecks);
}
