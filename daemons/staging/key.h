/* A variable's key, GROUP/ESCAPED-NAME: its directory in the volume, and its name in Redis. */
#ifndef SW_DAEMONS_STAGING_KEY_H
#define SW_DAEMONS_STAGING_KEY_H

#include "lib/staging/protocol.h"

struct key {
    char text[12 + 3 * SPILLWAY_MAX_NAME];
};

struct key key_of(uint32_t group, const char *name);
uint32_t key_group(const struct key *key);

/* Returns false unless the text is a valid key. `name`, which receives the name, may be NULL. */
bool key_unescape(const char *text, char name[SPILLWAY_MAX_NAME + 1]);

/* Reads a key up to a space. Returns what follows it, or NULL. */
const char *key_parse(const char *text, struct key *key);

/* The variable's name for messages, which the caller frees. */
char *key_printable(const struct key *key);

#endif
