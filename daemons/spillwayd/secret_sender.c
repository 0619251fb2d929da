#include "daemons/spillwayd/secret_sender.h"

#include "daemons/spillwayd/daemon.h"
#include "lib/common/hash.h"
#include "lib/common/io.h"
#include "lib/program/secret.h"

#include <fcntl.h>
#include <string.h>

#define PEERS SW_GLUSTERD_DIRECTORY "/peers"
#define INTERVAL_NS SW_SECOND_NS
#define MAX_RETRY_NS (30 * SW_SECOND_NS)
#define REPEAT_NS (600 * SW_SECOND_NS)

/* A peer's file has its state, which changes when it has fully joined. */
static int
add_peer(int directory_fd, const char *name, void *sum)
{
    g_autofree char *path = g_build_filename(PEERS, name, NULL);
    g_autofree char *text = NULL;
    gsize length;

    if (g_file_get_contents(path, &text, &length, NULL))
        *(uint64_t *)sum += sw_hash(0, text, length);
    return 0;
}

static int
add_secret(int directory_fd, const char *name, void *sum)
{
    if (g_str_has_suffix(name, SW_SECRET_SUFFIX))
        *(uint64_t *)sum += sw_hash(0, name, strlen(name));
    return 0;
}

/* A number that changes whenever the secret should be sent; 0 if there are no peers. */
static uint64_t
pool_fingerprint(const struct sw_secret *own)
{
    uint64_t sum = 0;

    (void)sw_each_name(AT_FDCWD, PEERS, add_peer, &sum);
    if (sum == 0)
        return 0;
    (void)sw_each_name(AT_FDCWD, SW_GLUSTERD_DIRECTORY, add_secret, &sum);
    return sw_hash(sum, own->bytes, sizeof(own->bytes));
}

gpointer
secret_sender_main(gpointer unused)
{
    uint64_t last_fingerprint = 0;
    uint64_t due_ns = 0;
    uint64_t retry_ns = 0; /* glusterd takes one copy at a time, so servers back off at random */
    bool warned = false;

    do {
        g_autoptr(GError) error = NULL;
        g_autofree char *id = sw_server_id(); /* a new glusterd has none yet */
        struct sw_secret own;
        uint64_t fingerprint = id && sw_secret_own(&own, &error) ? pool_fingerprint(&own) : 0;

        if (fingerprint &&
            ((fingerprint != last_fingerprint && !retry_ns) || sw_now_ns() >= due_ns)) {
            bool sent = sw_secret_send(&own, &error);

            last_fingerprint = fingerprint;
            retry_ns = sent ? 0 : sw_min(retry_ns + INTERVAL_NS, MAX_RETRY_NS);
            due_ns = sw_now_ns() + (sent ? REPEAT_NS : sw_random_id() % retry_ns);
            warned = warned && !sent;
        }
        if (error && !warned)
            g_warning("%s; pointers, retention and commands to other servers may wait for that",
                      error->message);
        warned = warned || error;
    } while (daemon_pause(sw_min(sw_sub_sat(due_ns, sw_now_ns()) ?: INTERVAL_NS, INTERVAL_NS)));
    return NULL;
}
