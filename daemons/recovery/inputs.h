/* Keeps the catalog in step with the inputs on the volume. */
#ifndef SW_DAEMONS_RECOVERY_INPUTS_H
#define SW_DAEMONS_RECOVERY_INPUTS_H

#include "daemons/recovery/catalog.h"

void inputs_start(void);
void inputs_stop(void);

/*
 * What a client has reported of a file. A client sets SW_MODIFIED_XATTR before it changes the
 * bytes, so after a report a new time without that mark does not invalidate the checksums.
 */
enum input_report {
    INPUT_NO_REPORT,
    INPUT_CHANGING, /* the call has not returned, so the catalog's entry is still valid */
    INPUT_CHANGED,  /* the entry is out of date, and is removed if the file is unreachable */
};

/*
 * Inspects the file and updates its entry. `hint` is NULL, or may be a new name of it. Returns
 * false if the file is unreachable, and so may or may not exist.
 */
bool inputs_refresh(struct sw_gfid file, const struct sw_dentry *hint, enum input_report report);
void inputs_forget(struct sw_gfid file);

/* Removes a name of a lost file, and with its last name its entry. */
void inputs_remove_name(struct sw_gfid file, const struct sw_dentry *dentry);

/* Requests a search of the volume for inputs that the catalog lacks. This survives a restart. */
void inputs_request_search(void);

/* In the background: reads the inputs that have no checksums. */
void inputs_check_all(void);

/* For the target monitor: starts the searches and the second inspections that are due. */
void inputs_run_due_work(bool all_up);

#endif
