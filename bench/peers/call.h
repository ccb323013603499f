#include <dlfcn.h>

// CALL calls a function of the file's library by name, so that building needs none of its files.
// The function's parameters are taken to have the types of the arguments.
#define CALL(result, name, ...) ((result (*)())dlsym(library, #name))(__VA_ARGS__)
