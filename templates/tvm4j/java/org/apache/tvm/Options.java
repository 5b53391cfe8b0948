package org.apache.tvm;

/** How an SDK runs. Immutable: each method returns a changed copy. */
public final class Options {
  /** Where the worker threads run. The calling thread is never moved. */
  public enum Cores {
    /** Every core but those of the slowest cluster. */
    BIG,
    /** The slowest cluster, which uses the least power. */
    LITTLE,
    /** Every core. */
    ALL
  }

  private static final int MAX_THREADS = 256;

  final int threads;
  final Cores cores;
  final boolean lazy;

  /** One thread for each big core, with every model loaded at once. */
  public Options() {
    this(0, Cores.BIG, false);
  }

  private Options(int threads, Cores cores, boolean lazy) {
    this.threads = threads;
    this.cores = cores;
    this.lazy = lazy;
  }

  /** How many threads compute, counting the caller. 0 means one for each chosen core. */
  public Options threads(int count) {
    if (count < 0 || count > MAX_THREADS) {
      throw new TVMException.InvalidArgument(
          "threads must be from 0 to " + MAX_THREADS + ", not " + count + ".");
    }
    return new Options(count, cores, lazy);
  }

  public Options cores(Cores chosen) {
    return new Options(threads, Checks.given(chosen, "cores"), lazy);
  }

  /** Whether to load each model only when a stage first needs it. */
  public Options loadOnFirstUse(boolean enabled) {
    return new Options(threads, cores, enabled);
  }
}
