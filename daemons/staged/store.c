#include "daemons/staged/store.h"

#include "daemons/staged/directories.h"
#include "daemons/staged/nearest.h"
#include "lib/coding/message.h"
#include "lib/staging/npy.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/xattr.h>

char *
store_path(const struct shelf *shelf)
{
    return g_strdup_printf("%s/" STAGING_DIRECTORY "/%s/%" PRIu64, staged.mount, shelf->key.text,
                           shelf->version);
}

int
store_open(const struct shelf *shelf, GError **error)
{
    g_autofree char *name = g_strdup_printf("%" PRIu64, shelf->version);
    SW_AUTO_FD variable_fd = directory_of(&shelf->key, &shelf->traits);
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

/* Gluster takes a suffix that names a subvolume off the name, and makes the file there. */
static int
create_near(int directory_fd, const char *name)
{
    const int flags = O_WRONLY | O_CREAT | O_CLOEXEC;
    g_autofree char *suffix = nearest_suffix();
    g_autofree char *addressed = g_strconcat(name, suffix, NULL);
    int fd = *suffix ? openat(directory_fd, addressed, flags | O_EXCL, 0) : -1;

    return fd >= 0 ? fd : sw_check(openat(directory_fd, name, flags | O_TRUNC | O_NOFOLLOW, 0));
}

int
store_create(const struct shelf *shelf, int directory_fd, const struct record *record,
             GError **error)
{
    struct sw_npy_header header = sw_npy_header(shelf->traits.type, &record->box);
    SW_AUTO_FD fd = create_near(directory_fd, sw_piece_name(record->stamp, &record->box).text);

    int rc = fd < 0 ? fd : sw_check(fchown(fd, shelf->traits.owner, key_group(&shelf->key)));
    rc = rc < 0 ? rc : sw_write_all(fd, header.bytes, header.length, 0);
    if (rc == 0)
        return sw_steal(&fd);
    refuse_store(error, rc, "make a file");
    return rc;
}

bool
store_seal(const struct shelf *shelf, int fd, const struct spillway_box *box, GError **error)
{
    struct stat status;
    int rc = sw_check(fsync(fd));

    rc = rc < 0 ? rc : sw_check(fstat(fd, &status));
    if (rc == 0 && (uint64_t)status.st_size !=
                       store_offset(shelf->traits.type, box) +
                           sw_box_elements(box) * sw_type_of(shelf->traits.type)->bytes)
        return refuse(error, EIO, "a file in the volume was not written whole");
    rc = rc < 0 ? rc : sw_check(fchmod(fd, S_IRUSR | S_IRGRP));
    rc = rc < 0 ? rc : sw_check(fsync(fd));
    return rc == 0 || refuse_store(error, rc, "write a file");
}

void
store_unlink(int directory_fd, const struct record *record)
{
    (void)unlinkat(directory_fd, sw_piece_name(record->stamp, &record->box).text, 0);
}

char *
store_export(const struct shelf *shelf, int directory_fd, const struct record *record,
             GError **error)
{
    g_autofree char *name = g_strdup_printf("../%" PRIu64 ".npy", shelf->version);
    g_autofree char *directory = store_path(shelf);
    int rc = sw_check(renameat(directory_fd, sw_piece_name(record->stamp, &record->box).text,
                               directory_fd, name));

    if (rc == 0)
        return g_strconcat(directory, ".npy", NULL);
    refuse_store(error, rc, "rename a file");
    return NULL;
}

bool
store_set_traits(const struct key *key, const struct traits *traits, GError **error)
{
    SW_AUTO_FD fd = directory_of(key, NULL);
    int rc = fd < 0 ? fd : traits_write(fd, traits);

    return rc == 0 || fd == -ENOENT || refuse_store(error, rc, "record a variable");
}

bool
store_get_traits(const struct key *key, struct traits *traits)
{
    SW_AUTO_FD fd = directory_of(key, NULL);

    return fd >= 0 && traits_read(fd, traits) == 0;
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
store_set_class(const struct key *key, const struct traits *traits, const char *text,
                GError **error)
{
    bool inherits = g_ascii_strcasecmp(text, "inherit") == 0;
    struct sw_code code = {0};

    if (!inherits && sw_code_parse(text, &code) < 0)
        return refuse(error, EINVAL, "a class is inherit, " SW_CODE_EXPECTED);
    if (!check_class(code, error))
        return false;

    struct sw_class_text class = sw_class_text(code);
    SW_AUTO_FD fd = directory_of(key, traits);
    int rc =
        fd < 0
            ? fd
            : sw_check(inherits ? fremovexattr(fd, SW_CLASS_XATTR)
                                : fsetxattr(fd, SW_CLASS_XATTR, class.text, strlen(class.text), 0));
    return rc == 0 || rc == -ENODATA || refuse_store(error, rc, "set a class");
}
