/* What the nodes share through Redis. */
#ifndef SW_DAEMONS_STAGING_INDEX_INDEX_H
#define SW_DAEMONS_STAGING_INDEX_INDEX_H

#include "daemons/staging/memory/memory.h"
#include "lib/channel/channel.h"
#include "lib/program/redis.h"

/*
 * index.c: the index of all nodes' pieces in Redis; docs/reference/formats.md has its keys. All
 * threads share one connection. Entries and events without a valid signature are ignored. Functions
 * that return a bool return false if Redis is unreachable. Nothing here may be called with
 * broker.lock.
 */

/* Locks the connection until the end of the block. batch.redis is NULL if Redis is unreachable. */
typedef struct sw_redis_batch index_batch;
index_batch index_begin(void);
void index_end(index_batch *batch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(index_batch, index_end)

/* One command, outside any batch. NULL if Redis is unreachable or answers with an error. */
redisReply *index_command(const char *format, ...);

/* The prefix of all keys and of the event channel. */
const char *index_prefix(void);

/* Reads "TIMESTAMP NODE BOX". */
bool index_parse_record(const char *text, struct piece_record *record);

/* These only add commands to the batch. Adding also sends a `put` event. */
void index_add(struct sw_redis_batch *batch, const struct key *key, uint64_t version,
               const struct piece_record *record);
void index_remove(struct sw_redis_batch *batch, const struct key *key, uint64_t version,
                  const struct piece_record *record);

bool index_remove_all(const struct version_ref *ref, const GArray *records);

/* Also sends a `forget` event. */
bool index_delete(const struct deletion *deletion);

bool index_send_event(const char *event);

/* Asks the nodes that have these pieces in memory to write them to the volume. */
void index_request_spill(const struct version_ref *ref, const GArray *records);

/* The text of an event, or NULL if no node has signed it. */
const char *index_verify_event(const char *message);

enum index_state {
    INDEX_UNREACHABLE,
    INDEX_REBUILDING, /* it may lack files that the volume has */
    INDEX_COMPLETE,
};

enum index_state index_state(void);

/* Makes the next node that sends a heartbeat index the volume again, unless one is doing so. */
void index_request_rebuild(void);

/* Whether Redis has been reachable for long enough that every live node has rejoined. */
bool index_has_all_nodes(void);

/* With a batch open: Redis had lost this node and perhaps others, so that wait starts again. */
void index_expect_rejoins(void);

/*
 * Appends the records that overlap the box, or with NULL all, except those in the memory of a dead
 * node. It sees all of a put's parts or none.
 */
enum index_state index_search(const struct key *key, uint64_t version,
                              const struct spillway_box *box, GArray *records);

/* Whether the version has ever had a piece in the volume. */
bool index_has_files(const struct key *key, uint64_t version);

/* Appends the numbers, in order, of the versions in the range. */
bool index_versions(const struct key *key, uint64_t first, uint64_t last, GArray *numbers);

/*
 * signature.c: nodes sign their events and index entries with a secret in the volume that only root
 * can read, so that access to Redis is not enough to impersonate a node.
 */

/* Reads the secret, and makes one if the volume has none. Not with broker.lock. */
bool signature_load_secret(bool *has_changed, GError **error);

/* For the connections between nodes. */
struct sw_key_bytes signature_transfer_key(void);

/* Returns "SIGNATURE TEXT", which the caller frees. It is valid only in the same context. */
char *signature_add(const char *context, const char *text);

/* Returns the TEXT of such a string, or NULL if the signature is wrong. */
const char *signature_verify(const char *context, const char *signed_text);

/*
 * membership.c: which nodes are alive. Each keeps its status in Redis under a key that expires
 * unless a heartbeat renews it. Called without broker.lock.
 */

struct heartbeat {
    bool must_republish; /* Redis did not know this node, or failed, so it may lack its pieces */
    bool must_rebuild;   /* the index needs a rebuild, and this node has claimed that task */
};

struct heartbeat membership_send_heartbeat(void);

/* An array of each live node's last status; or NULL if Redis is unreachable. */
json_t *membership_list(void);

/* The node's broker.address, which the caller frees; or NULL. */
char *membership_address(uint64_t node);

void membership_leave(void);

/*
 * publisher.c: the thread that sends this node's changes to the index, in batches, so that no put
 * waits for Redis. It also sends the heartbeat, and starts the work in cleanup/ and rebuilds of the
 * index.
 */

gpointer publisher_main(gpointer unused);

/* With broker.lock: each queues one change. */
void publisher_add(const struct version_ref *ref, const struct piece_record *record);
void publisher_remove(const struct key *key, uint64_t version, const struct piece_record *record);
void publisher_add_piece(const struct piece *piece);
void publisher_remove_piece(const struct piece *piece);
void publisher_apply_retention(const struct variable *variable);

/*
 * The rest are called without it. This sends the queue now; if that fails, a later flush publishes
 * all of this node's pieces again.
 */
void publisher_flush(void);

/* Returns whether the volume has a new secret. All pieces are then published again. */
bool publisher_reload_secret(void);

/* Adds all files in the volume to the index, and counts them. */
bool publisher_restore(uint64_t *pieces, GError **error);

/* events.c: the thread that receives the nodes' events from a Redis channel. */

gpointer events_main(gpointer unused);

/* Without broker.lock: returns once the events published so far are handled, or at the deadline. */
void events_flush(uint64_t deadline_ns);

/*
 * barrier.c: has every live node do something, and waits for their replies. Called without
 * broker.lock.
 */

struct session;

/*
 * Nodes publish their puts a few milliseconds late. This waits, for up to two seconds, until the
 * index has all puts that returned before the call, so that none of them is reported as missing.
 * Returns whether all nodes replied.
 */
bool barrier_sync(const struct session *session);

/* Returns once all nodes have written their memory to the volume. */
bool barrier_backup(const struct session *session, uint64_t *nodes, uint64_t *pieces,
                    GError **error);

/* Handles a `sync` or `backup` event in the background. */
void barrier_answer(const char *event);

#endif
