check_PROGRAMS += \
	%D%/test_backlog \
	%D%/test_conflicts \
	%D%/test_ordering \
	%D%/test_point_choice

# volume.c stands in for these calls of the C library.
REPLAY_TEST_WRAPS = -Wl,--wrap=lgetxattr,--wrap=fgetxattr,--wrap=llistxattr \
	-Wl,--wrap=linkat,--wrap=unlinkat,--wrap=renameat,--wrap=renameat2 \
	-Wl,--wrap=clock_gettime,--wrap=fsync
REPLAY_TEST_VOLUME = %D%/volume.c %D%/volume.h

%C%_test_backlog_SOURCES = %D%/test_backlog.c $(REPLAY_TEST_VOLUME)
%C%_test_backlog_LDFLAGS = $(REPLAY_TEST_WRAPS)
%C%_test_backlog_LDADD = $(spillwayd_LDADD) $(LDADD)
%C%_test_conflicts_SOURCES = %D%/test_conflicts.c $(REPLAY_TEST_VOLUME)
%C%_test_conflicts_LDFLAGS = $(REPLAY_TEST_WRAPS)
%C%_test_conflicts_LDADD = $(spillwayd_LDADD) $(LDADD)
%C%_test_ordering_SOURCES = %D%/test_ordering.c $(REPLAY_TEST_VOLUME)
%C%_test_ordering_LDFLAGS = $(REPLAY_TEST_WRAPS)
%C%_test_ordering_LDADD = $(spillwayd_LDADD) $(LDADD)
%C%_test_point_choice_LDADD = $(spillwayd_LDADD) $(LDADD)
