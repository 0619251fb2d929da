/* Hash tables whose keys are uint64_t. */
#ifndef SW_DAEMONS_SPILLWAYD_BUFFER_ID_TABLE_H
#define SW_DAEMONS_SPILLWAYD_BUFFER_ID_TABLE_H

#include <glib.h>
#include <stdint.h>

/* With `free_key` NULL, each key is the start of its value. */
static inline GHashTable *
id_table_new(GDestroyNotify free_key, GDestroyNotify free_value)
{
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, free_key, free_value);
}

/* For a table that frees its keys. */
static inline void
id_table_put(GHashTable *table, uint64_t id, gpointer value)
{
    g_hash_table_replace(table, g_memdup2(&id, sizeof(id)), value);
}

#endif
