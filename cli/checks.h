/* What a volume must be like for Spillway to be safe on it. Shared by enable and doctor. */
#ifndef SW_CLI_CHECKS_H
#define SW_CLI_CHECKS_H

#include "cli/cluster.h"

struct setting {
    const char *key;
    const char *value;
    const char *preset; /* Gluster's default */
    const char *reason;
};

/* The options that `spillway enable` sets. Ends with a NULL key. */
extern const struct setting required_settings[];

void check_each_setting(const struct volume *volume, const struct setting *settings,
                        json_t *problems);
bool apply_settings(const struct volume *volume, const struct setting *settings, GError **error);
bool setting_holds(const struct volume *volume, const struct setting *setting);

/* Each appends a sentence for every problem that it finds. */
void check_volume(const struct volume *volume, json_t *problems);
void check_settings(const struct volume *volume, json_t *problems);
void check_servers(const struct invocation *call, const struct volume *volume, const char *pfs,
                   bool prepared, json_t *problems);

/* The problems as indented lines, each after a line break. The caller frees it. */
char *list_problems(const json_t *problems);

#endif
