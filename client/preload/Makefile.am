pkglib_LTLIBRARIES += libspillway-preload.la
libspillway_preload_la_LDFLAGS = -avoid-version -Wl,-z,defs \
	-export-symbols-regex \
	'^(p?read|p?writev?|fwrite|f?close|fcntl|mmap|sendfile|splice|copy_file_range|posix_fadvise)(64)?(v?2)?$$'
libspillway_preload_la_LIBADD = libsystem.la $(URING_LIBS) -ldl
libspillway_preload_la_SOURCES = \
	%D%/bypass.c %D%/bypass.h \
	%D%/deferral.c %D%/deferral.h \
	%D%/gfapi.c %D%/gfapi.h \
	%D%/gfapi_io.c %D%/gfapi_io.h \
	%D%/interposer.c \
	%D%/lease.c %D%/lease.h \
	%D%/lease_table.c %D%/lease_table.h \
	%D%/pagecache.c %D%/pagecache.h \
	%D%/position.c %D%/position.h \
	%D%/rangelock.c %D%/rangelock.h \
	%D%/stream.c %D%/stream.h \
	%D%/transfer.h
