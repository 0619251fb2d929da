libstaged_la_SOURCES += \
	%D%/cover.c \
	%D%/grid.c \
	%D%/lookup.c \
	%D%/search.h
