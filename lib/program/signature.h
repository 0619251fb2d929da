/*
 * Signed values, for Redis: "1 SERVER-UUID MAC TEXT". The MAC is HMAC-SHA256 with that server's
 * secret. It also covers a context, which says where the value belongs, so it is void elsewhere.
 */
#ifndef SW_PROGRAM_SIGNATURE_H
#define SW_PROGRAM_SIGNATURE_H

#include "lib/program/secret.h"

/* The caller frees the value. */
char *sw_sign(const struct sw_secret *secret, const char *context, const char *text);

/*
 * Returns a value's text and the server that it names, without verifying it. NULL if the value is
 * malformed or NULL.
 */
const char *sw_signed_text(const char *value, struct sw_gfid *server);

/* The text within the value, if that secret signed it for that context; or else NULL. */
const char *sw_verify(const struct sw_secret *secret, const char *context, const char *value);

/* The same, with the secret of whichever server signed it, which is put in *secret. */
const char *sw_verify_any(struct sw_secret *secret, const char *context, const char *value);

#endif
