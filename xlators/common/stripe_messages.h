/* The messages of lib/buffer/stripe/protocol.h in Gluster's dictionaries. */
#ifndef SW_XLATORS_COMMON_STRIPE_MESSAGES_H
#define SW_XLATORS_COMMON_STRIPE_MESSAGES_H

#include "lib/buffer/stripe/protocol.h"
#include "xlators/common/gluster.h"

#include "lib/common/gluster_objects.h"

/* Takes the message by value. */
#define SW_PUT_MESSAGE(dict, key, message)                                                         \
    ({                                                                                             \
        __auto_type encoded = (message);                                                           \
        sw_stripe_encode(&encoded, sizeof(encoded));                                               \
        sw_dict_set(dict, key, &encoded, sizeof(encoded));                                         \
    })

/* -ENODATA if there is none, and otherwise as sw_stripe_decode. */
static inline int
sw_get_message(dict_t *dict, const char *key, void *message, size_t size)
{
    const data_t *value = dict ? dict_get(dict, (char *)key) : NULL;

    return value ? sw_stripe_decode(message, size, value->data, (size_t)value->len) : -ENODATA;
}

#endif
