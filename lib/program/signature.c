#include "lib/program/signature.h"

#include <openssl/crypto.h>
#include <string.h>

#define PREFIX "1 " /* the format's version */
#define MAC_DIGITS 64

/* Each part goes in with its final zero byte, so that no bytes can move from one to the next. */
static GHmac *
compute(const struct sw_secret *secret, const char *context, const char *text)
{
    GHmac *mac = g_hmac_new(G_CHECKSUM_SHA256, secret->bytes, sizeof(secret->bytes));

    g_hmac_update(mac, (const guchar *)context, (gssize)strlen(context) + 1);
    g_hmac_update(mac, (const guchar *)text, (gssize)strlen(text) + 1);
    return mac;
}

char *
sw_sign(const struct sw_secret *secret, const char *context, const char *text)
{
    g_autoptr(GHmac) mac = compute(secret, context, text);

    return g_strconcat(PREFIX, sw_gfid_text(secret->server).text, " ", g_hmac_get_string(mac), " ",
                       text, NULL);
}

const char *
sw_signed_text(const char *value, struct sw_gfid *server)
{
    const char *rest = value && g_str_has_prefix(value, PREFIX)
                           ? sw_gfid_parse(value + strlen(PREFIX), server)
                           : NULL;

    if (!rest || *rest++ != ' ' || strcspn(rest, " ") != MAC_DIGITS || !rest[MAC_DIGITS])
        return NULL;
    return rest + MAC_DIGITS + 1;
}

const char *
sw_verify(const struct sw_secret *secret, const char *context, const char *value)
{
    struct sw_gfid server;
    const char *text = sw_signed_text(value, &server);

    if (!text || !sw_gfid_equal(server, secret->server))
        return NULL;
    g_autoptr(GHmac) mac = compute(secret, context, text);
    return CRYPTO_memcmp(g_hmac_get_string(mac), text - 1 - MAC_DIGITS, MAC_DIGITS) == 0 ? text
                                                                                         : NULL;
}

const char *
sw_verify_any(struct sw_secret *secret, const char *context, const char *value)
{
    struct sw_gfid server;

    return sw_signed_text(value, &server) && sw_secret_of(server, secret, NULL)
               ? sw_verify(secret, context, value)
               : NULL;
}
