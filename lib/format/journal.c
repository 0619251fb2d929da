#include "lib/format/journal.h"

#include "lib/base/hex.h"
#include "lib/base/io.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define ENTRY_VERSION '1'

void
sw_entry_format(const struct sw_entry *entry, char text[SW_ENTRY_TEXT_SIZE])
{
    char place[SW_PLACE_TEXT_SIZE] = "";

    if (entry->kind == SW_ENTRY_NAME)
        sw_place_format(&entry->place, place);
    (void)sw_format(text, SW_ENTRY_TEXT_SIZE, "%c%c%c %s %016" PRIx64 " %s", ENTRY_VERSION,
                    entry->kind, entry->keep ? 'k' : '-', sw_gfid_text(entry->gfid).text,
                    entry->copy_id, place);
}

int
sw_entry_parse(const char *text, struct sw_entry *entry)
{
    *entry = (struct sw_entry){0};
    if (text[0] && text[0] != ENTRY_VERSION)
        return -EPROTONOSUPPORT;
    if (strnlen(text, 4) < 4 || !strchr("NFDG", text[1]) || !strchr("k-", text[2]) ||
        text[3] != ' ')
        return -EBADMSG;
    entry->kind = (enum sw_entry_kind)text[1];
    entry->keep = text[2] == 'k';

    const char *rest = sw_gfid_parse(text + 4, &entry->gfid);
    rest = rest && *rest == ' ' ? sw_id_parse(rest + 1, &entry->copy_id) : NULL;
    if (!rest || *rest++ != ' ')
        return -EBADMSG;
    if (entry->kind != SW_ENTRY_NAME)
        return *rest ? -EBADMSG : 0;
    return sw_place_parse(rest, &entry->place) < 0 ? -EBADMSG : 0;
}

int
sw_journal_put(int journal_fd, uint64_t sequence, const struct sw_entry *entry)
{
    char text[SW_ENTRY_TEXT_SIZE];

    sw_entry_format(entry, text);
    return sw_check(symlinkat(text, journal_fd, sw_id_text(sequence).text));
}

int
sw_journal_get(int journal_fd, uint64_t sequence, struct sw_entry *entry)
{
    char text[SW_ENTRY_TEXT_SIZE];
    int rc = sw_read_link(journal_fd, sw_id_text(sequence).text, text, sizeof(text));

    return rc < 0 ? rc : sw_entry_parse(text, entry);
}

int
sw_journal_remove(int journal_fd, uint64_t sequence)
{
    return sw_check(unlinkat(journal_fd, sw_id_text(sequence).text, 0));
}

struct bounds {
    uint64_t first;
    uint64_t end;
};

static int
widen(int directory_fd, const char *name, void *context)
{
    struct bounds *bounds = context;
    uint64_t sequence;
    const char *rest = sw_id_parse(name, &sequence);

    (void)directory_fd;
    if (rest && !*rest) {
        bounds->first = bounds->end ? sw_min(bounds->first, sequence) : sequence;
        bounds->end = sw_max(bounds->end, sequence + 1);
    }
    return 0;
}

int
sw_journal_bounds(int journal_fd, uint64_t *first, uint64_t *end)
{
    struct bounds bounds = {0};
    int rc = sw_each_name(journal_fd, ".", widen, &bounds);

    *first = bounds.first;
    *end = bounds.end;
    return rc;
}
