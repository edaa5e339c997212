/* An agent that takes the capability to sample allocations, as another profiler does. */
#include <jvmti.h>

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
    jvmtiEnv *jvmti;
    jvmtiCapabilities wanted = {.can_generate_sampled_object_alloc_events = 1};
    if ((*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2) != JNI_OK) return JNI_ERR;
    return (*jvmti)->AddCapabilities(jvmti, &wanted);
}

JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *options, void *reserved) { return Agent_OnLoad(vm, options, reserved); }
