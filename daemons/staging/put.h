/* Puts: into shared memory, or spooled past it into files. */
#ifndef SW_DAEMONS_STAGING_PUT_H
#define SW_DAEMONS_STAGING_PUT_H

#include "daemons/staging/session.h"

call_handler write_reserve;
call_handler write_spool;
call_handler write_part;
call_handler write_commit;
call_handler write_commit_and_keep;

/* Makes the variable if it is new, and fails unless it is the caller's. */
bool write_claim(const struct call *call, const struct traits *offered, bool sets_keep,
                 struct traits *traits, GError **error);

/* Fails unless the variable is the caller's. */
bool check_owner(const struct call *call, const struct traits *traits, GError **error);

/* Fails unless the request's type and box fit the variable. */
bool check_shape(const struct call *call, const struct traits *traits, GError **error);

/* With staged.lock: removes this node's older pieces that the record has made useless. */
void supersede(const struct key *key, uint64_t version, const struct record *record);

#endif
