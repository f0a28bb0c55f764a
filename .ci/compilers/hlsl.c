// hlsl.exe fxc|dxc DLL FILE...: compiles each file with Microsoft's compiler in DLL, with the flags that wgpu passes.
#define COBJMACROS
#include <d3dcompiler.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

// MinGW has no dxcapi.h. This is the start of each interface, up to the last method that is called.
typedef struct {
    const void *bytes;
    SIZE_T size;
    UINT encoding;
} DxcBuffer;

typedef struct DxcResult {
    const struct {
        void *unknown[3];
        HRESULT(WINAPI *GetStatus)(struct DxcResult *, HRESULT *);
        void *GetResult;
        HRESULT(WINAPI *GetErrorBuffer)(struct DxcResult *, ID3DBlob **);
    } *methods;
} DxcResult;

typedef struct DxcCompiler {
    const struct {
        void *unknown[3];
        HRESULT(WINAPI *Compile)(
            struct DxcCompiler *, const DxcBuffer *, LPCWSTR *, UINT32, void *, REFIID, DxcResult **);
    } *methods;
} DxcCompiler;

static const GUID DXC_CLASS = {0x73e22d93, 0xe6ce, 0x47f3, {0xb5, 0xbf, 0xf0, 0x66, 0x4f, 0x39, 0xc1, 0xb0}};
static const GUID DXC_COMPILER = {0x228b4687, 0x5a6a, 0x4730, {0x90, 0x0c, 0x97, 0x02, 0xb2, 0x20, 0x3f, 0x54}};
static const GUID DXC_RESULT = {0x58346cda, 0xdde7, 0x4497, {0x94, 0x61, 0x6f, 0x87, 0xaf, 0x5e, 0x06, 0x59}};

static void require(int holds, const char *what) {
    if (!holds) {
        printf("failed: %s\n", what);
        exit(2);
    }
}

static void *function(HMODULE dll, const char *name) {
    void *address = (void *)GetProcAddress(dll, name);
    require(address != NULL, name);
    return address;
}

static HRESULT fxc(HMODULE dll, const char *text, size_t size, ID3DBlob **log) {
    pD3DCompile compile = function(dll, "D3DCompile");
    ID3DBlob *code;
    return compile(text, size, "shader", NULL, NULL, "main", "cs_5_1", D3DCOMPILE_ENABLE_STRICTNESS, 0, &code, log);
}

static HRESULT dxc(HMODULE dll, const char *text, size_t size, ID3DBlob **log) {
    HRESULT(WINAPI * create)(REFCLSID, REFIID, DxcCompiler **) = function(dll, "DxcCreateInstance");
    LPCWSTR flags[] = {L"-E", L"main", L"-T", L"cs_6_0", L"-HV", L"2018", L"-no-warnings", L"-Ges"};
    DxcBuffer source = {text, size, CP_UTF8};
    DxcCompiler *compiler;
    DxcResult *result;
    require(SUCCEEDED(create(&DXC_CLASS, &DXC_COMPILER, &compiler)), "DxcCreateInstance");
    HRESULT status = compiler->methods->Compile(compiler, &source, flags, ARRAYSIZE(flags), NULL, &DXC_RESULT, &result);
    if (SUCCEEDED(status)) {
        result->methods->GetStatus(result, &status);
        result->methods->GetErrorBuffer(result, log);
    }
    return status;
}

int main(int count, char **arguments) {
    require(count > 3, "usage: hlsl.exe fxc|dxc DLL FILE...");
    HMODULE dll = LoadLibraryA(arguments[2]);
    require(dll != NULL, arguments[2]);
    int failed = 0;
    for (char **path = arguments + 3; *path; path++) {
        static char text[1 << 24];
        FILE *file = fopen(*path, "rb");
        require(file != NULL, *path);
        size_t size = fread(text, 1, sizeof text, file);
        require(feof(file), *path);
        fclose(file);
        ID3DBlob *log = NULL;
        HRESULT status = (strcmp(arguments[1], "fxc") == 0 ? fxc : dxc)(dll, text, size, &log);
        if (FAILED(status)) {
            failed = 1;
            printf("%s: error %#lx\n", *path, status);
            if (log) {
                printf("%.*s\n", (int)ID3D10Blob_GetBufferSize(log), (char *)ID3D10Blob_GetBufferPointer(log));
            }
        }
    }
    return failed;
}
