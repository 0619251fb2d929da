#include "daemons/staging/prefetch.h"

#include "daemons/staging/lookup.h"
#include "daemons/staging/spill.h"

#define MAX_HABITS 1024
#define LIFE_NS (3600 * SW_SECOND_NS)

struct habit {
    struct shelf shelf; /* its version is the last that was read */
    struct spillway_box box;
    uint64_t stride; /* from one version that is read to the next; 0 until there have been two */
    uint64_t read_ns;
    bool is_queued;
};

static GQueue habits; /* the most lately used first */

static struct habit *
find_habit(const struct key *key, const struct spillway_box *box, GList **link)
{
    for (*link = habits.head; *link; *link = (*link)->next) {
        struct habit *habit = (*link)->data;

        if (sw_box_contains(&habit->box, box) && sw_box_contains(box, &habit->box) &&
            strcmp(habit->shelf.key.text, key->text) == 0)
            return habit;
    }
    return NULL;
}

static bool
foresee(const struct habit *habit, uint64_t *version)
{
    uint64_t last = habit->shelf.version;
    g_autoptr(GArray) later =
        habit->stride ? NULL : find_versions(&habit->shelf.key, last + 1, SPILLWAY_ALL_VERSIONS);

    *version = later && later->len > 0 ? g_array_index(later, uint64_t, 0) : last + habit->stride;
    return *version > last;
}

/* What another node must store first comes back here, as a put of its files. */
static void
fetch(gpointer item, gpointer unused)
{
    g_autofree struct habit *habit = item;
    g_auto(finding_t) finding = {0};
    GList *link;

    g_mutex_lock(&staged.lock);
    struct habit *current = find_habit(&habit->shelf.key, &habit->box, &link);
    if (current) {
        current->is_queued = false;
        *habit = *current;
    }
    g_mutex_unlock(&staged.lock);
    if (!current || !foresee(habit, &habit->shelf.version) ||
        !find_variable(&habit->shelf.key, &habit->shelf.traits) ||
        habit->shelf.traits.dimensions != habit->box.dimensions)
        return;

    find_box(&habit->shelf, &habit->box, &finding);
    request_storing(&habit->shelf, finding.elsewhere);
    for (guint i = 0; i < finding.files->len && !staged.stopping; i++) {
        LOCK_STAGED();
        room_load(&habit->shelf, &g_array_index(finding.files, struct record, i));
    }
}

/* By one thread, so that nothing is loaded twice. */
static void
queue_fetch(struct habit *habit)
{
    static GThreadPool *pool;

    if (!pool)
        pool = g_thread_pool_new(fetch, NULL, 1, FALSE, NULL);
    if (!habit->is_queued)
        g_thread_pool_push(pool, g_memdup2(habit, sizeof(*habit)), NULL);
    habit->is_queued = true;
}

void
habits_note_read(const struct shelf *shelf, const struct spillway_box *box)
{
    GList *link;
    struct habit *habit = find_habit(&shelf->key, box, &link);

    if (habit && habit->shelf.version == shelf->version)
        return;
    if (habit) {
        habit->stride = sw_sub_sat(shelf->version, habit->shelf.version);
        g_queue_delete_link(&habits, link);
    } else {
        habit = g_new0(struct habit, 1);
        habit->box = *box;
    }
    habit->shelf = *shelf;
    habit->read_ns = sw_now_ns();
    g_queue_push_head(&habits, habit);
    if (habits.length > MAX_HABITS)
        g_free(g_queue_pop_tail(&habits));
    queue_fetch(habit);
}

void
habits_note_put(const struct key *key, uint64_t version, const struct spillway_box *box)
{
    for (const GList *link = habits.head; link; link = link->next) {
        struct habit *habit = link->data;
        bool is_next = habit->stride ? version == habit->shelf.version + habit->stride
                                     : version > habit->shelf.version;

        if (is_next && sw_box_overlaps(&habit->box, box) &&
            strcmp(habit->shelf.key.text, key->text) == 0 && sw_now_ns() - habit->read_ns < LIFE_NS)
            queue_fetch(habit);
    }
}
