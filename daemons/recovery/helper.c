/* Delegates a segment's fetch to a storage server, so that its bytes bypass the head node. */
#include "daemons/recovery/backend.h"
#include "daemons/recovery/fetcher.h"
#include "daemons/recovery/patch.h"
#include "daemons/recovery/target_monitor.h"

#define REPLY_TIMEOUT_NS (120 * SW_SECOND_NS)

struct patch_target {
    uint64_t segment;
    struct sw_sum sum;
    struct sw_gfid substitute;
};

bool
helper_patch(const struct input *input, uint64_t segment, struct sw_gfid substitute)
{
    g_auto(GStrv) helpers = g_strsplit(recoverd.config.recovery_helpers, ",", -1);
    const char *address = g_strstrip(helpers[sw_gfid_hash(input->file) % g_strv_length(helpers)]);
    int port;
    g_autofree char *host = sw_config_split_address(address, SW_HELPER_PORT, &port);
    struct sw_sum sum = input_sum(input, segment);
    struct sw_key_bytes key = target_monitor_key();
    g_autoptr(json_t) request =
        json_pack("{ss ss sI sI so ss}", "op", "patch", "record", input->record, "owner",
                  (json_int_t)input->owner, "stripe", (json_int_t)segment, "sum",
                  sw_json_hex(&sum, sizeof(sum)), "stand_in", sw_gfid_text(substitute).text);
    g_autoptr(json_t) reply = NULL;
    struct sw_channel channel;

    int rc = sw_channel_connect(&channel, host, (unsigned)port, &key);
    rc = rc < 0 ? rc : sw_channel_send(&channel, request);
    rc = rc < 0 ? rc : sw_channel_receive(&channel, REPLY_TIMEOUT_NS, &reply);
    sw_close(&channel.fd);
    if (rc == 0 && !json_object_get(reply, "error"))
        return true;
    g_warning("doing without the helper at %s: %s", address,
              rc < 0 ? g_strerror(-rc) : sw_json_text(reply, "message"));
    return false;
}

static bool
write_segment(uint64_t segment, const void *bytes, size_t length, void *context, GError **error)
{
    const struct patch_target *target = context;

    if (segment != target->segment)
        return sw_source_fail(error, SW_SOURCE_STOPPED, "the source ignores ranges");
    if (!patch_verify(target->sum, segment, bytes, length, error))
        return false;
    int rc =
        recoverd.backend->patch((struct sw_gfid){0}, target->substitute, segment, bytes, length);
    return rc == 0 || sw_source_fail(error, SW_SOURCE_STOPPED, "%s", g_strerror(-rc));
}

json_t *
helper_answer(const json_t *request)
{
    struct patch_target target = {sw_json_count(request, "stripe"),
                                  .substitute = sw_json_gfid(request, "stand_in")};
    g_auto(sw_source_t) source = {0};
    g_autoptr(GError) error = NULL;
    struct fetch fetch = {sw_json_text(request, "record"),
                          &source,
                          (uint32_t)sw_json_count(request, "owner"),
                          target.segment,
                          0,
                          write_segment,
                          &target};

    if (strcmp(sw_json_text(request, "op"), "patch") != 0 ||
        sw_json_unhex(json_object_get(request, "sum"), &target.sum, sizeof(target.sum)) < 0)
        return reply_error(EOPNOTSUPP, "this is only a helper");
    if (!sw_source_parse(fetch.record, &source, &error) || !fetcher_fetch(&fetch, &error))
        return reply_error(EIO, "%s", error->message);
    g_message("patched segment %" G_GUINT64_FORMAT " of %s", target.segment,
              sw_gfid_text(target.substitute).text);
    return json_object();
}
