#include "xlators/resilience/manifest_store.h"

#include "lib/resilience/manifest.h"

#include <dirent.h>

#define NAMES_PER_PAGE 16384 /* so that a reply comes soon even if few of them match */

static int
put(struct resilience *res, const struct sw_message *message, void *payload)
{
    const struct sw_manifest given = {payload, message->length};
    SW_AUTO_MANIFEST held = {0};
    int rc = sw_manifest_validate(&given, message->gfid);
    if (rc < 0)
        return rc;

    SW_LOCK_SCOPE(&res->manifests_lock);
    if (sw_manifest_read(res->manifests_fd, message->gfid, &held) == 0 &&
        held.bytes == given.bytes && memcmp(held.header, given.header, held.bytes) == 0)
        return 0;
    return sw_manifest_write(res->manifests_fd, message->gfid, &given);
}

static int
get(const struct resilience *res, struct sw_message *message, void *payload)
{
    SW_AUTO_MANIFEST held = {0};
    int rc = sw_manifest_read(res->manifests_fd, message->gfid, &held);
    if (rc < 0)
        return rc;

    message->size = held.bytes;
    message->check = held.header->check;
    if (message->op == SW_MSG_MANIFEST_DESCRIBE)
        return 0;
    if (message->length != held.bytes)
        return -EAGAIN;
    memcpy(payload, held.header, held.bytes);
    return 0;
}

static int
drop(struct resilience *res, const struct sw_message *message)
{
    SW_AUTO_MANIFEST held = {0};

    SW_LOCK_SCOPE(&res->manifests_lock);
    int rc = sw_manifest_read(res->manifests_fd, message->gfid, &held);
    if (rc < 0 && rc != -EBADMSG)
        return rc == -ENOENT ? 0 : rc;
    if (held.header &&
        (message->flag ? held.header->check != message->check
                       : !sw_owners_include(held.header->owners, message->owners[0])))
        return 0;
    rc = sw_check(unlinkat(res->manifests_fd, sw_gfid_text(message->gfid).text, 0));
    return rc < 0 ? rc : sw_check(fsync(res->manifests_fd));
}

/* Each returns 1 if it has filled in the item, and 0 to leave it out. */
typedef int describer(int directory_fd, const char *name, uint32_t owner, struct sw_listed *item);

static int
leave_out_if_unusable(int rc)
{
    return rc == -ENOENT || rc == -EBADMSG ? 0 : rc;
}

static int
describe_manifest(int directory_fd, const char *name, uint32_t owner, struct sw_listed *item)
{
    SW_AUTO_MANIFEST held = {0};
    int rc = sw_gfid_parse(name, &item->name.gfid)
                 ? sw_manifest_read(directory_fd, item->name.gfid, &held)
                 : -ENOENT;
    if (rc < 0)
        return leave_out_if_unusable(rc);

    memcpy(item->owners, held.header->owners, sizeof(item->owners));
    return owner == 0 || sw_owners_include(item->owners, owner);
}

static int
describe_shard(int directory_fd, const char *name, uint32_t owner, struct sw_listed *item)
{
    if (sw_shard_name_parse(name, &item->name) < 0 || item->name.owner != owner)
        return 0;

    int rc = sw_shard_describe(directory_fd, item->name, &item->shard);
    return rc < 0 ? leave_out_if_unusable(rc) : 1;
}

static int
list(int directory_fd, describer *describe, struct sw_message *message, struct sw_listed *page)
{
    if (message->length != SW_LISTED_PER_PAGE * sizeof(*page))
        return -EPROTO;
    DIR *directory = opendir(sw_fd_path(directory_fd, NULL).text);
    if (!directory)
        return sw_check(-1);

    const struct dirent *entry = NULL;
    int rc = 0;
    memset(page, 0, message->length);
    seekdir(directory, (long)message->offset);
    message->size = 0;
    for (unsigned i = 0; rc >= 0 && i < NAMES_PER_PAGE && message->size < SW_LISTED_PER_PAGE; i++) {
        errno = 0;
        if (!(entry = readdir(directory))) {
            rc = -errno;
            break;
        }
        rc = describe(directory_fd, entry->d_name, message->owners[0], &page[message->size]);
        message->size += rc == 1;
    }
    message->flag = entry != NULL;
    message->offset = (uint64_t)telldir(directory);
    (void)closedir(directory);
    return rc < 0 ? rc : 0;
}

static int
find_dentry(const struct resilience *res, const struct sw_message *message, void *payload)
{
    if (message->length != sizeof(struct sw_dentry))
        return -EPROTO;
    memset(payload, 0, message->length);
    return sw_brick_directory_dentry(res->brick, message->gfid, payload);
}

int
res_manifest_store_handle(struct resilience *res, struct sw_message *message, void *payload)
{
    switch (message->op) {
    case SW_MSG_MANIFEST_PUT:
        return put(res, message, payload);
    case SW_MSG_MANIFEST_DROP:
        return drop(res, message);
    case SW_MSG_LIST_MANIFESTS:
        return list(res->manifests_fd, describe_manifest, message, payload);
    case SW_MSG_LIST_SHARDS:
        return list(res->shards_fd, describe_shard, message, payload);
    case SW_MSG_DENTRY:
        return find_dentry(res, message, payload);
    default:
        return get(res, message, payload);
    }
}
