check_PROGRAMS += \
	%D%/test_chunk_state \
	%D%/test_coding \
	%D%/test_heat \
	%D%/test_leases \
	%D%/test_plan
%C%_test_chunk_state_LDADD = libxlator-resilience.la $(LDADD)
%C%_test_coding_LDADD = libresilience.la $(LDADD)
%C%_test_heat_LDADD = libresilience.la $(LDADD)
%C%_test_leases_LDADD = libxlator-resilience.la $(LDADD)
%C%_test_plan_LDADD = libencoder.la $(LDADD)
