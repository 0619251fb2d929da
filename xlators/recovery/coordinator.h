/* Asking spillway-recoverd. Each takes the request's reference, and returns a negative errno. */
#ifndef SW_XLATORS_RECOVERY_COORDINATOR_H
#define SW_XLATORS_RECOVERY_COORDINATOR_H

#include "xlators/recovery/recovery.h"

#define SW_AUTO_JSON __attribute__((cleanup(json_decrefp))) json_t

json_t *coordinator_request(const char *op, struct sw_gfid file);

/* Gives -ESRCH at once if the coordinator is away, or has never run. */
int coordinator_try(const struct task *task, json_t *request, json_t **reply);

/* Waits for it to come back, for as long as the stamp says, and then gives -EIO. */
int coordinator_ask(const struct task *task, json_t *request, json_t **reply);

#endif
