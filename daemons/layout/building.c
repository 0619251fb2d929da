#include "daemons/layout/builder.h"

#include <fcntl.h>

#define BATCH_BYTES (4 * SW_MIB)

char *
building_replica_path(struct sw_gfid gfid, uint64_t id, bool is_unfinished)
{
    return g_build_filename(builder.brick, SW_BRICK_LAYOUTS,
                            sw_replica_name(gfid, id, is_unfinished).text, NULL);
}

static int
by_saving_per_byte(gconstpointer first, gconstpointer second)
{
    const struct sw_replica_state *a = first;
    const struct sw_replica_state *b = second;

    return sw_order_real(analysis_saving_per_byte(&a->header, a->footprint_bytes),
                         analysis_saving_per_byte(&b->header, b->footprint_bytes));
}

/* Drops replicas that save clearly less for each byte, but only if the new one then fits. */
static int
evict_for(const struct sw_replica *replica)
{
    g_autoptr(GArray) all = translator_list_replicas((struct sw_gfid){0});
    uint64_t bytes = sw_replica_footprint(replica);
    uint64_t needed = bytes;
    guint victims = 0;
    if (!all)
        return -ENOTCONN;

    g_array_sort(all, by_saving_per_byte);
    const struct sw_replica_state *states = (struct sw_replica_state *)(void *)all->data;
    for (guint i = 0; i < all->len; i++)
        needed += states[i].footprint_bytes;
    g_mutex_lock(&builder.lock);
    needed = sw_sub_sat(needed, builder.report.budget_bytes);
    g_mutex_unlock(&builder.lock);

    while (
        needed > 0 && victims < all->len &&
        1.25 * analysis_saving_per_byte(&states[victims].header, states[victims].footprint_bytes) <
            analysis_saving_per_byte(&replica->header, bytes))
        needed = sw_sub_sat(needed, states[victims++].footprint_bytes);
    for (guint i = 0; needed == 0 && i < victims; i++)
        (void)translator_call(SW_LAYOUT_DROP, states[i].gfid, states[i].id, NULL);
    return needed == 0 ? 0 : -EDQUOT;
}

/*
 * Only the translator can copy safely, as it alone sees bytes that are not on the brick. But its
 * reads are not throttled. So each batch is first read here, and the copy finds it in the cache.
 */
static int
fill(struct sw_gfid gfid, const struct sw_replica *replica)
{
    SW_AUTO_FD fd =
        sw_check(open(sw_brick_handle(builder.brick, gfid).path, O_RDONLY | O_NOATIME | O_CLOEXEC));
    g_autofree char *discarded = g_malloc(SW_MIB);
    uint64_t position = 0;
    uint64_t copied = 0;
    int rc = fd < 0 ? fd : -posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);

    for (size_t i = 0; rc == 0 && i < replica->header.patterns; i++) {
        const struct sw_pattern *pattern = &replica->patterns[i];

        for (uint64_t block = 0; rc == 0 && block < sw_pattern_blocks(pattern); block++) {
            for (uint64_t done = 0; rc == 0 && done < pattern->length; done += SW_MIB)
                rc = sw_read_padded(fd, discarded, sw_min(pattern->length - done, SW_MIB),
                                    sw_pattern_block(pattern, block) + done);
            position += pattern->length;
            if (rc == 0 && position - copied >= BATCH_BYTES)
                rc = translator_call(SW_LAYOUT_COPY, gfid, copied = position, NULL);
        }
    }
    return rc < 0 ? rc : translator_call(SW_LAYOUT_COPY, gfid, position, NULL);
}

static int
build(struct sw_gfid gfid, struct reader *reader)
{
    struct sw_replica *replica = &reader->replica;
    uint64_t id = sw_random_id();
    g_autofree char *path = building_replica_path(gfid, id, true);
    int rc = replica->header.parts ? parts_choose_names(reader, id) : 0;
    SW_AUTO_FD fd =
        rc < 0 ? rc
               : sw_check(open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));

    replica->header.activation = (uint32_t)builder.first_report.activation;
    rc = fd < 0 ? fd : sw_replica_write(fd, replica);
    rc = rc < 0 ? rc : translator_call(SW_LAYOUT_BEGIN, gfid, id, NULL);
    if (rc == -EDQUOT && evict_for(replica) == 0)
        rc = translator_call(SW_LAYOUT_BEGIN, gfid, id, NULL);
    rc = rc < 0 ? rc : fill(gfid, replica);
    rc = rc < 0 || replica->header.parts == 0 ? rc : parts_write(replica, id, fd);
    rc = rc < 0 ? rc : translator_call(SW_LAYOUT_COMMIT, gfid, id, NULL);
    if (rc < 0) {
        translator_disconnect();
        (void)unlink(path);
    }
    return rc;
}

static int
remove_if_unfinished(int directory_fd, const char *name, void *unused)
{
    if (g_str_has_suffix(name, SW_REPLICA_UNFINISHED_SUFFIX))
        (void)unlinkat(directory_fd, name, 0);
    return 0;
}

void
building_remove_unfinished(void)
{
    g_autofree char *directory = g_build_filename(builder.brick, SW_BRICK_LAYOUTS, NULL);

    (void)sw_each_name(AT_FDCWD, directory, remove_if_unfinished, NULL);
}

int
building_run(struct sw_gfid gfid, uint64_t *built)
{
    g_auto(advice_t) advice = {0};

    builder.servers = parts_count_servers();
    int rc = advice_make(gfid, &advice);
    int refusal = 0;

    for (guint i = 0; rc == 0 && i < advice.readers->len; i++) {
        struct reader *reader = advice.readers->pdata[i];

        if (reader->verdict != VERDICT_ADVISED)
            break;
        rc = build(gfid, reader);
        *built += rc == 0;
        if (rc == -EDQUOT || rc == -ENOSPC) { /* a smaller one may still fit */
            refusal = rc;
            rc = 0;
        }
    }
    return rc < 0 ? rc : refusal;
}
