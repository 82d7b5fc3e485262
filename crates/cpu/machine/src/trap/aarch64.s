// The routines that primitives.rs declares. Each returns a status in x0 and a value in x1.

// x0: items, x1: addresses, w2: lanes. `first` and `second` move the item at x0 + x9.
.macro warpline_lanewise name, shift, first, second
    .p2align 6
    warpline_label \name
    cbz w2, 3f
2:  rbit w9, w2
    clz w9, w9
    ldr x11, [x1, x9, lsl #3]
    lsl x9, x9, #\shift
    \first
    \second
    sub w9, w2, #1
    ands w2, w2, w9
    b.ne 2b
3:  mov x0, #0
    ret
.endm

// x0: address, x1: expected, x2: new. It both acquires and releases.
.macro warpline_cas name, size, register, extension
    .p2align 4
    warpline_label \name
    mov x11, x0
2:  ldaxr\size \register\()9, [x11]
    cmp \register\()9, \register\()1, \extension
    b.ne 3f
    stlxr\size w10, \register\()2, [x11]
    cbnz w10, 2b
3:  mov x1, x9
    mov x0, #0
    ret
.endm

.p2align 6
warpline_label warpline_primitives_start

warpline_lanewise warpline_gather1, 2, "ldrb w10, [x11]", "str w10, [x0, x9]"
warpline_lanewise warpline_gather2, 2, "ldrh w10, [x11]", "str w10, [x0, x9]"
warpline_lanewise warpline_gather4, 2, "ldr w10, [x11]", "str w10, [x0, x9]"
warpline_lanewise warpline_gather8, 3, "ldr x10, [x11]", "str x10, [x0, x9]"
// A pair of aligned registers moves at once since Armv8.4, which a vector register need not.
warpline_lanewise warpline_gather16, 4, "ldp x10, x12, [x11]", "add x9, x0, x9; stp x10, x12, [x9]"

warpline_lanewise warpline_scatter1, 2, "ldr w10, [x0, x9]", "strb w10, [x11]"
warpline_lanewise warpline_scatter2, 2, "ldr w10, [x0, x9]", "strh w10, [x11]"
warpline_lanewise warpline_scatter4, 2, "ldr w10, [x0, x9]", "str w10, [x11]"
warpline_lanewise warpline_scatter8, 3, "ldr x10, [x0, x9]", "str x10, [x11]"
warpline_lanewise warpline_scatter16, 4, "add x9, x0, x9; ldp x10, x12, [x9]", "stp x10, x12, [x11]"

warpline_cas warpline_cas1, b, w, uxtb
warpline_cas warpline_cas2, h, w, uxth
warpline_cas warpline_cas4, , w, uxtw
warpline_cas warpline_cas8, , x, uxtx

// x0: address, x1: points to the expected value, x2: points to the new one. Only a store that succeeds shows that
// the pair was read at once, so a mismatch stores what it found.
warpline_label warpline_cas16
    mov x11, x0
    ldp x3, x4, [x1]
    ldp x5, x6, [x2]
2:  ldaxp x7, x8, [x11]
    cmp x7, x3
    ccmp x8, x4, #0, eq
    csel x9, x5, x7, eq
    csel x10, x6, x8, eq
    stlxp w12, x9, x10, [x11]
    cbnz w12, 2b
    stp x7, x8, [x1]
    mov x0, #0
    ret

// Copies `step` bytes at a time while there are so many.
.macro warpline_steps step, load, store
    b 3f
2:  \load, [x1], #\step
    \store, [x0], #\step
    subs x2, x2, #\step
    b.eq 4f
3:  cmp x2, #\step
    b.hs 2b
.endm

// x0: to, x1: from, x2: bytes, x3: the address to report.
    .p2align 5
warpline_label warpline_copy
    mov x11, x3
    warpline_steps 32, "ldp q0, q1", "stp q0, q1"
    warpline_steps 16, "ldr q0", "str q0"
    warpline_steps 4, "ldr w9", "str w9"
    warpline_steps 1, "ldrb w9", "strb w9"
4:  mov x0, #0
warpline_label warpline_primitives_landing
    ret

.macro warpline_saved operation
    \operation x19, x20, [sp, #16]
    \operation x21, x22, [sp, #32]
    \operation x23, x24, [sp, #48]
    \operation x25, x26, [sp, #64]
    \operation x27, x28, [sp, #80]
    \operation d8, d9, [sp, #96]
    \operation d10, d11, [sp, #112]
    \operation d12, d13, [sp, #128]
    \operation d14, d15, [sp, #144]
.endm

// x0: argument, x1: function, x2: where to store the stack pointer for the landing pad.
    .p2align 4
warpline_label warpline_enter
    stp x29, x30, [sp, #-160]!
    warpline_saved stp
    mov x29, sp
    str x29, [x2]
    blr x1
    mov x1, x0
    mov x0, #0
warpline_label warpline_enter_landing
    warpline_saved ldp
    ldp x29, x30, [sp], #160
    ret
