pkglib_LTLIBRARIES += libspillway-preload.la
libspillway_preload_la_LDFLAGS = -avoid-version -Wl,-z,defs -export-symbols-regex \
	'^([fp]?(read|write)v?|aio_(read|write)|lio_listio|f(data)?sync|f?close|fcntl|mmap|sendfile|splice|copy_file_range|posix_fadvise|f?exec[lv]p?e?(at)?|posix_spawnp?|system|popen|sendm?msg)(64)?(v?2)?$$'
libspillway_preload_la_LIBADD = liblayout-client.la liblease.la libsystem.la $(ISAL_LIBS) $(URING_LIBS) -ldl
libspillway_preload_la_SOURCES = \
	%D%/aio.c %D%/aio.h \
	%D%/append.c %D%/append.h \
	%D%/bypass.c %D%/bypass.h \
	%D%/channel.c %D%/channel.h \
	%D%/deferral.c %D%/deferral.h \
	%D%/gather.c %D%/gather.h \
	%D%/handshake.c %D%/handshake.h \
	%D%/inheritance.c \
	%D%/interposer.c \
	%D%/lease.c %D%/lease.h \
	%D%/lease_table.c %D%/lease_table.h \
	%D%/next.h \
	%D%/own_fd.c %D%/own_fd.h \
	%D%/pagecache.c %D%/pagecache.h \
	%D%/parts.c %D%/parts.h \
	%D%/pfs.c %D%/pfs.h \
	%D%/position.c %D%/position.h \
	%D%/rangelock.c %D%/rangelock.h \
	%D%/ranges.c %D%/ranges.h \
	%D%/replicas.c %D%/replicas.h \
	%D%/ring.c %D%/ring.h \
	%D%/small_writes.c %D%/small_writes.h \
	%D%/stream.c %D%/stream.h \
	%D%/strided.c %D%/strided.h \
	%D%/stripes.c %D%/stripes.h \
	%D%/transfer.h \
	%D%/vector.c %D%/vector.h \
	%D%/window.c %D%/window.h

pkglib_LTLIBRARIES += libspillway-tls.la
libspillway_tls_la_LDFLAGS = -module -avoid-version -Wl,-z,defs -export-symbols-regex '^sw_tls_ops$$'
libspillway_tls_la_LIBADD = liblease-tls.la libsystem.la
libspillway_tls_la_SOURCES =
