/*
 * The box is split along a face of a randomly chosen piece, as quicksort splits at a pivot, until
 * each region lies within its first piece or overlaps none.
 */
#include "daemons/staging/search/search.h"

#include "lib/common/hash.h"

#include <glib.h>

struct task {
    struct spillway_box box;
    GPtrArray *pieces; /* that overlap the box, up to the first that contains it */
};

static void
add_task(GArray *tasks, const struct spillway_box *box, const struct spillway_box *const *pieces,
         size_t count)
{
    struct task task = {*box, g_ptr_array_new()};

    for (size_t i = 0; i < count; i++) {
        if (!sw_box_overlaps(pieces[i], box))
            continue;
        g_ptr_array_add(task.pieces, (gpointer)pieces[i]);
        if (sw_box_contains(pieces[i], box))
            break;
    }
    g_array_append_val(tasks, task);
}

static void
cut(GArray *tasks, const struct task *task, uint64_t random)
{
    const struct spillway_box *const *pieces =
        (const struct spillway_box *const *)task->pieces->pdata;
    const struct spillway_box *box = &task->box;
    const struct spillway_box *pivot = pieces[random % task->pieces->len];
    struct spillway_box halves[2] = {*box, *box};
    size_t d = 0;

    if (sw_box_contains(pivot, box))
        pivot = pieces[0];
    while (pivot->lower[d] <= box->lower[d] && pivot->upper[d] >= box->upper[d])
        d++;
    halves[0].lower[d] = halves[1].upper[d] =
        pivot->lower[d] > box->lower[d] ? pivot->lower[d] : pivot->upper[d];
    for (size_t i = 0; i < 2; i++)
        add_task(tasks, &halves[i], pieces, task->pieces->len);
}

void
cover_box(const struct spillway_box *box, const struct spillway_box *const *pieces, size_t count,
          cover_visitor *visit, void *context)
{
    g_autoptr(GArray) tasks = g_array_new(FALSE, FALSE, sizeof(struct task));

    add_task(tasks, box, pieces, count);
    for (uint64_t step = 0; tasks->len > 0; step++) {
        struct task task = g_array_index(tasks, struct task, tasks->len - 1);
        const struct spillway_box *first = task.pieces->len > 0 ? task.pieces->pdata[0] : NULL;

        g_array_set_size(tasks, tasks->len - 1);
        if (!first || sw_box_contains(first, &task.box))
            visit(&task.box, first, context);
        else
            cut(tasks, &task, sw_hash(step, "", 0));
        g_ptr_array_unref(task.pieces);
    }
}
