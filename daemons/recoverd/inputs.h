/* Keeping the catalog true to the volume. */
#ifndef SW_INPUTS_H
#define SW_INPUTS_H

#include "daemons/recoverd/catalog.h"

void inputs_start(void);
void inputs_stop(void);

/*
 * Looks at the file again. `changed` says that a client has altered it, so that if it cannot be
 * seen, what is known of it is no longer of use. The hint, or NULL, may be a new name of it.
 */
void inputs_refresh(struct sw_gfid file, const struct sw_place *hint, bool changed);
void inputs_forget(struct sw_gfid file);

/* Takes a name from a lost file, and with the last one forgets it. */
void inputs_unname(struct sw_gfid file, const struct sw_place *place);

/* In the background: finds the inputs that are not in the catalog, or have no checksums. */
void inputs_crawl(void);
void inputs_check_all(void);

/* From the patrol: acts on the clients' flags, and takes the second look at new inputs. */
void inputs_tend(bool all_up);

#endif
