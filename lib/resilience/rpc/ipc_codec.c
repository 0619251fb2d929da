#include "lib/resilience/rpc/ipc_codec.h"

#define MESSAGE_KEY "spillway.message"
#define PAYLOAD_KEY "spillway.payload"

/* dict_set_static_bin would refuse more than 1 MiB, which the protocol itself does not. */
static bool
set_borrowed(dict_t *xdata, char *key, void *bytes, size_t length)
{
    data_t *value = data_from_dynptr(bytes, (int32_t)length);
    if (!value)
        return false;

    value->is_static = true;
    data_ref(value);
    bool added = dict_set(xdata, key, value) == 0;
    data_unref(value);
    return added;
}

dict_t *
sw_ipc_codec_pack(struct sw_message *message, void *payload)
{
    dict_t *xdata = dict_new();

    if (!xdata || (set_borrowed(xdata, MESSAGE_KEY, message, sizeof(*message)) &&
                   (!payload || set_borrowed(xdata, PAYLOAD_KEY, payload, message->length))))
        return xdata;
    dict_unref(xdata);
    return NULL;
}

bool
sw_ipc_codec_unpack(dict_t *xdata, struct sw_message *message, data_t **payload)
{
    const data_t *found = xdata ? dict_get_sizen(xdata, MESSAGE_KEY) : NULL;

    if (!found || found->len != sizeof(*message) || found->data[0] != SW_MESSAGE_VERSION)
        return false;
    memcpy(message, found->data, sizeof(*message));
    *payload = dict_get_sizen(xdata, PAYLOAD_KEY);
    if (*payload && (*payload)->len != message->length)
        *payload = NULL;
    return true;
}
