/* Mappings for buffers, which the caller removes with munmap. Each is NULL if it fails. */
#ifndef SW_COMMON_MAPPING_H
#define SW_COMMON_MAPPING_H

#include "lib/common/io.h"

#define SW_HUGE_PAGE_BYTES (2 * SW_MIB)

/* A file that cannot be resized, so that another process cannot cause a SIGBUS. */
int sw_shared_memory_create(size_t bytes);

/* As mmap, but at a multiple of SW_HUGE_PAGE_BYTES, which huge pages need. */
void *sw_map_aligned(size_t bytes, int protection, int flags, int fd, uint64_t offset);

/* A fork inherits neither this nor the next. */
void *sw_shared_memory_map(int fd, size_t bytes);

/* Private memory. The kernel pins one huge page for direct I/O much faster than many small ones. */
void *sw_map_huge_page(void);

#endif
