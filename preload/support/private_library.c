#include "preload/support/private_library.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

static void *open_library(const char *soname)
{
    /* In a namespace of its own, a program's crc32 or malloc cannot replace the library's. */
    static Lmid_t namespace = LM_ID_NEWLM;
    void *library = dlmopen(namespace, soname, RTLD_NOW | RTLD_LOCAL);
    if (library)
        dlinfo(library, RTLD_DI_LMID, &namespace);
    return library ? library : dlopen(soname, RTLD_NOW | RTLD_LOCAL);
}

int private_library_load(const char *soname, const struct library_function *functions, size_t count,
                         struct failure *failure)
{
    void *library = open_library(soname);
    for (size_t i = 0; i < count; i++) {
        void *address = library ? dlsym(library, functions[i].name) : NULL;
        if (!address)
            return fail(failure, ENOENT, "%s", dlerror());
        memcpy(functions[i].pointer, &address, sizeof address);
    }
    return 0;
}
