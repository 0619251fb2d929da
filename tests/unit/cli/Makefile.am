check_PROGRAMS += \
	%D%/test_directives \
	%D%/test_features \
	%D%/test_queue \
	%D%/test_scan \
	%D%/test_simulator
%C%_test_directives_LDADD = libcli.la $(LDADD)
%C%_test_features_LDADD = libcli.la $(LDADD)
%C%_test_queue_LDADD = libcli.la $(LDADD)
%C%_test_scan_LDADD = libcli.la $(LDADD)
%C%_test_simulator_LDADD = libcli.la $(LDADD)
