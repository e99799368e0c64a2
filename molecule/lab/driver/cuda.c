// The driver of a GB10 whose memory is all taken. It loads kernels, and every other call ends in error 2.
int cuInit(void) { return 0; }
int cuDevicePrimaryCtxRetain(void) { return 0; }
int cuCtxSetCurrent(void) { return 0; }
int cuModuleLoadData(void *module, unsigned *code) { return *code == 0xBA55ED50 ? 0 : 200; }
int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
int cuDeviceGetAttribute(int *value, int which) { *value = which == 75 ? 12 : 1; return 0; }
int cuGetErrorString(int error, const char **text) { *text = error == 2 ? "out of memory" : "invalid image"; return 0; }
