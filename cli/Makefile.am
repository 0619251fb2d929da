noinst_LTLIBRARIES += libcli.la
libcli_la_LIBADD = libstaging-client.la librecovery-source.la librecovery.la libresilience.la \
	liblayout.la $(XML_LIBS)
libcli_la_SOURCES = \
	%D%/checks.c %D%/checks.h \
	%D%/cli.h \
	%D%/cluster.c %D%/cluster.h \
	%D%/commands.c %D%/commands.h \
	%D%/config.c \
	%D%/enable.c \
	%D%/feature.c %D%/feature.h \
	%D%/feature_table.c \
	%D%/found_options.c %D%/found_options.h \
	%D%/gluster.c %D%/gluster.h \
	%D%/invocation.c \
	%D%/mount.c %D%/mount.h \
	%D%/print.c \
	%D%/problems.c %D%/problems.h \
	%D%/query.c %D%/query.h \
	%D%/rates.c \
	%D%/status.c \
	%D%/task.c %D%/task.h \
	%D%/volume.c %D%/volume.h

bin_PROGRAMS += spillway
spillway_LDADD = libcli.la libprogram.la
spillway_SOURCES = %D%/main.c

include %D%/buffer/Makefile.am
include %D%/copy/Makefile.am
include %D%/layout/Makefile.am
include %D%/monitor/Makefile.am
include %D%/recovery/Makefile.am
include %D%/resilience/Makefile.am
include %D%/restart/Makefile.am
include %D%/simulator/Makefile.am
include %D%/slurm/Makefile.am
include %D%/staging/Makefile.am
