/* Removes stripe files whose file is gone, and finds those and lost ones for fsck. */
#include "daemons/buffer/stripe/stripes.h"
#include "daemons/buffer/stripe/survey.h"
#include "lib/buffer/stripe/base_file.h"

#include <fcntl.h>
#include <unistd.h>

#define NEARBY_STRIPES 2
#define MAX_VISITED_HOLES 4096
#define FAILED_REMOVAL_NS (60 * SW_SECOND_NS) /* a file that outlives its record so long stays */

/*
 * Whether the file is gone for good; or an error. Each brick is asked, since a lookup does not find
 * a file that is removed but open. The lookup is for a lost one, which recovery can bring back.
 */
static int
is_gone(struct mover *mover, struct sw_gfid file, bool counts_records)
{
    g_autofree char *name = g_strconcat(SW_ALL_BRICKS_XATTR ".", sw_gfid_text(file).text,
                                        counts_records ? "+" : "", NULL);
    g_autoptr(glfs_object_t) object = NULL;
    char answer[8];
    int rc = volume_find(mover, file, &object);

    if (rc != -ENOENT)
        return rc;
    rc = sw_check((int)glfs_getxattr(mover->volume, "/", name, answer, sizeof(answer)));
    return rc >= 0 ? true : rc == -EEXIST ? false : rc;
}

static int
unlink_stripe(const struct survey *survey, struct stripe *stripe, glfs_object_t *object,
              const void *unused)
{
    struct sw_dentry dentry;

    sw_stripe_file_dentry(survey->file, stripe->number, &dentry);
    int rc =
        object ? sw_check(glfs_h_unlink(survey->mover->volume, survey->directory, dentry.name)) : 0;
    return rc == -ENOENT || rc == -ESTALE ? 0 : rc;
}

/* A power failure must bring back neither the file without its stripes, nor those without the
 * record. */
static int
sync_bricks(const struct survey *survey)
{
    return survey->directory ? sw_check(glfs_h_setxattrs(survey->mover->volume, survey->directory,
                                                         SW_STRIPE_DURABLE_XATTR, "1", 1, 0))
                             : 0;
}

static int
remove_stripes(struct mover *mover, struct sw_gfid file, const char *record)
{
    struct sw_stripe_layout layout = {0};
    int read = sw_base_file_read_layout(record, mover->self.activation, 0, &layout);

    /* A crash can leave stripe files that are not in the map. */
    if (layout.mapped_end <= layout.mapped + MAX_VISITED_HOLES)
        layout.unmapped = sw_stripe_files_bound(&layout) + NEARBY_STRIPES;

    AUTO_SURVEY survey;
    int rc = survey_begin(&survey, mover, file, record, &layout);

    rc = read < 0 ? read : rc;
    rc = rc < 0 ? rc : sync_bricks(&survey);
    rc = rc < 0 ? rc : survey_run(&survey, (struct survey_pass){.visit = unlink_stripe});
    rc = rc < 0 ? rc : sync_bricks(&survey);
    if (rc == 0 && survey.hidden_fd >= 0)
        (void)sw_assembly_remove_unused(survey.hidden_fd, file);
    return rc < 0 ? rc : survey_check_bricks(mover);
}

struct removal {
    struct mover *mover;
    int first_error;
};

/* Returns whether the record is done with; or an error. */
static int
follow_record(struct mover *mover, struct sw_gfid file, const char *record)
{
    g_autofree struct sw_reply *reply = g_new(struct sw_reply, 1);
    struct stat status = {0};
    int rc = sw_tier_call(mover->control_fd,
                          (struct sw_request){.op = SW_OP_DESCRIBE, .gfid = file}, reply);

    if (rc < 0 || reply->file.is_still_open)
        return rc;
    rc = reply->file.kind == SW_KIND_GONE ? is_gone(mover, file, false) : false;
    if (rc != 0)
        return rc < 0 ? rc : remove_stripes(mover, file, record) ?: true;
    /* Its removal is under way here or on another replica, or it has failed. */
    (void)stat(record, &status);
    return sw_sub_sat(sw_unix_ns(), sw_timespec_ns(status.st_ctim)) > FAILED_REMOVAL_NS ? true
           : reply->file.kind == SW_KIND_GONE                                           ? -EBUSY
                                                                                        : false;
}

static int
visit_record(int directory_fd, const char *name, void *context)
{
    struct removal *removal = context;
    struct sw_gfid file;
    int rc = sw_gfid_parse(name, &file)
                 ? follow_record(removal->mover, file, sw_fd_path(directory_fd, name).text)
                 : 0;

    if (rc > 0)
        (void)unlinkat(directory_fd, name, 0);
    if (rc < 0 && removal->first_error == 0)
        removal->first_error = rc;
    return 0;
}

int
stripes_remove_all(struct mover *mover)
{
    struct removal removal = {mover};
    SW_AUTO_FD fd = sw_brick_open_directory(mover->self.brick, SW_BRICK_REMOVED);
    int rc = fd < 0 ? fd : sw_each_name(fd, ".", visit_record, &removal);

    return rc < 0 ? rc : removal.first_error;
}

static int
check_stripe(struct mover *mover)
{
    int rc = mover->file.stripe.number > 0 ? is_gone(mover, mover->file.stripe.file, true) : false;

    return rc > 0 ? MOVE_IS_ORPHAN : rc;
}

int
stripes_check(struct mover *mover)
{
    if (mover->file.is_stripe)
        return check_stripe(mover);

    AUTO_SURVEY survey;
    int rc = survey_begin_claimed(&survey, mover);
    return rc < 0 ? rc : survey_read(&survey);
}

int
stripes_remove_orphan(struct mover *mover)
{
    const struct sw_stripe_id *id = &mover->file.stripe;
    g_autoptr(glfs_object_t) directory = NULL;
    struct sw_dentry dentry;
    int rc = check_stripe(mover);

    if (rc != MOVE_IS_ORPHAN)
        return rc;
    sw_stripe_file_dentry(id->file, id->number, &dentry);
    rc = volume_find(mover, sw_shard_directory, &directory);
    rc = rc < 0 ? rc : sw_check(glfs_h_unlink(mover->volume, directory, dentry.name));
    return rc == -ENOENT || rc == -ESTALE ? 0 : rc;
}
