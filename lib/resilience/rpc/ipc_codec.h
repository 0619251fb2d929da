/* A message and its payload as the xdata of an ipc operation. */
#ifndef SW_RESILIENCE_RPC_IPC_CODEC_H
#define SW_RESILIENCE_RPC_IPC_CODEC_H

#include "lib/resilience/protocol.h"

#include <glusterfs/xlator.h>

/* The result borrows the message and the payload, which may be NULL. The caller unrefs it. */
dict_t *sw_ipc_codec_pack(struct sw_message *message, void *payload);

/* *payload belongs to the dictionary. It is NULL unless there is one of the message's length. */
bool sw_ipc_codec_unpack(dict_t *xdata, struct sw_message *message, data_t **payload);

#endif
