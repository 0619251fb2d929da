pkglibexec_PROGRAMS += spillway-salvage
spillway_salvage_LDADD = libresilience-rpc.la libresilience.la libgluster-client.la libprogram.la
spillway_salvage_SOURCES = \
	%D%/lost_file.c %D%/lost_file.h \
	%D%/main.c \
	%D%/restore.c %D%/restore.h
