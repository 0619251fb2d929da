/*
 * Brings this node's changes to the index, in batches and off the clients' path. It also keeps the
 * node's heartbeat there, applies retention, and fills the index again if Redis has lost it.
 */
#ifndef SW_PUBLISHER_H
#define SW_PUBLISHER_H

#include "daemons/staged/catalog.h"

gpointer publisher_main(gpointer unused);

/* With staged.lock. */
void publish_piece(const struct piece *piece);
void publish_removal(const struct key *key, uint64_t version, const struct record *record,
                     bool and_file);
void publish_retention(const struct variable *variable);

/* Without it. Returns once all that came before has been tried, and says whether the index is
 * whole. */
bool publisher_flush(void);

/* Adds all that the volume has to the index. */
bool publisher_restore(uint64_t *pieces, GError **error);

/* Every node's last heartbeat. */
json_t *publisher_nodes(void);

/* Takes the node out of the index. */
void publisher_leave(void);

#endif
