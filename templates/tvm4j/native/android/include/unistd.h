// Android numbers nearly every sysconf name differently. These are the ones in use.
#pragma once
#include_next <unistd.h>

#undef _SC_PAGESIZE
#undef _SC_NPROCESSORS_CONF
#undef _SC_NPROCESSORS_ONLN
#define _SC_PAGESIZE 39
#define _SC_NPROCESSORS_CONF 96
#define _SC_NPROCESSORS_ONLN 97
