// Built for the baseline CPU, like start.c. Only two methods exist until the checks have passed.
#include <jni.h>

#include "../runtime/tvma.h"

void tvma_bind_natives(JNIEnv* env, jclass owner);

static jstring fingerprint(JNIEnv* env, jclass owner) {
  return (*env)->NewStringUTF(env, tvma_plan.fingerprint);
}

static jstring start(JNIEnv* env, jclass owner) {
  const char* refusal = tvma_start();
  if (refusal) return (*env)->NewStringUTF(env, refusal);
  tvma_bind_natives(env, owner);
  return NULL;
}

JNIEXPORT jint JNI_OnLoad(JavaVM* vm, void* reserved) {
  const JNINativeMethod methods[] = {
      {"fingerprint", "()Ljava/lang/String;", (void*)fingerprint},
      {"start", "()Ljava/lang/String;", (void*)start},
  };
  JNIEnv* env;
  if ((*vm)->GetEnv(vm, (void**)&env, JNI_VERSION_1_6) != JNI_OK) return JNI_ERR;
  jclass owner = (*env)->FindClass(env, tvma_plan.java_class);
  if (owner && (*env)->RegisterNatives(env, owner, methods, 2) == JNI_OK) return JNI_VERSION_1_6;
  (*env)->ExceptionClear(env);
  return JNI_ERR;
}
