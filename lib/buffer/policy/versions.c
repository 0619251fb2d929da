#include "lib/buffer/policy/versions.h"

#include "lib/common/io.h"

#include <stdlib.h>

#define SEARCHED_BEYOND_KEEP 32
#define OUTNUMBERED 3 /* so many later versions supersede even if all are smaller */

struct version {
    struct sw_file_group whole;
    uint64_t finished_ns; /* 0 while it, or anything written with it, is unfinished */
    bool drained;         /* with everything that was written with it */
    uint64_t successors;  /* later versions that are finished and about as large */
    uint64_t later;       /* later versions that are finished, of any size */
    struct sw_version_status status;
};

static int
compare_versions(const struct sw_file_group *a, const struct sw_file_group *b)
{
    int order = sw_order(a->name.series, b->name.series);

    order = order ? order : sw_order(b->name.backup, a->name.backup);
    return order ? order : sw_order(a->began_ns, b->began_ns);
}

int
sw_file_group_compare(const struct sw_file_group *a, const struct sw_file_group *b)
{
    int order = sw_order(a->name.label, b->name.label);

    return order ? order : compare_versions(a, b);
}

bool
sw_file_groups_share_version(const struct sw_file_group *a, const struct sw_file_group *b,
                             uint64_t gap_ns)
{
    return a->name.series == b->name.series && a->name.label == b->name.label &&
           a->name.backup == b->name.backup &&
           (a->name.label || (sw_sub_sat(a->began_ns, b->ended_ns) < gap_ns &&
                              sw_sub_sat(b->began_ns, a->ended_ns) < gap_ns));
}

static void
join(struct sw_file_group *whole, const struct sw_file_group *file_group)
{
    whole->name.numbered = whole->name.numbered && file_group->name.numbered;
    whole->name.temporary = whole->name.temporary || file_group->name.temporary;
    whole->ended_ns = sw_max(whole->ended_ns, file_group->ended_ns);
    whole->files += file_group->files;
    whole->bytes += file_group->bytes;
    whole->open_files += file_group->open_files;
    whole->undrained_files += file_group->undrained_files;
}

static int
compare_groups(const void *a, const void *b)
{
    return sw_file_group_compare(a, b);
}

size_t
sw_file_groups_merge(struct sw_file_group *file_groups, size_t count, uint64_t gap_ns)
{
    size_t left = 0;

    if (count > 0)
        qsort(file_groups, count, sizeof(*file_groups), compare_groups);
    for (size_t i = 0; i < count; i++) {
        if (left > 0 &&
            sw_file_groups_share_version(&file_groups[left - 1], &file_groups[i], gap_ns))
            join(&file_groups[left - 1], &file_groups[i]);
        else
            file_groups[left++] = file_groups[i];
    }
    return left;
}

/* The three orders in which arrays of pointers are sorted. */

static int
by_group(const void *a, const void *b)
{
    return sw_file_group_compare(*(const struct sw_file_group *const *)a,
                                 *(const struct sw_file_group *const *)b);
}

static int
by_series(const void *a, const void *b)
{
    return compare_versions(&(*(struct version *const *)a)->whole,
                            &(*(struct version *const *)b)->whole);
}

static int
by_end(const void *a, const void *b)
{
    return sw_order((*(struct version *const *)a)->whole.ended_ns,
                    (*(struct version *const *)b)->whole.ended_ns);
}

/*
 * One checkpoint can span several series, as with a model and its optimiser. Versions that end
 * together form one checkpoint, until a series repeats. `versions` is sorted by end; this returns
 * how many belong to the first checkpoint.
 */
static size_t
checkpoint_size(struct version *const *versions, size_t count, uint64_t gap_ns)
{
    size_t size = 1;

    for (; size < count; size++) {
        const struct sw_file_group *next = &versions[size]->whole;

        if (sw_sub_sat(next->began_ns, versions[size - 1]->whole.ended_ns) >= gap_ns)
            break;
        for (size_t i = sw_sub_sat(size, SEARCHED_BEYOND_KEEP); i < size; i++) {
            if (versions[i]->whole.name.series == next->name.series &&
                versions[i]->whole.name.backup == next->name.backup)
                return size;
        }
    }
    return size;
}

/* A log that has been open since long before is no part of the checkpoint. */
static bool
belongs_to_checkpoint(const struct version *version, uint64_t checkpoint_began_ns, uint64_t gap_ns)
{
    return sw_sub_sat(checkpoint_began_ns, version->whole.began_ns) < gap_ns;
}

static void
summarise_checkpoint(struct version *const *checkpoint, size_t size, uint64_t gap_ns)
{
    uint64_t began_ns = UINT64_MAX;
    uint64_t ended_ns = 1;
    bool finished = true;
    bool drained = true;

    for (size_t i = 0; i < size; i++) {
        if (checkpoint[i]->whole.open_files == 0)
            began_ns = sw_min(began_ns, checkpoint[i]->whole.began_ns);
    }
    for (size_t i = 0; i < size; i++) {
        const struct sw_file_group *whole = &checkpoint[i]->whole;

        if (!belongs_to_checkpoint(checkpoint[i], began_ns, gap_ns))
            continue;
        finished = finished && whole->open_files == 0 && !whole->name.temporary;
        drained = drained && whole->undrained_files == 0;
        ended_ns = sw_max(ended_ns, whole->ended_ns);
    }
    for (size_t i = 0; i < size; i++) {
        checkpoint[i]->finished_ns =
            finished && checkpoint[i]->whole.open_files == 0 ? ended_ns : 0;
        checkpoint[i]->drained = drained;
    }
}

/* A checkpoint that was cut short has fewer files, or fewer bytes. */
static bool
covers(const struct sw_file_group *later, const struct sw_file_group *earlier)
{
    return later->files >= earlier->files && later->bytes >= earlier->bytes - earlier->bytes / 10;
}

/* Counts the successors of the first of `versions`, which is sorted by series. */
static void
classify_first(struct version *const *versions, size_t count, const struct sw_version_rules *rules,
               uint64_t now_ns)
{
    struct version *version = versions[0];
    const struct sw_file_group *own = &version->whole;
    const struct sw_file_group *last_kept = own;
    uint64_t kept = 0;

    for (size_t i = 1;
         i < sw_min(count, rules->keep + SEARCHED_BEYOND_KEEP) && own->open_files == 0; i++) {
        const struct version *other = versions[i];
        const struct sw_file_group *later = &other->whole;

        if (later->name.series != own->name.series)
            break;
        /* Files that were written side by side are ranks, whatever their names suggest. */
        bool follows = later->began_ns >= own->ended_ns || own->name.backup != later->name.backup;
        if (!follows || !other->finished_ns ||
            sw_sub_sat(now_ns, other->finished_ns) < rules->gap_ns)
            continue;
        version->later++;
        if (!covers(later, own))
            continue;
        version->successors++;

        if (other->drained && later->began_ns >= last_kept->ended_ns) {
            last_kept = later;
            kept++;
        }
    }
    /* Without a label, what looks like a version may be a rank that was written after a pause. */
    version->status.expired =
        own->name.numbered && own->name.label && rules->keep > 0 && kept >= rules->keep;
}

/* If a job died between two series, the previous checkpoint is still the last whole one. */
static void
classify_checkpoint(struct version *const *checkpoint, size_t size)
{
    bool superseded = true;
    bool expired = true;

    for (size_t i = 0; i < size; i++) {
        if (checkpoint[i]->whole.name.numbered && checkpoint[i]->whole.open_files == 0) {
            superseded = superseded && checkpoint[i]->successors > 0;
            expired = expired && checkpoint[i]->status.expired;
        }
    }
    for (size_t i = 0; i < size; i++) {
        struct version *version = checkpoint[i];

        version->status.superseded = (superseded && version->successors > 0) ||
                                     version->successors > 1 || version->later >= OUTNUMBERED;
        version->status.expired = version->status.expired && expired;
    }
}

static void
classify_versions(struct version **order, size_t count, const struct sw_version_rules *rules,
                  uint64_t now_ns)
{
    size_t size;

    qsort(order, count, sizeof(void *), by_end);
    for (size_t i = 0; i < count; i += size) {
        size = checkpoint_size(order + i, count - i, rules->gap_ns);
        summarise_checkpoint(order + i, size, rules->gap_ns);
    }
    qsort(order, count, sizeof(void *), by_series);
    for (size_t i = 0; i < count; i++)
        classify_first(order + i, count - i, rules, now_ns);
    qsort(order, count, sizeof(void *), by_end);
    for (size_t i = 0; i < count; i += size) {
        size = checkpoint_size(order + i, count - i, rules->gap_ns);
        classify_checkpoint(order + i, size);
    }
}

int
sw_classify_versions(const struct sw_file_group *file_groups, size_t count,
                     const struct sw_version_rules *rules, uint64_t now_ns,
                     struct sw_version_status *statuses, bool *settled)
{
    const struct sw_file_group **sorted = calloc(count + 1, sizeof(void *));
    struct version *versions = calloc(count + 1, sizeof(*versions));
    struct version **order = calloc(count + 1, sizeof(void *));
    size_t *version_of = calloc(count + 1, sizeof(*version_of));
    int rc = sorted && versions && order && version_of ? 0 : -ENOMEM;
    size_t found = 0;

    *settled = true;
    if (rc == 0) {
        for (size_t i = 0; i < count; i++)
            sorted[i] = &file_groups[i];
        qsort(sorted, count, sizeof(void *), by_group);
        for (size_t i = 0; i < count; i++) {
            if (found > 0 && sw_file_groups_share_version(&versions[found - 1].whole, sorted[i],
                                                          rules->gap_ns)) {
                join(&versions[found - 1].whole, sorted[i]);
            } else {
                versions[found].whole = *sorted[i];
                order[found] = &versions[found];
                found++;
            }
            version_of[sorted[i] - file_groups] = found - 1;
            *settled = *settled && sw_sub_sat(now_ns, sorted[i]->ended_ns) >= rules->gap_ns;
        }
        classify_versions(order, found, rules, now_ns);
        for (size_t i = 0; i < count; i++)
            statuses[i] = versions[version_of[i]].status;
    }
    free(sorted);
    free(versions);
    free(order);
    free(version_of);
    return rc;
}
