#include "lib/buffer/lease/tls.h"

#include "lib/buffer/lease/protocol.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>

#define IDENTITY "spillway-lease"
#define KEY_BYTES sizeof((struct sw_lease_secrets){0}.key)
#define READ_AHEAD_BYTES (256 * SW_KIB)

struct sw_tls {
    SSL *ssl;
    int socket;
    uint8_t key[KEY_BYTES];
};

static SSL_CTX *context;
static BIO_METHOD *socket_method;

/* OpenSSL's own socket BIO would raise SIGPIPE in the program. */
static int
send_records(BIO *bio, const char *bytes, int length)
{
    const struct sw_tls *tls = BIO_get_data(bio);
    ssize_t count = send(tls->socket, bytes, (size_t)length, MSG_DONTWAIT | MSG_NOSIGNAL);

    BIO_clear_retry_flags(bio);
    if (count < 0 && errno == EAGAIN)
        BIO_set_retry_write(bio);
    return (int)count;
}

static int
receive_records(BIO *bio, char *bytes, int length)
{
    const struct sw_tls *tls = BIO_get_data(bio);
    ssize_t count = recv(tls->socket, bytes, (size_t)length, MSG_DONTWAIT);

    BIO_clear_retry_flags(bio);
    if (count < 0 && errno == EAGAIN)
        BIO_set_retry_read(bio);
    return (int)count;
}

static long
control(BIO *bio, int command, long number, void *pointer)
{
    return command == BIO_CTRL_FLUSH;
}

static unsigned
give_server_key(SSL *ssl, const char *identity, unsigned char *key, unsigned room)
{
    const struct sw_tls *tls = SSL_get_app_data(ssl);

    if (room < KEY_BYTES)
        return 0;
    memcpy(key, tls->key, KEY_BYTES);
    return KEY_BYTES;
}

static unsigned
give_client_key(SSL *ssl, const char *hint, char *identity, unsigned identity_room,
                unsigned char *key, unsigned room)
{
    return sw_format(identity, identity_room, IDENTITY) < 0
               ? 0
               : give_server_key(ssl, identity, key, room);
}

static void
create_context(void)
{
    SSL_CTX *created = SSL_CTX_new(TLS_method());

    socket_method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, IDENTITY);
    if (!created || !socket_method || !BIO_meth_set_write(socket_method, send_records) ||
        !BIO_meth_set_read(socket_method, receive_records) ||
        !BIO_meth_set_ctrl(socket_method, control) ||
        !SSL_CTX_set_min_proto_version(created, TLS1_3_VERSION) ||
        !SSL_CTX_set_ciphersuites(created, "TLS_AES_128_GCM_SHA256") ||
        !SSL_CTX_set_num_tickets(created, 0)) {
        SSL_CTX_free(created);
        return;
    }
    SSL_CTX_set_psk_client_callback(created, give_client_key);
    SSL_CTX_set_psk_server_callback(created, give_server_key);
    SSL_CTX_set_read_ahead(created, true);
    SSL_CTX_set_default_read_buffer_len(created, READ_AHEAD_BYTES);
    context = created;
}

static void
destroy(struct sw_tls *tls)
{
    SSL_free(tls->ssl);
    OPENSSL_clear_free(tls, sizeof(*tls));
}

static struct sw_tls *
create(int socket, const uint8_t *key, bool is_server)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, create_context);
    struct sw_tls *tls = context ? OPENSSL_zalloc(sizeof(*tls)) : NULL;
    if (!tls)
        return NULL;

    *tls = (struct sw_tls){SSL_new(context), socket};
    memcpy(tls->key, key, KEY_BYTES);
    BIO *bio = tls->ssl && SSL_set_app_data(tls->ssl, tls) ? BIO_new(socket_method) : NULL;
    if (!bio) {
        destroy(tls);
        return NULL;
    }
    BIO_set_data(bio, tls);
    BIO_set_init(bio, true);
    SSL_set_bio(tls->ssl, bio, bio);
    if (!is_server) /* it trusts no certificate, so a server cannot offer one in place of the key */
        SSL_set_verify(tls->ssl, SSL_VERIFY_PEER, NULL);
    (is_server ? SSL_set_accept_state : SSL_set_connect_state)(tls->ssl);
    return tls;
}

/* The thread's queue of errors is the program's too, so it is neither relied on nor added to. */
static int
outcome(const struct sw_tls *tls, int result, short *events)
{
    ERR_pop_to_mark();
    if (result > 0)
        return result;
    *events = SSL_want_write(tls->ssl) ? POLLOUT : POLLIN;
    return BIO_should_retry(SSL_get_rbio(tls->ssl)) ? -EAGAIN : -ENOTCONN;
}

static void
prepare_call(struct sw_tls *tls)
{
    BIO_clear_retry_flags(SSL_get_rbio(tls->ssl));
    ERR_set_mark();
}

static int
shake_hands(struct sw_tls *tls, short *events)
{
    prepare_call(tls);
    int rc = outcome(tls, SSL_do_handshake(tls->ssl), events);
    return rc < 0 ? rc : 0;
}

static ssize_t
move(struct sw_tls *tls, struct iovec bytes, bool sends, short *events)
{
    int length = (int)sw_min(bytes.iov_len, SW_LEASE_BUFFER_BYTES);

    prepare_call(tls);
    return outcome(tls,
                   sends ? SSL_write(tls->ssl, bytes.iov_base, length)
                         : SSL_read(tls->ssl, bytes.iov_base, length),
                   events);
}

const struct sw_tls_ops sw_tls_ops = {create, destroy, shake_hands, move};
