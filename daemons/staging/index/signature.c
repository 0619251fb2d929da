#include "daemons/staging/index/index.h"

#include "daemons/staging/volume/volume.h"
#include "lib/common/hex.h"

#include <fcntl.h>
#include <openssl/crypto.h>
#include <sys/random.h>

#define SECRET_FILE ".secret"
#define SECRET_TEMPORARY SECRET_FILE ".new"
#define SECRET_BYTES ((size_t)32)
#define SECRET_TEXT_BYTES (2 + 2 * SECRET_BYTES) /* "1 " and hexadecimal digits */
#define SIGNATURE_DIGITS 32

static GMutex lock;
static guchar secret[SECRET_BYTES];

static int
create_secret(int directory_fd)
{
    guchar bytes[SECRET_BYTES];
    char text[SECRET_TEXT_BYTES + 1] = "1 ";

    if (getrandom(bytes, sizeof(bytes), 0) != (ssize_t)sizeof(bytes))
        return -EIO;
    sw_hex(bytes, sizeof(bytes), text + 2);

    SW_AUTO_FD fd =
        sw_check(openat(directory_fd, SECRET_TEMPORARY,
                        O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, S_IRUSR));
    int rc = fd < 0 ? fd : sw_write_all(fd, text, SECRET_TEXT_BYTES, 0);
    rc = rc < 0 ? rc : sw_check(fsync(fd));
    return rc < 0 ? rc
                  : sw_check(renameat(directory_fd, SECRET_TEMPORARY, directory_fd, SECRET_FILE));
}

static int
read_secret(int directory_fd, guchar bytes[SECRET_BYTES])
{
    char text[SECRET_TEXT_BYTES + 1] = "";
    struct stat status;
    SW_AUTO_FD fd = sw_check(openat(directory_fd, SECRET_FILE, O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
    int rc = fd < 0 ? fd : sw_check(fstat(fd, &status));

    if (rc == 0 && (status.st_uid != geteuid() || (status.st_mode & (S_IRWXG | S_IRWXO))))
        return -EBADMSG;
    rc = rc < 0 ? rc : sw_read_padded(fd, text, SECRET_TEXT_BYTES, 0);
    if (rc == 0 && (!g_str_has_prefix(text, "1 ") ||
                    sw_unhex(text + 2, 2 * SECRET_BYTES, bytes, SECRET_BYTES) < 0))
        return -EBADMSG;
    return rc;
}

bool
signature_load_secret(bool *has_changed, GError **error)
{
    guchar bytes[SECRET_BYTES] = {0};
    SW_AUTO_FD fd = store_open_root(true);
    int rc = fd < 0 ? fd : read_secret(fd, bytes);
    SW_AUTO_FD lock_fd = fd >= 0 && rc == -ENOENT ? store_lock(fd) : -1;

    if (fd >= 0 && rc == -ENOENT)
        rc = lock_fd < 0 ? lock_fd : read_secret(fd, bytes);
    if (lock_fd >= 0 && rc == -ENOENT && (rc = create_secret(fd)) == 0)
        rc = read_secret(fd, bytes);
    if (rc == -EBADMSG)
        return broker_fail(error, EIO,
                           "the volume's " STAGING_DIRECTORY "/" SECRET_FILE
                           " is damaged, from a newer Spillway, or not root's alone: remove it");
    if (rc < 0)
        return store_fail(error, rc, "keep a secret");

    LOCK_SCOPE(&lock);
    *has_changed = memcmp(secret, bytes, sizeof(secret)) != 0;
    memcpy(secret, bytes, sizeof(secret));
    return true;
}

struct sw_key_bytes
signature_transfer_key(void)
{
    static const char context[] = "transfer key";
    struct sw_key_bytes key;

    LOCK_SCOPE(&lock);
    g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA256, secret, sizeof(secret));
    g_hmac_update(hmac, (const guchar *)context, sizeof(context));
    g_hmac_get_digest(hmac, key.bytes, &(gsize){sizeof(key.bytes)});
    return key;
}

char *
signature_add(const char *context, const char *text)
{
    g_mutex_lock(&lock);
    g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA256, secret, sizeof(secret));
    g_mutex_unlock(&lock);

    g_hmac_update(hmac, (const guchar *)context, (gssize)strlen(context) + 1);
    g_hmac_update(hmac, (const guchar *)text, -1);
    return g_strdup_printf("%.*s %s", SIGNATURE_DIGITS, g_hmac_get_string(hmac), text);
}

const char *
signature_verify(const char *context, const char *signed_text)
{
    if (strnlen(signed_text, SIGNATURE_DIGITS + 1) <= SIGNATURE_DIGITS)
        return NULL;

    const char *text = signed_text + SIGNATURE_DIGITS + 1;
    g_autofree char *expected = signature_add(context, text);
    return CRYPTO_memcmp(expected, signed_text, SIGNATURE_DIGITS + 1) == 0 ? text : NULL;
}
