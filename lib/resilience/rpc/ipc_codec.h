/* A message and its payload as the xdata of an ipc operation. */
#ifndef SW_RESILIENCE_RPC_IPC_CODEC_H
#define SW_RESILIENCE_RPC_IPC_CODEC_H

#include "lib/resilience/protocol.h"

#include <glusterfs/xlator.h>

/* Borrows both. Without a payload pass NULL. The caller unrefs the result, unless it is NULL. */
dict_t *sw_xdata_pack(struct sw_message *message, void *payload);

/* *payload becomes NULL unless there is one of the message's length. It is the dictionary's. */
bool sw_xdata_unpack(dict_t *xdata, struct sw_message *message, data_t **payload);

#endif
