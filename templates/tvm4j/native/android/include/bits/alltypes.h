// No include guard: musl includes this file once for each set of types that it needs.
#ifndef __DEFINED_pthread_mutexattr_t
#define __DEFINED_pthread_mutexattr_t
#define __DEFINED_pthread_condattr_t
typedef long pthread_mutexattr_t;
typedef long pthread_condattr_t;
#endif

#include_next <bits/alltypes.h>
