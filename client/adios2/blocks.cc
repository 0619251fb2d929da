#include "client/adios2/blocks.hh"

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace spillway
{

namespace
{

Dims
dense_strides(const Dims &count, size_t element_bytes)
{
    Dims strides(count.size(), element_bytes);

    for (size_t i = count.size() - 1; i > 0; i--)
        strides[i - 1] = strides[i] * count[i];
    return strides;
}

void
copy_rows(char *to, const size_t *to_strides, const char *from, const size_t *from_strides,
          const size_t *count, size_t dimensions)
{
    if (dimensions == 1) {
        memcpy(to, from, *count * *to_strides);
        return;
    }
    for (size_t i = 0; i < *count; i++)
        copy_rows(to + i * *to_strides, to_strides + 1, from + i * *from_strides, from_strides + 1,
                  count + 1, dimensions - 1);
}

// The part of a block that a region has.
struct Overlap {
    spillway_box box;
    Dims count;
    Dims memory_strides;
    size_t memory_offset;

    bool
    is_empty() const
    {
        return std::count(count.begin(), count.end(), 0) > 0;
    }
};

Overlap
find_overlap(const Stream &stream, const Block &block, const Region &region)
{
    const size_t dimensions = block.count.size();

    if (dimensions >= SPILLWAY_MAX_DIMENSIONS)
        stream.fail(block.variable + " has more than 7 dimensions");
    for (const Dims *dims :
         {&region.start, &region.count, &region.memory_start, &region.memory_count}) {
        if (dims->size() != dimensions)
            stream.fail("a selection of " + block.variable + " has another number of dimensions");
    }

    Overlap overlap = {{dimensions + 1, {block.index}, {block.index + 1}},
                       {},
                       dense_strides(region.memory_count, region.element_bytes),
                       0};
    for (size_t i = 0; i < dimensions; i++) {
        size_t lower = std::max(block.start[i], region.start[i]);
        size_t upper = std::min(block.start[i] + block.count[i], region.start[i] + region.count[i]);
        size_t scale = i + 1 == dimensions ? region.element_bytes : 1;

        if (region.memory_start[i] + region.count[i] > region.memory_count[i])
            stream.fail("the memory selection of " + block.variable + " is smaller than its box");
        overlap.count.push_back(upper > lower ? upper - lower : 0);
        overlap.box.lower[i + 1] = (lower - block.start[i]) * scale;
        overlap.box.upper[i + 1] = (upper - block.start[i]) * scale;
        overlap.memory_offset +=
            (lower - region.start[i] + region.memory_start[i]) * overlap.memory_strides[i];
    }
    return overlap;
}

} // namespace

void
put_block(Stream &stream, uint64_t step, const Block &block, const Region &region,
          const void *memory)
{
    const Overlap overlap = find_overlap(stream, block, region);
    spillway_buffer *buffer = nullptr;
    void *data = nullptr;

    if (overlap.is_empty())
        return;
    stream.check(spillway_staging_reserve(stream.handle(),
                                          stream.staged_name(block.variable).c_str(), step,
                                          SPILLWAY_UINT8, &overlap.box, &buffer, &data));
    copy_rows(static_cast<char *>(data), dense_strides(block.count, region.element_bytes).data(),
              static_cast<const char *>(memory) + overlap.memory_offset,
              overlap.memory_strides.data(), block.count.data(), block.count.size());
    stream.check(spillway_staging_commit(buffer));
}

bool
get_overlap(Stream &stream, uint64_t step, const Block &block, const Region &region, void *memory)
{
    const Overlap overlap = find_overlap(stream, block, region);
    const spillway_view *view = nullptr;

    if (overlap.is_empty())
        return true;
    int rc = spillway_staging_view(stream.handle(), stream.staged_name(block.variable).c_str(),
                                   step, SPILLWAY_UINT8, &overlap.box, 0, &view);
    if (rc == -ENOENT)
        return false;
    stream.check(rc);

    const Dims strides(view->strides + 1, view->strides + overlap.box.dimensions);
    copy_rows(static_cast<char *>(memory) + overlap.memory_offset, overlap.memory_strides.data(),
              static_cast<const char *>(view->data), strides.data(), overlap.count.data(),
              overlap.count.size());
    spillway_staging_release(view);
    return true;
}

} // namespace spillway
