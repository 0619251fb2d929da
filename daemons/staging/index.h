/*
 * The index in Redis; see docs/reference/formats.md. One connection serves all threads in turn.
 * Entries and events are signed, and others are ignored. Whatever returns a bool returns false if
 * Redis cannot be reached. Nothing here may be called with staged.lock.
 */
#ifndef SW_DAEMONS_STAGING_INDEX_H
#define SW_DAEMONS_STAGING_INDEX_H

#include "daemons/staging/store.h"
#include "lib/program/redis.h"

/* Holds the connection until the end of the block. batch.redis is NULL if there is none. */
typedef struct sw_batch index_batch;
index_batch index_begin(void);
void index_end(index_batch *batch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(index_batch, index_end)

/* What all keys and the channel begin with. */
const char *index_prefix(void);

/* "STAMP NODE BOX" */
struct record_text {
    char text[40 + sizeof(struct sw_box_text)];
};
struct record_text record_text(const struct record *record);
bool record_parse(const char *text, struct record *record);

/* These only add commands to the batch. */
void index_add(struct sw_batch *batch, const struct key *key, uint64_t version,
               const struct record *record);
void index_remove(struct sw_batch *batch, const struct key *key, uint64_t version,
                  const struct record *record);
void index_tell(struct sw_batch *batch, const char *event);

/* The text of an event, or NULL if no node has signed it. */
const char *index_verify_event(const char *message);

bool index_remove_all(const struct key *key, uint64_t version, const GArray *records);

enum index_state {
    INDEX_UNREACHABLE,
    INDEX_REBUILDING, /* it may lack files that the volume has */
    INDEX_COMPLETE,
};

enum index_state index_state(void);

/* Has some node index the volume again, unless one is doing so. */
void index_request_rebuild(void);

/* Whether Redis has been back for so long that every node has had time to join it again. */
bool index_is_settled(void);

/* With a batch open: Redis has lost this node, and so perhaps others. */
void index_unsettle(void);

/* Appends the records that overlap the box, or with NULL all; but none in the memory of a dead
 * node. It sees all of a put's parts or none. */
enum index_state index_search(const struct key *key, uint64_t version,
                              const struct spillway_box *box, GArray *records);

/* Whether the version has had a piece in the volume. */
bool index_has_files(const struct key *key, uint64_t version);

/* Appends the numbers, in order, of the versions in the range. */
bool index_versions(const struct key *key, uint64_t first, uint64_t last, GArray *numbers);

/* Also tells the other nodes. */
bool index_forget(const struct key *key, uint64_t first, uint64_t last, uint64_t until_ns);

bool index_send(const char *event);

#endif
