# The routines that primitives.rs declares, in the System V convention. Each returns a status in rax and a value in rdx.

# rdi: items, rsi: addresses, edx: lanes. `first` and `second` move the item at rdi + rcx.
.macro warpline_lanewise name, shift, first, second
    .p2align 6
    warpline_label \name
    test edx, edx
    jz 3f
2:  tzcnt ecx, edx
    mov r11, [rsi + 8 * rcx]
    shl ecx, \shift
    \first
    \second
    lea eax, [rdx - 1]
    and edx, eax
    jnz 2b
3:  xor eax, eax
    ret
.endm

# rdi: address, rsi: expected, rdx: new.
.macro warpline_cas name, new, widen
    .p2align 4
    warpline_label \name
    mov r11, rdi
    mov rax, rsi
    lock cmpxchg [r11], \new
    \widen
    xor eax, eax
    ret
.endm

warpline_label warpline_primitives_start

warpline_lanewise warpline_gather1, 2, "movzx eax, byte ptr [r11]", "mov [rdi + rcx], eax"
warpline_lanewise warpline_gather2, 2, "movzx eax, word ptr [r11]", "mov [rdi + rcx], eax"
warpline_lanewise warpline_gather4, 2, "mov eax, [r11]", "mov [rdi + rcx], eax"
warpline_lanewise warpline_gather8, 3, "mov rax, [r11]", "mov [rdi + rcx], rax"
warpline_lanewise warpline_gather16, 4, "movdqa xmm0, [r11]", "movdqu [rdi + rcx], xmm0"

warpline_lanewise warpline_scatter1, 2, "mov eax, [rdi + rcx]", "mov [r11], al"
warpline_lanewise warpline_scatter2, 2, "mov eax, [rdi + rcx]", "mov [r11], ax"
warpline_lanewise warpline_scatter4, 2, "mov eax, [rdi + rcx]", "mov [r11], eax"
warpline_lanewise warpline_scatter8, 3, "mov rax, [rdi + rcx]", "mov [r11], rax"
warpline_lanewise warpline_scatter16, 4, "movdqu xmm0, [rdi + rcx]", "movdqa [r11], xmm0"

warpline_cas warpline_cas1, dl, "movzx edx, al"
warpline_cas warpline_cas2, dx, "movzx edx, ax"
warpline_cas warpline_cas4, edx, "mov edx, eax"
warpline_cas warpline_cas8, rdx, "mov rdx, rax"

# The part of warpline_cas16 that can fault, which has to be a leaf.
warpline_label warpline_cas16_leaf
    lock cmpxchg16b [r11]
    mov [rsi], rax
    mov [rsi + 8], rdx
    xor eax, eax
    ret

# rdi: to, rsi: from, rdx: bytes, rcx: the address to report.
    .p2align 5
warpline_label warpline_copy
    mov r11, rcx
    xor ecx, ecx
.irp step, 64, 16, 4, 1
    jmp 3f
2:
.if \step >= 16
.irp offset, 0, 16, 32, 48
.if \offset < \step
    movdqu xmm0, [rsi + rcx + \offset]
    movdqu [rdi + rcx + \offset], xmm0
.endif
.endr
.elseif \step == 4
    mov eax, [rsi + rcx]
    mov [rdi + rcx], eax
.else
    movzx eax, byte ptr [rsi + rcx]
    mov [rdi + rcx], al
.endif
    add rcx, \step
    sub rdx, \step
    jz 4f
3:  cmp rdx, \step
    jae 2b
.endr
4:  xor eax, eax
warpline_label warpline_primitives_landing
    ret

# rdi: address, rsi: points to the expected value, rdx: points to the new one.
warpline_label warpline_cas16
    push rbx
    mov r11, rdi
    mov rbx, [rdx]
    mov rcx, [rdx + 8]
    mov rax, [rsi]
    mov rdx, [rsi + 8]
    call warpline_cas16_leaf
    pop rbx
    ret

# rdi: argument, rsi: function, rdx: where to store the stack pointer for the landing pad.
    .p2align 4
warpline_label warpline_enter
    .cfi_startproc
.irp register, rbp, rbx, r12, r13, r14, r15, rax
    push \register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset \register, 0
.endr
    mov [rdx], rsp
    # Windows passes the argument in rcx, and leaves room for four.
    mov rcx, rdi
    sub rsp, 32
    .cfi_adjust_cfa_offset 32
    call rsi
    add rsp, 32
    .cfi_adjust_cfa_offset -32
    mov rdx, rax
    xor eax, eax
warpline_label warpline_enter_landing
.irp register, rcx, r15, r14, r13, r12, rbx, rbp
    pop \register
    .cfi_adjust_cfa_offset -8
.endr
    ret
    .cfi_endproc
