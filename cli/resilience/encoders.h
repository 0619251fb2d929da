/* What a volume's coders report, and waiting for them. */
#ifndef SW_CLI_RESILIENCE_ENCODERS_H
#define SW_CLI_RESILIENCE_ENCODERS_H

#include "cli/cluster.h"

/* One object for each brick that answers. The error is about the first that does not. */
json_t *coders_report(const struct invocation *call, const struct volume *volume, bool begin_scrub,
                      GError **error);

void resilience_add_status(const struct invocation *call, const struct volume *volume,
                           json_t *status);
void resilience_print_status(const json_t *resilience);

/* Returns once every brick's coder has looked at all its files. */
bool coders_await(const struct invocation *call, const struct volume *volume, GError **error);

/* Returns the findings of each brick, in "scrub", once all have scrubbed and swept. */
json_t *coders_scrub(const struct invocation *call, const struct volume *volume, GError **error);

/* Returns once nothing is coded, and nothing can be until the decode option is off again. */
bool coders_decode_all(const struct invocation *call, const struct volume *volume, GError **error);

#endif
