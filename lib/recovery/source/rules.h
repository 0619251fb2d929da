/* The admin's list of sources that spillway-recoverd may read. etc/sources describes its lines. */
#ifndef SW_RECOVERY_SOURCE_RULES_H
#define SW_RECOVERY_SOURCE_RULES_H

#include "lib/program/error.h"

struct sw_rule {
    char *scheme;
    char *host;    /* may begin with "*", for any text */
    char *port;    /* NULL for the scheme's own, or "*" */
    char *path;    /* a directory, with no slash at its end */
    char *command; /* or NULL */
};

/* An array of struct sw_rule. `name` is only for messages. */
GArray *sw_rules_parse(const char *name, const char *text, size_t length, GError **error);

/* The file's text, or its rules. A missing file reads as an empty one, which allows nothing. */
char *sw_rules_read(const char *path, GError **error);
GArray *sw_rules_load(const char *path, GError **error);

/* The first rule that allows the URI, or NULL. */
const struct sw_rule *sw_rules_match(const GArray *rules, const char *uri);

#endif
