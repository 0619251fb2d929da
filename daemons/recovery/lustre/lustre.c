#include "daemons/recovery/lustre/lustre.h"

#include "lib/program/process.h"
#include "lib/recovery/lustre/client_auth.h"

#include <sys/xattr.h>

#define TIME_LIMIT "60"
#define PATCH_TRIES 5
#define CONTROL_DIRECTORY_MODE (S_IRWXU | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH)
#define PROOFS_MODE (S_ISVTX | S_IRWXU | S_IWGRP | S_IXGRP | S_IWOTH | S_IXOTH)

struct lustre lustre;

bool
lustre_run(const char *const *arguments)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_autoptr(GError) error = NULL;
    int status;

    sw_add_words(builder, "timeout", "-s", "KILL", TIME_LIMIT);
    sw_add_word_list(builder, (const char **)arguments);
    g_auto(GStrv) command = g_strv_builder_end(builder);
    if (g_spawn_sync("/", command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL, &status,
                     &error) &&
        g_spawn_check_exit_status(status, &error))
        return true;
    g_warning("%s failed: %s", arguments[0], error->message);
    return false;
}

static bool
open_control_directory(const char *root, GError **error)
{
    lustre.control_directory = g_build_filename(root, SW_CLIENT_AUTH_DIRECTORY, NULL);
    if (mkdir(lustre.control_directory, CONTROL_DIRECTORY_MODE) < 0 && errno != EEXIST)
        return sw_fail(error, "cannot make %s: %s", lustre.control_directory, g_strerror(errno));
    lustre.control_fd = sw_client_auth_open(root, lustre.name);
    if (lustre.control_fd < 0)
        return sw_fail(error, "%s must be at the root of the file system, and be root's alone",
                       lustre.control_directory);

    int rc = sw_ensure_directory(lustre.control_fd, SW_CLIENT_AUTH_PROOFS, PROOFS_MODE);
    if (rc < 0 || fchmod(lustre.control_fd, CONTROL_DIRECTORY_MODE) < 0 ||
        fchmodat(lustre.control_fd, SW_CLIENT_AUTH_PROOFS, PROOFS_MODE, 0) < 0)
        return sw_fail(error, "cannot set up %s: %s", lustre.control_directory,
                       g_strerror(rc < 0 ? -rc : errno));
    return sw_client_auth_read_label(lustre.control_fd, &(struct sw_label){0}) != -EOPNOTSUPP ||
           sw_fail(error, "mount %s with user_xattr", root);
}

static char *
start(const char *mount_point, GError **error)
{
    g_autofree char *root = realpath(mount_point, NULL);

    if (!lustre_api_load(error))
        return NULL;
    lustre.root_fd = root ? open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (lustre.root_fd < 0 || faccessat(lustre.root_fd, ".lustre/fid", F_OK, 0) < 0 ||
        llapi.get_fsname_instance(root, lustre.name, sizeof(lustre.name), lustre.instance,
                                  sizeof(lustre.instance)) < 0)
        sw_fail(error, "%s is not where a whole Lustre file system is mounted", mount_point);
    else if (recoverd.config.recovery_lustre_patched &&
             (!llapi.renew_supported || llapi.renew_supported(lustre.root_fd) < 0))
        sw_fail(error, "recovery-lustre-patched is set, but this client or its MDS is not patched");
    else if (open_control_directory(root, error))
        return g_strconcat(lustre.name, ".lustre", NULL);
    return NULL;
}

static int
read_health(struct sw_health *health)
{
    *health = (struct sw_health){0};
    ost_monitor_count(&health->bricks, &health->down);
    int rc = sw_client_auth_read_label(lustre.control_fd, &health->label);

    health->labelled = rc == 0 ? health->bricks : 0;
    return rc == -ENODATA ? 0 : rc;
}

static int
write_label(const struct sw_label *label)
{
    char text[SW_LABEL_TEXT_SIZE];

    sw_label_format(label, text);
    return sw_check(fsetxattr(lustre.control_fd, SW_CLIENT_AUTH_XATTR, text, strlen(text), 0));
}

static int
read_segment(const struct input *input, uint64_t segment, void *bytes)
{
    g_auto(lustre_file_t) file = {0};
    int rc = file_open(&file, input->file, O_RDONLY);

    return rc < 0 ? rc : file_read(&file, bytes, sw_segment_length(input->size, segment), segment);
}

static int
is_lost(const struct input *input, struct extent extent)
{
    g_auto(lustre_file_t) file = {0};
    int rc = file_open(&file, input->file, O_RDONLY);

    return rc < 0 ? rc : file_is_lost(&file, extent);
}

static int
create_substitute(const struct input *input, struct sw_gfid *substitute)
{
    g_auto(lustre_file_t) file = {0};
    int rc = file_open(&file, input->file, O_RDONLY);

    *substitute = input->file;
    rc = rc < 0 ? rc : change_detection_confirm(input, &file);
    if (rc < 0)
        return rc;
    rc = renewal_begin(input, &file);
    return rc == -EOPNOTSUPP ? rebuild_begin(input, &file, substitute) : rc;
}

static int
patch_once(struct sw_gfid id, struct sw_gfid substitute, uint64_t segment, const void *bytes,
           size_t length)
{
    g_auto(lustre_file_t) file = {0};
    bool in_place = sw_gfid_equal(id, substitute);
    int rc = file_open(&file, substitute, in_place ? O_WRONLY | O_DIRECT | O_DSYNC : O_WRONLY);

    if (rc < 0)
        return rc == -ESRCH && !in_place ? -ESTALE : rc;
    if (file_is_out(&file, ALL_OBJECTS) || (in_place && !llapi.patch_write))
        return -ESTALE;
    rc = in_place ? renewal_patch(&file, segment, bytes, length)
                  : sw_write_all(file.fd, bytes, length, segment * SW_SEGMENT_BYTES);
    return rc < 0 && file_is_out(&file, ALL_OBJECTS) ? -ESTALE : rc;
}

/* A client that is evicted fails the calls that are under way, and then connects again. */
static int
patch(struct sw_gfid id, struct sw_gfid substitute, uint64_t segment, const void *bytes,
      size_t length)
{
    int rc = patch_once(id, substitute, segment, bytes, length);

    for (int tries = 1; tries < PATCH_TRIES && (rc == -EIO || rc == -ESHUTDOWN); tries++) {
        g_usleep(G_USEC_PER_SEC);
        rc = patch_once(id, substitute, segment, bytes, length);
    }
    return rc;
}

/* A renewed file is not read back: is_lost has already asked its patch map what it has. */
static int
read_back(struct sw_gfid id, struct sw_gfid substitute, uint64_t segment, void *bytes,
          size_t length)
{
    g_auto(lustre_file_t) file = {0};
    int rc = sw_gfid_equal(id, substitute) ? -ENODATA : file_open(&file, substitute, O_RDONLY);

    return rc < 0 ? rc : file_read(&file, bytes, length, segment);
}

static int
take_over(const struct input *input, struct sw_gfid substitute)
{
    if (!sw_gfid_equal(input->file, substitute))
        return rebuild_finish(input, substitute);
    int rc = is_lost(input, ALL_OBJECTS);
    return rc > 0 ? -EBADMSG : rc;
}

static void
collect(int directory_fd, const char *name, struct sw_gfid file, const char *suffix, void *pairs)
{
    struct sw_gfid pair[2] = {file, file};

    if (strcmp(suffix, STORE_REBUILT) != 0 || sw_fid_of(directory_fd, name, &pair[1]) == 0)
        g_array_append_vals(pairs, pair, 2);
}

static int
list_substitutes(GArray *pairs)
{
    return store_each(collect, pairs);
}

static int
discard(struct sw_gfid file, struct sw_gfid substitute)
{
    if (sw_gfid_equal(file, substitute))
        renewal_discard(file);
    else
        rebuild_discard(substitute);
    return 0;
}

static char *
name_of(struct sw_gfid file)
{
    return g_strdup(sw_fid_text(file).text);
}

const struct backend lustre_backend = {
    .targets = "OSTs",
    .answer = lustre_answer,
    .name_of = name_of,
    .start = start,
    .begin = ost_monitor_start,
    .end = ost_monitor_stop,
    .read_health = read_health,
    .write_label = write_label,
    .inspect = change_detection_inspect,
    .list_stripes = change_detection_prepare,
    .read = read_segment,
    .is_lost = is_lost,
    .create_substitute = create_substitute,
    .patch = patch,
    .read_back = read_back,
    .take_over = take_over,
    .list_substitutes = list_substitutes,
    .discard = discard,
};
