/* Keeping the catalog true to the volume. */
#ifndef SW_DAEMONS_RECOVERY_INPUTS_H
#define SW_DAEMONS_RECOVERY_INPUTS_H

#include "daemons/recovery/catalog.h"

void inputs_start(void);
void inputs_stop(void);

/* What a client has said of a file. It has vouched for the bytes unless it marked the file. */
enum input_news {
    INPUT_NO_NEWS,
    INPUT_CHANGING, /* the caller has no answer yet, so the old state is still a true one */
    INPUT_CHANGED,  /* if the file cannot be seen, what is known of it is no longer of use */
};

/*
 * Looks at the file again. The hint, or NULL, may be a new name of it. Returns false if the file is
 * out of reach, and so may or may not exist.
 */
bool inputs_refresh(struct sw_gfid file, const struct sw_dentry *hint, enum input_news news);
void inputs_forget(struct sw_gfid file);

/* Takes a name from a lost file, and with the last one forgets it. */
void inputs_unname(struct sw_gfid file, const struct sw_dentry *place);

/* Has the volume searched for inputs that are not in the catalog, even after a restart. */
void inputs_want_search(void);

/* In the background: reads the inputs that have no checksums. */
void inputs_check_all(void);

/* From the patrol: starts searches, and takes the second look at new inputs. */
void inputs_tend(bool all_up);

#endif
