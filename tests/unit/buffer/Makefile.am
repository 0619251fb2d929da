check_PROGRAMS += \
	%D%/test_connection \
	%D%/test_copy \
	%D%/test_decisions \
	%D%/test_formats \
	%D%/test_overlay \
	%D%/test_policy \
	%D%/test_stripes \
	%D%/test_versions
%C%_test_decisions_LDADD = libspillwayd.la $(LDADD)
%C%_test_connection_LDADD = liblease.la liblease-tls.la $(LDADD)
