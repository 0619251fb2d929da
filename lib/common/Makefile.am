# The part that needs only the C library, and so can go into users' programs.
noinst_LTLIBRARIES += libsystem.la
libsystem_la_LIBADD = -lm
libsystem_la_SOURCES = \
	%D%/io.c %D%/io.h \
	%D%/ipc.c %D%/ipc.h \
	%D%/lock.h \
	%D%/mapping.c %D%/mapping.h \
	%D%/units.c %D%/units.h

noinst_LTLIBRARIES += libcommon.la
libcommon_la_LIBADD = libsystem.la $(CORE_LIBS)
libcommon_la_SOURCES = \
	%D%/brick.c %D%/brick.h \
	%D%/brick_socket.c %D%/brick_socket.h \
	%D%/crc.h \
	%D%/directory_walk.c %D%/directory_walk.h \
	%D%/gfid.c %D%/gfid.h \
	%D%/gluster_objects.h \
	%D%/hash.h \
	%D%/hex.c %D%/hex.h \
	%D%/json.c %D%/json.h \
	%D%/query.h \
	%D%/server.c %D%/server.h \
	%D%/shard.c %D%/shard.h
