noinst_LTLIBRARIES += libstaging.la
libstaging_la_SOURCES = \
	%D%/box.c %D%/box.h \
	%D%/npy.c %D%/npy.h \
	%D%/protocol.h

include_HEADERS = %D%/spillway-staging.h
