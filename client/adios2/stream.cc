#include "client/adios2/stream.hh"

#include <cerrno>
#include <cstring>
#include <set>
#include <stdexcept>

namespace spillway
{

namespace
{

constexpr size_t max_stream_name = 48;
constexpr uint64_t max_writers = 1 << 20;
constexpr uint64_t max_description = 1 << 28;

// The start of each writer's row. The description follows it.
struct Header {
    uint64_t format;
    uint64_t writers;
    uint64_t length;
};

spillway_box
row(uint64_t writer, uint64_t offset, uint64_t length)
{
    return {2, {writer, offset}, {writer + 1, offset + length}};
}

uint64_t
fnv1a(const std::string &text)
{
    uint64_t hash = 0xcbf29ce484222325;

    for (unsigned char byte : text)
        hash = (hash ^ byte) * 0x100000001b3;
    return hash;
}

} // namespace

Stream::Stream(const std::string &name) : name_(name), staging_(nullptr, spillway_staging_detach)
{
    spillway_staging *staging = nullptr;

    if (name.empty() || name.size() > max_stream_name || name.find(':') != std::string::npos)
        fail("PluginName names the stream, and must have 1 to 48 bytes and no colon");
    check(spillway_staging_attach("adios2", &staging));
    staging_.reset(staging);
}

void
Stream::fail(const std::string &cause) const
{
    throw std::runtime_error("spillway: stream " + name_ + ": " + cause);
}

void
Stream::check(int rc) const
{
    if (rc < 0)
        fail(spillway_staging_error());
}

spillway_staging *
Stream::handle() const
{
    return staging_.get();
}

std::string
Stream::staged_name(const std::string &variable) const
{
    std::string name = name_ + ":" + variable;
    std::string hash = "#" + std::to_string(fnv1a(variable));

    return name.size() < SPILLWAY_MAX_NAME ? name
                                           : name.substr(0, SPILLWAY_MAX_NAME - hash.size()) + hash;
}

void
Stream::put_description(uint64_t step, uint64_t writer, uint64_t writers, const std::string &text)
{
    const Header header = {1, writers, text.size()};
    std::string bytes = std::string(reinterpret_cast<const char *>(&header), sizeof(header)) + text;
    const spillway_box box = row(writer, 0, bytes.size());

    if (writers > max_writers || text.size() > max_description)
        fail("a step can have 1,048,576 writers, and 256 MiB of values and attributes from each");
    check(spillway_staging_put(handle(), staged_name("").c_str(), step, SPILLWAY_UINT8, &box,
                               bytes.data(), 0));
}

std::vector<std::string>
Stream::get_descriptions(uint64_t step, int64_t timeout_ms)
{
    std::vector<std::string> texts;
    auto get = [&](const spillway_box &box, void *data) {
        int rc = spillway_staging_get(handle(), staged_name("").c_str(), step, SPILLWAY_UINT8, &box,
                                      data, timeout_ms);
        check(rc == -ENOENT ? 0 : rc);
        return rc == 0;
    };

    for (Header header = {1, 1, 0}; texts.size() < header.writers;) {
        uint64_t writer = texts.size();

        if (!get(row(writer, 0, sizeof(header)), &header))
            return {};
        if (header.format != 1 || header.writers > max_writers || header.length > max_description)
            fail("it is damaged, or was written by a newer Spillway");
        texts.emplace_back(header.length, '\0');
        if (!get(row(writer, sizeof(header), header.length), texts.back().data()))
            return {};
    }
    return texts;
}

std::optional<uint64_t>
Stream::await_step(uint64_t first, int64_t timeout_ms)
{
    const spillway_box header = row(0, 0, sizeof(Header));
    spillway_subscription *subscription = nullptr;
    uint64_t step = 0;

    check(spillway_staging_subscribe(handle(), staged_name("").c_str(), &header, first,
                                     &subscription));
    int rc = spillway_staging_next(subscription, timeout_ms, &step);
    spillway_staging_unsubscribe(subscription);
    check(rc == -ENOENT ? 0 : rc);
    return rc == 0 ? std::optional(step) : std::nullopt;
}

std::vector<spillway_entry>
Stream::list(const char *variable)
{
    spillway_entry *entries = nullptr;
    size_t count = 0;
    int rc = spillway_staging_list(handle(), variable, SPILLWAY_ALL_VERSIONS, &entries, &count);
    std::unique_ptr<spillway_entry, void (*)(void *)> owner(entries, free);

    check(rc == -ENOENT ? 0 : rc);
    return {entries, entries + count};
}

std::optional<uint64_t>
Stream::last_step()
{
    std::vector<spillway_entry> entries = list(staged_name("").c_str());

    return entries.empty() ? std::nullopt : std::optional(entries.back().version);
}

void
Stream::retain_descriptions(uint64_t steps)
{
    check(spillway_staging_retain(handle(), staged_name("").c_str(), steps));
}

// The descriptions go first, since their name sorts first.
void
Stream::remove()
{
    std::set<std::string> names;

    for (const spillway_entry &entry : list(nullptr)) {
        if (std::string(entry.name).rfind(staged_name(""), 0) == 0)
            names.insert(entry.name);
    }
    for (const std::string &name : names)
        check(spillway_staging_delete(handle(), name.c_str(), SPILLWAY_ALL_VERSIONS));
}

} // namespace spillway
