/* The static file (`make static`) has no dynamic linker, so dlopen() always fails in it. */
#pragma once

/* What to do about a library that could not be loaded; `cure` holds in an ordinary build. */
#ifdef STATIC_BUILD
#define LIBRARY_CURE(cure) "this static build loads no libraries; use one made by plain `make`"
#else
#define LIBRARY_CURE(cure) cure
#endif
