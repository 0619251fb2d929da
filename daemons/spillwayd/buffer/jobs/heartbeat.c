#include "daemons/spillwayd/buffer/jobs/heartbeat.h"

#include "lib/common/hex.h"
#include "lib/common/io.h"
#include "lib/common/units.h"

#include <inttypes.h>
#include <string.h>

#define HASH_DIGITS (2 * sizeof(struct digest_list_hash))

static int
by_id(gconstpointer a, gconstpointer b)
{
    return sw_order(*(const uint64_t *)a, *(const uint64_t *)b);
}

struct digest_list_hash
digest_list_hash(GHashTable *revisions)
{
    g_autoptr(GList) ids = g_list_sort(g_hash_table_get_keys(revisions), by_id);
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    struct digest_list_hash hash;
    gsize size = sizeof(hash.bytes);

    for (const GList *id = ids; id; id = id->next) {
        const uint64_t *revision = g_hash_table_lookup(revisions, id->data);

        g_checksum_update(checksum, (const guchar *)sw_id_text(*(uint64_t *)id->data).text, -1);
        g_checksum_update(checksum, (const guchar *)sw_id_text(*revision).text, -1);
    }
    g_checksum_get_digest(checksum, hash.bytes, &size);
    return hash;
}

char *
heartbeat_format(const struct heartbeat *heartbeat)
{
    char digits[HASH_DIGITS + 1];

    sw_hex(heartbeat->digests.bytes, sizeof(heartbeat->digests.bytes), digits);
    return g_strdup_printf("2 %" PRIu64 " %" PRIu64 " %d %d %" PRIu64 " %s", heartbeat->sent_ns,
                           heartbeat->known_ns, heartbeat->wants_resend, heartbeat->all_jobs,
                           heartbeat->demoting_bricks, digits);
}

bool
heartbeat_parse(const char *text, struct heartbeat *heartbeat)
{
    uint64_t wants_resend = 0;
    uint64_t all_jobs = 0;

    text = sw_parse_field(text[0] == '2' ? text + 1 : NULL, INT64_MAX, &heartbeat->sent_ns);
    text = sw_parse_field(text, INT64_MAX, &heartbeat->known_ns);
    text = sw_parse_field(sw_parse_field(text, 1, &wants_resend), 1, &all_jobs);
    text = sw_parse_field(text, UINT32_MAX, &heartbeat->demoting_bricks);
    heartbeat->wants_resend = wants_resend;
    heartbeat->all_jobs = all_jobs;
    return text && *text++ == ' ' && strlen(text) == HASH_DIGITS &&
           sw_unhex(text, HASH_DIGITS, heartbeat->digests.bytes, sizeof(heartbeat->digests.bytes)) >
               0;
}
