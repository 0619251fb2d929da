#include "daemons/buffer/stripe/survey.h"

#include "daemons/buffer/stripe/stripes.h"
#include "lib/buffer/stripe/base_file.h"
#include "lib/program/foreach.h"

#define WORKERS 16

static int
add_stripe(uint64_t number, enum sw_stripe_presence presence, void *stripes)
{
    g_array_append_vals(stripes, &(struct stripe){number, presence}, 1);
    return 0;
}

int
survey_begin(struct survey *survey, struct mover *mover, struct sw_gfid file, const char *path,
             const struct sw_stripe_layout *layout)
{
    *survey = (struct survey){mover, file, g_array_new(FALSE, FALSE, sizeof(struct stripe)),
                              .hidden_fd = sw_pfs_open(&mover->pfs)};
    int rc =
        sw_base_file_each_stripe(path, mover->self.activation, layout, add_stripe, survey->stripes);

    return rc < 0 || survey->stripes->len == 0
               ? rc
               : volume_find(mover, sw_shard_directory, &survey->directory);
}

void
survey_end(struct survey *survey)
{
    g_array_unref(survey->stripes);
    g_clear_pointer(&survey->directory, glfs_h_close);
    sw_close(&survey->hidden_fd);
}

int
survey_check_bricks(struct mover *mover)
{
    char answer[8];
    int rc = mover_connect(mover);

    rc = rc < 0 ? rc
                : sw_check((int)glfs_getxattr(mover->volume, "/", SW_ALL_BRICKS_XATTR, answer,
                                              sizeof(answer)));
    return MIN(rc, 0);
}

struct round {
    const struct survey *survey;
    struct survey_pass pass;
};

static void
visit_stripe(gpointer item, gpointer context)
{
    const struct round *round = context;
    const struct survey *survey = round->survey;
    struct stripe *stripe = item;
    g_autoptr(glfs_object_t) object = NULL;
    struct sw_dentry dentry;

    sw_stripe_file_dentry(survey->file, stripe->number, &dentry);
    int rc = volume_find_name(survey->mover, survey->directory, dentry.name, &object);
    stripe->error = rc < 0 && rc != -ENOENT
                        ? rc
                        : round->pass.visit(survey, stripe, object, round->pass.context);
}

int
survey_run(struct survey *survey, struct survey_pass pass)
{
    struct round round = {survey, pass};
    GThreadPool *workers = g_thread_pool_new(visit_stripe, &round, WORKERS, FALSE, NULL);
    struct stripe *last = NULL;

    g_thread_pool_set_max_unused_threads(SW_MAX_CLAIMS);
    SW_FOREACH_ELEMENT (struct stripe, stripe, survey->stripes) {
        stripe->error = 0;
        if (pass.is_wanted && !pass.is_wanted(stripe, pass.context))
            continue;
        if (last)
            g_thread_pool_push(workers, last, NULL);
        last = stripe;
    }
    g_thread_pool_free(workers, FALSE, TRUE);
    SW_FOREACH_ELEMENT (const struct stripe, stripe, survey->stripes) {
        if (stripe->error < 0)
            return stripe->error;
    }
    if (last)
        visit_stripe(last, &round);
    return last ? last->error : 0;
}

/* Reading a byte has the stripe translator make the file of a hole, unless it may be lost. */
static int
find_unconfirmed(const struct survey *survey, const struct stripe *stripe, glfs_object_t **object)
{
    const struct mover *mover = survey->mover;
    g_autoptr(glfs_object_t) base = glfs_h_create_from_handle(
        mover->volume, (unsigned char *)survey->file.bytes, sizeof(survey->file.bytes), NULL);
    struct sw_dentry dentry;
    char byte;
    int rc = base ? sw_check((int)glfs_h_anonymous_read(
                        mover->volume, base, &byte, 1,
                        (off_t)(stripe->number * mover->file.layout.stripe_bytes)))
                  : -ECANCELED;

    sw_stripe_file_dentry(survey->file, stripe->number, &dentry);
    return rc <= 0 ? (rc == -EIO ? MOVE_STRIPE_IS_LOST : rc)
                   : volume_find_name(mover, survey->directory, dentry.name, object);
}

static int
set_label(const struct mover *mover, glfs_object_t *object, const struct sw_stripe_label *label)
{
    struct stat owner = {.st_uid = label->owner, .st_gid = label->group};
    char text[SW_STRIPE_LABEL_SIZE];
    int rc = sw_check(
        glfs_h_setattrs(mover->volume, object, &owner, GFAPI_SET_ATTR_UID | GFAPI_SET_ATTR_GID));

    sw_stripe_label_format(label, text);
    return rc < 0 ? rc
                  : sw_check(glfs_h_setxattrs(mover->volume, object, SW_STRIPE_LABEL_XATTR, text,
                                              strlen(text), 0));
}

static int
read_status(const struct survey *survey, struct stripe *stripe, glfs_object_t *object)
{
    const struct mover *mover = survey->mover;
    struct sw_stripe_status *status = &stripe->status;
    struct sw_pfs owner = mover->pfs;
    struct sw_window window;
    int rc = sw_check(
        glfs_h_getxattrs(mover->volume, object, SW_STRIPE_COPY_XATTR, status, sizeof(*status)));

    /* Recovery stands in for a stripe file until it has made it again. */
    if (rc < 0)
        return rc == -ENODATA ? MOVE_STRIPE_IS_LOST : rc;
    rc = sw_stripe_decode(status, sizeof(*status), status, (size_t)rc);
    (void)glfs_h_extract_handle(object, stripe->gfid.bytes, sizeof(stripe->gfid.bytes));
    owner.brick_id = status->brick_id;
    if (rc == 0 && status->copy_id != 0 &&
        sw_window_read(&owner, survey->hidden_fd, stripe->gfid, status->copy_id, &window) == 0 &&
        window.length == status->size &&
        window.origin == stripe->number * mover->file.layout.stripe_bytes)
        stripe->assembly = window.assembly.id;
    return rc;
}

static int
read_stripe(const struct survey *survey, struct stripe *stripe, glfs_object_t *object,
            const void *label)
{
    g_autoptr(glfs_object_t) made = NULL;
    int rc = object                                      ? 0
             : stripe->presence == SW_STRIPE_UNCONFIRMED ? find_unconfirmed(survey, stripe, &made)
                                                         : MOVE_STRIPE_IS_LOST;

    stripe->status = (struct sw_stripe_status){0};
    stripe->assembly = 0;
    object = object ?: made;
    rc = rc < 0 || !object ? rc : read_status(survey, stripe, object);
    return rc < 0 || !object || stripe->status.label_hash == sw_stripe_label_hash(label)
               ? rc
               : set_label(survey->mover, object, label);
}

static int
make_label(const struct mover *mover, struct sw_stripe_label *label)
{
    const struct sw_file_info *file = &mover->file;
    struct stat status = {0};
    int rc = sw_check(lstat(sw_brick_handle(mover->self.brick, file->gfid).path, &status));

    *label = (struct sw_stripe_label){file->layout.stripe_bytes, file->pinned, status.st_uid,
                                      status.st_gid};
    rc = rc < 0 ? rc : sw_brick_first_dentry(mover->self.brick, file->gfid, &label->dentry);
    return rc == -ENOENT ? -ECANCELED : rc;
}

/* A brick that has just come back may have been missing from the directory's layout. */
static int
read_again(struct survey *survey, const struct sw_stripe_label *label)
{
    int rc = survey_check_bricks(survey->mover);

    if (rc < 0)
        return -EHOSTDOWN;
    g_clear_pointer(&survey->directory, glfs_h_close);
    rc = volume_find(survey->mover, sw_shard_directory, &survey->directory);
    return rc < 0 ? rc : survey_run(survey, (struct survey_pass){NULL, read_stripe, label});
}

/* A failure, such as a lost stripe, counts only if all bricks were up before and after it. */
int
survey_read(struct survey *survey)
{
    struct sw_stripe_label label;
    int rc = make_label(survey->mover, &label);

    if (rc < 0)
        return rc;
    rc = survey_run(survey, (struct survey_pass){NULL, read_stripe, &label});
    rc = rc < 0 && rc != -ECANCELED ? read_again(survey, &label) : rc;
    return rc < 0 && rc != -ECANCELED && survey_check_bricks(survey->mover) < 0 ? -EHOSTDOWN : rc;
}

int
survey_begin_claimed(struct survey *survey, struct mover *mover)
{
    return survey_begin(survey, mover, mover->file.gfid,
                        sw_brick_handle(mover->self.brick, mover->file.gfid).path,
                        &mover->file.layout);
}

static bool
is_same(const struct stripe *stripe, const void *other)
{
    return stripe == other;
}

static int
read_if_present(const struct survey *survey, struct stripe *stripe, glfs_object_t *object,
                const void *unused)
{
    return object ? read_status(survey, stripe, object) : 0;
}

/*
 * Labels are set on the last stripe last, so if that has the right one, all have. The first is
 * looked at too: a client labels new stripes with the name that it knows.
 */
int
stripes_label(struct mover *mover)
{
    AUTO_SURVEY survey;
    struct sw_stripe_label label;
    int rc = survey_begin_claimed(&survey, mover);
    guint count = survey.stripes->len;
    bool is_right = true;

    rc = rc < 0 ? rc : make_label(mover, &label);
    for (guint end = 0; rc == 0 && end < MIN(count, 2); end++) {
        struct stripe *stripe = &g_array_index(survey.stripes, struct stripe, end ? count - 1 : 0);

        rc = survey_run(&survey, (struct survey_pass){is_same, read_if_present, stripe});
        is_right = is_right && stripe->status.label_hash == sw_stripe_label_hash(&label);
    }
    rc = rc < 0 || is_right ? rc : survey_read(&survey);
    return rc == MOVE_STRIPE_IS_LOST ? 0 : rc;
}
