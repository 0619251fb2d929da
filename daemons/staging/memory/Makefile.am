libstaged_la_SOURCES += \
	%D%/arena.c \
	%D%/memory.h \
	%D%/piece_table.c \
	%D%/preallocation.c \
	%D%/prefetch.c \
	%D%/spill.c \
	%D%/waiters.c
