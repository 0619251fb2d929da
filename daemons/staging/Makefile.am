noinst_LTLIBRARIES += libstaged.la
libstaged_la_LIBADD = libchannel.la libstaging.la libresilience.la
libstaged_la_SOURCES = \
	%D%/broker.c %D%/broker.h \
	%D%/key.c %D%/key.h

sbin_PROGRAMS += spillway-staged
spillway_staged_LDADD = libstaged.la libprogram.la
spillway_staged_SOURCES = %D%/main.c

include %D%/cleanup/Makefile.am
include %D%/index/Makefile.am
include %D%/memory/Makefile.am
include %D%/requests/Makefile.am
include %D%/search/Makefile.am
include %D%/transfer/Makefile.am
include %D%/volume/Makefile.am
