/* Hides the static constructors from the dynamic linker. start.c runs them after checking the CPU. */
SECTIONS {
  .init_array.deferred : {
    HIDDEN(tvma_constructors_begin = .);
    KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*)))
    KEEP(*(.init_array))
    HIDDEN(tvma_constructors_end = .);
  }
} INSERT BEFORE .data.rel.ro;
