#include <dlfcn.h>

#include <cstring>

#include "bridge.h"

namespace tvma::jni {
namespace {

DLTensor& Described(jlong tensor) { return *TVMFFITensorGetDLTensorPtr(Pointer(tensor)); }

char* FirstByte(const DLTensor& tensor) {
  return static_cast<char*>(tensor.data) + tensor.byte_offset;
}

TvmaType TypeOf(jint dtype, const std::vector<jlong>& shape) {
  return {__builtin_bit_cast(DLDataType, dtype), static_cast<int32_t>(shape.size()), shape.data()};
}

bool IsDense(const DLTensor& tensor) {
  bool dense = true;
  int64_t stride = 1;
  for (int axis = tensor.ndim - 1; tensor.strides && axis >= 0; --axis) {
    dense &= tensor.shape[axis] == 1 || tensor.strides[axis] == stride;
    stride *= tensor.shape[axis];
  }
  return dense || stride == 0;
}

void RetainObject(JNIEnv*, jclass, jlong object) { TVMFFIObjectIncRef(Pointer(object)); }

void ReleaseObject(JNIEnv*, jclass, jlong object) { TVMFFIObjectDecRef(Pointer(object)); }

jlong Address(JNIEnv* env, jclass, jobject buffer) {
  return Number(env->GetDirectBufferAddress(buffer));
}

// The tensor keeps the buffer reachable, so native code may hold it for as long as it likes.
jlong WrapBuffer(JNIEnv* env, jclass, jobject buffer, jint dtype, jlongArray java_shape) {
  std::vector<jlong> shape = FromJava(env, java_shape);
  TvmaType type = TypeOf(dtype, shape);
  TVMFFIObjectHandle tensor = nullptr;
  Check(env, tvma_wrap(env->GetDirectBufferAddress(buffer), &type, DeleteGlobal,
                       env->NewGlobalRef(buffer), &tensor));
  return Number(tensor);
}

jlong Allocate(JNIEnv* env, jclass, jint dtype, jlongArray java_shape) {
  std::vector<jlong> shape = FromJava(env, java_shape);
  TvmaType type = TypeOf(dtype, shape);
  TVMFFIObjectHandle tensor = nullptr;
  Check(env, tvma_allocate(&type, &tensor));
  return Number(tensor);
}

// The dtype, then the shape.
jlongArray Describe(JNIEnv* env, jclass, jlong handle) {
  const DLTensor& tensor = Described(handle);
  if (tensor.device.device_type != kDLCPU || !IsDense(tensor)) {
    Throw(env, "ValueError", "Java can only see contiguous tensors on the CPU");
    return nullptr;
  }
  std::vector<jlong> numbers{__builtin_bit_cast(jint, tensor.dtype)};
  numbers.insert(numbers.end(), tensor.shape, tensor.shape + tensor.ndim);
  jlongArray array = env->NewLongArray(numbers.size());
  if (array) env->SetLongArrayRegion(array, 0, numbers.size(), numbers.data());
  return array;
}

jobject View(JNIEnv* env, jclass, jlong tensor, jint size) {
  return env->NewDirectByteBuffer(FirstByte(Described(tensor)), size);
}

void CopyOut(JNIEnv* env, jclass, jlong tensor, jobject destination, jint size) {
  if (size) memcpy(env->GetDirectBufferAddress(destination), FirstByte(Described(tensor)), size);
}

// Memory inside a library is a mapped weight, and writing to it would crash.
jboolean IsMapped(JNIEnv*, jclass, jlong tensor) {
  Dl_info library;
  return dladdr(FirstByte(Described(tensor)), &library) != 0;
}

}  // namespace

Methods TensorMethods() {
  return {
      Method("retain", "(J)V", RetainObject),
      Method("release", "(J)V", ReleaseObject),
      Method("address", "(Ljava/nio/ByteBuffer;)J", Address),
      Method("wrap", "(Ljava/nio/ByteBuffer;I[J)J", WrapBuffer),
      Method("allocate", "(I[J)J", Allocate),
      Method("describe", "(J)[J", Describe),
      Method("view", "(JI)Ljava/nio/ByteBuffer;", View),
      Method("copyOut", "(JLjava/nio/ByteBuffer;I)V", CopyOut),
      Method("isMapped", "(J)Z", IsMapped),
  };
}

}  // namespace tvma::jni
