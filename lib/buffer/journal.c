#include "lib/buffer/journal.h"

#include "lib/common/hex.h"
#include "lib/common/io.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

void
sw_journal_entry_format(const struct sw_journal_entry *entry, char text[SW_JOURNAL_TEXT_SIZE])
{
    char dentry[SW_DENTRY_TEXT_SIZE] = "";

    if (entry->kind == SW_JOURNAL_NAME)
        sw_dentry_format(&entry->dentry, dentry);
    (void)sw_format(text, SW_JOURNAL_TEXT_SIZE, "2%c%c%c%c%c %s %s %s %s %s %s", entry->kind,
                    entry->keep ? 'k' : '-', entry->is_directory ? 'd' : '-',
                    entry->existed ? 'e' : '-', entry->is_replaced ? 'r' : '-',
                    sw_gfid_text(entry->gfid).text, sw_id_text(entry->copy_id).text,
                    sw_id_text(entry->old_copy_id).text, sw_id_text(entry->time_ns).text,
                    sw_id_text(entry->job).text, dentry);
}

/* Each version has the flags and the numbers of the one before, and more. */
int
sw_journal_entry_parse(const char *text, struct sw_journal_entry *entry)
{
    bool *const flags[] = {&entry->keep, &entry->is_directory, &entry->existed,
                           &entry->is_replaced};
    uint64_t *const numbers[] = {&entry->copy_id, &entry->old_copy_id, &entry->time_ns,
                                 &entry->job};
    bool is_first = text[0] == '1';

    *entry = (struct sw_journal_entry){.existed = true};
    if (text[0] && !is_first && text[0] != '2')
        return -EPROTONOSUPPORT;
    if (!text[0] || !text[1] || !strchr(is_first ? "NFDG" : "NCDASG", text[1]))
        return -EBADMSG;
    /* Version 1 has F for a new link and for new attributes. Copy id 0 means the current copy. */
    entry->kind = text[1] == 'F' ? SW_JOURNAL_COPY : (enum sw_journal_entry_kind)text[1];

    const char *rest = text + 2;
    for (size_t i = 0; i < (is_first ? 1 : SW_COUNT(flags)); i++, rest++) {
        if (*rest != "kder"[i] && *rest != '-')
            return -EBADMSG;
        *flags[i] = *rest != '-';
    }
    rest = *rest == ' ' ? sw_gfid_parse(rest + 1, &entry->gfid) : NULL;
    for (size_t i = 0; i < (is_first ? 1 : SW_COUNT(numbers)); i++)
        rest = rest && *rest == ' ' ? sw_id_parse(rest + 1, numbers[i]) : NULL;
    if (!rest || *rest++ != ' ')
        return -EBADMSG;
    if (entry->kind != SW_JOURNAL_NAME)
        return *rest ? -EBADMSG : 0;
    return sw_dentry_parse(rest, &entry->dentry) < 0 ? -EBADMSG : 0;
}

int
sw_journal_put(int journal_fd, uint64_t sequence, const struct sw_journal_entry *entry)
{
    char text[SW_JOURNAL_TEXT_SIZE];

    sw_journal_entry_format(entry, text);
    return sw_check(symlinkat(text, journal_fd, sw_id_text(sequence).text));
}

int
sw_journal_get(int journal_fd, uint64_t sequence, struct sw_journal_entry *entry)
{
    char text[SW_JOURNAL_TEXT_SIZE];
    int rc = sw_read_link(journal_fd, sw_id_text(sequence).text, text, sizeof(text));

    return rc < 0 ? rc : sw_journal_entry_parse(text, entry);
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
