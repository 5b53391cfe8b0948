package org.apache.tvm;

import java.util.Collections;
import java.util.Set;
import java.util.WeakHashMap;

/**
 * Lets threads share a Relax VM, which is not thread-safe. Calls take turns. The VM also remembers
 * one set of inputs and outputs, so a thread whose inputs were replaced gets an exception in place
 * of another thread's result.
 */
final class VmGuard {
  private final Set<Thread> displaced =
      Collections.newSetFromMap(new WeakHashMap<Thread, Boolean>());
  private Thread lastSetter;

  /** One of the VM's functions. */
  final class Entry {
    private final boolean sets;
    private final boolean reads;

    Entry(String name) {
      sets = name.startsWith("set_input");
      reads = name.equals("invoke_stateful") || name.startsWith("get_output");
    }

    TVMValue call(Function function, Object[] arguments) {
      synchronized (VmGuard.this) {
        Thread caller = Thread.currentThread();
        if (sets) {
          if (lastSetter != null) {
            displaced.add(lastSetter);
          }
          displaced.remove(caller);
          lastSetter = caller;
        } else if (reads && displaced.contains(caller)) {
          throw new TVMException(
              "Another thread has called set_input on this VM since this one did. Pass the inputs"
                  + " straight to the model's function, or give each thread a VM.");
        }
        return function.callUnguarded(arguments);
      }
    }
  }
}
