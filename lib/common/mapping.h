/* Mappings for buffers, which the caller removes with munmap. A fork inherits none of them. */
#ifndef SW_COMMON_MAPPING_H
#define SW_COMMON_MAPPING_H

#include "lib/common/io.h"

#define SW_HUGE_PAGE_BYTES (2 * SW_MIB)

/* A file that cannot be resized, so that another process cannot cause a SIGBUS. */
int sw_shared_memory_create(size_t bytes);

/* Both return NULL if they fail. */
void *sw_shared_memory_map(int fd, size_t bytes);

/* Private memory. The kernel pins one huge page for direct I/O much faster than many small ones. */
void *sw_map_huge_page(void);

#endif
