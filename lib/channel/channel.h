/*
 * Messages of JSON or bytes over TCP between holders of a volume's key. Each side opens with the
 * version and a random number, from which and the volume's key both derive the channel's key. Every
 * message is encrypted and authenticated with that key, its direction and its position, so it
 * cannot be read, forged or replayed.
 */
#ifndef SW_CHANNEL_CHANNEL_H
#define SW_CHANNEL_CHANNEL_H

#include "lib/common/json.h"

#define SW_KEY_BYTES 32
#define SW_MESSAGE_MAX_BYTES (1 << 20)

struct sw_key_bytes {
    unsigned char bytes[SW_KEY_BYTES];
};

struct sw_channel {
    int fd; /* the owner closes it, also after a failure */
    bool accepted;
    uint64_t sent;
    uint64_t received;
    struct sw_key_bytes key;
};

/* Returns a socket. With no host, it is on all addresses. A port of 0 becomes any that is free. */
int sw_channel_listen(const char *host, unsigned *port);

int sw_channel_connect(struct sw_channel *channel, const char *host, unsigned port,
                       const struct sw_key_bytes *key);
int sw_channel_accept(struct sw_channel *channel, int fd, const struct sw_key_bytes *key);

int sw_channel_send(struct sw_channel *channel, const json_t *message);

/* -EACCES if the sender does not have the key. */
int sw_channel_receive(struct sw_channel *channel, uint64_t timeout_ns, json_t **message);

/* The first encrypts the bytes in place. The second takes only a message of just that length. */
int sw_channel_send_bytes(struct sw_channel *channel, void *bytes, size_t length,
                          uint64_t timeout_ns);
int sw_channel_receive_bytes(struct sw_channel *channel, void *bytes, size_t length,
                             uint64_t timeout_ns);

#endif
