noinst_LTLIBRARIES += libxlator-stripe.la
libxlator_stripe_la_LIBADD = libtranslator.la libxlator.la libstripe-protocol.la
libxlator_stripe_la_SOURCES = \
	%D%/attribute_fops.c \
	%D%/confirm.c %D%/confirm.h \
	%D%/data_fops.c \
	%D%/file.c %D%/file.h \
	%D%/fops.h \
	%D%/leases.c %D%/leases.h \
	%D%/name_fops.c \
	%D%/notes.c %D%/notes.h \
	%D%/read.c \
	%D%/resize.c \
	%D%/stripe.c %D%/stripe.h \
	%D%/stripe_files.c %D%/stripe_files.h \
	%D%/task.c %D%/task.h \
	%D%/write.c \
	%D%/xattr_fops.c

xlator_LTLIBRARIES += stripe.la
stripe_la_LDFLAGS = $(XLATOR_LDFLAGS)
stripe_la_LIBADD = libxlator-stripe.la
stripe_la_SOURCES =

dist_filter_SCRIPTS += %D%/spillway-stripe
