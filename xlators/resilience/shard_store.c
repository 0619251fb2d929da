#include "xlators/resilience/shard_store.h"

#include "xlators/resilience/migration.h"

/* The source is the shard of the first owner, or of a donor. */
static int
link_owners(const struct sw_shard *source, const struct sw_message *message, size_t first)
{
    struct sw_shard_name name = {0, message->chunk, message->gfid, message->slot.group.id};
    int rc = 0;

    for (size_t i = first; rc == 0 && i < SW_MAX_REPLICAS && message->owners[i]; i++) {
        name.owner = message->owners[i];
        rc = sw_shard_link(source, name);
    }
    return rc < 0 ? rc : sw_check(fsync(source->directory_fd));
}

static int
put(const struct sw_shard *shard, const struct sw_message *message, const void *payload)
{
    if (message->length != sw_shard_bytes(shard->group->code, shard->group->length) ||
        message->check != sw_crc(0, payload, message->length))
        return -EBADMSG;

    int rc = sw_shard_write(shard, payload);
    return rc < 0 ? rc : link_owners(shard, message, 1);
}

static int
link_from_donor(struct sw_shard *shard, const struct sw_message *message)
{
    shard->name.owner = message->donor;
    shard->name.group_id = message->donor_group_id;

    int rc = sw_shard_verify(shard, true);
    return rc < 0 ? rc : link_owners(shard, message, 0);
}

/*
 * A leaving brick refuses shards. It checks after storing one (see res_migration_is_evacuated), and
 * the encoder then drops it.
 */
static int
unless_leaving(struct resilience *res, int rc)
{
    return rc == 0 && res_migration_is_leaving(res) ? -EHOSTDOWN : rc;
}

int
res_shard_store_handle(struct resilience *res, const struct sw_message *message, void *payload)
{
    const struct sw_parity_group *group = &message->slot.group;
    struct sw_shard shard = {res->shards_fd,
                             {message->owners[0], message->chunk, message->gfid, group->id},
                             group,
                             message->index};

    if (!sw_parity_group_is_valid(group) || message->index >= group->code.n ||
        message->offset > SW_CODING_CHUNK_BYTES)
        return -EINVAL;
    switch (message->op) {
    case SW_MSG_PUT:
        return unless_leaving(res, put(&shard, message, payload));
    case SW_MSG_LINK:
        return unless_leaving(res, link_from_donor(&shard, message));
    case SW_MSG_GET:
        return sw_shard_read(&shard, payload, message->length, (uint32_t)message->offset);
    case SW_MSG_VERIFY:
        return sw_shard_verify(&shard, message->flag);
    default:
        return sw_shard_remove(res->shards_fd, shard.name);
    }
}
