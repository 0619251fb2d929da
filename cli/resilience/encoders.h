/* What a volume's encoders report, and waiting for them. */
#ifndef SW_CLI_RESILIENCE_ENCODERS_H
#define SW_CLI_RESILIENCE_ENCODERS_H

#include "cli/cluster.h"

/* For an admin's command. Fails unless the volume has resilience. */
struct volume *resilience_load_volume(struct invocation *call, GError **error);

/* One object for each brick that answers. The error is about the first that does not. */
json_t *encoders_report(const struct invocation *call, const struct volume *volume,
                        bool begin_scrub, GError **error);

void resilience_add_status(const struct invocation *call, const struct volume *volume,
                           json_t *status);
void resilience_print_status(const json_t *resilience);

/* Returns once every brick's encoder has looked at all its files. */
bool encoders_await(const struct invocation *call, const struct volume *volume, GError **error);

/* Waits until all bricks have scrubbed and swept. Each one's result is in its member "scrub". */
json_t *encoders_scrub(const struct invocation *call, const struct volume *volume, GError **error);

/* Returns once nothing is coded, and nothing can be until the decode option is off again. */
bool encoders_decode_all(const struct invocation *call, const struct volume *volume,
                         GError **error);

#endif
