/* A libFuzzer target that hands each input to every parser. What parses must survive a round trip.
 */
#include "lib/admin/config.h"
#include "lib/base/units.h"
#include "lib/format/journal.h"
#include "lib/format/record.h"
#include "lib/pfs/layout.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void
fuzz_record(const uint8_t *data, size_t size)
{
    unsigned char bytes[SW_RECORD_SIZE];
    struct sw_record record;

    if (sw_record_decode(data, size, &record) == 0) {
        sw_record_encode(&record, bytes);
        g_assert(size == sizeof(bytes) && memcmp(bytes, data, size) == 0);
    }
}

static void
fuzz_entry(const char *text)
{
    char again[SW_ENTRY_TEXT_SIZE];
    struct sw_entry entry;

    if (sw_entry_parse(text, &entry) == 0) {
        sw_entry_format(&entry, again);
        g_assert(g_ascii_strcasecmp(again, text) == 0);
    }
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    g_autofree char *shown = sw_printable(text);
    g_autoptr(GError) error = NULL;
    struct sw_config config;
    struct sw_gfid gfid;
    uint64_t value = 0;

    g_assert(g_utf8_validate(shown, -1, NULL) && !strchr(shown, '\n'));
    if (sw_config_parse(&config, "f", text, size, &error))
        g_assert(config.demoters >= 1 && config.demoters <= SW_MAX_DEMOTERS);
    else
        g_assert(g_utf8_validate(error->message, -1, NULL));
    if (sw_parse_rate(text, &value) == 0 || sw_parse_duration(text, &value) == 0)
        g_assert(value <= INT64_MAX);
    (void)sw_pfs_parse_copy_name(text, &gfid, &value);
    fuzz_record(data, size);
    fuzz_entry(text);
    return 0;
}
