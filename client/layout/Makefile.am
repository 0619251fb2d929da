if MPI
pkglib_LTLIBRARIES += libspillway-mpiio.la
libspillway_mpiio_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
libspillway_mpiio_la_LDFLAGS = -avoid-version -Wl,-z,defs -export-symbols-regex '^MPI_File_'
libspillway_mpiio_la_LIBADD = liblayout-client.la libsystem.la $(MPI_LIBS)
libspillway_mpiio_la_SOURCES = \
	%D%/datatype.c %D%/datatype.h \
	%D%/interposer.c \
	%D%/replica_reader.c %D%/replica_reader.h
endif
