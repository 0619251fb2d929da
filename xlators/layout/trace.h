/* The reads of each process in each file, as runs. The processes that read longest ago give way. */
#ifndef SW_XLATORS_LAYOUT_TRACE_H
#define SW_XLATORS_LAYOUT_TRACE_H

#include "xlators/layout/layout.h"

struct trace *trace_create(void);
void trace_destroy(struct trace *trace);

/* Who is calling, and now. */
struct sw_access trace_access(const call_frame_t *frame);

void trace_add(struct trace *trace, struct sw_gfid gfid, const struct sw_access *access);

/* Until the process's next MPI-IO access, its reads are only how the library carries that out. */
void trace_mute(struct trace *trace, struct sw_gfid gfid, const struct sw_access *caller);

void trace_forget(struct trace *trace, struct sw_gfid gfid);

/* Each process's accesses in order, the latest reader first. The caller frees them. */
struct sw_access *trace_copy(struct trace *trace, struct sw_gfid gfid, size_t *count);

/* Fills in read_files. */
void trace_report(struct trace *trace, struct sw_layout_news *news);

#endif
