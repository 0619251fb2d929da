/* A message and its payload as the xdata of an ipc operation. */
#ifndef SW_PARCEL_H
#define SW_PARCEL_H

#include "lib/coding/message.h"

#include <glusterfs/xlator.h>

/* Borrows both. Without a payload pass NULL. The caller unrefs the result, unless it is NULL. */
dict_t *sw_parcel_pack(struct sw_message *message, void *payload);

/* *payload becomes NULL unless there is one of the message's length. It is the dictionary's. */
bool sw_parcel_unpack(dict_t *xdata, struct sw_message *message, data_t **payload);

#endif
