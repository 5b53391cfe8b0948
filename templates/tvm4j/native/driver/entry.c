// A program's entry point under Android's libc, which an NDK would take from crtbegin_dynamic.o.
int main(int argc, char** argv);
_Noreturn void __libc_init(void* stack, void (*on_exit)(void), int (*main)(int, char**),
                           void* structors);

__attribute__((used)) static void enter(void* stack) {
  static void* no_structors[6];
  __libc_init(stack, 0, main, no_structors);
}

__asm__(
    ".text\n.globl _start\n_start:\n"
#ifdef __aarch64__
    "mov x29, #0; mov x30, #0; mov x0, sp; b enter"
#else
    "xor %ebp, %ebp; mov %rsp, %rdi; and $-16, %rsp; call enter"
#endif
);
