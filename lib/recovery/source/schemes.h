/*
 * The URI schemes that Spillway reads by itself. Any other needs a command in etc/sources. To add
 * one, add a row, and a file that defines its struct sw_transport: local.c is the smallest example.
 */
#ifndef SW_RECOVERY_SOURCE_SCHEMES_H
#define SW_RECOVERY_SOURCE_SCHEMES_H

#define SW_SOURCE_SCHEMES(ROW)                                                                     \
    ROW("file", sw_local_transport)                                                                \
    ROW("http", sw_http_transport)                                                                 \
    ROW("https", sw_http_transport)                                                                \
    ROW("ftp", sw_ftp_transport)                                                                   \
    ROW("ftps", sw_ftp_transport)                                                                  \
    ROW("sftp", sw_ftp_transport)

#endif
