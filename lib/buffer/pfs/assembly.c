#include "lib/buffer/pfs/assembly.h"

#include "lib/common/hex.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define ASSEMBLIES "assemblies"
#define DATA "data"
#define LENGTH_LOCK 0       /* the byte that guards the length; each other is a stripe's */
#define GROWTH_BYTES SW_GIB /* growing waits for the writes in flight, so it should be rare */

static const char *const state_names[] = {
    [SW_ASSEMBLY_OPEN] = "open", [SW_ASSEMBLY_SEALED] = "sealed"};

void
sw_window_format(const struct sw_window *window, char text[SW_WINDOW_TEXT_SIZE])
{
    (void)sw_format(text, SW_WINDOW_TEXT_SIZE, "1 %s %s %s %s",
                    sw_gfid_text(window->assembly.file).text, sw_id_text(window->assembly.id).text,
                    sw_id_text(window->origin).text, sw_id_text(window->length).text);
}

int
sw_window_parse(const char *text, struct sw_window *window)
{
    uint64_t *const fields[] = {&window->assembly.id, &window->origin, &window->length};

    if (strncmp(text, "1 ", 2) != 0)
        return text[0] && text[0] != '1' ? -EPROTONOSUPPORT : -EBADMSG;
    text = sw_gfid_parse(text + 2, &window->assembly.file);
    for (size_t i = 0; i < SW_COUNT(fields); i++)
        text = text && *text == ' ' ? sw_id_parse(text + 1, fields[i]) : NULL;
    return text && !*text && window->origin <= INT64_MAX &&
                   window->length <= INT64_MAX - window->origin
               ? 0
               : -EBADMSG;
}

int
sw_window_read(const struct sw_pfs *pfs, int hidden_fd, struct sw_gfid gfid, uint64_t copy_id,
               struct sw_window *window)
{
    char text[SW_WINDOW_TEXT_SIZE];
    int rc = copy_id == SW_SYMLINK_COPY_ID
                 ? -EINVAL
                 : sw_pfs_read_link(hidden_fd, sw_pfs_copy_path(pfs, gfid, copy_id, "").text, text,
                                    sizeof(text));

    return rc < 0 ? rc : sw_window_parse(text, window);
}

static struct sw_pfs_path
bucket_of(struct sw_gfid file)
{
    return sw_pfs_format_path(ASSEMBLIES "/%02x", file.bytes[0]);
}

static struct sw_pfs_path
file_path(struct sw_gfid file, const char *name)
{
    return sw_pfs_format_path("%s/%s/%s", bucket_of(file).text, sw_gfid_text(file).text, name);
}

static struct sw_pfs_path
assembly_path(const struct sw_assembly *assembly, const char *name)
{
    return sw_pfs_format_path("%s/%s",
                              file_path(assembly->file, sw_id_text(assembly->id).text).text, name);
}

/* A window's entry in its assembly's directory. Copy ids are random, so they tell windows apart. */
static struct sw_pfs_path
user_path(const struct sw_assembly *assembly, uint64_t copy_id)
{
    return assembly_path(assembly, sw_id_text(copy_id).text);
}

/* Guards which assemblies the file has, and which windows they have. Held only briefly. */
static int
lock_file(int hidden_fd, struct sw_gfid file)
{
    return sw_pfs_lock(hidden_fd, F_WRLCK, sw_pfs_file_lock_byte(SW_PFS_LOCK_ASSEMBLIES, file));
}

static int
add_user(int hidden_fd, const struct sw_assembly *assembly, uint64_t copy_id)
{
    SW_AUTO_FD lock_fd = lock_file(hidden_fd, assembly->file);

    return lock_fd < 0 ? lock_fd
                       : sw_pfs_symlink("1", hidden_fd, user_path(assembly, copy_id).text);
}

/* The link comes first: it is what leads the collector of garbage to the entry. */
int
sw_window_create(const struct sw_pfs *pfs, int hidden_fd, struct sw_gfid gfid, uint64_t copy_id,
                 const struct sw_window *window)
{
    struct sw_pfs_path path = sw_pfs_copy_path(pfs, gfid, copy_id, "");
    char text[SW_WINDOW_TEXT_SIZE];

    sw_window_format(window, text);
    int rc = sw_pfs_symlink(text, hidden_fd, path.text);
    if (rc == -ENOENT) {
        rc = sw_pfs_make_bucket(pfs, hidden_fd, gfid);
        rc = rc < 0 ? rc : sw_pfs_symlink(text, hidden_fd, path.text);
    }
    return rc < 0 ? rc : add_user(hidden_fd, &window->assembly, copy_id);
}

int
sw_window_sync_name(int hidden_fd, const struct sw_window *window)
{
    return sw_pfs_sync_directory(hidden_fd, assembly_path(&window->assembly, "").text);
}

int
sw_assembly_find(int hidden_fd, enum sw_assembly_state state, struct sw_assembly *assembly)
{
    char text[32];
    int rc = sw_pfs_read_link(hidden_fd, file_path(assembly->file, state_names[state]).text, text,
                              sizeof(text));

    if (rc == 0 && (strncmp(text, "1 ", 2) != 0 || !sw_id_parse(text + 2, &assembly->id)))
        return -EPROTONOSUPPORT;
    return rc;
}

static int
is_user(int directory_fd, const char *name, void *unused)
{
    return strcmp(name, DATA) != 0;
}

/* The links go first, and durably, so that none can name an assembly which is gone. */
static int
remove_if_unused(int hidden_fd, const struct sw_assembly *assembly)
{
    int rc = sw_pfs_each_name(hidden_fd, assembly_path(assembly, "").text, is_user, NULL);

    if (rc != 0)
        return rc == -ENOENT || rc > 0 ? 0 : rc;
    for (enum sw_assembly_state state = 0; state < SW_COUNT(state_names); state++) {
        struct sw_assembly named = {assembly->file};

        if (sw_assembly_find(hidden_fd, state, &named) == 0 && named.id == assembly->id)
            (void)sw_pfs_unlink(hidden_fd, file_path(assembly->file, state_names[state]).text, 0);
    }
    rc = sw_pfs_sync_directory(hidden_fd, file_path(assembly->file, "").text);
    if (rc < 0)
        return rc;
    (void)sw_pfs_unlink(hidden_fd, assembly_path(assembly, DATA).text, 0);
    return sw_pfs_unlink(hidden_fd, assembly_path(assembly, "").text, AT_REMOVEDIR);
}

int
sw_window_release(const struct sw_pfs *pfs, int hidden_fd, struct sw_gfid gfid, uint64_t copy_id)
{
    struct sw_window window;
    int rc = sw_window_read(pfs, hidden_fd, gfid, copy_id, &window);

    if (rc < 0)
        return rc == -EINVAL || rc == -ENOENT || rc == -EBADMSG ? 0 : rc;

    SW_AUTO_FD lock_fd = lock_file(hidden_fd, window.assembly.file);
    rc = lock_fd < 0 ? lock_fd
                     : sw_pfs_unlink(hidden_fd, user_path(&window.assembly, copy_id).text, 0);
    rc = rc < 0 && rc != -ENOENT ? rc : remove_if_unused(hidden_fd, &window.assembly);
    if (rc == 0)
        (void)sw_pfs_unlink(hidden_fd, file_path(window.assembly.file, "").text, AT_REMOVEDIR);
    return rc;
}

struct search {
    int hidden_fd;
    struct sw_gfid file;
};

static int
remove_named(int directory_fd, const char *name, void *context)
{
    const struct search *search = context;
    struct sw_assembly assembly = {search->file};
    const char *rest = sw_id_parse(name, &assembly.id);

    return rest && !*rest ? remove_if_unused(search->hidden_fd, &assembly) : 0;
}

int
sw_assembly_remove_unused(int hidden_fd, struct sw_gfid file)
{
    SW_AUTO_FD lock_fd = lock_file(hidden_fd, file);
    int rc = lock_fd < 0 ? lock_fd
                         : sw_pfs_each_name(hidden_fd, file_path(file, "").text, remove_named,
                                            &(struct search){hidden_fd, file});

    if (rc == 0)
        (void)sw_pfs_unlink(hidden_fd, file_path(file, "").text, AT_REMOVEDIR);
    return rc == -ENOENT ? 0 : rc;
}

static int
put_link(int hidden_fd, enum sw_assembly_state state, const struct sw_assembly *assembly)
{
    char text[32];

    (void)sw_format(text, sizeof(text), "1 %s", sw_id_text(assembly->id).text);
    return sw_pfs_symlink(text, hidden_fd, file_path(assembly->file, state_names[state]).text);
}

static int
create(int hidden_fd, const struct sw_assembly *assembly, const struct sw_new_file *file)
{
    const struct sw_pfs_path directories[] = {{ASSEMBLIES},
                                              bucket_of(assembly->file),
                                              file_path(assembly->file, ""),
                                              assembly_path(assembly, "")};
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < SW_COUNT(directories); i++)
        rc = sw_pfs_ensure_directory(hidden_fd, directories[i].text);

    SW_AUTO_FD fd =
        rc < 0 ? rc : sw_new_file_create(hidden_fd, assembly_path(assembly, DATA).text, file);
    rc = fd < 0 ? fd : sw_pfs_sync_directory(hidden_fd, ".");
    for (size_t i = 0; rc == 0 && i < SW_COUNT(directories); i++)
        rc = sw_pfs_sync_directory(hidden_fd, directories[i].text);
    return rc < 0 ? rc : put_link(hidden_fd, SW_ASSEMBLY_OPEN, assembly);
}

int
sw_assembly_find_or_create(int hidden_fd, struct sw_assembly *assembly,
                           const struct sw_new_file *file)
{
    SW_AUTO_FD lock_fd = lock_file(hidden_fd, assembly->file);
    int rc = lock_fd < 0 ? lock_fd : sw_assembly_find(hidden_fd, SW_ASSEMBLY_OPEN, assembly);

    if (rc == 0 && sw_pfs_check_name(hidden_fd, assembly_path(assembly, DATA).text) ==
                       -ENOENT) /* a purge has taken it */
        rc = sw_pfs_unlink(hidden_fd, file_path(assembly->file, state_names[SW_ASSEMBLY_OPEN]).text,
                           0)
                 ?: -ENOENT;
    if (rc != -ENOENT)
        return rc;
    assembly->id = sw_random_id();
    rc = create(hidden_fd, assembly, file);
    if (rc < 0)
        (void)remove_if_unused(hidden_fd, assembly);
    return rc;
}

int
sw_assembly_open(int hidden_fd, const struct sw_assembly *assembly, int flags)
{
    return sw_pfs_open_name(hidden_fd, assembly_path(assembly, DATA).text, flags);
}

int
sw_assembly_link(int hidden_fd, const struct sw_assembly *assembly, const char *path)
{
    return sw_pfs_link(hidden_fd, assembly_path(assembly, DATA).text, hidden_fd, path);
}

static int
set_lock(int fd, int command, short type, uint64_t start, uint64_t length)
{
    struct flock range = {.l_type = type, .l_start = (off_t)start, .l_len = (off_t)length};
    int rc = sw_check((int)TEMP_FAILURE_RETRY(fcntl(fd, command, &range)));

    return rc == -EACCES ? -EAGAIN : rc;
}

int
sw_assembly_try_lock(int fd, uint64_t stripe)
{
    return set_lock(fd, F_OFD_SETLK, F_WRLCK, stripe, stripe > 0);
}

int
sw_assembly_extend(int fd, uint64_t size)
{
    struct stat status;
    int rc = set_lock(fd, F_OFD_SETLKW, F_WRLCK, LENGTH_LOCK, 1);

    rc = rc < 0 ? rc : sw_pfs_stat(fd, "", &status);
    if (rc == 0 && (uint64_t)status.st_size < size)
        rc = sw_pfs_truncate(fd, sw_round_up(size, GROWTH_BYTES));
    (void)set_lock(fd, F_OFD_SETLK, F_UNLCK, LENGTH_LOCK, 1);
    return rc;
}

static int
change_state(int hidden_fd, const struct sw_assembly *assembly, enum sw_assembly_state from,
             enum sw_assembly_state to)
{
    struct sw_assembly named = {assembly->file};
    SW_AUTO_FD lock_fd = lock_file(hidden_fd, assembly->file);
    int rc = lock_fd < 0 ? lock_fd : sw_assembly_find(hidden_fd, from, &named);

    if (rc < 0 || named.id != assembly->id)
        return rc < 0 ? rc : -ENOENT;
    if (to == SW_ASSEMBLY_OPEN && sw_assembly_find(hidden_fd, to, &named) != -ENOENT)
        return -EEXIST;
    rc = sw_pfs_rename(hidden_fd, file_path(assembly->file, state_names[from]).text, hidden_fd,
                       file_path(assembly->file, state_names[to]).text, 0);
    return rc < 0 ? rc : sw_pfs_sync_directory(hidden_fd, file_path(assembly->file, "").text);
}

int
sw_assembly_seal(int hidden_fd, const struct sw_assembly *assembly)
{
    return change_state(hidden_fd, assembly, SW_ASSEMBLY_OPEN, SW_ASSEMBLY_SEALED);
}

void
sw_assembly_reopen(int hidden_fd, const struct sw_assembly *assembly)
{
    (void)change_state(hidden_fd, assembly, SW_ASSEMBLY_SEALED, SW_ASSEMBLY_OPEN);
}
