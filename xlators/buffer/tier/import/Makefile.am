libxlator_tier_la_SOURCES += \
	%D%/adopt.c %D%/adopt.h \
	%D%/caller.h \
	%D%/change_fops.c \
	%D%/check.c %D%/check.h \
	%D%/create.c %D%/create.h \
	%D%/drop.c %D%/drop.h \
	%D%/fops.h \
	%D%/inode.c %D%/inode.h \
	%D%/listing.c \
	%D%/lookup.c \
	%D%/open.c \
	%D%/revalidate.c %D%/revalidate.h
