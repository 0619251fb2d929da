#include "xlators/buffer/tier/stripe/removal.h"

#include "lib/buffer/stripe/base_file.h"

static bool
may_have_stripe_files(struct tier_file *file)
{
    SW_LOCK_SCOPE(&file->base.lock);
    return file->striping.is_stored || sw_stripe_files_end(&file->striping.layout) > 1;
}

void
tier_removal_record(struct tier_file *file)
{
    if (!may_have_stripe_files(file))
        return;

    SW_AUTO_FD base_fd = tier_file_open(file);
    SW_AUTO_FD directory_fd = sw_brick_open_directory(file->tier->self.brick, SW_BRICK_REMOVED);
    SW_AUTO_FD fd = openat(directory_fd, sw_gfid_text(file->base.gfid).text,
                           O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    SW_LOCK_SCOPE(&file->base.lock);
    if (base_fd >= 0 && fd >= 0)
        (void)sw_base_file_copy_layout(sw_fd_path(base_fd, NULL).text, sw_fd_path(fd, NULL).text);
}

bool
tier_removal_is_pending(const struct tier *tier, struct sw_gfid gfid)
{
    SW_AUTO_FD fd = sw_brick_open_directory(tier->self.brick, SW_BRICK_REMOVED);

    return faccessat(fd, sw_gfid_text(gfid).text, F_OK, 0) == 0;
}

void
tier_removal_announce(struct tier_file *file)
{
    file->tier->counters.removed_striped_files += may_have_stripe_files(file);
}
