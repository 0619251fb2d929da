check_PROGRAMS += \
	%D%/test_config \
	%D%/test_signatures
%C%_test_signatures_LDADD = libspillwayd.la $(LDADD)
%C%_test_config_CPPFLAGS = $(AM_CPPFLAGS) -DEXAMPLE_CONFIG='"$(srcdir)/etc/spillway.conf"'
