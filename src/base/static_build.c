/* A static glibc can load libraries, but is apt to crash with those of another glibc. */
#include "base/static_build.h"

#ifdef STATIC_BUILD
#include <nss.h>
#include <stddef.h>

/* The linker sends every call of dlopen() here. */
void *no_dlopen(const char *name, int flags) __asm__("__wrap_dlopen");
void *no_dlopen(__attribute__((unused)) const char *name, __attribute__((unused)) int flags)
{
	return NULL;
}

/* These sources of names are built in. nsswitch.conf may list others, which are libraries. */
void static_build_begin(void);
__attribute__((constructor)) void static_build_begin(void)
{
	(void)__nss_configure_lookup("passwd", "files");
	(void)__nss_configure_lookup("group", "files");
	(void)__nss_configure_lookup("services", "files");
	(void)__nss_configure_lookup("hosts", "files dns");
}
#endif
