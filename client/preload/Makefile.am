pkglib_LTLIBRARIES += libspillway-preload.la
libspillway_preload_la_LDFLAGS = -avoid-version -Wl,-z,defs \
	-export-symbols-regex '^(p?(read|write)|fwrite)(64)?$$'
libspillway_preload_la_LIBADD = libsystem.la -ldl
libspillway_preload_la_SOURCES = \
	%D%/bypass.c %D%/bypass.h \
	%D%/gfapi.c %D%/gfapi.h \
	%D%/gfapi_io.c %D%/gfapi_io.h \
	%D%/interposer.c \
	%D%/pagecache.c %D%/pagecache.h \
	%D%/position.c %D%/position.h \
	%D%/rangelock.c %D%/rangelock.h \
	%D%/stream.c %D%/stream.h
