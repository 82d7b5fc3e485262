// libstdc++'s assertions call this. GCC 15 and later turn them on wherever host code is not optimised.
extern "C" [[noreturn]] void abort() { __builtin_trap(); }
