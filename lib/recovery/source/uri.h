/* Names of sources. They are parsed by libcurl, so that what is checked is what is fetched. */
#ifndef SW_RECOVERY_SOURCE_URI_H
#define SW_RECOVERY_SOURCE_URI_H

#include "lib/program/error.h"

/*
 * The form that is stored, in printable ASCII. A plain path becomes a file: URI. One that holds a
 * password or a token is refused, and the message does not repeat it.
 */
char *sw_uri_normalize(const char *text, GError **error);

/* The path of a file: URI, or NULL. */
char *sw_uri_local_path(const char *uri);

typedef struct sw_uri {
    char *scheme;
    char *user; /* or NULL */
    char *host; /* in lower case; empty for a file */
    char *port; /* NULL for the scheme's own */
    char *path; /* decoded */
    char *query;
    bool has_password;
} sw_uri_t;

/* Fills a zeroed structure, which must be cleared whatever the result. */
bool sw_uri_split(const char *uri, struct sw_uri *parts);
void sw_uri_clear(struct sw_uri *parts);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(sw_uri_t, sw_uri_clear)

#endif
