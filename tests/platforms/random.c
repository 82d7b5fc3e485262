// bcryptprimitives.dll, which Rust's library needs and Wine 8 lacks.
#include <windows.h>

BOOLEAN NTAPI SystemFunction036(void* bytes, ULONG count);

__declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE* bytes, SIZE_T count) { return SystemFunction036(bytes, count); }
