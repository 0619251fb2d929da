XLATOR_LDFLAGS = -module -avoid-version -Wl,-z,defs -export-symbols-regex '^xlator_api$$'

noinst_LTLIBRARIES += libxlator.la
libxlator_la_LIBADD = libcommon.la -lglusterfs -ldl
libxlator_la_SOURCES = \
	%D%/calls.c %D%/calls.h \
	%D%/endpoint.c %D%/endpoint.h \
	%D%/gluster.c %D%/gluster.h \
	%D%/options.c %D%/options.h \
	%D%/queries.c %D%/queries.h \
	%D%/thread_pool.c %D%/thread_pool.h \
	%D%/volume_snapshots.c %D%/volume_snapshots.h
