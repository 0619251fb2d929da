noinst_LTLIBRARIES += libprogram.la
libprogram_la_LIBADD = libbuffer.la libcommon.la $(PROGRAM_LIBS)
libprogram_la_SOURCES = \
	%D%/brick_paths.c %D%/brick_paths.h \
	%D%/config.c %D%/config.h \
	%D%/error.c %D%/error.h \
	%D%/foreach.h \
	%D%/gfid_set.h \
	%D%/helper.c %D%/helper.h \
	%D%/key_file.c %D%/key_file.h \
	%D%/mount_table.c %D%/mount_table.h \
	%D%/process.c %D%/process.h \
	%D%/redis.c %D%/redis.h \
	%D%/redis_cluster.c %D%/redis_cluster.h \
	%D%/rpc.c %D%/rpc.h \
	%D%/secret.c %D%/secret.h \
	%D%/signature.c %D%/signature.h \
	%D%/suggestion.c %D%/suggestion.h \
	%D%/text_file.c %D%/text_file.h \
	%D%/users.c %D%/users.h \
	%D%/tls.c %D%/tls.h

noinst_LTLIBRARIES += libgluster-client.la
libgluster_client_la_LIBADD = -lgfapi -lglusterfs
libgluster_client_la_SOURCES = %D%/gluster_client.c %D%/gluster_client.h
noinst_PROGRAMS += document-settings
document_settings_LDADD = libprogram.la
document_settings_SOURCES = %D%/document_settings.c

update-settings: document-settings
	./document-settings conf >'$(srcdir)/etc/spillway.conf'
	./document-settings reference >'$(srcdir)/docs/reference/settings.md'
