#include "daemons/layout/builder.h"

#include <fcntl.h>

#define BATCH_BYTES (4 * SW_MIB)

static int
by_worth(gconstpointer first, gconstpointer second)
{
    const struct sw_replica_state *a = first;
    const struct sw_replica_state *b = second;

    return sw_order_real(replica_worth(&a->header, a->footprint_bytes),
                         replica_worth(&b->header, b->footprint_bytes));
}

/* Drops replicas that save clearly less for each byte, but only if that makes enough room. */
static int
make_room(const struct sw_replica *replica)
{
    g_autoptr(GArray) all = layout_replicas((struct sw_gfid){0});
    uint64_t bytes = sw_replica_footprint(replica);
    uint64_t needed = bytes;
    guint losers = 0;
    if (!all)
        return -ENOTCONN;

    g_array_sort(all, by_worth);
    const struct sw_replica_state *states = (struct sw_replica_state *)(void *)all->data;
    for (guint i = 0; i < all->len; i++)
        needed += states[i].footprint_bytes;
    g_mutex_lock(&arranger.lock);
    needed = sw_sub_sat(needed, arranger.news.budget_bytes);
    g_mutex_unlock(&arranger.lock);

    while (needed > 0 && losers < all->len &&
           1.25 * replica_worth(&states[losers].header, states[losers].footprint_bytes) <
               replica_worth(&replica->header, bytes))
        needed = sw_sub_sat(needed, states[losers++].footprint_bytes);
    for (guint i = 0; needed == 0 && i < losers; i++)
        (void)layout_call(SW_LAYOUT_DROP, states[i].gfid, states[i].id, NULL);
    return needed == 0 ? 0 : -EDQUOT;
}

/*
 * Only the translator can copy safely, as it alone sees bytes that are not on the brick. But its
 * reads are not throttled. So each batch is first read here, and the copy finds it in the cache.
 */
static int
fill(struct sw_gfid gfid, const struct sw_replica *replica)
{
    SW_AUTO_FD fd = sw_check(
        open(sw_brick_handle(arranger.brick, gfid).path, O_RDONLY | O_NOATIME | O_CLOEXEC));
    g_autofree char *scrap = g_malloc(SW_MIB);
    uint64_t position = 0;
    uint64_t copied = 0;
    int rc = fd < 0 ? fd : -posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);

    for (size_t i = 0; rc == 0 && i < replica->header.patterns; i++) {
        const struct sw_pattern *pattern = &replica->patterns[i];

        for (uint64_t block = 0; rc == 0 && block < sw_pattern_blocks(pattern); block++) {
            for (uint64_t done = 0; rc == 0 && done < pattern->length; done += SW_MIB)
                rc = sw_read_padded(fd, scrap, sw_min(pattern->length - done, SW_MIB),
                                    sw_pattern_block(pattern, block) + done);
            position += pattern->length;
            if (rc == 0 && position - copied >= BATCH_BYTES)
                rc = layout_call(SW_LAYOUT_COPY, gfid, copied = position, NULL);
        }
    }
    return rc < 0 ? rc : layout_call(SW_LAYOUT_COPY, gfid, position, NULL);
}

static int
build(struct sw_gfid gfid, struct reading *reading)
{
    struct sw_replica *replica = &reading->replica;
    uint64_t id = sw_random_id();
    g_autofree char *path = replica_path(gfid, id, true);
    int rc = replica->header.parts ? parts_name(reading, id) : 0;
    SW_AUTO_FD fd =
        rc < 0 ? rc
               : sw_check(open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));

    g_mutex_lock(&arranger.lock);
    replica->header.epoch = (uint32_t)arranger.news.epoch;
    g_mutex_unlock(&arranger.lock);
    rc = fd < 0 ? fd : sw_replica_write(fd, replica);
    rc = rc < 0 ? rc : layout_call(SW_LAYOUT_BEGIN, gfid, id, NULL);
    if (rc == -EDQUOT && make_room(replica) == 0)
        rc = layout_call(SW_LAYOUT_BEGIN, gfid, id, NULL);
    rc = rc < 0 ? rc : fill(gfid, replica);
    rc = rc < 0 || replica->header.parts == 0 ? rc : parts_write(replica, id, fd);
    rc = rc < 0 ? rc : layout_call(SW_LAYOUT_COMMIT, gfid, id, NULL);
    if (rc < 0) {
        layout_hang_up();
        (void)unlink(path);
    }
    return rc;
}

static int
discard_draft(int directory_fd, const char *name, void *unused)
{
    if (g_str_has_suffix(name, SW_DRAFT_SUFFIX))
        (void)unlinkat(directory_fd, name, 0);
    return 0;
}

void
discard_drafts(void)
{
    g_autofree char *directory = g_build_filename(arranger.brick, SW_BRICK_LAYOUTS, NULL);

    (void)sw_each_name(AT_FDCWD, directory, discard_draft, NULL);
}

int
build_advised(struct sw_gfid gfid, uint64_t *built)
{
    g_auto(advice_t) advice = {0};
    unsigned servers = parts_count_servers();

    g_mutex_lock(&arranger.lock);
    arranger.servers = servers;
    g_mutex_unlock(&arranger.lock);
    int rc = advice_make(gfid, &advice);
    int refusal = 0;

    for (guint i = 0; rc == 0 && i < advice.readings->len; i++) {
        struct reading *reading = advice.readings->pdata[i];

        if (reading->verdict != VERDICT_ADVISED)
            break;
        rc = build(gfid, reading);
        *built += rc == 0;
        if (rc == -EDQUOT || rc == -ENOSPC) { /* a smaller one may still fit */
            refusal = rc;
            rc = 0;
        }
    }
    return rc < 0 ? rc : refusal;
}
