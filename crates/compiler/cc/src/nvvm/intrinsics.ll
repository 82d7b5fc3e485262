; The intrinsics of NVVM IR that LLVM lacks, or orders more strongly than libnvvm does. Modes are constants, so each
; switch folds away.

define internal {i32, i1} @nvvm.shfl.sync.i32(i32 %members, i32 %mode, i32 %a, i32 %b, i32 %c) alwaysinline convergent {
  switch i32 %mode, label %idx [i32 1, label %up i32 2, label %down i32 3, label %bfly]
idx:
  %from.idx = call {i32, i1} @llvm.nvvm.shfl.sync.idx.i32p(i32 %members, i32 %a, i32 %b, i32 %c)
  ret {i32, i1} %from.idx
up:
  %from.up = call {i32, i1} @llvm.nvvm.shfl.sync.up.i32p(i32 %members, i32 %a, i32 %b, i32 %c)
  ret {i32, i1} %from.up
down:
  %from.down = call {i32, i1} @llvm.nvvm.shfl.sync.down.i32p(i32 %members, i32 %a, i32 %b, i32 %c)
  ret {i32, i1} %from.down
bfly:
  %from.bfly = call {i32, i1} @llvm.nvvm.shfl.sync.bfly.i32p(i32 %members, i32 %a, i32 %b, i32 %c)
  ret {i32, i1} %from.bfly
}

define internal {i32, i1} @nvvm.vote.sync(i32 %members, i32 %mode, i1 %vote) alwaysinline convergent {
  switch i32 %mode, label %ballot [i32 0, label %all i32 1, label %any i32 2, label %uni]
all:
  %all.voted = call i1 @llvm.nvvm.vote.all.sync(i32 %members, i1 %vote)
  %all.pair = insertvalue {i32, i1} zeroinitializer, i1 %all.voted, 1
  ret {i32, i1} %all.pair
any:
  %any.voted = call i1 @llvm.nvvm.vote.any.sync(i32 %members, i1 %vote)
  %any.pair = insertvalue {i32, i1} zeroinitializer, i1 %any.voted, 1
  ret {i32, i1} %any.pair
uni:
  %uni.voted = call i1 @llvm.nvvm.vote.uni.sync(i32 %members, i1 %vote)
  %uni.pair = insertvalue {i32, i1} zeroinitializer, i1 %uni.voted, 1
  ret {i32, i1} %uni.pair
ballot:
  %votes = call i32 @llvm.nvvm.vote.ballot.sync(i32 %members, i1 %vote)
  %pair = insertvalue {i32, i1} zeroinitializer, i32 %votes, 0
  ret {i32, i1} %pair
}

define internal {i32, i1} @nvvm.match.all.sync.i32(i32 %members, i32 %value) alwaysinline convergent {
  %pair = call {i32, i1} @llvm.nvvm.match.all.sync.i32p(i32 %members, i32 %value)
  ret {i32, i1} %pair
}

define internal {i32, i1} @nvvm.match.all.sync.i64(i32 %members, i64 %value) alwaysinline convergent {
  %pair = call {i32, i1} @llvm.nvvm.match.all.sync.i64p(i32 %members, i64 %value)
  ret {i32, i1} %pair
}

define internal void @nvvm.membar(i32 %level) alwaysinline convergent {
  switch i32 %level, label %sys [i32 0, label %gl i32 1, label %cta i32 4, label %cluster]
gl:
  call void @llvm.nvvm.membar.gl()
  ret void
cta:
  call void @llvm.nvvm.membar.cta()
  ret void
sys:
  call void @llvm.nvvm.membar.sys()
  ret void
cluster:
  call void @llvm.nvvm.fence.sc.cluster()
  ret void
}

define internal float @nvvm.atomic.load.add.f32.p0f32(ptr %address, float %value) alwaysinline {
  %old = atomicrmw fadd ptr %address, float %value syncscope("device") monotonic
  ret float %old
}

define internal double @nvvm.atomic.load.add.f64.p0f64(ptr %address, double %value) alwaysinline {
  %old = atomicrmw fadd ptr %address, double %value syncscope("device") monotonic
  ret double %old
}

define internal i32 @nvvm.atomic.load.inc.32.p0i32(ptr %address, i32 %value) alwaysinline {
  %old = atomicrmw uinc_wrap ptr %address, i32 %value syncscope("device") monotonic
  ret i32 %old
}

define internal i32 @nvvm.atomic.load.dec.32.p0i32(ptr %address, i32 %value) alwaysinline {
  %old = atomicrmw udec_wrap ptr %address, i32 %value syncscope("device") monotonic
  ret i32 %old
}
