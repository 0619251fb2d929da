/* The values that Gluster's options had before enable changed them, kept in a volume option. */
#ifndef SW_CLI_FOUND_OPTIONS_H
#define SW_CLI_FOUND_OPTIONS_H

#include "cli/feature.h"

/* Plans to remember the present value of an option that the feature will give another. */
void found_options_note(struct volume *volume, const char *feature, const char *key,
                        const char *value);

/* Likewise for all that are planned, and are not remembered yet. */
void found_options_note_planned(struct volume *volume, const char *feature);

/*
 * The changes that give back what those features no longer need, as volume_change_options takes
 * them. An option that the admin has changed since is left alone.
 */
json_t *found_options_restore(const struct volume *volume, feature_set remaining);

#endif
