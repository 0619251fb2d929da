/*
 * A job that lists its input directory must not miss the files that are lost. They are listed after
 * the bricks' entries, at offsets that no brick uses. The hidden directory is left out.
 */
#include "xlators/recovery/tasks.h"

#define OWN_OFFSETS (UINT64_C(0x7fedcba9) << 32)

/* The names that the bricks have given since the start of the listing, as an object's keys. */
static json_t *
seen_names(fd_t *fd, bool begins)
{
    if (begins) {
        json_t *names = json_object();

        listing_release(THIS, fd);
        if (names && fd_ctx_set(fd, THIS, (uintptr_t)names) != 0)
            json_decref(names);
    }
    return (json_t *)(uintptr_t)SW_FD_CONTEXT(fd_ctx_get, fd, THIS);
}

int
listing_release(xlator_t *this, fd_t *fd)
{
    json_decref((json_t *)(uintptr_t)SW_FD_CONTEXT(fd_ctx_del, fd, this));
    return 0;
}

/*
 * Distribute lists a directory only from the brick that its name belongs to. If that brick was
 * emptied, a lookup makes the directory there again.
 */
static void
heal_directories(struct task *task, xlator_t *brick)
{
    fd_t *fd = task->stub->args.fd;
    gf_dirent_t entries;
    gf_dirent_t *entry;
    off_t offset = 0;

    INIT_LIST_HEAD(&entries.list);
    while (syncop_readdir(brick, fd, 128 * SW_KIB, offset, &entries, NULL, NULL) > 0) {
        list_for_each_entry (entry, &entries.list, list) {
            SW_AUTO_LOOKUP found = {0};

            offset = (off_t)entry->d_off;
            if (entry->d_type == DT_DIR && !sw_is_dot_entry(entry))
                (void)sw_sync_lookup_name(&task->volume, fd->inode, entry->d_name, &found);
        }
        gf_dirent_free(&entries);
    }
}

/* Returns the number of entries. */
static int
read_bricks(struct task *task, gf_dirent_t *entries, json_t *seen)
{
    const default_args_t *args = &task->stub->args;
    off_t offset = args->offset;
    gf_dirent_t *entry;
    gf_dirent_t *next;
    int read;
    int kept = 0;

    do {
        read = (task->stub->fop == GF_FOP_READDIRP ? syncop_readdirp : syncop_readdir)(
            task->volume.dht, args->fd, args->size, offset, entries, args->xdata, NULL);
        list_for_each_entry_safe (entry, next, &entries->list, list) {
            offset = (off_t)entry->d_off;
            if (__is_root_gfid(args->fd->inode->gfid) && !strcmp(entry->d_name, SW_HIDDEN_NAME)) {
                gf_dirent_entry_free(entry);
                continue;
            }
            if (sw_looks_unfinished(&entry->d_stat))
                sw_inode_put(&entry->inode); /* forces a lookup, which sees that it is unfinished */
            json_object_set_new_nocheck(seen, entry->d_name, json_true());
            kept++;
        }
    } while (read > 0 && kept == 0);
    return read < 0 ? read : kept;
}

static int
add_lost(struct task *task, gf_dirent_t *entries, const json_t *seen, const json_t *item)
{
    struct sw_gfid file = sw_json_gfid(item, "file");
    SW_AUTO_LOOKUP found = {0};
    struct sw_dentry dentry;

    if (sw_dentry_from_json(json_object_get(item, "place"), &dentry) < 0 ||
        (seen ? json_object_get(seen, dentry.name) != NULL
              : sw_sync_lookup(&task->volume, file, &found) == 0))
        return 0;

    gf_dirent_t *entry = gf_dirent_for_name(dentry.name);
    if (!entry)
        return -ENOMEM;
    entry->d_off = OWN_OFFSETS | sw_json_count(item, "position");
    entry->d_ino = gfid_to_ino(file.bytes);
    entry->d_type = DT_REG;
    list_add_tail(&entry->list, &entries->list);
    return 1;
}

static int
read_lost(struct task *task, gf_dirent_t *entries, const json_t *seen, uint64_t after)
{
    SW_AUTO_JSON *reply = NULL;
    const json_t *item;
    size_t i;
    int count = 0;

    do {
        int rc = coordinator_call(task,
                                  json_pack("{ss ss sI}", "op", "list", "directory",
                                            uuid_utoa(task_inode(task)->gfid), "after",
                                            (json_int_t)after),
                                  WAIT_IF_DOWN, &reply);
        json_array_foreach (json_object_get(reply, "names"), i, item) {
            rc = rc < 0 ? rc : add_lost(task, entries, seen, item);
            count += rc > 0;
            after = sw_json_count(item, "position");
        }
        if (rc < 0)
            return rc == -ENOENT ? 0 : rc;
    } while (count == 0 && json_array_size(json_object_get(reply, "names")) > 0);
    return count;
}

void
listing_read(struct task *task)
{
    const default_args_t *args = &task->stub->args;
    uint64_t offset = (uint64_t)args->offset;
    bool own = (offset & ~(uint64_t)UINT32_MAX) == OWN_OFFSETS;
    struct sw_health health = health_get(task);
    bool intact = sw_health_is_intact(health);
    json_t *seen = seen_names(args->fd, offset == 0 && !intact);
    gf_dirent_t entries;

    INIT_LIST_HEAD(&entries.list);
    for (const xlator_list_t *brick = task->volume.dht->children;
         brick && offset == 0 && health.label.pending; brick = brick->next)
        heal_directories(task, brick->xlator);
    int count = own ? 0 : read_bricks(task, &entries, seen);
    if (count == 0 && (own || ((seen || !intact) && inode_state_has_inputs(task, args->fd->inode))))
        count = read_lost(task, &entries, seen, own ? offset & UINT32_MAX : 0);
    if (count < 0)
        call_unwind_error(task->stub, -1, -count);
    else
        TASK_UNWIND(task, readdirp, count, count ? 0 : ENOENT, &entries, NULL);
    gf_dirent_free(&entries);
}

bool
listing_needs_no_task(struct recovery *recovery, fd_t *fd)
{
    return health_is_intact(recovery) && !__is_root_gfid(fd->inode->gfid) &&
           !SW_FD_CONTEXT(fd_ctx_get, fd, recovery->xlator);
}
