/* Partial replicas as a feature of a volume: their part in enable, disable, status and calibrate.
 */
#ifndef SW_CLI_LAYOUT_FEATURE_H
#define SW_CLI_LAYOUT_FEATURE_H

#include "cli/cluster.h"

/* What the options of `spillway enable` ask for. NULL leaves a setting as it is. */
#define LAYOUT_SETTINGS 3
typedef struct layout_setup {
    char *values[LAYOUT_SETTINGS];
} layout_setup_t;

void layout_setup_clear(struct layout_setup *setup);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(layout_setup_t, layout_setup_clear)

bool layout_is_asked(const struct invocation *call);

/* Reads the options, and appends a sentence for whatever stands in their way. Changes nothing. */
bool layout_prepare(struct invocation *call, const struct volume *volume,
                    struct layout_setup *setup, json_t *problems, GError **error);

/* Sets all but the option that loads the translator. */
bool layout_configure(const struct volume *volume, const struct layout_setup *setup,
                      GError **error);

/* Returns once every brick's arranger answers. */
bool layout_await(const struct invocation *call, const struct volume *volume, GError **error);

/* Returns once no replica is left. None is built until the bricks restart, or until resumed. */
bool layout_clear(const struct invocation *call, const struct volume *volume, GError **error);
void layout_resume(const struct invocation *call, const struct volume *volume);

/* Times each brick in turn. Adds "read_costs" to the result, and a table to the text. */
bool layout_calibrate(const struct invocation *call, const struct volume *volume, json_t *result,
                      GString *text, GError **error);

void layout_add_status(const struct invocation *call, const struct volume *volume, json_t *status);
void layout_print_status(const json_t *layout);

#endif
