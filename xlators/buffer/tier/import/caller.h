/* Who has sent a call. Gluster's own services have negative pids. */
#ifndef SW_XLATORS_BUFFER_TIER_IMPORT_CALLER_H
#define SW_XLATORS_BUFFER_TIER_IMPORT_CALLER_H

#include "lib/buffer/import_protocol.h"
#include "xlators/common/gluster.h"

/* DHT gives some of its calls a pid of its own, so those are told by their connection. */
static inline bool
tier_is_importer(const call_frame_t *frame)
{
    const client_t *client = frame->root->client;

    return frame->root->pid == SW_IMPORTER_PID ||
           (frame->root->pid == GF_CLIENT_PID_NO_ROOT_SQUASH && client && client->client_name &&
            strcmp(client->client_name, SW_IMPORTER_CLIENT_NAME) == 0);
}

static inline bool
tier_is_user(const call_frame_t *frame)
{
    return frame->root->pid >= 0 ||
           (frame->root->pid == GF_CLIENT_PID_NO_ROOT_SQUASH && !tier_is_importer(frame));
}

static inline bool
tier_is_self_heal(const call_frame_t *frame)
{
    return frame->root->pid == GF_CLIENT_PID_SELF_HEALD;
}

#endif
