/*
 * Keeps a signed request from being carried out twice, or long after it was sent. The daemon issues
 * random challenges; a request must quote a recent one, and have an id that has not been seen. No
 * clocks need agree, and a restart voids all earlier requests. Times are monotonic.
 */
#ifndef SW_DAEMONS_SPILLWAYD_CHALLENGES_H
#define SW_DAEMONS_SPILLWAYD_CHALLENGES_H

#include "lib/common/io.h"

#include <glib.h>
#include <stdbool.h>

#define CHALLENGE_LIFE_NS (15 * SW_SECOND_NS)

typedef struct challenges challenges_t;

struct challenges *challenges_create(void);
void challenges_destroy(struct challenges *challenges);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(challenges_t, challenges_destroy)

/* A new challenge, in the form of a UUID. The text is valid until the next call. */
const char *challenges_issue(struct challenges *challenges, uint64_t now_ns);

bool challenges_is_recent(const struct challenges *challenges, const char *challenge,
                          uint64_t now_ns);

/* Notes a request's id. False if it has been seen. */
bool challenges_note_request(struct challenges *challenges, const char *id, uint64_t now_ns);

#endif
