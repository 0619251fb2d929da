/*
 * The index in Redis; see docs/formats.md. One connection serves all threads in turn. Whatever
 * returns a bool returns false if Redis cannot be reached. Nothing here may be called with
 * staged.lock.
 */
#ifndef SW_STAGED_INDEX_H
#define SW_STAGED_INDEX_H

#include "daemons/staged/store.h"
#include "lib/admin/redis.h"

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
void index_offer_traits(struct sw_batch *batch, const struct key *key, const struct traits *traits);
void index_tell(struct sw_batch *batch, const char *event);

/* Offers the traits, unless they are NULL; *found are then those that hold, if *exists. */
bool index_traits(const struct key *key, const struct traits *offered, struct traits *found,
                  bool *exists);
bool index_set_keep(const struct key *key, uint64_t keep);

/* Appends the records that overlap the box, or with NULL all; but none in the memory of a dead
 * node. */
bool index_search(const struct key *key, uint64_t version, const struct spillway_box *box,
                  GArray *records);

/* Appends the numbers, in order, of the versions in the range. */
bool index_versions(const struct key *key, uint64_t first, uint64_t last, GArray *numbers);

/* Appends the keys of a group's variables, as strings. */
bool index_variables(uint32_t group, GPtrArray *keys);

/* Also tells the other nodes. */
bool index_forget(const struct key *key, uint64_t first, uint64_t last, uint64_t until_ns);

bool index_send(const char *event);

#endif
