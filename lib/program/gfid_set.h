/* Sets of gfids, which free their members. A member may be a larger item that begins with its gfid.
 */
#ifndef SW_PROGRAM_GFID_SET_H
#define SW_PROGRAM_GFID_SET_H

#include "lib/common/gfid.h"

#include <glib.h>

static inline GHashTable *
gfid_set_new(void)
{
    return g_hash_table_new_full(sw_gfid_key_hash, sw_gfid_key_equal, g_free, NULL);
}

static inline void
gfid_set_add(GHashTable *set, struct sw_gfid gfid)
{
    g_hash_table_add(set, g_memdup2(&gfid, sizeof(gfid)));
}

#endif
