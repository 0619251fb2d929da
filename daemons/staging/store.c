#include "daemons/staging/store.h"

#include "daemons/staging/directories.h"
#include "daemons/staging/variable_record.h"
#include "lib/resilience/protocol.h"
#include "lib/staging/npy.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/xattr.h>

#define DURABLE_LINK ".durable"

char *
store_path(const struct shelf *shelf)
{
    return g_strdup_printf("%s/" STAGING_DIRECTORY "/%s/%" PRIu64, staged.mount, shelf->key.text,
                           shelf->version);
}

int
store_open(const struct shelf *shelf, GError **error)
{
    g_autofree char *name = version_name(shelf->version);
    struct traits traits;
    int rc = traits_claim(&shelf->key, &shelf->traits, false, &traits);

    if (rc == 0 && !traits_match(&traits, &shelf->traits)) {
        refuse(error, EAGAIN, "the variable was made anew meanwhile");
        return -EAGAIN;
    }
    SW_AUTO_FD variable_fd = rc < 0 ? rc : directory_of(&shelf->key, false);
    int fd = directory_enter(variable_fd, name, true);
    if (fd < 0)
        refuse_store(error, fd, "make a directory");
    return fd;
}

uint64_t
store_offset(uint32_t type, const struct spillway_box *box)
{
    return sw_npy_header(type, box).length;
}

static char *
path_in(const struct shelf *shelf, const char *name)
{
    g_autofree char *directory = store_path(shelf);

    return g_build_filename(directory, name, NULL);
}

void
store_unlink(const struct shelf *shelf, const struct record *record)
{
    g_autofree char *path = path_in(shelf, sw_piece_name(record->stamp, &record->box).text);

    (void)unlink(path);
}

int
store_remove_unfinished(int directory_fd, const char *name)
{
    SW_AUTO_FD fd = sw_check(openat(directory_fd, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC));

    if (fd >= 0 && fchmod(fd, 0) == 0)
        (void)fsync(fd);
    sw_close(&fd);
    return unless_gone(sw_check(unlinkat(directory_fd, name, 0)));
}

bool
store_mark_durable(const struct shelf *shelf, GError **error)
{
    g_autofree char *path = path_in(shelf, DURABLE_LINK);
    int rc = unless_gone(sw_check(symlink("1", path)));

    return rc == 0 || rc == -EEXIST || refuse_store(error, rc, "mark a version as durable");
}

bool
store_is_durable(const struct shelf *shelf)
{
    g_autofree char *path = path_in(shelf, DURABLE_LINK);
    struct stat status;
    int rc = sw_check(lstat(path, &status));

    return rc == 0 || unless_gone(rc) < 0; /* in doubt, it is */
}

struct removal {
    const struct key *key;
    uint64_t first;
    uint64_t last;
    uint64_t until_ns;
};

static int
remove_piece(int directory_fd, const char *name, void *context)
{
    struct record record;

    if (sw_piece_name_parse(name, &record.stamp, &record.box) == 0 &&
        record.stamp > ((const struct removal *)context)->until_ns)
        return 0;
    return unless_gone(sw_check(unlinkat(directory_fd, name, 0)));
}

static int
remove_version(int directory_fd, const char *name, void *context)
{
    const struct removal *removal = context;
    uint64_t version;
    bool is_export = version_parse(name, ".npy", &version);

    if ((!is_export && !version_parse(name, "", &version)) || version < removal->first ||
        version > removal->last)
        return 0;
    g_message("deleting " STAGING_DIRECTORY "/%s/%s", removal->key->text, name);
    if (is_export)
        return unless_gone(sw_check(unlinkat(directory_fd, name, 0)));

    int rc = unless_gone(sw_each_name(directory_fd, name, remove_piece, context));
    (void)unlinkat(directory_fd, name, AT_REMOVEDIR);
    return rc;
}

bool
store_forget(const struct key *key, uint64_t first, uint64_t last, uint64_t until_ns,
             GError **error)
{
    struct removal removal = {key, first, last, until_ns};
    SW_AUTO_FD fd = directory_of(key, false);
    int rc = fd < 0 ? fd : sw_each_name(fd, ".", remove_version, &removal);

    if (rc == 0 && first == 0 && last == SPILLWAY_ALL_VERSIONS)
        rc = traits_remove(key);
    return unless_gone(rc) == 0 || refuse_store(error, rc, "remove a version");
}

/* The volume's own coders say whether it can use the code. */
static bool
check_class(struct sw_code code, GError **error)
{
    g_autofree char *question =
        g_strconcat(SW_PROTECT_PREFIX "check.", sw_code_text(code).text, NULL);
    char text[2048] = "";
    int rc = sw_check((int)getxattr(staged.mount, question, text, sizeof(text) - 1));
    g_autoptr(json_t) answer = rc < 0 ? NULL : json_loads(text, 0, NULL);

    if (rc == -ENODATA || rc == -EOPNOTSUPP)
        return refuse(error, EINVAL, "the volume has no resilience, and so no classes");
    if (!answer)
        return refuse(error, EIO, "spillwayd does not answer on the volume's servers");
    return !json_object_get(answer, "error") ||
           refuse(error, EINVAL, "%s", sw_json_text(answer, "error"));
}

bool
store_set_class(const struct key *key, const char *text, GError **error)
{
    bool inherits = g_ascii_strcasecmp(text, "inherit") == 0;
    struct sw_code code = {0};

    if (!inherits && sw_code_parse(text, &code) < 0)
        return refuse(error, EINVAL, "a class is inherit, " SW_CODE_EXPECTED);
    if (!check_class(code, error))
        return false;

    struct sw_class_text class = sw_class_text(code);
    SW_AUTO_FD fd = directory_of(key, false);
    int rc =
        fd < 0
            ? fd
            : sw_check(inherits ? fremovexattr(fd, SW_CLASS_XATTR)
                                : fsetxattr(fd, SW_CLASS_XATTR, class.text, strlen(class.text), 0));
    return rc == 0 || rc == -ENODATA || refuse_store(error, rc, "set a class");
}
