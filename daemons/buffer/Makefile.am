pkglibexec_PROGRAMS += spillway-mover
spillway_mover_LDADD = libgluster-client.la libresilience.la libprogram.la
spillway_mover_SOURCES = \
	%D%/batch.c \
	%D%/calibrate.c \
	%D%/coded.c \
	%D%/demote.c \
	%D%/main.c \
	%D%/mover.h \
	%D%/repair.c \
	%D%/retention.c \
	%D%/share.c %D%/share.h \
	%D%/source.c %D%/source.h \
	%D%/volume.c %D%/volume.h

include %D%/importer/Makefile.am
include %D%/rdma/Makefile.am
include %D%/stripe/Makefile.am
