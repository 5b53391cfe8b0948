// Runs TVM's RPC endpoint over callbacks, which leaves sockets and files to Java.
#include <runtime/rpc/rpc_endpoint.h>
#include <tvm/ffi/reflection/registry.h>

namespace tvma {

// The audit knows a library with an RPC server by this name.
TVM_FFI_STATIC_INIT_BLOCK() {
  using namespace tvm;
  ffi::reflection::GlobalDef().def("tvma.rpc.Serve", [](ffi::Function send, ffi::Function receive) {
    auto channel = std::make_unique<runtime::CallbackChannel>(send, receive);
    runtime::RPCEndpoint::Create(std::move(channel), "tvm-android", "client")->ServerLoop();
  });
}

}  // namespace tvma
