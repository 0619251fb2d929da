/*
 * A file's chunk map on disk. The order is always: sync the bytes that a slot points to, sync the
 * slot, and only then drop the group that it named before. All of these block. They take the file's
 * save_lock, except for those that say that the caller holds it.
 */
#ifndef SW_XLATORS_RESILIENCE_MAP_STORE_H
#define SW_XLATORS_RESILIENCE_MAP_STORE_H

#include "xlators/resilience/map.h"

/*
 * Makes the file's bytes and its changed slots durable, and removes the map if nothing is coded.
 * `recount` adds up the coded bytes from every slot, and also removes a map that has no header.
 */
int res_map_save(struct res_file *file, fd_t *fd, bool recount);

/* For res_chunk_apply: removes the header and the map, and drops all their groups. */
int res_map_remove(struct res_file *file);

/* Replaces a damaged header by one that covers the map and the file. Each slot has its own sum. */
int res_map_rebuild_header(struct res_file *file, uint64_t size);

/* With save_lock: extends the map to the chunk, so that saving its slot later needs no space. */
int res_map_reserve_slot(struct res_file *file, uint64_t chunk);

/* With save_lock: whether a crash could leave the chunk relying on the group. In doubt, yes. */
bool res_map_disk_may_use(struct res_file *file, uint64_t chunk, uint64_t group_id);

#endif
