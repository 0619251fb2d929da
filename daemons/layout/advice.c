/* Gathers a file's trace and replicas, and runs the analysis on them. */
#include "daemons/layout/builder.h"

#include <fcntl.h>

static struct sw_indexed_replica *
index_replica(struct sw_replica_index *index, const struct sw_replica_state *state)
{
    g_autofree char *path = building_replica_path(state->gfid, state->id, false);
    SW_AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    struct sw_replica replica;

    if (fd < 0 || sw_replica_read(fd, &replica) < 0)
        return NULL;
    struct sw_indexed_replica *indexed = sw_replica_index_add(index, &replica, index);
    free(replica.patterns);
    return indexed;
}

static void
copy_unpaid(gpointer key, gpointer value, gpointer unpaid)
{
    g_hash_table_insert(unpaid, g_memdup2(key, sizeof(uint64_t)), g_memdup2(value, sizeof(double)));
}

int
advice_make(struct sw_gfid gfid, struct advice *advice)
{
    g_autoptr(GHashTable) unpaid =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
    g_autoptr(GPtrArray) indexed = g_ptr_array_new();
    struct sw_replica_index existing = {0};

    if (sw_brick_kind(builder.brick, gfid, &advice->status) != SW_KIND_FILE)
        return -ENOENT;
    advice->accesses = translator_copy_trace(gfid);
    advice->replicas = translator_list_replicas(gfid);
    if (!advice->accesses || !advice->replicas)
        return -ENOTCONN;

    g_mutex_lock(&builder.lock);
    struct analysis_input input = {builder.costs, (unsigned)sw_max(builder.servers, 1),
                                   (uint64_t)advice->status.st_size, &existing, unpaid};
    g_hash_table_foreach(builder_file(gfid)->unpaid, copy_unpaid, unpaid);
    g_mutex_unlock(&builder.lock);

    for (guint i = 0; i < advice->replicas->len; i++)
        g_ptr_array_add(
            indexed,
            index_replica(&existing, &g_array_index(advice->replicas, struct sw_replica_state, i)));
    advice->readers = analysis_run((struct sw_access *)(void *)advice->accesses->data,
                                   advice->accesses->len, &input);
    for (guint i = 0; i < indexed->len; i++) {
        if (indexed->pdata[i])
            sw_replica_index_remove(&existing, indexed->pdata[i]);
    }
    return 0;
}

void
advice_clear(struct advice *advice)
{
    g_clear_pointer(&advice->accesses, g_array_unref);
    g_clear_pointer(&advice->replicas, g_array_unref);
    g_clear_pointer(&advice->readers, g_ptr_array_unref);
}
