//! The choices that make code fast, and where they must not be made. Random kernels check the results.

use warpline_ir::{Op, filetest};
use warpline_jit::protocol::{Job, Options, Schedule, Target};

use crate::lanes::Shape;
use crate::llvm::{Compiler, Output};
use crate::plan::Plan;

/// Has `t`, a pointer `p` and an unknown uniform `n`.
const PRELUDE: &str = "t: i32 = thread_index.x\n p: i64 = load.param 0\n n: i32 = load.param 8";

fn job(target: Target) -> Job {
    Job { program: String::new(), block: [1; 3], target, for_windows: false, options: Options::default() }
}

fn plan_with(body: &str, block: [u32; 3], width: Option<u32>, target: Target) -> (Plan, String) {
    let program =
        filetest::program(&format!("function f0 \"k\" frame 64 align 4 {{\nentry:\n{PRELUDE}\n{body}\n exit\n}}"));
    let job = Job { block, options: Options { width, ..Options::default() }, ..job(target) };
    let plan = Plan::new(&program, &job).unwrap();
    let (assembly, _) = crate::emit::emit(&plan, &program.routines, &job);
    (plan, assembly)
}

fn schedule(body: &str) -> Schedule {
    plan_with(body, [128, 1, 1], None, Target::Avx2).0.schedule
}

/// The first lanes of `x` less lane 0, and how many guards they need; `None` if it varies.
fn shape(body: &str, block: [u32; 3]) -> Option<([i64; 4], usize)> {
    let (plan, _) = plan_with(&format!("{body}\n store.global p, x"), block, Some(32), Target::Avx2);
    let region = plan.regions.iter().find(|region| region.stops().count() == 0).unwrap();
    let store = region.function.insts().filter(|inst| matches!(inst.op, Op::Store(_))).last().unwrap();
    let Shape::Lanes(lanes) = &region.divergence.shapes[store.args[1]] else { return None };
    Some(([1, 2, 3, 16].map(|lane| lanes.offset(lane)), lanes.wraps.len()))
}

const ROW: [u32; 3] = [128, 1, 1];
const UNIFORM: Option<([i64; 4], usize)> = Some(([0; 4], 0));

#[test]
fn indices_keep_their_pattern() {
    assert_eq!(shape("x: i32 = mul t, 3", ROW), Some(([3, 6, 9, 48], 0)));
    assert_eq!(shape("x: i32 = xor t, 2", ROW), Some(([1, -2, -1, 16], 0)));
    assert_eq!(shape("x: i32 = lshr t, 1", ROW), Some(([0, 1, 1, 8], 0)));
    assert_eq!(shape("x: i32 = lshr t, 5", ROW), UNIFORM);
    assert_eq!(shape("x: i32 = thread_index.y", [16, 16, 1]), Some(([0, 0, 0, 1], 0)));
    assert_eq!(shape("x: i32 = thread_index.y", [96, 2, 1]), UNIFORM);
    assert_eq!(shape("x: i32 = thread_index.y", [24, 4, 1]), None);
    assert_eq!(shape("x: i32 = xor t, n", ROW), None);
    assert_eq!(shape("i: i32 = add t, n\n x: i32 = lshr i, 5", ROW), None);
}

#[test]
fn only_an_unaligned_index_needs_a_guard() {
    assert_eq!(shape("b: i32 = mul n, 64\n i: i32 = add b, t\n x: i64 = sext i", ROW), Some(([1, 2, 3, 16], 0)));
    let unaligned = "i: i32 = add n, t\n x: i64 = sext i";
    assert_eq!(shape(unaligned, ROW), Some(([1, 2, 3, 16], 1)));
    assert_eq!(shape(&format!("{unaligned}\n barrier.sync 0, 0"), ROW), Some(([1, 2, 3, 16], 1)));
}

#[test]
fn a_merge_varies_only_if_lanes_can_part() {
    let merge = |bound| {
        format!(
            "c: i1 = ult t, {bound}\n branch c, a, b\n a:\n store.shared 0, n\n jump m(n)\n b:\n jump m(7)\n m(x: i32):"
        )
    };
    assert_eq!(shape(&merge(64), ROW), UNIFORM);
    assert_eq!(shape(&merge(48), ROW), None);
}

#[test]
fn a_count_varies_after_a_loop_that_lanes_leave_apart() {
    let count = |bound| {
        format!(
            "jump top(0)\n top(i: i32):\n x: i32 = add i, 1\n c: i1 = ult x, {bound}\n branch c, top(x), done\n done:"
        )
    };
    assert_eq!(shape(&count("n"), ROW), UNIFORM);
    assert_eq!(shape(&count("t"), ROW), None);
}

#[test]
fn barriers_fuse_unless_lanes_may_wait_apart() {
    let sides = |bound| format!("c: i1 = ult t, {bound}\n branch c, a, b\n a:\n barrier.sync 0, 0\n exit\n b:");
    assert_eq!(schedule(&sides("n")), Schedule::Fused);
    assert_eq!(schedule(&(sides("64") + "\n barrier.sync 0, 0")), Schedule::Fused);
    assert_eq!(schedule(&(sides("n") + "\n barrier.sync 0, 0\n warp.sync -1")), Schedule::Splittable);
    assert_eq!(schedule("barrier.sync 1, 64"), Schedule::Resumable);
}

#[test]
fn only_loops_that_can_wait_suspend() {
    let spin = |read| {
        format!("jump top\n top:\n v: i32 = {read}\n c: i1 = eq v, 0\n branch c, top, done\n done:\n store.global p, 0")
    };
    assert_eq!(schedule(&spin("load.global.volatile p")), Schedule::Resumable);
    assert_eq!(schedule(&spin("atomic.cas.global.relaxed p, 0, 1")), Schedule::Splittable);
    let retry =
        "jump top(0)\n top(old: i32):\n new: i32 = mul old, t\n seen: i32 = atomic.cas.global.relaxed p, old, new
        c: i1 = ne seen, old\n branch c, top(seen), done\n done:";
    assert_eq!(schedule(retry), Schedule::Fused);
    let counted = "jump top(0)\n top(i: i32):\n v: i32 = load.shared.volatile i\n store.shared.volatile t, v
        j: i32 = add i, 4\n c: i1 = ult j, n\n branch c, top(j), done\n done:";
    assert_eq!(schedule(counted), Schedule::Fused);
}

#[test]
fn gathers_run_one_lane_wide_unless_each_waits_for_the_last() {
    let width = |next| {
        let body = format!(
            "s: i32 = mul t, n\n jump top(s)\n top(i: i32):\n w: i64 = zext i\n a: i64 = add p, w\n v: i32 = load.global a
            x: i64 = zext v\n b: i64 = add p, x\n u: i32 = load.global b\n j: i32 = add i, {next}
            c: i1 = ult j, u\n branch c, top(j), done\n done:\n store.shared 0, i"
        );
        plan_with(&body, ROW, None, Target::Avx2).0.group.width
    };
    assert_eq!(width("4"), 1);
    assert!(width("u") >= 16);
}

#[test]
fn regular_accesses_are_whole_vectors_on_every_target() {
    let copy = "o: i32 = shl t, 2\n w: i64 = zext o\n a: i64 = add p, w\n v: f32 = load.global a
        m: i32 = and n, 60\n f: i32 = frame 0\n l: i32 = add f, m\n store.local l, v\n u: f32 = load.local f\n store.shared o, u";
    for (target, register) in [(Target::Avx2, "%ymm"), (Target::Avx512, "%zmm"), (Target::Neon, "\tq")] {
        let assembly =
            Compiler::new(&job(target)).compile(&plan_with(copy, ROW, None, target).1, Output::Assembly).unwrap();
        let assembly = String::from_utf8(assembly).unwrap();
        assert!(
            assembly.contains(register)
                && !["gather", "call", "\tbl\t", "maskmov"].iter().any(|slow| assembly.contains(slow)),
            "{assembly}"
        );
    }
}

/// CUB's sort of pairs never compiled for AVX-512 otherwise.
#[test]
fn wide_indices_are_hidden_from_llvm_and_still_scattered() {
    let body = "e: i32 = shl t, 3\n w: i64 = load.shared e\n a: i64 = add p, w\n store.global a+18432, t";
    let llvm = plan_with(body, ROW, Some(32), Target::Avx512).1;
    assert!(llvm.contains("arithmetic.fence"));
    let assembly = Compiler::new(&job(Target::Avx512)).compile(&llvm, Output::Assembly).unwrap();
    assert!(String::from_utf8(assembly).unwrap().contains("scatterq"));
}

/// No emulator shows a missing barrier, since it runs on a CPU that orders more.
#[test]
fn orders_become_barriers_on_arm() {
    let barriers = |body: &str| {
        let llvm = plan_with(body, [1; 3], None, Target::Neon).1;
        let assembly = String::from_utf8(Compiler::new(&job(Target::Neon)).compile(&llvm, Output::Assembly).unwrap());
        let word = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["dmb", "ish"] => Some('|'),
            [operation, .., "#1000]"] => operation.chars().next(),
            [operation, ..] if operation.contains("add") && operation.starts_with(['l', 's']) => Some('+'),
            _ => None,
        };
        assembly.unwrap().lines().filter_map(word).collect::<String>()
    };
    let load = |order| barriers(&format!("v: i32 = load.global{order} p+1000\n store.global p+2000, v"));
    assert_eq!([".acquire.device", ".relaxed.device", ".acquire.block"].map(load), ["l|", "l", "l"]);
    assert_eq!(barriers("store.global.release.system p+1000, n"), "|s");
    assert_eq!(barriers("store.global p+1000, n\n fence.sc.device\n store.global p+1000, t"), "s|s");
    assert_eq!(barriers("v: i32 = atomic.add.global.acq_rel.device p, n\n store.global p+2000, v"), "|+|");
}

#[test]
fn a_signalling_nan_loses_a_minimum_on_arm() {
    for choice in ["fmin v, c", "fmax v, c", "select less, v, c"] {
        let body = format!(
            "v: f32 = load.global p\n c: f32 = const 0x3f800000\n less: i1 = flt v, c
            m: f32 = {choice}\n store.global p, m"
        );
        let llvm = plan_with(&body, [1; 3], None, Target::Neon).1;
        let assembly = Compiler::new(&job(Target::Neon)).compile(&llvm, Output::Assembly).unwrap();
        let assembly = String::from_utf8(assembly).unwrap();
        assert!(assembly.contains("fcm") && !assembly.contains("fminnm") && !assembly.contains("fmaxnm"), "{assembly}");
    }
}

#[test]
fn constants_helpers_and_large_frames_link_for_every_platform() {
    let llvm = "@table = private constant [4 x i64] [i64 1, i64 2, i64 3, i64 4]
        define internal preserve_allcc void @helper(ptr %p) noinline #1 { store volatile ptr @table, ptr %p\n ret void }
        define void @kernel() #0 { %frame = alloca [9000 x i8]\n call preserve_allcc void @helper(ptr %frame)\n ret void }";
    for (target, for_windows) in [Target::Avx2, Target::Neon].into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let object = Compiler::new(&Job { for_windows, ..job(target) }).compile(llvm, Output::Object).unwrap();
        assert_eq!(object.starts_with(b"\x7fELF"), !for_windows);
        crate::link::flatten(&object, "kernel").unwrap();
    }
}
