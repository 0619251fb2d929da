noinst_LTLIBRARIES += libxlator-tier.la
libxlator_tier_la_LIBADD = libtranslator.la libxlator-offload.la libbuffer.la libresilience.la
libxlator_tier_la_SOURCES = \
	%D%/attribute_fops.c \
	%D%/attribute_replies.c \
	%D%/backing.c %D%/backing.h \
	%D%/cache.c %D%/cache.h \
	%D%/changes.c %D%/changes.h \
	%D%/clones.c %D%/clones.h \
	%D%/commands.c \
	%D%/commit.c %D%/commit.h \
	%D%/direct.c %D%/direct.h \
	%D%/file.c %D%/file.h \
	%D%/fops.h \
	%D%/jobs.c %D%/jobs.h \
	%D%/journal.c %D%/journal.h \
	%D%/name_fops.c \
	%D%/open_fops.c \
	%D%/own_brick.c %D%/own_brick.h \
	%D%/pending.c %D%/pending.h \
	%D%/pfs_read.c \
	%D%/pfs_write.c \
	%D%/read_ahead.c %D%/read_ahead.h \
	%D%/read_cache.c %D%/read_cache.h \
	%D%/request.c %D%/request.h \
	%D%/revision.c %D%/revision.h \
	%D%/self_heal.c %D%/self_heal.h \
	%D%/space.c %D%/space.h \
	%D%/state.c %D%/state.h \
	%D%/tier.c %D%/tier.h \
	%D%/timeouts.c %D%/timeouts.h

include %D%/import/Makefile.am
include %D%/lease/Makefile.am
include %D%/stripe/Makefile.am

xlator_LTLIBRARIES += tier.la
tier_la_LDFLAGS = $(XLATOR_LDFLAGS)
tier_la_LIBADD = libxlator-tier.la
tier_la_SOURCES =
