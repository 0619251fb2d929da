/* Keeping the manifests of this brick's files in step with those files. */
#ifndef SW_DAEMONS_RESILIENCE_MANIFESTS_H
#define SW_DAEMONS_RESILIENCE_MANIFESTS_H

#include "daemons/resilience/encoder.h"

/* Stores or withdraws the file's manifest. Returns false if that must be tried again. */
bool manifests_update(const struct topology *topology, struct sw_gfid gfid);

/* How many more bricks can fail before too few have a current manifest; negative if none. */
int manifests_margin(const struct topology *topology, struct sw_gfid gfid);

/* Both need no lock. */
void manifests_note_change(struct sw_gfid gfid);
void manifests_note_lost_events(void);

gpointer manifests_main(gpointer unused);

#endif
