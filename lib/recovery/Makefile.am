noinst_LTLIBRARIES += librecovery.la
librecovery_la_LIBADD = libchannel.la
librecovery_la_SOURCES = \
	%D%/segment_map.c %D%/segment_map.h \
	%D%/label.c %D%/label.h \
	%D%/protocol.h \
	%D%/report.c %D%/report.h

include %D%/gluster/Makefile.am
include %D%/lustre/Makefile.am
include %D%/source/Makefile.am
