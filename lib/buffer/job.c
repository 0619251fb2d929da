#include "lib/buffer/job.h"

#include "lib/buffer/stripe/stripe_file.h"
#include "lib/common/hash.h"
#include "lib/common/io.h"
#include "lib/common/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <sys/xattr.h>

#define MAX_SECONDS (INT64_MAX / SW_SECOND_NS)

void
sw_job_format(const struct sw_job *job, char text[SW_JOB_TEXT_SIZE])
{
    char capacity[24] = "";

    /* Servers that have yet to be upgraded can read the record of a job that has no capacity. */
    if (job->capacity_bytes > 0)
        (void)sw_format(capacity, sizeof(capacity), " %" PRIu64, job->capacity_bytes);
    (void)sw_format(text, SW_JOB_TEXT_SIZE,
                    "%d %s %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64
                    " %" PRIu64 "%s\n%s\n%s",
                    job->capacity_bytes > 0 ? 2 : 1, sw_gfid_text(job->directory).text, job->nodes,
                    job->node_mtbf_ns, job->period_ns, job->keep, job->added_seconds, job->failures,
                    job->failed_seconds, capacity, job->name, job->pattern);
}

/* Like sw_parse_field. */
static const char *
parse_line(const char *text, char *line, size_t size)
{
    if (!text || *text++ != '\n')
        return NULL;
    size_t length = strcspn(text, "\n");
    return sw_format(line, size, "%.*s", (int)length, text) < 0 ? NULL : text + length;
}

int
sw_job_parse(const char *text, struct sw_job *job)
{
    struct sw_job found = {0};
    bool has_capacity = strncmp(text, "2 ", 2) == 0;

    if (!has_capacity && strncmp(text, "1 ", 2) != 0)
        return isdigit((unsigned char)text[0]) ? -EPROTONOSUPPORT : -EBADMSG;
    text = sw_gfid_parse(text + 2, &found.directory);
    text = sw_parse_field(text, SW_JOB_MAX_NODES, &found.nodes);
    text = sw_parse_field(text, INT64_MAX, &found.node_mtbf_ns);
    text = sw_parse_field(text, INT64_MAX, &found.period_ns);
    text = sw_parse_field(text, SW_JOB_MAX_KEEP, &found.keep);
    text = sw_parse_field(text, MAX_SECONDS, &found.added_seconds);
    text = sw_parse_field(text, UINT32_MAX, &found.failures);
    text = sw_parse_field(text, MAX_SECONDS, &found.failed_seconds);
    text = has_capacity ? sw_parse_field(text, SW_JOB_MAX_CAPACITY, &found.capacity_bytes) : text;
    text = parse_line(text, found.name, sizeof(found.name));
    text = parse_line(text, found.pattern, sizeof(found.pattern));
    if (!text || *text || !found.name[0] || has_capacity != (found.capacity_bytes > 0))
        return -EBADMSG;
    *job = found;
    return 0;
}

int
sw_job_read(const char *path, struct sw_gfid directory, struct sw_job *job)
{
    char text[SW_JOB_TEXT_SIZE] = "";
    int rc = sw_check((int)getxattr(path, SW_JOB_XATTR, text, sizeof(text) - 1));

    rc = rc < 0 ? rc : sw_job_parse(text, job);
    return rc == 0 && !sw_gfid_equal(job->directory, directory) ? -ENODATA : rc;
}

struct sw_pin_text
sw_pin_text(struct sw_gfid file)
{
    struct sw_pin_text pin;

    (void)sw_format(pin.text, sizeof(pin.text), "1 %s", sw_gfid_text(file).text);
    return pin;
}

bool
sw_is_pinned(const char *path, struct sw_gfid file)
{
    struct sw_pin_text found = {""};

    return lgetxattr(path, SW_PIN_XATTR, found.text, sizeof(found.text) - 1) > 0 &&
           strcmp(found.text, sw_pin_text(file).text) == 0;
}

uint64_t
sw_job_id(struct sw_job_key key)
{
    return sw_hash(key.owner, key.directory.bytes, sizeof(key.directory.bytes));
}

static void
prepend(char *path, const char *name)
{
    size_t length = strlen(name);

    if (!path || length + 1 + strlen(path) >= PATH_MAX)
        return;
    memmove(path + length + 1, path, strlen(path) + 1);
    memcpy(path, name, length + 1);
    path[length] = '/';
}

int
sw_job_above(const char *brick, struct sw_gfid parent, struct sw_job_key *key, char path[PATH_MAX])
{
    struct sw_dentry dentry = {parent};
    struct sw_job job;
    char top[NAME_MAX + 1] = ""; /* added to the path only if it is not the job's own directory */
    uint32_t owner = key->owner;
    int rc = 0;

    /* Bounded, since renames under way can make the handles form a loop. */
    for (unsigned step = 0; rc == 0 && step <= SW_MAX_DEPTH; step++) {
        struct sw_gfid directory = dentry.parent;
        bool registered = sw_job_read(sw_brick_handle(brick, directory).path, directory, &job) == 0;

        if (!registered && sw_gfid_equal(directory, sw_root_gfid))
            return 0;
        if (top[0])
            prepend(path, top);
        *key = (struct sw_job_key){directory, registered ? SW_ANY_OWNER : owner};
        if (registered)
            return 0;
        rc = sw_brick_directory_dentry(brick, directory, &dentry);
        memcpy(top, dentry.name, sizeof(top));
    }
    return rc < 0 ? rc : -ELOOP;
}

int
sw_job_of(const char *brick, struct sw_gfid file, uint32_t owner, struct sw_job_key *key,
          char path[PATH_MAX])
{
    struct sw_dentry dentry;
    struct sw_stripe_label label;
    int rc = sw_brick_first_dentry(brick, file, &dentry);

    if (rc == 0 && sw_is_shard_directory(dentry.parent) &&
        sw_stripe_file_label(brick, file, &label) == 0)
        dentry = label.dentry;
    if (rc == 0 && path)
        memcpy(path, dentry.name, sizeof(dentry.name));
    *key = (struct sw_job_key){sw_root_gfid, owner};
    return rc < 0 ? rc : sw_job_above(brick, dentry.parent, key, path);
}
