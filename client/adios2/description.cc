#include "client/adios2/description.hh"

#include <jansson.h>
#include <memory>
#include <stdexcept>

namespace spillway
{

namespace
{

using Json = std::unique_ptr<json_t, void (*)(json_t *)>;

void
require(bool condition)
{
    if (!condition)
        throw std::runtime_error("spillway: a step's description is damaged");
}

// JSON has only text, so each byte is written as the character of that number.
json_t *
bytes_to_json(const std::string &bytes)
{
    std::string text;

    for (unsigned char byte : bytes) {
        if (byte >= 0x80)
            text += static_cast<char>(0xc0 | byte >> 6);
        text += static_cast<char>(byte >= 0x80 ? 0x80 | (byte & 0x3f) : byte);
    }
    return json_stringn(text.data(), text.size());
}

std::string
bytes_from_json(const json_t *string)
{
    const char *text = json_string_value(string);
    std::string bytes;

    require(text != nullptr);
    for (size_t i = 0; text && i < json_string_length(string); i++) {
        auto byte = static_cast<unsigned char>(text[i]);

        require(byte < 0xc4);
        bytes += static_cast<char>(byte < 0x80 ? byte : byte << 6 | (text[++i] & 0x3f));
    }
    return bytes;
}

template <class T, class Convert>
json_t *
list_to_json(const std::vector<T> &items, Convert convert)
{
    json_t *array = json_array();

    for (const T &item : items)
        json_array_append_new(array, convert(item));
    return array;
}

template <class Convert>
auto
list_from_json(json_t *array, Convert convert)
{
    std::vector<decltype(convert(array))> items;

    require(json_is_array(array));
    for (size_t i = 0; i < json_array_size(array); i++)
        items.push_back(convert(json_array_get(array, i)));
    return items;
}

json_t *
dims_to_json(const Dims &dims)
{
    return list_to_json(dims,
                        [](size_t size) { return json_integer(static_cast<json_int_t>(size)); });
}

Dims
dims_from_json(json_t *array)
{
    return list_from_json(array, [](const json_t *size) {
        require(json_is_integer(size) && json_integer_value(size) >= 0);
        return static_cast<size_t>(json_integer_value(size));
    });
}

json_t *
block_to_json(const Block &block)
{
    return json_pack("[ooiooooI]", bytes_to_json(block.variable), bytes_to_json(block.type),
                     static_cast<int>(block.kind), dims_to_json(block.shape),
                     dims_to_json(block.start), dims_to_json(block.count),
                     bytes_to_json(block.value), static_cast<json_int_t>(block.index));
}

Block
block_from_json(json_t *array)
{
    auto at = [array](size_t index) { return json_array_get(array, index); };
    json_int_t kind = json_integer_value(at(2));

    require(kind >= 0 && kind <= static_cast<int>(Kind::joined_array));
    Block block = {bytes_from_json(at(0)),  bytes_from_json(at(1)),
                   static_cast<Kind>(kind), dims_from_json(at(3)),
                   dims_from_json(at(4)),   dims_from_json(at(5)),
                   bytes_from_json(at(6)),  static_cast<uint64_t>(json_integer_value(at(7)))};
    require(block.shape.size() == block.count.size() && block.start.size() == block.count.size() &&
            block.count.empty() == (block.kind < Kind::global_array));
    return block;
}

json_t *
attribute_to_json(const Attribute &attribute)
{
    return json_pack("[oobo]", bytes_to_json(attribute.name), bytes_to_json(attribute.type),
                     attribute.is_single, list_to_json(attribute.values, bytes_to_json));
}

Attribute
attribute_from_json(json_t *array)
{
    Attribute attribute = {bytes_from_json(json_array_get(array, 0)),
                           bytes_from_json(json_array_get(array, 1)),
                           json_is_true(json_array_get(array, 2)),
                           list_from_json(json_array_get(array, 3), bytes_from_json)};

    require(!attribute.is_single || attribute.values.size() == 1);
    return attribute;
}

} // namespace

std::string
format_description(const Description &description)
{
    Json root(json_pack("{sI sb so so}", "run", static_cast<json_int_t>(description.run), "end",
                        description.is_end, "blocks",
                        list_to_json(description.blocks, block_to_json), "attributes",
                        list_to_json(description.attributes, attribute_to_json)),
              json_decref);
    std::unique_ptr<char, void (*)(void *)> text(json_dumps(root.get(), JSON_COMPACT), free);

    if (!text)
        throw std::bad_alloc();
    return text.get();
}

Description
parse_description(const std::string &text)
{
    Json root(json_loadb(text.data(), text.size(), JSON_ALLOW_NUL, nullptr), json_decref);
    auto member = [&root](const char *key) { return json_object_get(root.get(), key); };

    return {static_cast<uint64_t>(json_integer_value(member("run"))), json_is_true(member("end")),
            list_from_json(member("blocks"), block_from_json),
            list_from_json(member("attributes"), attribute_from_json)};
}

} // namespace spillway
