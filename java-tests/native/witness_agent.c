/*
 * A second JVMTI agent, which gives the tests evidence that owes nothing to the first. Its option is one of:
 *   spy   at launch: print each environment, capability request and event switch of the agents loaded after it
 *   wrap  at launch: put a wrapper in the place of RedefineClasses, in the JVM's own table
 *   PATH  at launch: stall at an unload for as long as this file exists, so that later events queue up in the JVM
 *   PATH  on attach: write the address and size of every compiled method to this file
 */
#include <jvmti.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const struct JNIInvokeInterface_ *real_vm;
static const struct jvmtiInterface_1_ *real_env;
static char *gate;
static FILE *listing;
static __thread int is_listing;

static jvmtiError JNICALL add_capabilities(jvmtiEnv *env, const jvmtiCapabilities *wanted) {
    dprintf(STDOUT_FILENO, "jvmti capabilities\n");
    return real_env->AddCapabilities(env, wanted);
}

static jvmtiError JNICALL switch_event(jvmtiEnv *env, jvmtiEventMode mode, jvmtiEvent event, jthread thread, ...) {
    dprintf(STDOUT_FILENO, "jvmti %s %d\n", mode == JVMTI_ENABLE ? "on" : "off", event);
    return real_env->SetEventNotificationMode(env, mode, event, thread);
}

static jint JNICALL get_env(JavaVM *vm, void **result, jint version) {
    static struct jvmtiInterface_1_ functions;
    jint status = real_vm->GetEnv(vm, result, version);
    if (status == JNI_OK && (version & JVMTI_VERSION_MASK_INTERFACE_TYPE) == JVMTI_VERSION_INTERFACE_JVMTI) {
        dprintf(STDOUT_FILENO, "jvmti environment\n");
        jvmtiEnv *env = *result;
        functions = *(real_env = *env);
        functions.AddCapabilities = add_capabilities;
        functions.SetEventNotificationMode = switch_event;
        *env = &functions;
    }
    return status;
}

static void JNICALL on_load(jvmtiEnv *env, jmethodID method, jint size, const void *code, jint map_length,
                            const jvmtiAddrLocationMap *map, const void *info) {
    if (is_listing) fprintf(listing, "%lu %d\n", (unsigned long)code, size);
}

static void JNICALL on_unload(jvmtiEnv *env, jmethodID method, const void *code) {
    while (access(gate, F_OK) == 0) usleep(1000);
}

static jvmtiEnv *listen_to_loads(JavaVM *vm) {
    jvmtiEnv *env;
    jvmtiCapabilities wanted = {.can_generate_compiled_method_load_events = 1};
    jvmtiEventCallbacks callbacks = {.CompiledMethodLoad = on_load, .CompiledMethodUnload = on_unload};
    int failed = (*vm)->GetEnv(vm, (void **)&env, JVMTI_VERSION_1) || (*env)->AddCapabilities(env, &wanted)
        || (*env)->SetEventCallbacks(env, &callbacks, sizeof callbacks)
        || (*env)->SetEventNotificationMode(env, JVMTI_ENABLE, JVMTI_EVENT_COMPILED_METHOD_LOAD, NULL);
    return failed ? NULL : env;
}

static jvmtiError (JNICALL *real_redefine)(jvmtiEnv *, jint, const jvmtiClassDefinition *);

static jvmtiError JNICALL redefine(jvmtiEnv *env, jint count, const jvmtiClassDefinition *definitions) {
    return real_redefine(env, count, definitions);
}

static jint wrap_redefinition(JavaVM *vm) {
    struct jvmtiInterface_1_ **env;
    if ((*vm)->GetEnv(vm, (void **)&env, JVMTI_VERSION_1) != JNI_OK) return JNI_ERR;
    real_redefine = (*env)->RedefineClasses;
    (*env)->RedefineClasses = redefine;
    return JNI_OK;
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *option, void *reserved) {
    static struct JNIInvokeInterface_ functions;
    if (strcmp(option, "wrap") == 0) return wrap_redefinition(vm);
    if (strcmp(option, "spy") != 0) {
        gate = strdup(option);
        /* The JVM posts an unload only for a method whose load it has posted. */
        jvmtiEnv *env = listen_to_loads(vm);
        return !env || (*env)->SetEventNotificationMode(env, JVMTI_ENABLE, JVMTI_EVENT_COMPILED_METHOD_UNLOAD, NULL);
    }
    functions = *(real_vm = *vm);
    functions.GetEnv = get_env;
    *vm = &functions;
    return JNI_OK;
}

JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *path, void *reserved) {
    jvmtiEnv *env = listen_to_loads(vm);
    if (!env || !(listing = fopen(path, "w"))) return JNI_ERR;
    is_listing = 1;
    int failed = (*env)->GenerateEvents(env, JVMTI_EVENT_COMPILED_METHOD_LOAD);
    is_listing = 0;
    failed |= (*env)->SetEventNotificationMode(env, JVMTI_DISABLE, JVMTI_EVENT_COMPILED_METHOD_LOAD, NULL);
    return fclose(listing) || failed ? JNI_ERR : JNI_OK;
}
