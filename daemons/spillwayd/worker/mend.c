/* Giving a file its bytes from the PFS tree or from another replica's copy. */
#include "daemons/spillwayd/tree/tree.h"
#include "daemons/spillwayd/worker/worker.h"
#include "lib/base/hex.h"
#include "lib/pfs/visible.h"

#include <fcntl.h>

struct search {
    struct worker *worker;
    struct tree tree;
    int fd;
    sw_name_visitor *try; /* is given each copy that another replica has of the file */
    uint64_t replica_id;  /* of that copy */
    uint64_t copy_id;
};

/* By the checksums if they are left, and otherwise by size and time. */
static int
try_file(int directory_fd, const char *name, void *context)
{
    struct search *search = context;
    const struct worker *worker = search->worker;
    SW_AUTO_FD fd = openat(directory_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        status.st_uid != worker->file.owner || (uint64_t)status.st_size != worker->file.size)
        return 0;
    int rc = sw_copy_vouch(&worker->pfs, worker->file.gfid, &worker->file.record, fd);
    if (rc == 0 ||
        (rc == -ENOENT && sw_looks_like_original(worker->self.brick, worker->file.gfid, &status)))
        search->fd = sw_steal(&fd);
    return search->fd >= 0;
}

static int
try_place(const struct sw_place *place, void *context)
{
    SW_AUTO_FD parent_fd = map_open(&((struct search *)context)->tree, place->parent);

    return parent_fd >= 0 && try_file(parent_fd, place->name, context);
}

static int
try_copy(int directory_fd, const char *name, void *context)
{
    struct search *search = context;
    struct sw_gfid gfid;

    return sw_pfs_parse_copy_name(name, &gfid, &search->copy_id) == 0 &&
           sw_gfid_equal(gfid, search->worker->file.gfid) &&
           strchr(name, '.') == strrchr(name, '.') && search->try(directory_fd, name, search);
}

static int
try_replica(int directory_fd, const char *name, void *context)
{
    struct search *search = context;
    struct sw_pfs replica = search->worker->pfs;

    if (!sw_id_parse(name, &replica.brick_id) || replica.brick_id == search->worker->pfs.brick_id)
        return false;
    search->replica_id = replica.brick_id;
    return sw_each_name(search->tree.home_fd,
                        sw_pfs_bucket(&replica, search->worker->file.gfid).text, try_copy,
                        search) > 0;
}

/* Copied and not linked: the name may show another replica's copy, which that one may write to. */
int
worker_replace_copy(struct worker *worker)
{
    struct search search = {worker, .fd = -1, .try = try_file};
    int rc = tree_open(&search.tree, worker->self.brick, &worker->pfs, worker->control_fd);

    rc = rc < 0 ? rc
                : sw_brick_each_place(worker->self.brick, worker->file.gfid, try_place, &search);
    rc = rc != 0 ? rc : sw_each_name(search.tree.home_fd, "copies", try_replica, &search);
    tree_close(&search.tree);
    SW_AUTO_FD fd = search.fd;
    return rc < 0 ? rc : fd < 0 ? -EBADMSG : worker_copy_from(worker, fd);
}

static int
try_stand_in(int directory_fd, const char *name, void *context)
{
    const struct search *search = context;

    return worker_ask(search->worker, (struct sw_request){.op = SW_OP_FILL,
                                                          .brick_id = search->replica_id,
                                                          .copy_id = search->copy_id}) == 0;
}

int
worker_fill_overlay(struct worker *worker)
{
    struct search search = {worker, .fd = -1, .try = try_stand_in};

    if (!sw_has_overlay(&worker->file.record))
        return 0;
    int rc =
        worker_ask(worker, (struct sw_request){.op = SW_OP_FILL, .flag = !worker->is_replicated});
    if (rc != -EBADMSG)
        return rc;
    rc = tree_open(&search.tree, worker->self.brick, &worker->pfs, worker->control_fd);
    rc = rc < 0 ? rc : sw_each_name(search.tree.home_fd, "copies", try_replica, &search);
    tree_close(&search.tree);
    return rc < 0 ? rc : rc ? 0 : -EBADMSG;
}

int
worker_adopt(struct worker *worker)
{
    uint64_t blocks;
    int rc = sw_copy_adopt(&worker->pfs, worker->file.gfid, worker->claimed_id, worker->file.size,
                           &blocks);

    if (rc < 0)
        return rc == -ENOENT || rc == -EMLINK ? 0 : rc;
    rc = worker_ask(worker, (struct sw_request){
                                .op = SW_OP_ADOPT, .copy_id = worker->claimed_id, .bytes = blocks});
    (void)worker_ask(worker, (struct sw_request){.op = SW_OP_UNCLAIM});
    if (rc < 0)
        (void)worker_ask(worker, (struct sw_request){.op = SW_OP_COLLECT,
                                                     .gfid = worker->file.gfid,
                                                     .copy_id = worker->claimed_id});
    return rc == -ECANCELED ? 0 : rc;
}
