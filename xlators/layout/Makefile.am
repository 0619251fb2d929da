noinst_LTLIBRARIES += libxlator-layout.la
libxlator_layout_la_LIBADD = libtranslator.la libxlator.la liblayout.la
libxlator_layout_la_SOURCES = \
	%D%/build.c %D%/build.h \
	%D%/calibration.c \
	%D%/commands.c \
	%D%/invalidation.c \
	%D%/layout.c %D%/layout.h \
	%D%/read_leases.c %D%/read_leases.h \
	%D%/reads.c \
	%D%/replica.c %D%/replica.h \
	%D%/space.c \
	%D%/store.c %D%/store.h \
	%D%/trace.c %D%/trace.h

xlator_LTLIBRARIES += layout.la
layout_la_LDFLAGS = $(XLATOR_LDFLAGS)
layout_la_LIBADD = libxlator-layout.la
layout_la_SOURCES =
