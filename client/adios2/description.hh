// What one writer says of a step, apart from its arrays' elements. See docs/reference/formats.md.
#ifndef SW_CLIENT_ADIOS2_DESCRIPTION_HH
#define SW_CLIENT_ADIOS2_DESCRIPTION_HH

#include <cstdint>
#include <string>
#include <vector>

namespace spillway
{

using Dims = std::vector<size_t>; // the slowest first

enum class Kind {
    global_value,
    local_value,
    global_array,
    local_array,
    joined_array
};

// One Put.
struct Block {
    std::string variable;
    std::string type; // as ADIOS2 names it
    Kind kind;
    Dims shape;
    Dims start;
    Dims count;
    std::string value; // its bytes, if it is no array
    uint64_t index;    // in the staged variable's first dimension
};

struct Attribute {
    std::string name;
    std::string type;
    bool is_single;
    std::vector<std::string> values;
};

struct Description {
    uint64_t run; // differs each time that the stream is opened for writing
    bool is_end;  // the stream has been closed, and this is no step
    std::vector<Block> blocks;
    std::vector<Attribute> attributes;
};

// Both throw std::runtime_error.
std::string format_description(const Description &description);
Description parse_description(const std::string &text);

template <class T>
std::string
bytes_of(const T &value)
{
    if constexpr (std::is_same_v<T, std::string>)
        return value;
    else
        return {reinterpret_cast<const char *>(&value), sizeof(value)};
}

template <class T>
T
value_of(const std::string &bytes)
{
    T value{};

    if constexpr (std::is_same_v<T, std::string>)
        value = bytes;
    else
        bytes.copy(reinterpret_cast<char *>(&value), sizeof(value));
    return value;
}

} // namespace spillway

#endif
