noinst_LTLIBRARIES += libxlator-offload.la
libxlator_offload_la_LIBADD = libxlator.la
libxlator_offload_la_SOURCES = \
	%D%/attribute_fops.c \
	%D%/data_fops.c \
	%D%/fallocate.c \
	%D%/file.c %D%/file.h \
	%D%/file_lock.c %D%/file_lock.h \
	%D%/held_call.c %D%/held_call.h \
	%D%/offload_ops.h \
	%D%/xattrop.c

dist_filter_SCRIPTS += %D%/spillway-guard
