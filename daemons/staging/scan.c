/* Finding the pieces that the volume has. The files of abandoned puts are removed on the way. */
#include "daemons/staging/directories.h"
#include "daemons/staging/spool.h"
#include "lib/staging/npy.h"

#include <fcntl.h>

#define MAX_LISTINGS 4
#define MAX_RESTARTS 1000 /* each takes a file that was removed during the scan */

/* One version's directory. */
struct listing {
    const struct shelf *shelf;
    GArray *records;
    GHashTable *names;      /* that have been looked at */
    GHashTable *unfinished; /* stamps of puts that have an unreadable file */
    GHashTable *growing;    /* stamps of puts that had a new file in the last listing */
};

struct abandoned {
    uint64_t stamp;
    const char *first_name;
};

static int
remove_later_part(int directory_fd, const char *name, void *context)
{
    const struct abandoned *put = context;
    struct record record;

    return sw_piece_name_parse(name, &record.stamp, &record.box) == 0 &&
                   record.stamp == put->stamp && strcmp(name, put->first_name) != 0
               ? store_remove_unfinished(directory_fd, name)
               : 0;
}

static void
remove_if_abandoned(int directory_fd, const char *name, int fd, uint64_t stamp)
{
    if (spool_is_abandoned(fd) &&
        sw_each_name(directory_fd, ".", remove_later_part, &(struct abandoned){stamp, name}) == 0)
        (void)unlinkat(directory_fd, name, 0);
}

static int
read_piece(const struct listing *listing, const char *name, int fd, struct record *record)
{
    const struct traits *traits = &listing->shelf->traits;
    char bytes[sizeof(((struct sw_npy_header *)NULL)->bytes)];
    char cause[SW_CAUSE_SIZE];
    struct sw_npy npy;
    int rc = sw_read_padded(fd, bytes, sizeof(bytes), 0);
    if (rc < 0)
        return rc;

    bool fits = !sw_npy_parse(bytes, sizeof(bytes), &npy) && npy.type == traits->type &&
                npy.box.dimensions == record->box.dimensions &&
                npy.box.dimensions == traits->dimensions;
    for (size_t d = 0; fits && d < npy.box.dimensions; d++)
        record->box.upper[d] = record->box.lower[d] + npy.box.upper[d];
    if (fits && sw_box_check(&record->box, sw_type_of(npy.type)->bytes, cause) == 0)
        g_array_append_vals(listing->records, record, 1);
    else
        g_warning("passing over %s of %s: it is no piece of that variable", name,
                  listing->shelf->key.text);
    return 0;
}

/* A file that has gone may have been the one that hid the others of its put. */
static int
scan_file(int directory_fd, const char *name, void *context)
{
    const struct listing *listing = context;
    struct record record = {0};
    struct stat status;
    bool is_piece = sw_piece_name_parse(name, &record.stamp, &record.box) == 0 && record.stamp != 0;

    if ((!is_piece && !g_str_has_suffix(name, SPOOL_EXPORT_SUFFIX)) ||
        !g_hash_table_add(listing->names, g_strdup(name)))
        return 0;
    g_hash_table_add(listing->growing, g_memdup2(&record.stamp, sizeof(record.stamp)));

    SW_AUTO_FD fd =
        sw_check(openat(directory_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    int rc = fd < 0 ? fd : sw_check(fstat(fd, &status));
    if (rc < 0)
        return unless_gone(rc) < 0 ? rc : -EAGAIN;
    if (status.st_mode & S_IRUSR) {
        rc = is_piece ? read_piece(listing, name, fd, &record) : 0;
        return rc < 0 && unless_gone(rc) == 0 ? -EAGAIN : rc;
    }
    g_hash_table_add(listing->unfinished, g_memdup2(&record.stamp, sizeof(record.stamp)));
    remove_if_abandoned(directory_fd, name, fd, is_piece ? record.stamp : 0);
    return 0;
}

/*
 * A listing is no snapshot, so it is repeated until it shows nothing new. A put that is still
 * getting files after that is left out: its own node publishes it.
 */
static int
list_pieces(int variable_fd, const struct shelf *shelf, GArray *records)
{
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) unfinished =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    g_autoptr(GHashTable) growing =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    g_autofree char *name = version_name(shelf->version);
    struct listing listing = {shelf, records, names, unfinished, growing};
    int rc = 0;

    g_array_set_size(records, 0);
    for (int i = 0; rc == 0 && i < MAX_LISTINGS && (i == 0 || g_hash_table_size(growing) > 0);
         i++) {
        g_hash_table_remove_all(growing);
        rc = sw_each_name(variable_fd, name, scan_file, &listing);
    }
    for (guint i = records->len; i-- > 0;) {
        const uint64_t *stamp = &g_array_index(records, struct record, i).stamp;

        if (rc < 0 || g_hash_table_contains(unfinished, stamp) ||
            g_hash_table_contains(growing, stamp))
            g_array_remove_index_fast(records, i);
    }
    return unless_gone(rc);
}

static int
scan_version(int variable_fd, const struct shelf *shelf, GArray *records)
{
    int rc = -EAGAIN;

    for (int i = 0; rc == -EAGAIN && i < MAX_RESTARTS; i++)
        rc = list_pieces(variable_fd, shelf, records);
    return rc;
}

GArray *
store_pieces(const struct shelf *shelf, GError **error)
{
    g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(struct record));
    SW_AUTO_FD fd = directory_of(&shelf->key, false);
    int rc = fd < 0 ? unless_gone(fd) : scan_version(fd, shelf, records);

    return rc == 0 || refuse_store(error, rc, "look") ? g_steal_pointer(&records) : NULL;
}

static int
add_version(int directory_fd, const char *name, void *numbers)
{
    uint64_t number;

    if (version_parse(name, "", &number))
        g_array_append_vals(numbers, &number, 1);
    return 0;
}

GArray *
store_versions(const struct key *key, GError **error)
{
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    SW_AUTO_FD fd = directory_of(key, false);
    int rc = unless_gone(fd < 0 ? fd : sw_each_name(fd, ".", add_version, numbers));

    g_array_sort(numbers, compare_numbers);
    return rc == 0 || refuse_store(error, rc, "look") ? g_steal_pointer(&numbers) : NULL;
}

struct groups {
    const char *only; /* or NULL for all */
    const char *current;
    GArray *keys;
};

static int
add_variable(int directory_fd, const char *name, void *context)
{
    const struct groups *groups = context;
    struct key key;
    uint32_t group;

    if (sw_format(key.text, sizeof(key.text), "%s/%s", groups->current, name) == 0 &&
        key_split(key.text, &group, NULL))
        g_array_append_val(groups->keys, key);
    return 0;
}

static int
add_group(int directory_fd, const char *name, void *context)
{
    struct groups *groups = context;

    groups->current = name;
    return g_ascii_isdigit(*name) && (!groups->only || strcmp(groups->only, name) == 0)
               ? unless_gone(sw_each_name(directory_fd, name, add_variable, groups))
               : 0;
}

static int
compare_keys(gconstpointer a, gconstpointer b)
{
    return strcmp(((const struct key *)a)->text, ((const struct key *)b)->text);
}

GArray *
store_variables(uint32_t group, GError **error)
{
    g_autoptr(GArray) keys = g_array_new(FALSE, FALSE, sizeof(struct key));
    g_autofree char *only = group == ALL_GROUPS ? NULL : g_strdup_printf("%u", group);
    SW_AUTO_FD fd = directory_of_all(false);
    int rc = unless_gone(
        fd < 0 ? fd : sw_each_name(fd, ".", add_group, &(struct groups){only, .keys = keys}));

    g_array_sort(keys, compare_keys);
    return rc == 0 || refuse_store(error, rc, "look") ? g_steal_pointer(&keys) : NULL;
}
