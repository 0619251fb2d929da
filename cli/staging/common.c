#include "cli/staging/common.h"

#include "lib/common/units.h"

bool
staging_check(int rc, GError **error)
{
    return rc == 0 || sw_fail(error, "%s", spillway_staging_error());
}

spillway_staging *
staging_attach(GError **error)
{
    spillway_staging *staging;

    staging_check(spillway_staging_attach("spillway", &staging), error);
    return staging;
}

bool
staging_version(struct invocation *call, const char *text, bool may_be_latest, uint64_t *version,
                GError **error)
{
    g_autofree char *shown = sw_printable(text);

    *version = SPILLWAY_ALL_VERSIONS;
    call->misused = !(may_be_latest && g_ascii_strcasecmp(text, "latest") == 0) &&
                    (sw_parse_count(text, version) < 0 || *version > SPILLWAY_MAX_INDEX);
    return !call->misused ||
           sw_fail(error, "the version is \"%s\", but must be a number from 0 to 2^62%s", shown,
                   may_be_latest ? ", or latest" : "");
}

json_t *
staging_box_json(const struct spillway_box *box)
{
    json_t *ranges = json_array();

    for (size_t d = 0; d < box->dimensions; d++)
        json_array_append_new(
            ranges, json_pack("[II]", (json_int_t)box->lower[d], (json_int_t)box->upper[d]));
    return ranges;
}
