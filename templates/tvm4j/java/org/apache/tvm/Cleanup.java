package org.apache.tvm;

import java.lang.ref.PhantomReference;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.util.Collections;
import java.util.HashSet;
import java.util.Set;

/** Frees something native once: on close, or some time after its owner has become garbage. */
abstract class Cleanup extends PhantomReference<Object> {
  private static final ReferenceQueue<Object> ABANDONED = new ReferenceQueue<>();
  private static final Set<Cleanup> OPEN = Collections.synchronizedSet(new HashSet<Cleanup>());

  /** Each new one clears up after earlier ones, so no thread is needed. */
  Cleanup(Object owner) {
    super(owner, ABANDONED);
    OPEN.add(this);
    closeAbandoned();
  }

  static void closeAbandoned() {
    for (Reference<?> next = ABANDONED.poll(); next != null; next = ABANDONED.poll()) {
      ((Cleanup) next).close();
    }
  }

  abstract void free();

  final void close() {
    if (OPEN.remove(this)) {
      clear();
      free();
    }
  }
}
