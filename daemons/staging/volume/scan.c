#include "daemons/staging/volume/volume.h"

#include "lib/staging/npy.h"

#include <fcntl.h>
#include <inttypes.h>

#define MAX_LISTINGS 4
#define MAX_RESTARTS 1000 /* each takes a file that was removed during the scan */

/* One version's directory. */
struct listing {
    const struct version_ref *ref;
    GArray *records;
    GHashTable *names;      /* that have been looked at */
    GHashTable *unfinished; /* timestamps of puts that have an unreadable file */
    GHashTable *growing;    /* timestamps of puts that had a new file in the last listing */
};

struct abandoned {
    uint64_t timestamp;
    const char *first_name;
};

static int
remove_later_part(int directory_fd, const char *name, void *context)
{
    const struct abandoned *put = context;
    struct piece_record record;

    return sw_piece_name_parse(name, &record.timestamp, &record.box) == 0 &&
                   record.timestamp == put->timestamp && strcmp(name, put->first_name) != 0
               ? store_remove_unfinished(directory_fd, name)
               : 0;
}

static void
remove_if_abandoned(int directory_fd, const char *name, int fd, uint64_t timestamp)
{
    if (spool_is_abandoned(fd) && sw_each_name(directory_fd, ".", remove_later_part,
                                               &(struct abandoned){timestamp, name}) == 0)
        (void)unlinkat(directory_fd, name, 0);
}

static int
read_piece(const struct listing *listing, const char *name, int fd, struct piece_record *record)
{
    const struct metadata *metadata = &listing->ref->metadata;
    char bytes[sizeof(((struct sw_npy_header *)NULL)->bytes)];
    char cause[SW_CAUSE_SIZE];
    struct sw_npy npy;
    int rc = sw_read_padded(fd, bytes, sizeof(bytes), 0);
    if (rc < 0)
        return rc;

    bool fits = !sw_npy_parse(bytes, sizeof(bytes), &npy) && npy.type == metadata->type &&
                npy.box.dimensions == record->box.dimensions &&
                npy.box.dimensions == metadata->dimensions;
    for (size_t d = 0; fits && d < npy.box.dimensions; d++)
        record->box.upper[d] = record->box.lower[d] + npy.box.upper[d];
    if (fits && sw_box_check(&record->box, sw_type_of(npy.type)->bytes, cause) == 0)
        g_array_append_vals(listing->records, record, 1);
    else
        g_warning("skipping %s of %s: it is not a piece of that variable", name,
                  listing->ref->key.text);
    return 0;
}

/*
 * Returns -EAGAIN, to restart the scan, if the file has vanished: it may have been the unreadable
 * file that marked the others of its put as unfinished.
 */
static int
scan_file(int directory_fd, const char *name, void *context)
{
    const struct listing *listing = context;
    struct piece_record record = {0};
    struct stat status;
    bool is_piece =
        sw_piece_name_parse(name, &record.timestamp, &record.box) == 0 && record.timestamp != 0;

    if ((!is_piece && !g_str_has_suffix(name, SPOOL_EXPORT_SUFFIX)) ||
        !g_hash_table_add(listing->names, g_strdup(name)))
        return 0;
    g_hash_table_add(listing->growing, g_memdup2(&record.timestamp, sizeof(record.timestamp)));

    SW_AUTO_FD fd =
        sw_check(openat(directory_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    int rc = fd < 0 ? fd : sw_check(fstat(fd, &status));
    if (rc < 0)
        return ignore_missing(rc) < 0 ? rc : -EAGAIN;
    if (status.st_mode & S_IRUSR) {
        rc = is_piece ? read_piece(listing, name, fd, &record) : 0;
        return rc < 0 && ignore_missing(rc) == 0 ? -EAGAIN : rc;
    }
    g_hash_table_add(listing->unfinished, g_memdup2(&record.timestamp, sizeof(record.timestamp)));
    remove_if_abandoned(directory_fd, name, fd, is_piece ? record.timestamp : 0);
    return 0;
}

/*
 * Reading a directory is not atomic, so it is repeated until it shows nothing new. A put that is
 * still gaining files after that is left out: its own node publishes it.
 */
static int
list_pieces(int variable_fd, const struct version_ref *ref, GArray *records)
{
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) unfinished =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    g_autoptr(GHashTable) growing =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    g_autofree char *name = g_strdup_printf("%" PRIu64, ref->version);
    struct listing listing = {ref, records, names, unfinished, growing};
    int rc = 0;

    g_array_set_size(records, 0);
    for (int i = 0; rc == 0 && i < MAX_LISTINGS && (i == 0 || g_hash_table_size(growing) > 0);
         i++) {
        g_hash_table_remove_all(growing);
        rc = sw_each_name(variable_fd, name, scan_file, &listing);
    }
    for (guint i = records->len; i-- > 0;) {
        const uint64_t *timestamp = &record_at(records, i)->timestamp;

        if (rc < 0 || g_hash_table_contains(unfinished, timestamp) ||
            g_hash_table_contains(growing, timestamp))
            g_array_remove_index_fast(records, i);
    }
    return ignore_missing(rc);
}

GArray *
scan_pieces(const struct version_ref *ref, GError **error)
{
    g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(struct piece_record));
    SW_AUTO_FD fd = store_open_variable(&ref->key, false);
    int rc = fd < 0 ? ignore_missing(fd) : -EAGAIN;

    for (int i = 0; fd >= 0 && rc == -EAGAIN && i < MAX_RESTARTS; i++)
        rc = list_pieces(fd, ref, records);
    return rc == 0 || store_fail(error, rc, "look") ? g_steal_pointer(&records) : NULL;
}

static int
add_version(int directory_fd, const char *name, void *numbers)
{
    uint64_t number;

    if (store_parse_version(name, "", &number))
        g_array_append_vals(numbers, &number, 1);
    return 0;
}

GArray *
scan_versions(const struct key *key, GError **error)
{
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    SW_AUTO_FD fd = store_open_variable(key, false);
    int rc = ignore_missing(fd < 0 ? fd : sw_each_name(fd, ".", add_version, numbers));

    g_array_sort(numbers, compare_versions);
    return rc == 0 || store_fail(error, rc, "look") ? g_steal_pointer(&numbers) : NULL;
}

struct groups {
    uint32_t only; /* or ALL_GROUPS */
    const char *current;
    GArray *keys;
};

static int
add_variable(int directory_fd, const char *name, void *context)
{
    const struct groups *groups = context;
    struct key key;

    if (sw_format(key.text, sizeof(key.text), "%s/%s", groups->current, name) == 0 &&
        key_unescape(key.text, NULL))
        g_array_append_val(groups->keys, key);
    return 0;
}

static int
add_group(int directory_fd, const char *name, void *context)
{
    struct groups *groups = context;

    groups->current = name;
    return g_ascii_isdigit(*name) &&
                   (groups->only == ALL_GROUPS || strtoul(name, NULL, 10) == groups->only)
               ? ignore_missing(sw_each_name(directory_fd, name, add_variable, groups))
               : 0;
}

static int
compare_keys(gconstpointer a, gconstpointer b)
{
    return strcmp(((const struct key *)a)->text, ((const struct key *)b)->text);
}

GArray *
scan_variables(uint32_t group, GError **error)
{
    g_autoptr(GArray) keys = g_array_new(FALSE, FALSE, sizeof(struct key));
    SW_AUTO_FD fd = store_open_root(false);
    int rc = ignore_missing(
        fd < 0 ? fd : sw_each_name(fd, ".", add_group, &(struct groups){group, .keys = keys}));

    g_array_sort(keys, compare_keys);
    return rc == 0 || store_fail(error, rc, "look") ? g_steal_pointer(&keys) : NULL;
}
