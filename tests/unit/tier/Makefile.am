check_PROGRAMS += %D%/test_file_lock %D%/test_read_ahead %D%/test_space %D%/test_state

TIER_TEST_WRAPS = -Wl,--wrap=lgetxattr,--wrap=lsetxattr,--wrap=fsetxattr,--wrap=fsync,--wrap=statvfs64

%C%_test_file_lock_LDADD = libxlator-offload.la $(LDADD)
%C%_test_read_ahead_LDADD = libxlator-tier.la $(LDADD)
%C%_test_space_SOURCES = %D%/test_space.c %D%/brick.c %D%/brick.h
%C%_test_space_LDADD = libxlator-tier.la $(LDADD)
%C%_test_space_LDFLAGS = $(TIER_TEST_WRAPS)
%C%_test_state_SOURCES = %D%/test_state.c %D%/brick.c %D%/brick.h
%C%_test_state_LDADD = libxlator-tier.la $(LDADD)
%C%_test_state_LDFLAGS = $(TIER_TEST_WRAPS)
