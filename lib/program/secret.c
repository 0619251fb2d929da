#include "lib/program/secret.h"

#include "lib/common/hex.h"
#include "lib/common/io.h"
#include "lib/program/text_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define GLUSTERD_INFO SW_GLUSTERD_DIRECTORY "/glusterd.info"
#define NAME_FORMAT "/" SW_SECRET_PREFIX "%s" SW_SECRET_SUFFIX
#define DIGITS ((size_t)2 * SW_SECRET_BYTES)
#define FILE_MAX_BYTES 256

char *
sw_server_id(void)
{
    g_autofree char *text = NULL;
    struct sw_gfid id;
    const char *found =
        g_file_get_contents(GLUSTERD_INFO, &text, NULL, NULL) ? strstr(text, "UUID=") : NULL;

    return found && sw_gfid_parse(found + strlen("UUID="), &id) ? g_strdup(sw_gfid_text(id).text)
                                                                : NULL;
}

bool
sw_secret_parse(const char *text, struct sw_secret *secret)
{
    const char *rest =
        g_str_has_prefix(text, "1 ") ? sw_gfid_parse(text + 2, &secret->server) : NULL;

    return rest && *rest++ == ' ' && strlen(rest) == DIGITS &&
           sw_unhex(rest, DIGITS, secret->bytes, SW_SECRET_BYTES) == SW_SECRET_BYTES;
}

bool
sw_secret_read(const char *path, struct sw_secret *secret, GError **error)
{
    size_t length;
    struct stat status;
    g_autofree char *shown = sw_printable(path);
    g_autofree char *bytes = sw_text_read(path, FILE_MAX_BYTES, &length, error);
    g_autofree char *text =
        bytes ? sw_text_plain(shown, bytes, length, FILE_MAX_BYTES, error) : NULL;

    if (!text)
        return false;
    if (stat(path, &status) < 0 || status.st_mode & (S_IRWXG | S_IRWXO))
        return sw_fail(error, "%s is open to other users: run `chmod 600` on it", shown);
    return sw_secret_parse(g_strstrip(text), secret) ||
           sw_fail(error, "%s is damaged, or is not a secret of this version of Spillway", shown);
}

static char *
path_of(struct sw_gfid server)
{
    return g_strdup_printf(SW_GLUSTERD_DIRECTORY NAME_FORMAT, sw_gfid_text(server).text);
}

bool
sw_secret_of(struct sw_gfid server, struct sw_secret *secret, GError **error)
{
    g_autofree char *path = path_of(server);

    return sw_secret_read(path, secret, error);
}

/* The lock keeps the daemon and a command from making one each. */
static bool
create(const char *path, struct sw_gfid server, GError **error)
{
    SW_AUTO_FD lock = open(SW_GLUSTERD_DIRECTORY, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    unsigned char bytes[SW_SECRET_BYTES];
    char digits[DIGITS + 1];

    if (lock < 0 || flock(lock, LOCK_EX) < 0 || getentropy(bytes, sizeof(bytes)) < 0)
        return sw_fail(error, "cannot make %s: %s", path, g_strerror(errno));
    sw_hex(bytes, sizeof(bytes), digits);
    g_autofree char *text = g_strdup_printf("1 %s %s\n", sw_gfid_text(server).text, digits);
    return access(path, F_OK) == 0 ||
           g_file_set_contents_full(path, text, -1,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                    S_IRUSR | S_IWUSR, error);
}

bool
sw_secret_own(struct sw_secret *secret, GError **error)
{
    g_autofree char *id = sw_server_id();
    struct sw_gfid server;

    if (!id || !sw_gfid_parse(id, &server))
        return sw_fail(error,
                       "this needs a server's secret, which only root has. " SW_SECRET_ADVICE);
    g_autofree char *path = path_of(server);
    return (access(path, F_OK) == 0 || create(path, server, error)) &&
           sw_secret_read(path, secret, error);
}

bool
sw_secret_send(const struct sw_secret *own, GError **error)
{
    g_autofree char *name = g_strdup_printf(NAME_FORMAT, sw_gfid_text(own->server).text);
    char *arguments[] = {
        "gluster", "--mode=script", "--timeout=10", "system::", "copy", "file", name, NULL};
    g_autofree char *output = NULL;
    g_autofree char *errors = NULL;
    int status;

    if (!g_spawn_sync(NULL, arguments, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &output, &errors,
                      &status, error))
        return false;
    g_autofree char *cause = sw_printable(g_strstrip(*errors ? errors : output));
    return status == 0 ||
           sw_fail(error, "glusterd cannot copy this server's secret to the others: %s", cause);
}
