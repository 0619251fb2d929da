/*
 * The servers are read from the graph that a Gluster mount shows under .meta. The distance to one
 * is the time that a TCP connection to its glusterd takes.
 */
#include "daemons/staging/volume/volume.h"

#include <netdb.h>
#include <poll.h>

#define GLUSTERD_PORT "24007"
#define TRIES 5
#define CONNECT_TIMEOUT_MS 200
#define REMEASURE_NS (600 * SW_SECOND_NS)
#define SLACK_NS 50000 /* up to 1.5 times the least distance, plus this, is equally near */

static uint64_t
time_connection(const struct addrinfo *address)
{
    SW_AUTO_FD fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct pollfd wait = {fd, POLLOUT};
    uint64_t start_ns = sw_now_ns();

    (void)connect(fd, address->ai_addr, address->ai_addrlen);
    return fd >= 0 && poll(&wait, 1, CONNECT_TIMEOUT_MS) == 1 && wait.revents == POLLOUT
               ? sw_now_ns() - start_ns
               : UINT64_MAX;
}

static uint64_t
measure(const char *host)
{
    struct addrinfo *address = NULL;
    uint64_t least_ns = UINT64_MAX;

    if (getaddrinfo(host, GLUSTERD_PORT, &(struct addrinfo){.ai_socktype = SOCK_STREAM},
                    &address) != 0)
        return least_ns;
    for (int i = 0; i < TRIES && (i == 0 || least_ns != UINT64_MAX); i++)
        least_ns = sw_min(least_ns, time_connection(address));
    freeaddrinfo(address);
    return least_ns;
}

static bool
is_preferred(const char *host, const char *brick)
{
    g_auto(GStrv) names = g_strsplit(broker.config.staging_servers, ",", -1);
    g_autofree char *full = g_strconcat(host, ":", brick, NULL);

    for (char **name = names; *name; name++) {
        if (g_ascii_strcasecmp(g_strstrip(*name), host) == 0 ||
            g_ascii_strcasecmp(*name, full) == 0)
            return true;
    }
    return false;
}

static char *
read_meta(const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    char *text = NULL;

    return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : NULL;
}

static uint64_t
distance_of_brick(const char *client, GHashTable *known)
{
    g_autofree char *host = read_meta(client, "options/remote-host");
    g_autofree char *brick = read_meta(client, "options/remote-subvolume");

    if (!host || !brick)
        return UINT64_MAX;
    if (broker.config.staging_servers[0])
        return is_preferred(host, brick) ? 0 : UINT64_MAX;
    if (!g_hash_table_contains(known, host))
        g_hash_table_insert(known, g_strdup(host),
                            g_memdup2(&(uint64_t){measure(host)}, sizeof(uint64_t)));
    return *(const uint64_t *)g_hash_table_lookup(known, host);
}

/* A replica set is as near as its nearest brick. */
static uint64_t
distance_of(const char *subvolume, GHashTable *known)
{
    uint64_t least = distance_of_brick(subvolume, known);

    for (unsigned i = 0;; i++) {
        g_autofree char *child = g_strdup_printf("%s/subvolumes/%u", subvolume, i);
        if (access(child, F_OK) < 0)
            return least;
        least = sw_min(least, distance_of_brick(child, known));
    }
}

/* The suffixes of the nearest subvolumes; none if that would be all of them. */
static GPtrArray *
find_nearest(void)
{
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GArray) distances = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    GPtrArray *suffixes = g_ptr_array_new_with_free_func(g_free);
    uint64_t least = UINT64_MAX;

    for (;;) {
        g_autofree char *subvolume = g_strdup_printf("%s/.meta/graphs/active/%s-dht/subvolumes/%u",
                                                     broker.mount, broker.volume, suffixes->len);
        g_autofree char *name = read_meta(subvolume, "name");
        if (!name)
            break;

        uint64_t distance = distance_of(subvolume, known);
        least = sw_min(least, distance);
        g_array_append_val(distances, distance);
        g_ptr_array_add(suffixes, g_strdup_printf("@%s-dht:%s", broker.volume, name));
    }
    for (guint i = suffixes->len; least != UINT64_MAX && i-- > 0;) {
        if (g_array_index(distances, uint64_t, i) > least + least / 2 + SLACK_NS)
            g_ptr_array_remove_index(suffixes, i);
    }
    if (suffixes->len == distances->len)
        g_ptr_array_set_size(suffixes, 0);
    return suffixes;
}

char *
server_choice_suffix(void)
{
    static GMutex lock;
    static GPtrArray *suffixes;
    static uint64_t measured_ns;
    static unsigned turn;

    LOCK_SCOPE(&lock);
    if (!suffixes || sw_now_ns() - measured_ns > REMEASURE_NS) {
        g_clear_pointer(&suffixes, g_ptr_array_unref);
        suffixes = find_nearest();
        measured_ns = sw_now_ns();
    }
    return g_strdup(suffixes->len ? suffixes->pdata[turn++ % suffixes->len] : "");
}
