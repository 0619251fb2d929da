noinst_LTLIBRARIES += libstaging-client.la
libstaging_client_la_LIBADD = libstaging.la
libstaging_client_la_SOURCES = \
	%D%/client.h \
	%D%/connection.c \
	%D%/export.c %D%/export.h \
	%D%/get.c \
	%D%/put.c \
	%D%/variables.c

# Raise the current version and the age together, so that the soname never changes.
lib_LTLIBRARIES = libspillway-staging.la
# Not all of libsystem.la, which would make applications load libm.
libspillway_staging_la_SOURCES = lib/common/io.c lib/common/ipc.c lib/common/mapping.c
libspillway_staging_la_LIBADD = libstaging-client.la
libspillway_staging_la_LDFLAGS = -version-info 2:0:1 -Wl,-z,defs \
	-Wl,--version-script=$(srcdir)/%D%/spillway-staging.map
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = %D%/spillway-staging.pc
EXTRA_DIST += %D%/spillway-staging.map
