#include "lib/channel/channel.h"

#include "lib/common/io.h"
#include "lib/common/ipc.h"

#include <endian.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <string.h>
#include <sys/random.h>

#define CHANNEL_VERSION 2
#define IO_TIMEOUT_NS (3 * SW_SECOND_NS) /* for steps that the peer does at once */

struct hello {
    unsigned char version;
    unsigned char nonce[16];
};

/* The start of a message, which is encrypted with AES-256-GCM. The length is big-endian. */
struct frame {
    uint32_t length;
    unsigned char tag[16];
};

static int
handshake(struct sw_channel *channel, const struct sw_key_bytes *key)
{
    struct hello hellos[2] = {{CHANNEL_VERSION}, {CHANNEL_VERSION}};
    struct hello *own = &hellos[channel->accepted];
    struct hello *other = &hellos[!channel->accepted];
    uint64_t deadline_ns = sw_now_ns() + IO_TIMEOUT_NS;
    int rc = sw_check((int)getrandom(own->nonce, sizeof(own->nonce), 0));

    (void)setsockopt(channel->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    rc = rc < 0 ? rc : sw_ipc_send(channel->fd, SW_IPC_BYTES(own, sizeof(*own)), deadline_ns);
    rc = rc < 0 ? rc : sw_ipc_receive(channel->fd, other, sizeof(*other), NULL, deadline_ns);
    if (rc == 0 && other->version != CHANNEL_VERSION)
        return -EPROTONOSUPPORT;
    if (rc == 0 && !HMAC(EVP_sha256(), key->bytes, SW_KEY_BYTES, (unsigned char *)hellos,
                         sizeof(hellos), channel->key.bytes, NULL))
        return -ENOMEM;
    return rc;
}

static int
listen_at(const struct addrinfo *at, unsigned *port)
{
    struct sockaddr_in6 bound = {0}; /* its port lies where that of IPv4 does */
    SW_AUTO_FD fd = sw_ipc_listen_tcp(at->ai_addr, at->ai_addrlen);

    if (fd < 0)
        return fd;
    if (getsockname(fd, (struct sockaddr *)&bound, &(socklen_t){sizeof(bound)}) < 0)
        return -errno;
    *port = ntohs(bound.sin6_port);
    return sw_steal(&fd);
}

int
sw_channel_listen(const char *host, unsigned *port)
{
    const struct addrinfo hints = {.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
    struct addrinfo *addresses = NULL;
    char service[16];

    (void)sw_format(service, sizeof(service), "%u", *port);
    if (getaddrinfo(host, service, &hints, &addresses) != 0)
        return -EADDRNOTAVAIL;
    int fd = listen_at(addresses, port);
    freeaddrinfo(addresses);
    return fd;
}

int
sw_channel_connect(struct sw_channel *channel, const char *host, unsigned port,
                   const struct sw_key_bytes *key)
{
    struct addrinfo *addresses = NULL;
    char service[16];
    int rc = -EHOSTUNREACH;

    *channel = (struct sw_channel){.fd = -1};
    (void)sw_format(service, sizeof(service), "%u", port);
    if (getaddrinfo(host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses) != 0)
        return rc;
    for (const struct addrinfo *at = addresses; at && rc < 0; at = at->ai_next) {
        sw_close(&channel->fd);
        channel->fd = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        rc = sw_check(channel->fd < 0 ? -1 : connect(channel->fd, at->ai_addr, at->ai_addrlen));
        rc = rc == 0 || rc == -EINPROGRESS ? handshake(channel, key) : rc;
    }
    freeaddrinfo(addresses);
    return rc;
}

int
sw_channel_accept(struct sw_channel *channel, int fd, const struct sw_key_bytes *key)
{
    *channel = (struct sw_channel){.fd = fd, .accepted = true};
    return handshake(channel, key);
}

/*
 * Encrypts or decrypts in place. The nonce is the frame's position in the channel, which is never
 * sent and never repeats.
 */
static int
apply_cipher(const struct sw_channel *channel, struct frame *frame, unsigned char *text,
             uint64_t position, bool encrypting)
{
    const uint64_t nonce[2] = {htobe64(position)}; /* of which GCM takes 12 bytes */
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    int count;
    bool done = cipher &&
                EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), NULL, channel->key.bytes,
                                  (const unsigned char *)nonce, encrypting) &&
                EVP_CipherUpdate(cipher, text, &count, text, (int)be32toh(frame->length)) &&
                (encrypting || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG,
                                                   sizeof(frame->tag), frame->tag) > 0) &&
                EVP_CipherFinal_ex(cipher, text + count, &count) > 0 &&
                (!encrypting || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG,
                                                    sizeof(frame->tag), frame->tag) > 0);

    EVP_CIPHER_CTX_free(cipher);
    return done ? 0 : cipher && !encrypting ? -EACCES : -ENOMEM;
}

int
sw_channel_send_bytes(struct sw_channel *channel, void *bytes, size_t length, uint64_t timeout_ns)
{
    struct frame frame = {htobe32((uint32_t)length)};
    int rc = apply_cipher(channel, &frame, bytes, 2 * channel->sent++ + channel->accepted, true);

    return rc < 0 ? rc
                  : sw_ipc_send(channel->fd, SW_IPC_MESSAGE(&frame, sizeof(frame), bytes, length),
                                sw_now_ns() + timeout_ns);
}

int
sw_channel_send(struct sw_channel *channel, const json_t *message)
{
    size_t length = json_dumpb(message, NULL, 0, JSON_COMPACT);
    if (length == 0 || length > SW_MESSAGE_MAX_BYTES)
        return -EMSGSIZE;
    char *text = malloc(length);
    if (!text)
        return -ENOMEM;

    json_dumpb(message, text, length, JSON_COMPACT);
    int rc = sw_channel_send_bytes(channel, text, length, IO_TIMEOUT_NS);
    free(text);
    return rc;
}

static int
receive_text(struct sw_channel *channel, struct frame *frame, void *text, uint64_t timeout_ns)
{
    int rc =
        sw_ipc_receive(channel->fd, text, be32toh(frame->length), NULL, sw_now_ns() + timeout_ns);

    return rc < 0 ? rc
                  : apply_cipher(channel, frame, text, 2 * channel->received++ + !channel->accepted,
                                 false);
}

int
sw_channel_receive_bytes(struct sw_channel *channel, void *bytes, size_t length,
                         uint64_t timeout_ns)
{
    struct frame frame;
    int rc = sw_ipc_receive(channel->fd, &frame, sizeof(frame), NULL, sw_now_ns() + timeout_ns);

    if (rc < 0 || be32toh(frame.length) != length)
        return rc < 0 ? rc : -EBADMSG;
    return receive_text(channel, &frame, bytes, timeout_ns);
}

int
sw_channel_receive(struct sw_channel *channel, uint64_t timeout_ns, json_t **message)
{
    struct frame frame;
    int rc = sw_ipc_receive(channel->fd, &frame, sizeof(frame), NULL, sw_now_ns() + timeout_ns);
    if (rc < 0)
        return rc;
    size_t length = be32toh(frame.length);
    if (length > SW_MESSAGE_MAX_BYTES)
        return -EACCES;
    char *text = malloc(length + 1);
    if (!text)
        return -ENOMEM;

    rc = receive_text(channel, &frame, text, IO_TIMEOUT_NS);
    if (rc == 0 && !(*message = json_loadb(text, length, 0, NULL)))
        rc = -EBADMSG;
    free(text);
    return rc;
}
