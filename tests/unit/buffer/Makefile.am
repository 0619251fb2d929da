check_PROGRAMS += \
	%D%/test_connection \
	%D%/test_copy \
	%D%/test_decisions \
	%D%/test_formats \
	%D%/test_overlay \
	%D%/test_pfs_requests \
	%D%/test_policy \
	%D%/test_shares \
	%D%/test_stripes \
	%D%/test_versions
%C%_test_decisions_LDADD = libspillwayd.la $(LDADD)
%C%_test_connection_LDADD = liblease.la liblease-tls.la $(LDADD)
%C%_test_pfs_requests_LDFLAGS = $(AM_LDFLAGS) \
	-Wl,--wrap=getpagesize,--wrap=lseek64,--wrap=sw_set_direct,--wrap=sw_write_all
