// Identifies this library to __cxa_atexit. A C toolchain's start files would define it.
__attribute__((visibility("hidden"))) void* __dso_handle = &__dso_handle;
