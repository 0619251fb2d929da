AC_PREREQ([2.69])
AC_INIT([spillway], [0.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([build-aux])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Werror])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static])

PKG_CHECK_MODULES([GLUSTER], [glusterfs-api libtirpc liburcu-bp])
PKG_CHECK_MODULES([CORE], [jansson libisal uuid])
PKG_CHECK_MODULES([ISAL], [libisal])
PKG_CHECK_MODULES([PROGRAM], [glib-2.0 >= 2.68 hiredis inih mount openssl >= 1.1.1])
PKG_CHECK_MODULES([RECOVERY], [libcrypto libcurl >= 7.76 sqlite3])
PKG_CHECK_MODULES([URING], [liburing >= 2.3])
PKG_CHECK_MODULES([TLS], [openssl >= 1.1.1])
PKG_CHECK_MODULES([UCX], [ucx >= 1.10])
PKG_CHECK_MODULES([CGROUP], [libcgroup >= 2.0])
PKG_CHECK_MODULES([XML], [libxml-2.0])
PKG_CHECK_MODULES([FUSE], [fuse3 >= 3.12], [have_fuse=yes], [AC_MSG_WARN([the lab needs fuse3])])
AM_CONDITIONAL([LAB], [test "$have_fuse" = yes])
AC_ARG_WITH([mpi],
    [AS_HELP_STRING([--with-mpi=NAME], [the MPI-IO interposer's library, by its pkg-config name (mpich)])],
    [], [with_mpi=mpich])
PKG_CHECK_MODULES([MPI], [$with_mpi], [have_mpi=yes], [AC_MSG_WARN([the MPI-IO interposer needs MPI])])
AM_CONDITIONAL([MPI], [test "$have_mpi" = yes])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [AC_MSG_WARN([make check needs cmocka])])

dnl With these, a call that EL 9 lacks is an error everywhere.
AC_DEFINE([GLIB_VERSION_MIN_REQUIRED], [GLIB_VERSION_2_68], [The oldest GLib to run on.])
AC_DEFINE([GLIB_VERSION_MAX_ALLOWED], [GLIB_VERSION_2_68], [The newest GLib to call.])
AC_DEFINE([CURL_DISABLE_DEPRECATION], [1], [libcurl 7.76 has only the older names of some options.])

AC_CHECK_HEADER([xfs/xfs.h], [], [AC_MSG_ERROR([XFS headers are missing])], [#define _GNU_SOURCE])

dnl Our warnings are not for other projects' headers.
for package in GLUSTER CORE PROGRAM RECOVERY URING UCX CGROUP XML FUSE MPI; do
    eval "flags=\$${package}_CFLAGS"
    flags=$(echo " $flags" | sed 's/ -I/ -isystem /g')
    eval "${package}_CFLAGS=\$flags"
done

dnl glusterfs-api's version is the API's, then Gluster's own.
gluster_version=$($PKG_CONFIG --modversion glusterfs-api | cut -d. -f2-)
AC_SUBST([GLUSTER_VERSION], [$gluster_version])
AC_DEFINE_UNQUOTED([SW_GLUSTER_MAJOR], [${gluster_version%%.*}], [Its first number.])
AC_ARG_WITH([xlatordir],
    [AS_HELP_STRING([--with-xlatordir=DIR], [where Gluster loads user translators from])],
    [xlatordir=$withval],
    [xlatordir=$($PKG_CONFIG --variable=libdir glusterfs-api)/glusterfs/$gluster_version/xlator/user])
AC_SUBST([xlatordir])
AC_SUBST([filterdir], ["${xlatordir%/xlator/*}/filter"])

AC_ARG_WITH([systemdsystemunitdir],
    [AS_HELP_STRING([--with-systemdsystemunitdir=DIR], [for the units (PREFIX/lib/systemd/system)])],
    [unitdir=$withval], [unitdir='${prefix}/lib/systemd/system'])
AC_SUBST([unitdir])
AC_PATH_PROG([HELP2MAN], [help2man])
AS_IF([test -z "$HELP2MAN"], [AC_MSG_WARN([the programs' manual pages need help2man])])
AM_CONDITIONAL([MANUAL], [test -n "$HELP2MAN"])

dnl Gluster installs no config.h, yet its structures depend on these. The translator checks the
dnl result against the running brick.
AC_CHECK_SIZEOF([short])
AC_CHECK_SIZEOF([int])
AC_CHECK_SIZEOF([long])
AC_CHECK_SIZEOF([long long])
GLUSTER_CFLAGS="$GLUSTER_CFLAGS -DGF_LINUX_HOST_OS -DHAVE_ATOMIC_BUILTINS -DHAVE_SYNC_BUILTINS"
dnl Without these, its headers make lgetxattr and the like follow links, and drop nanoseconds.
GLUSTER_CFLAGS="$GLUSTER_CFLAGS -DHAVE_LLISTXATTR -DHAVE_STRUCT_STAT_ST_ATIM_TV_NSEC"
AC_CHECK_LIB([glusterfs], [mem_get_calloc], [:],
    [GLUSTER_CFLAGS="$GLUSTER_CFLAGS -DGF_DISABLE_MEMPOOL"])

AC_ARG_ENABLE([sanitizers],
    [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])])
AS_IF([test "$enable_sanitizers" = yes],
    [SANITIZER_FLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"])
AC_SUBST([SANITIZER_FLAGS])

AC_CONFIG_HEADERS([config.h])
AC_CONFIG_FILES([Makefile client/staging/spillway-staging.pc])
AC_OUTPUT
