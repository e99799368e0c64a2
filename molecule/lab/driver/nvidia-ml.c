// What vLLM and Ray ask NVML, to learn that a node has a GB10.
#include <string.h>

int nvmlInit_v2(void) { return 0; }
int nvmlInitWithFlags(void) { return 0; }
int nvmlShutdown(void) { return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 1; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device) { *device = device; return index ? 2 : 0; }
int nvmlDeviceGetName(void *device, char *name) { strcpy(name, "NVIDIA GB10"); return 0; }
int nvmlDeviceGetCudaComputeCapability(void *device, int *major, int *minor) { *major = 12; *minor = 1; return 0; }
// A GB10 has no memory of its own, and answers "not supported".
int nvmlDeviceGetMemoryInfo(void) { return 3; }
