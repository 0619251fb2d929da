/*
 * Nodes sign their events and index entries with a secret that is kept in the volume, for root
 * only. So access to Redis is not enough to speak for a node.
 */
#ifndef SW_DAEMONS_STAGING_SIGNATURE_H
#define SW_DAEMONS_STAGING_SIGNATURE_H

#include "daemons/staging/staged.h"

/* Reads the secret, and makes one if the volume has none. Not with staged.lock. */
bool signature_load_secret(bool *has_changed, GError **error);

/* Returns "SIGNATURE TEXT", which the caller frees. It is valid only in the same context. */
char *signature_add(const char *context, const char *text);

/* Returns the text within that, or NULL if the signature is wrong. */
const char *signature_verify(const char *context, const char *signed_text);

#endif
