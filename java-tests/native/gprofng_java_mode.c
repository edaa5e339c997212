/* An agent that raises the collector's flag as `-j on` does, since Debian 12 builds gprofng without that mode. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <jvmti.h>

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
    int *java_mode = dlsym(RTLD_DEFAULT, "__collector_java_mode");
    if (!java_mode)
        return JNI_ERR;
    *java_mode = 1;
    return JNI_OK;
}
