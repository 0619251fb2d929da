#include "daemons/spillwayd/challenges.h"

#include <uuid/uuid.h>

/* A sender may quote a newer challenge with the same id, for as long as it waits for the reply. */
#define ID_LIFE_NS (4 * CHALLENGE_LIFE_NS)

/* Both tables give the time at which a text expires. */
struct challenges {
    GHashTable *issued;
    GHashTable *seen;
};

struct challenges *
challenges_create(void)
{
    struct challenges *challenges = g_new(struct challenges, 1);

    challenges->issued = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    challenges->seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return challenges;
}

void
challenges_destroy(struct challenges *challenges)
{
    g_hash_table_unref(challenges->issued);
    g_hash_table_unref(challenges->seen);
    g_free(challenges);
}

static gboolean
has_expired(gpointer text, gpointer expiry_ns, gpointer now_ns)
{
    return *(uint64_t *)expiry_ns <= *(uint64_t *)now_ns;
}

const char *
challenges_issue(struct challenges *challenges, uint64_t now_ns)
{
    uint64_t expiry_ns = now_ns + CHALLENGE_LIFE_NS;
    char *challenge = g_malloc(UUID_STR_LEN);
    uuid_t random;

    g_hash_table_foreach_remove(challenges->issued, has_expired, &now_ns);
    g_hash_table_foreach_remove(challenges->seen, has_expired, &now_ns);
    uuid_generate_random(random); /* GLib's UUIDs can be predicted from earlier ones */
    uuid_unparse_lower(random, challenge);
    g_hash_table_replace(challenges->issued, challenge, g_memdup2(&expiry_ns, sizeof(expiry_ns)));
    return challenge;
}

bool
challenges_is_recent(const struct challenges *challenges, const char *challenge, uint64_t now_ns)
{
    const uint64_t *expiry_ns = g_hash_table_lookup(challenges->issued, challenge);

    return expiry_ns && now_ns < *expiry_ns;
}

bool
challenges_note_request(struct challenges *challenges, const char *id, uint64_t now_ns)
{
    uint64_t expiry_ns = now_ns + ID_LIFE_NS;

    return g_hash_table_replace(challenges->seen, g_strdup(id),
                                g_memdup2(&expiry_ns, sizeof(expiry_ns)));
}
