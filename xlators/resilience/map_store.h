/*
 * A file's map on disk. The order is always: the bytes that a slot points to, then the slot, and
 * only then is what it pointed to before given up. All of these block, and those that are not
 * called with the file's `saving` take it.
 */
#ifndef SW_XLATORS_RESILIENCE_MAP_STORE_H
#define SW_XLATORS_RESILIENCE_MAP_STORE_H

#include "xlators/resilience/map.h"

/* Makes the file's bytes and its changed slots durable. The last stripe takes the map with it. */
int res_save(struct res_file *file, fd_t *fd);

/* The same, but it looks at every slot; and it removes a map that has outlived its file or mark. */
int res_save_and_count(struct res_file *file, fd_t *fd);

/* With the gate to itself, since it may discard the map: nothing from `size` on is coded. */
int res_trim(struct res_file *file, fd_t *fd, uint64_t size);

/* Replaces a damaged mark by one that covers the map and the file. Each slot has its own check. */
int res_rebuild_mark(struct res_file *file, uint64_t size);

/* With `saving`: gives the chunk a slot, so that saving it later needs no space. */
int res_reserve_slot(struct res_file *file, uint64_t chunk);

/* With `saving`: whether the saved slot has the stripe. In doubt, no. */
bool res_disk_has(struct res_file *file, uint64_t chunk, uint64_t stripe_id);

/* With `saving`: whether a crash could leave the chunk relying on the stripe. In doubt, yes. */
bool res_disk_may_use(struct res_file *file, uint64_t chunk, uint64_t stripe_id);

#endif
