// An OpenCL driver that passes its work to the machine's own, by the Pixel protocol. It fails as
// FAULT says, and writes a line to the file CALLS for each copy, buffer and program.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

// Integers and pointers are all passed alike, so nine words can stand for any function's arguments.
#define ARGUMENTS                                                                                 \
  intptr_t a, intptr_t b, intptr_t c, intptr_t d, intptr_t e, intptr_t f, intptr_t g, intptr_t h, \
      intptr_t i
#define REAL(name) ((intptr_t (*)(ARGUMENTS))dlsym(real, name))(a, b, c, d, e, f, g, h, i)

static void* real;

static int fault(const char* name) { return getenv("FAULT") && !strcmp(getenv("FAULT"), name); }

static void note(const char* what, long size) {
  FILE* file = getenv("CALLS") ? fopen(getenv("CALLS"), "a") : NULL;
  if (!file) return;
  fprintf(file, "%s %ld\n", what, size);
  fclose(file);
}

static intptr_t Platforms(ARGUMENTS) {
  return fault("no platform") ? -1001 : REAL("clGetPlatformIDs");
}

static intptr_t DeviceInfo(ARGUMENTS) {
  int status = REAL("clGetDeviceInfo");
  if (d && b == 0x102D && fault("updated")) *(char*)d = 'X';
  if (d && b == 0x1030 && fault("no extensions")) *(char*)d = 0;
  return status;
}

static intptr_t FromSource(ARGUMENTS) {
  const char* broken = "this is not C";
  if (fault("compiler")) c = (intptr_t)&broken;
  note("source", 0);
  return REAL("clCreateProgramWithSource");
}

static intptr_t FromBinary(ARGUMENTS) {
  note("binary", 0);
  if (!fault("stale binary")) return REAL("clCreateProgramWithBinary");
  *(int*)g = -42;
  return 0;
}

static intptr_t GroupInfo(ARGUMENTS) {
  int status = REAL("clGetKernelWorkGroupInfo");
  if (fault("small groups")) *(size_t*)e = 2;
  return status;
}

static intptr_t Launch(ARGUMENTS) { return fault("launch") ? -5 : REAL("clEnqueueNDRangeKernel"); }

static intptr_t Create(ARGUMENTS) {
  note("create", c);
  if (!fault("memory")) return REAL("clCreateBuffer");
  *(int*)e = -4;
  return 0;
}

static intptr_t Release(ARGUMENTS) {
  note("release", 0);
  return REAL("clReleaseMemObject");
}

static intptr_t Write(ARGUMENTS) {
  note("write", e);
  return REAL("clEnqueueWriteBuffer");
}

static intptr_t Read(ARGUMENTS) {
  note("read", e);
  int status = REAL("clEnqueueReadBuffer");
  if (fault("wrong values")) *(float*)f += 100;
  return status;
}

EXPORT void enableOpenCL(void) { real = dlopen("libOpenCL.so.1", RTLD_NOW); }

EXPORT void* loadOpenCLPointer(const char* name) {
  const struct {
    const char* name;
    void* function;
  } own[] = {
      {"clGetPlatformIDs", Platforms},
      {"clGetDeviceInfo", DeviceInfo},
      {"clCreateProgramWithSource", FromSource},
      {"clCreateProgramWithBinary", FromBinary},
      {"clGetKernelWorkGroupInfo", GroupInfo},
      {"clEnqueueNDRangeKernel", Launch},
      {"clCreateBuffer", Create},
      {"clReleaseMemObject", Release},
      {"clEnqueueWriteBuffer", Write},
      {"clEnqueueReadBuffer", Read},
  };
  for (size_t n = 0; real && n < sizeof(own) / sizeof(*own); ++n) {
    if (!strcmp(name, own[n].name)) return own[n].function;
  }
  return real ? dlsym(real, name) : NULL;
}
