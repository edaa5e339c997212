/* The native half of jni.Plugins and jni.Nested. */

#include <dlfcn.h>
#include <jni.h>

static long (*run)(long);

JNIEXPORT jlong JNICALL Java_jni_Plugins_open(JNIEnv *env, jclass type, jstring path) {
    const char *text = (*env)->GetStringUTFChars(env, path, NULL);
    void *plugin = dlopen(text, RTLD_LAZY);
    (*env)->ReleaseStringUTFChars(env, path, text);
    run = plugin ? dlsym(plugin, "plugin_run") : NULL;
    return run ? (jlong)plugin : 0;
}

/* The addition prevents a tail call, which would leave this function off the stack. */
JNIEXPORT jlong JNICALL Java_jni_Plugins_call(JNIEnv *env, jclass type, jlong plugin, jlong x) { return run(x) + 1; }

JNIEXPORT void JNICALL Java_jni_Plugins_close(JNIEnv *env, jclass type, jlong plugin) { dlclose((void *)plugin); }

JNIEXPORT jboolean JNICALL Java_jni_Nested_callBack(JNIEnv *env, jclass type, jobject task) {
    jmethodID method = (*env)->GetMethodID(env, (*env)->GetObjectClass(env, task), "run", "()V");
    (*env)->CallVoidMethod(env, task, method);
    return !(*env)->ExceptionCheck(env);
}
