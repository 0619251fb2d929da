/*
 * Brings this node's changes to the index, in batches and off the clients' path. It also keeps the
 * node's heartbeat there, applies retention, and fills the index again if Redis has lost it.
 */
#ifndef SW_DAEMONS_STAGING_PUBLISHER_H
#define SW_DAEMONS_STAGING_PUBLISHER_H

#include "daemons/staging/catalog.h"
#include "daemons/staging/store.h"

gpointer publisher_main(gpointer unused);

/* With staged.lock. */
void publish_piece(const struct piece *piece);
void publish_record(const struct shelf *shelf, const struct record *record);
void publish_piece_removal(const struct piece *piece);
void publish_removal(const struct key *key, uint64_t version, const struct record *record);
void publish_retention(const struct variable *variable);

/* Without it. Returns once all that came before has been tried, and says whether the index is
 * whole. */
bool publisher_flush(void);

/* Returns whether the volume has a new secret. All is then published again. */
bool publisher_reload_secret(void);

/* Adds all that the volume has to the index. */
bool publisher_restore(uint64_t *pieces, GError **error);

/* Every node's last heartbeat. */
json_t *publisher_nodes(void);

/* Takes the node out of the index. */
void publisher_leave(void);

#endif
