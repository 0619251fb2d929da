/* Resilience as a feature of a volume: its part in enable, disable, doctor and status. */
#ifndef SW_CLI_RESILIENCE_FEATURE_H
#define SW_CLI_RESILIENCE_FEATURE_H

#include "cli/cluster.h"

/* What the options of `spillway enable` ask for, in the words of the translator's options. */
#define RESILIENCE_SETTINGS 6
typedef struct resilience_setup {
    char *values[RESILIENCE_SETTINGS];
} resilience_setup_t;

void resilience_setup_clear(struct resilience_setup *setup);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(resilience_setup_t, resilience_setup_clear)

/* Whether any of those options was given. */
bool resilience_is_asked(const struct invocation *call);

/* Completes the options from the volume's and from defaults. Changes nothing. */
bool resilience_prepare(struct invocation *call, const struct volume *volume,
                        struct resilience_setup *setup, GError **error);

/* Sets all but the option that loads the translator. */
bool resilience_configure(const struct volume *volume, const struct resilience_setup *setup,
                          GError **error);

/* Appends a sentence for every problem. Without a setup, it checks the volume as it is. */
void resilience_check(const struct invocation *call, const struct volume *volume,
                      const struct resilience_setup *setup, json_t *problems);

#endif
