/* The bricks' reports of their activity, joined into one for each job and user. */
#ifndef SW_CLI_MONITOR_JOBS_H
#define SW_CLI_MONITOR_JOBS_H

#include "cli/buffer/requests.h"

/* Asks for the reports, with their history of that span. Fails if no brick answers. */
json_t *jobs_ask(const struct buffer *buffer, uint64_t span_ns, GError **error);

/* Arrays, with those first that are writing or have the most undrained. */
json_t *jobs_sum(const json_t *bricks);
json_t *jobs_sum_users(const json_t *bricks);

/* Adds "user" to an object that has an "owner", and returns the name. */
const char *jobs_name_user(json_t *object);

/* A job's name for people: one that is not registered is USER:/DIRECTORY. The caller frees it. */
char *jobs_label(const char *name, uint32_t owner);

#endif
