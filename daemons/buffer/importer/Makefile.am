pkglibexec_PROGRAMS += spillway-importer
spillway_importer_LDADD = libgluster-client.la libprogram.la
spillway_importer_SOURCES = \
	%D%/attributes.c \
	%D%/directories.c \
	%D%/files.c \
	%D%/forget.c \
	%D%/importer.h \
	%D%/listing.c \
	%D%/main.c \
	%D%/names.c \
	%D%/replicas.c \
	%D%/volume.c %D%/volume.h
