noinst_LTLIBRARIES += librecoverd.la
librecoverd_la_LIBADD = librecovery-gluster.la librecovery-source.la librecovery.la \
	libgluster-client.la -lsqlite3 -ldl
librecoverd_la_SOURCES = \
	%D%/backend.h \
	%D%/catalog.c %D%/catalog.h \
	%D%/change_reports.c \
	%D%/fetch_workers.c \
	%D%/fetcher.c %D%/fetcher.h \
	%D%/helper.c \
	%D%/hook.c %D%/hook.h \
	%D%/inputs.c %D%/inputs.h \
	%D%/patch.c %D%/patch.h \
	%D%/queries.c \
	%D%/recoverd.c %D%/recoverd.h \
	%D%/recovery.c %D%/recovery.h \
	%D%/requests.c %D%/requests.h \
	%D%/server.c \
	%D%/standby.c %D%/standby.h \
	%D%/target_monitor.c %D%/target_monitor.h

sbin_PROGRAMS += spillway-recoverd
spillway_recoverd_LDADD = librecoverd.la libprogram.la
spillway_recoverd_SOURCES = %D%/main.c

include %D%/fetcher/Makefile.am
include %D%/gluster/Makefile.am
include %D%/lustre/Makefile.am
include %D%/upcall/Makefile.am
