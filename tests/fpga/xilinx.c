// Dresses an OpenCL driver up as Xilinx's runtime, and reports the calls on standard error.
//
// Its "bitstream" is OpenCL C. A buffer has device memory of its own, which only a migration or a
// map connects with the host's. All other calls go to the real library, which this one is linked to.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

void *clCreateProgramWithSource(void *, uint32_t, const char **, const size_t *, int *);

static struct { void *handle; char *host, *device; size_t size; unsigned bank; } buffers[64];
static int count;

static int find(void *handle) {
    int index = count;
    while (buffers[--index].handle != handle) {}
    return index;
}

static int answer(const char *text, char *value, size_t *size) {
    if (value) strcpy(value, text);
    if (size) *size = strlen(text) + 1;
    return 0;
}

int clGetPlatformInfo(void *platform, uint32_t what, size_t room, void *value, size_t *size) {
    enum { VENDOR = 0x903 };
    return what == VENDOR ? answer("Xilinx", value, size) : REAL(clGetPlatformInfo)(platform, what, room, value, size);
}

int clGetDeviceInfo(void *device, uint32_t what, size_t room, void *value, size_t *size) {
    enum { TYPE = 0x1000, NAME = 0x102b, ACCELERATOR = 8 };
    if (what == NAME) return answer("xilinx_aws-vu9p-f1-04261818", value, size);
    int status = REAL(clGetDeviceInfo)(device, what, room, value, size);
    if (what == TYPE && value) *(uint64_t *)value = ACCELERATOR;
    return status;
}

void *clCreateProgramWithBinary(void *context, uint32_t devices, void **ids, const size_t *lengths,
                                const char **binaries, int *accepted, int *status) {
    return clCreateProgramWithSource(context, 1, binaries, lengths, status);
}

void *clCreateBuffer(void *context, uint64_t flags, size_t size, void *pointer, int *status) {
    struct { uint32_t bank; char *data; void *unused; } *placed = pointer;
    if (flags != 0x80000009 || placed->bank >> 31 != 1 || (uintptr_t)placed->data % 4096 || placed->unused) abort();
    char *device = memset(aligned_alloc(4096, (size + 4095) / 4096 * 4096), 0xff, size);
    void *handle = REAL(clCreateBuffer)(context, 9, size, device, status);
    buffers[count++] = (__typeof__(buffers[0])){handle, placed->data, device, size, placed->bank & 0xff};
    return handle;
}

int clEnqueueMigrateMemObjects(void *queue, uint32_t n, void **handles, uint64_t to_host, uint32_t waits,
                               void **events, void **event) {
    fprintf(stderr, "xilinx: %s", to_host ? "fetch" : "send");
    for (uint32_t k = 0; k < n; k++) {
        __typeof__(buffers[0]) b = buffers[find(handles[k])];
        memcpy(to_host ? b.host : b.device, to_host ? b.device : b.host, b.size);
        fprintf(stderr, " %u", b.bank);
    }
    fprintf(stderr, "\n");
    return REAL(clEnqueueMigrateMemObjects)(queue, n, handles, to_host, waits, events, event);
}

int clSetKernelArg(void *kernel, uint32_t index, size_t size, const void *value) {
    if (index == 1) fprintf(stderr, "xilinx: control %#llx\n", *(const unsigned long long *)value);
    return REAL(clSetKernelArg)(kernel, index, size, value);
}
