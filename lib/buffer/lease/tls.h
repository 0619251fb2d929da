/*
 * TLS 1.3 with a ticket's pre-shared key. A job cannot read the keys of Gluster's certificates, but
 * its ticket has come through the mount's own TLS connection.
 *
 * The preload library loads this as a module, and only if it needs it: a program may bring an
 * OpenSSL of its own.
 */
#ifndef SW_BUFFER_LEASE_TLS_H
#define SW_BUFFER_LEASE_TLS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>

#define SW_TLS_MODULE "libspillway-tls.so"

struct sw_tls;

/* None blocks. With -EAGAIN, `events` is what to poll for before making the same call again. */
struct sw_tls_ops {
    struct sw_tls *(*create)(int socket, const uint8_t *key, bool is_server);
    void (*destroy)(struct sw_tls *tls);
    int (*shake_hands)(struct sw_tls *tls, short *events);
    ssize_t (*move)(struct sw_tls *tls, struct iovec bytes, bool sends, short *events);
};

extern const struct sw_tls_ops sw_tls_ops;

#endif
