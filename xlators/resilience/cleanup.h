/* Background work that need not delay a client. If a crash loses it, a sweep does it later. */
#ifndef SW_XLATORS_RESILIENCE_CLEANUP_H
#define SW_XLATORS_RESILIENCE_CLEANUP_H

#include "xlators/resilience/map.h"

int res_cleanup_start(struct resilience *res);

/* Saves the maps that are still unsaved. It undoes a start that failed too. */
void res_cleanup_stop(struct resilience *res);

/* Saves the file's map once writes pause or many slots have changed, and keeps it until then. */
void res_cleanup_save_later(struct res_file *file);

/* Removes the map of a file that has been deleted. */
void res_cleanup_remove_map(struct resilience *res, struct sw_gfid gfid);

/* Drops this replica's links to the group's shards. Ignores the empty group of a plain chunk. */
void res_cleanup_drop_group(struct res_file *file, uint64_t chunk,
                            const struct sw_parity_group *group);

#endif
