/* Gathers the __shared__ variables of a program or a library. Each is aligned to 64 KiB, and CUDA
   allows a block 48 KiB of them, so an access that strays from one falls in a gap and not in the
   next. Dynamic shared memory comes first, with the same gaps. None of it takes room in the file. */
SECTIONS {
  .tensorvet_shared (NOLOAD) : ALIGN(64K) {
    HIDDEN(tensorvet_shared_begin = .);
    . += 64K;
    HIDDEN(tensorvet_shared_dynamic = .);
    . += 256K;
    HIDDEN(tensorvet_shared_static = .);
    *(.bss.tensorvet_shared)
    . += 64K;
    HIDDEN(tensorvet_shared_end = .);
  }
} INSERT AFTER .bss;
