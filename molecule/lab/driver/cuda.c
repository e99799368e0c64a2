// The driver of a GB10 whose memory is all taken. It loads kernels, and every other call ends in error 2.
#include <string.h>

int cuInit(void) { return 0; }
int cuDevicePrimaryCtxRetain(void) { return 0; }
int cuCtxSetCurrent(void) { return 0; }
int cuModuleLoadData(void *module, unsigned *code) { return *code == 0xBA55ED50 ? 0 : 200; }
int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
int cuDeviceGetAttribute(int *value, int which) { *value = which == 75 ? 12 : 1; return 0; }
int cuGetErrorString(int error, const char **text) { *text = error == 2 ? "out of memory" : "invalid image"; return 0; }

// The CUDA runtime, and so torch, gets its calls from here.
static int out_of_memory(void) { return 2; }
int cuGetProcAddress_v2(const char *name, void **call) {
    *call = !strcmp(name, "cuDriverGetVersion") ? (void *)cuDriverGetVersion
          : !strcmp(name, "cuGetProcAddress")   ? (void *)cuGetProcAddress_v2
                                                : (void *)out_of_memory;
    return 0;
}
