/*
 * The importer's calls on the volume. They start at DHT, so that no client cache answers them and
 * no directory's times change. Their inodes are never linked, so nothing outlasts a request.
 */
#ifndef SW_IMPORTER_VOLUME_H
#define SW_IMPORTER_VOLUME_H

#include "lib/buffer/import_protocol.h"
#include "lib/buffer/pfs/comparison.h"
#include "lib/common/gluster_objects.h"

#include <glusterfs/syncop.h>

struct volume {
    struct glfs *client;
    xlator_t *top;
    xlator_t *dht;
};

struct entry {
    loc_t loc;
    struct sw_volume_object object;
};

#define AUTO_VOLUME __attribute__((cleanup(volume_close))) struct volume
#define AUTO_ENTRY __attribute__((cleanup(entry_clear))) struct entry

/* Holds the client's current graph. */
int volume_open(struct glfs *client, const char *name, struct volume *volume);
bool volume_is_replicated(const struct volume *volume);
void volume_close(struct volume *volume);

/* Lets another thread make calls too. */
void volume_enter(const struct volume *volume);

void entry_clear(struct entry *entry);
struct sw_dentry entry_dentry(const struct entry *entry);

/* Each fills a zeroed entry. What the volume lacks is -ENOENT. */
int volume_find(const struct volume *volume, struct sw_gfid gfid, struct entry *entry);
int volume_look_up(const struct volume *volume, const struct entry *parent, const char *name,
                   struct entry *entry);

/* Gives a directory, or a file or link with no bytes on the SSD, the attributes. */
int volume_create(const struct volume *volume, const struct entry *parent, const char *name,
                  struct sw_gfid gfid, const struct sw_attributes *attributes, const char *target);
int volume_link(const struct volume *volume, struct entry *file, const struct entry *parent,
                const char *name);

/* Removes a name from the volume alone. -EBUSY or -ENOTEMPTY if it has to stay. */
int volume_drop(const struct volume *volume, struct entry *entry, enum sw_drop_reason reason);

typedef void volume_visitor(const char *name, const struct sw_volume_object *object, void *context);
int volume_list(const struct volume *volume, struct entry *directory, volume_visitor *visit,
                void *context);

/*
 * Such a replica refuses the importer's changes. If another took them, self-heal would copy them
 * from there, and so undo what the user has done.
 */
bool volume_has_unsettled_replica(const struct volume *volume, struct entry *entry);

#endif
