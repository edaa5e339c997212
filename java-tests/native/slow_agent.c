/* A second JVMTI agent that delays each live load, so that most are still in the JVM's queue when it exits. */
#include <jvmti.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static void JNICALL on_load(jvmtiEnv *env, jmethodID method, jint size, const void *code, jint map_length,
                            const jvmtiAddrLocationMap *map, const void *info) {
    char thread[16];
    if (prctl(PR_GET_NAME, thread) == 0 && strcmp(thread, "Service Thread") == 0) usleep(100000);
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
    jvmtiEnv *env;
    jvmtiCapabilities wanted = {.can_generate_compiled_method_load_events = 1};
    jvmtiEventCallbacks callbacks = {.CompiledMethodLoad = on_load};
    return (*vm)->GetEnv(vm, (void **)&env, JVMTI_VERSION_1) || (*env)->AddCapabilities(env, &wanted)
        || (*env)->SetEventCallbacks(env, &callbacks, sizeof callbacks)
        || (*env)->SetEventNotificationMode(env, JVMTI_ENABLE, JVMTI_EVENT_COMPILED_METHOD_LOAD, NULL);
}
