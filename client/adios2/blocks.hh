// Moving arrays' elements. A staged variable has bytes, and a first dimension that numbers the
// blocks.
#ifndef SW_CLIENT_ADIOS2_BLOCKS_HH
#define SW_CLIENT_ADIOS2_BLOCKS_HH

#include "client/adios2/description.hh"
#include "client/adios2/stream.hh"

namespace spillway
{

// A box of an array in the program's memory, which may have a margin around it.
struct Region {
    Dims start; // in the variable
    Dims count;
    Dims memory_start;
    Dims memory_count;
    size_t element_bytes;
};

void put_block(Stream &stream, uint64_t step, const Block &block, const Region &region,
               const void *memory);

// Copies what the block has of the region. False if it has been deleted.
bool get_overlap(Stream &stream, uint64_t step, const Block &block, const Region &region,
                 void *memory);

} // namespace spillway

#endif
