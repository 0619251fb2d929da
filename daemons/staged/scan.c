/* Walks over the staging directory: to find what is there, and to remove it. */
#include "daemons/staged/directories.h"
#include "daemons/staged/store.h"
#include "lib/staging/npy.h"

#include <fcntl.h>

struct walk {
    struct shelf shelf;
    uint64_t first;
    uint64_t last;
    uint64_t until_ns;
    store_visitor *visit;
    void *context;
    const char *group;
};

/* Whether the name is that of a version in the walk's range, followed by the suffix. */
static bool
names_version(struct walk *walk, const char *name, const char *suffix)
{
    char *end;

    walk->shelf.version = strtoull(name, &end, 10);
    return g_ascii_isdigit(*name) && strcmp(end, suffix) == 0 &&
           walk->shelf.version >= walk->first && walk->shelf.version <= walk->last;
}

static int
unless_gone(int rc)
{
    return rc == -ENOENT || rc == -ESTALE ? 0 : rc;
}

static int
scan_piece(int directory_fd, const char *name, void *context)
{
    const struct walk *walk = context;
    char bytes[sizeof(((struct sw_npy_header *)NULL)->bytes)];
    char cause[SW_CAUSE_SIZE];
    struct record record = {0};
    struct sw_npy npy;
    struct stat status;

    if (sw_piece_name_parse(name, &record.stamp, &record.box) < 0 || record.stamp == 0)
        return 0;
    SW_AUTO_FD fd =
        sw_check(openat(directory_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    int rc = fd < 0 ? fd : sw_check(fstat(fd, &status));
    if (rc < 0 || !(status.st_mode & S_IRUSR))
        return unless_gone(rc);
    rc = sw_read_padded(fd, bytes, sizeof(bytes), 0);
    if (rc < 0)
        return rc;

    bool fits = !sw_npy_parse(bytes, sizeof(bytes), &npy) && npy.type == walk->shelf.traits.type &&
                npy.box.dimensions == record.box.dimensions &&
                npy.box.dimensions == walk->shelf.traits.dimensions;
    for (size_t d = 0; fits && d < npy.box.dimensions; d++)
        record.box.upper[d] = record.box.lower[d] + npy.box.upper[d];
    if (fits && sw_box_check(&record.box, sw_type_of(npy.type)->bytes, cause) == 0)
        walk->visit(&walk->shelf, &record, walk->context);
    else
        g_warning("passing over %s of %s: it is no piece of that variable", name,
                  walk->shelf.key.text);
    return 0;
}

static int
scan_version(int directory_fd, const char *name, void *walk)
{
    return names_version(walk, name, "")
               ? unless_gone(sw_each_name(directory_fd, name, scan_piece, walk))
               : 0;
}

static int
scan_variable(int directory_fd, const char *name, void *context)
{
    struct walk *walk = context;
    uint32_t group;

    if (sw_format(walk->shelf.key.text, sizeof(walk->shelf.key.text), "%s/%s", walk->group, name) <
            0 ||
        !key_split(walk->shelf.key.text, &group, NULL))
        return 0;
    SW_AUTO_FD fd = directory_enter(directory_fd, name, false);
    int rc = fd < 0 ? fd : traits_read(fd, &walk->shelf.traits);
    if (rc == -EBADMSG)
        g_warning("passing over %s: it is damaged, or from a newer Spillway", walk->shelf.key.text);
    return rc == -EBADMSG ? 0
                          : unless_gone(rc < 0 ? rc : sw_each_name(fd, ".", scan_version, walk));
}

static int
scan_group(int directory_fd, const char *name, void *context)
{
    ((struct walk *)context)->group = name;
    return g_ascii_isdigit(*name)
               ? unless_gone(sw_each_name(directory_fd, name, scan_variable, context))
               : 0;
}

bool
store_scan(const struct key *key, uint64_t first, uint64_t last, store_visitor *visit,
           void *context, GError **error)
{
    struct walk walk = {{key ? *key : (struct key){""}}, first, last, 0, visit, context};
    SW_AUTO_FD fd = key ? directory_of(key, NULL) : directory_of_all(false);
    int rc = fd < 0 ? fd : key ? traits_read(fd, &walk.shelf.traits) : 0;

    rc = unless_gone(rc < 0 ? rc : sw_each_name(fd, ".", key ? scan_version : scan_group, &walk));
    return rc == 0 || refuse_store(error, rc, "look");
}

static int
remove_piece(int directory_fd, const char *name, void *context)
{
    struct record record;

    if (sw_piece_name_parse(name, &record.stamp, &record.box) == 0 &&
        record.stamp > ((const struct walk *)context)->until_ns)
        return 0;
    return unless_gone(sw_check(unlinkat(directory_fd, name, 0)));
}

static int
remove_version(int directory_fd, const char *name, void *walk)
{
    if (names_version(walk, name, ".npy"))
        return unless_gone(sw_check(unlinkat(directory_fd, name, 0)));
    if (!names_version(walk, name, ""))
        return 0;

    int rc = unless_gone(sw_each_name(directory_fd, name, remove_piece, walk));
    (void)unlinkat(directory_fd, name, AT_REMOVEDIR);
    return rc;
}

static int
find_version(int directory_fd, const char *name, void *walk)
{
    return names_version(walk, name, "");
}

bool
store_forget(const struct key *key, uint64_t first, uint64_t last, uint64_t until_ns,
             GError **error)
{
    struct walk walk = {.first = first, last, until_ns};
    SW_AUTO_FD fd = directory_of(key, NULL);
    int rc = fd < 0 ? fd : sw_each_name(fd, ".", remove_version, &walk);

    if (rc == 0 && first == 0 && last == SPILLWAY_ALL_VERSIONS &&
        sw_each_name(fd, ".", find_version, &walk) == 0) {
        SW_AUTO_FD all_fd = directory_of_all(false);

        (void)unlinkat(fd, TRAITS_LINK, 0);
        (void)unlinkat(all_fd, key->text, AT_REMOVEDIR);
    }
    return unless_gone(rc) == 0 || refuse_store(error, rc, "remove a version");
}
