#include "lib/recovery/channel.h"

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

/* A message, encrypted with AES-256-GCM. The length is big-endian. */
struct frame {
    uint32_t length;
    unsigned char tag[16];
    unsigned char text[];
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
apply_cipher(const struct sw_channel *channel, struct frame *frame, uint64_t position,
             bool encrypting)
{
    const uint64_t nonce[2] = {htobe64(position)}; /* of which GCM takes 12 bytes */
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    int count;
    bool done =
        cipher &&
        EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), NULL, channel->key.bytes,
                          (const unsigned char *)nonce, encrypting) &&
        EVP_CipherUpdate(cipher, frame->text, &count, frame->text, (int)be32toh(frame->length)) &&
        (encrypting ||
         EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, sizeof(frame->tag), frame->tag) > 0) &&
        EVP_CipherFinal_ex(cipher, frame->text + count, &count) > 0 &&
        (!encrypting ||
         EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, sizeof(frame->tag), frame->tag) > 0);

    EVP_CIPHER_CTX_free(cipher);
    return done ? 0 : cipher && !encrypting ? -EACCES : -ENOMEM;
}

int
sw_channel_send(struct sw_channel *channel, const json_t *message)
{
    size_t length = json_dumpb(message, NULL, 0, JSON_COMPACT);
    if (length == 0 || length > SW_MESSAGE_MAX_BYTES)
        return -EMSGSIZE;
    struct frame *frame = malloc(sizeof(*frame) + length);
    if (!frame)
        return -ENOMEM;

    frame->length = htobe32((uint32_t)length);
    json_dumpb(message, (char *)frame->text, length, JSON_COMPACT);
    int rc = apply_cipher(channel, frame, 2 * channel->sent++ + channel->accepted, true);
    if (rc == 0)
        rc = sw_ipc_send(channel->fd, SW_IPC_BYTES(frame, sizeof(*frame) + length),
                         sw_now_ns() + IO_TIMEOUT_NS);
    free(frame);
    return rc;
}

int
sw_channel_receive(struct sw_channel *channel, uint64_t timeout_ns, json_t **message)
{
    struct frame header;
    int rc = sw_ipc_receive(channel->fd, &header, sizeof(header), NULL, sw_now_ns() + timeout_ns);
    if (rc < 0)
        return rc;
    size_t length = be32toh(header.length);
    if (length > SW_MESSAGE_MAX_BYTES)
        return -EACCES;
    struct frame *frame = malloc(sizeof(*frame) + length);
    if (!frame)
        return -ENOMEM;

    *frame = header;
    rc = sw_ipc_receive(channel->fd, frame->text, length, NULL, sw_now_ns() + IO_TIMEOUT_NS);
    if (rc == 0)
        rc = apply_cipher(channel, frame, 2 * channel->received++ + !channel->accepted, false);
    if (rc == 0 && !(*message = json_loadb((const char *)frame->text, length, 0, NULL)))
        rc = -EBADMSG;
    free(frame);
    return rc;
}
