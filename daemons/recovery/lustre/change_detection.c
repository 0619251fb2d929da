/*
 * Whether a file still has the bytes that were staged. A patched client marks a file before it
 * changes it. For other clients there is the modification time: the OSTs' while they are all there,
 * and else the MDT's, which hears of it when the writer closes the file.
 */
#include "daemons/recovery/lustre/lustre.h"

#include <sys/xattr.h>

static int
read_record(const struct lustre_file *file, char text[SW_RECORD_MAX_BYTES + 1])
{
    int rc = sw_check((int)fgetxattr(file->fd, SW_SOURCE_XATTR, text, SW_RECORD_MAX_BYTES));

    text[MAX(rc, 0)] = '\0';
    if (rc < 0 && rc != -ERANGE)
        return rc;
    rc = sw_check((int)fgetxattr(file->fd, SW_MODIFIED_XATTR, NULL, 0));
    return rc == -ENODATA ? 0 : rc < 0 ? rc : -ENODATA;
}

static int
stat_on_mdt(struct sw_gfid id, struct statx *status)
{
    SW_AUTO_FD fd = sw_check(openat(lustre.root_fd, ".lustre/fid", O_RDONLY | O_CLOEXEC));

    return fd < 0 ? fd : llapi.get_lum_file_fd(fd, sw_fid_text(id).text, NULL, status, NULL, 0);
}

static bool
has_time(const struct input *input, const char *key, const struct statx *status)
{
    return json_integer_value(json_object_get(input->layout, key)) == status->stx_mtime.tv_sec;
}

/* A file that is being patched cannot be written to, whatever its time says. */
static bool
is_unchanged(const struct input *input, const struct lustre_file *file, const struct statx *on_mdt)
{
    return has_time(input, "time", on_mdt) || has_time(input, "mdt_time", on_mdt) ||
           (llapi.patch_missing && llapi.patch_missing(file->fd, 0, UINT64_MAX) > 0);
}

int
change_detection_confirm(const struct input *input, const struct lustre_file *file)
{
    char record[SW_RECORD_MAX_BYTES + 1];
    struct statx on_mdt = {0};
    int rc = read_record(file, record);

    rc = rc < 0 ? rc : stat_on_mdt(input->file, &on_mdt);
    if (rc < 0)
        return rc == -ENODATA ? -EKEYREVOKED : rc;
    return strcmp(record, input->record) == 0 && is_unchanged(input, file, &on_mdt) ? 0
                                                                                    : -EKEYREVOKED;
}

static int
stat_file(struct input *input, const struct lustre_file *file, const struct statx *on_mdt)
{
    struct stat status;

    if (fstat(file->fd, &status) < 0)
        return -ENOTCONN;
    input->size = (uint64_t)status.st_size;
    input->version = g_strdup_printf("%jd", (intmax_t)status.st_mtime);
    input->layout = json_pack("{sI sI}", "time", (json_int_t)status.st_mtime, "mdt_time",
                              (json_int_t)on_mdt->stx_mtime.tv_sec);
    if (file->is_mirrored)
        input->problem = g_strdup("it has mirrors in Lustre, which stand in for each other");
    return input->size > SW_INPUT_MAX_BYTES ? -ENODATA : 0;
}

static void
keep_known_state(struct input *input, const struct lustre_file *file, const struct statx *on_mdt)
{
    g_autoptr(input_t) old = catalog_get(input->file);
    bool known = old && old->sums && strcmp(old->record, input->record) == 0;
    bool same = known && is_unchanged(old, file, on_mdt);

    input->size = old ? old->size : 0;
    input->version = g_strdup(same ? old->version : "");
    input->layout = same ? json_incref(old->layout) : json_object();
    if (!same)
        input->problem = g_strdup(known                 ? SW_CAUSE_MODIFIED
                                  : old && old->problem ? old->problem
                                                        : SW_CAUSE_UNCHECKED);
}

static void
read_name(struct input *input, const struct lustre_file *file)
{
    char text[NAME_MAX + 1];
    struct sw_dentry dentry;
    struct sw_fid parent;

    if (llapi.fd2parent(file->fd, 0, &parent, text, sizeof(text)) == 0 &&
        sw_dentry_set(&dentry, sw_fid_pack(parent), text) == 0) {
        g_array_set_size(input->dentries, 0);
        g_array_append_val(input->dentries, dentry);
    }
}

int
change_detection_inspect(struct input *input, const struct sw_dentry *hint)
{
    g_auto(lustre_file_t) file = {0};
    char record[SW_RECORD_MAX_BYTES + 1];
    struct statx on_mdt = {0};
    int rc = file_open(&file, input->file, O_RDONLY);

    rc = rc < 0 ? rc : read_record(&file, record);
    if (rc == -ESRCH || rc == -ENODATA)
        return -ENODATA;
    if (rc < 0 || stat_on_mdt(input->file, &on_mdt) < 0)
        return -ENOTCONN;
    input->record = g_strdup(record);
    input->owner = on_mdt.stx_uid;
    read_name(input, &file);
    if (!file_is_lost(&file, ALL_OBJECTS))
        return stat_file(input, &file, &on_mdt);
    keep_known_state(input, &file, &on_mdt);
    return 0;
}

/*
 * Waits out the second of the file's time: Lustre keeps whole seconds, so another write in that
 * second would not show.
 */
int
change_detection_prepare(struct input *input)
{
    uint64_t next_ns = (sw_json_count(input->layout, "time") + 1) * SW_SECOND_NS;
    uint64_t wait_ns = sw_sub_sat(next_ns, sw_unix_ns());
    g_auto(lustre_file_t) file = {0};

    if (wait_ns <= 2 * SW_SECOND_NS)
        recoverd_pause(wait_ns);
    int rc = file_open(&file, input->file, O_RDONLY);

    /* A process that opened the file before it had a source would write without marking it. */
    if (rc == 0 && recoverd.config.recovery_lustre_patched)
        rc = llapi.writers_absent(file.fd);
    return rc < 0 ? rc : file_is_lost(&file, ALL_OBJECTS) ? -EIO : 0;
}
