/* What each control request does. lib/format/control.h describes them. */
#ifndef TIER_COMMANDS_H
#define TIER_COMMANDS_H

#include "xlators/tier/file.h"

/* What a connection holds. It lapses when the connection closes, so a dead worker pins nothing. */
struct tier_session {
    struct tier *tier;
    struct tier_file *claim;
    uint64_t generation; /* the claimed file's, at the time of the claim */
    bool polls;
};

int tier_command(struct tier_session *session, const struct sw_request *request,
                 struct sw_reply *reply);
void tier_session_end(struct tier_session *session);

#endif
