//! Runs LLVM, through the few functions of its C interface that this takes.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::Once;

use warpline_jit::protocol::{Job, Target};

/// The IR arrives simplified and already in vectors, so little of LLVM's pipeline is worth its time.
const PASSES: &CStr =
    c"function(mem2reg,instsimplify,simplifycfg,early-cse<memssa>,loop-mssa(licm),instsimplify,adce,simplifycfg),\
    coro-early,cgscc(coro-split),coro-cleanup,globaldce,function(sroa,early-cse,simplifycfg,adce)";

/// LLVM's schedulers take a third of its time, and out-of-order cores gain nothing from them.
const OPTIONS: [&CStr; 4] =
    [c"warpline-codegen", c"-enable-misched=false", c"-enable-post-misched=false", c"-disable-post-ra"];

type Handle = *mut c_void;

unsafe extern "C" {
    safe fn LLVMInitializeX86TargetInfo();
    safe fn LLVMInitializeX86Target();
    safe fn LLVMInitializeX86TargetMC();
    safe fn LLVMInitializeX86AsmPrinter();
    safe fn LLVMInitializeX86AsmParser();
    safe fn LLVMInitializeAArch64TargetInfo();
    safe fn LLVMInitializeAArch64Target();
    safe fn LLVMInitializeAArch64TargetMC();
    safe fn LLVMInitializeAArch64AsmPrinter();
    safe fn LLVMInitializeAArch64AsmParser();
    fn LLVMCreateTargetDataLayout(machine: Handle) -> Handle;
    fn LLVMCopyStringRepOfTargetData(layout: Handle) -> *mut c_char;
    safe fn LLVMGetHostCPUName() -> *mut c_char;
    safe fn LLVMContextCreate() -> Handle;
    safe fn LLVMCreatePassBuilderOptions() -> Handle;
    fn LLVMParseCommandLineOptions(count: c_int, options: *const *const c_char, overview: *const c_char);
    fn LLVMContextDispose(context: Handle);
    fn LLVMContextSetDiscardValueNames(context: Handle, discard: c_int);
    fn LLVMDisposeMessage(message: *mut c_char);
    fn LLVMGetTargetFromTriple(triple: *const c_char, target: &mut Handle, error: &mut *mut c_char) -> c_int;
    fn LLVMCreateTargetMachine(
        target: Handle,
        triple: *const c_char,
        cpu: *const c_char,
        features: *const c_char,
        level: c_int,
        relocation: c_int,
        model: c_int,
    ) -> Handle;
    fn LLVMCreateMemoryBufferWithMemoryRangeCopy(data: *const u8, length: usize, name: *const c_char) -> Handle;
    fn LLVMParseIRInContext(context: Handle, buffer: Handle, module: &mut Handle, error: &mut *mut c_char) -> c_int;
    fn LLVMVerifyModule(module: Handle, action: c_int, error: &mut *mut c_char) -> c_int;
    fn LLVMRunPasses(module: Handle, passes: *const c_char, machine: Handle, options: Handle) -> Handle;
    fn LLVMGetErrorMessage(error: Handle) -> *mut c_char;
    fn LLVMTargetMachineEmitToMemoryBuffer(
        machine: Handle,
        module: Handle,
        kind: c_int,
        error: &mut *mut c_char,
        buffer: &mut Handle,
    ) -> c_int;
    fn LLVMGetBufferStart(buffer: Handle) -> *const u8;
    fn LLVMGetBufferSize(buffer: Handle) -> usize;
    fn LLVMDisposeMemoryBuffer(buffer: Handle);
}

/// On Windows a large frame calls a routine that touches its pages in order. Ours must lie in the image, where an
/// overflow is claimed. The size is in `rax`, or a sixteenth of it in `x15`.
const X86_PROBE: &str = "___chkstk_ms: push %rcx; push %rax; lea 24(%rsp), %rcx; \
    1: sub $4096, %rcx; test %al, (%rcx); sub $4096, %rax; jg 1b; pop %rax; pop %rcx; ret";
const ARM_PROBE: &str = "__chkstk: lsl x16, x15, #4; mov x17, sp; \
    1: sub x17, x17, #4096; ldr xzr, [x17]; subs x16, x16, #4096; b.gt 1b; ret";

/// What [`Compiler::compile`] writes.
#[derive(Clone, Copy)]
pub enum Output {
    Assembly = 0,
    Object = 1,
}

/// LLVM, set up for one target. It lasts as long as the process.
pub struct Compiler {
    machine: Handle,
    options: Handle,
    /// Goes before each module.
    header: String,
}

impl Compiler {
    /// The instructions are exactly those of the target, and on x86 only their scheduling follows this CPU.
    pub fn new(job: &Job) -> Self {
        static INITIALIZE: Once = Once::new();
        INITIALIZE.call_once(|| {
            LLVMInitializeX86TargetInfo();
            LLVMInitializeX86Target();
            LLVMInitializeX86TargetMC();
            LLVMInitializeX86AsmPrinter();
            LLVMInitializeX86AsmParser();
            LLVMInitializeAArch64TargetInfo();
            LLVMInitializeAArch64Target();
            LLVMInitializeAArch64TargetMC();
            LLVMInitializeAArch64AsmPrinter();
            LLVMInitializeAArch64AsmParser();
            // SAFETY: the options are terminated and last for ever.
            unsafe {
                LLVMParseCommandLineOptions(OPTIONS.len() as c_int, OPTIONS.map(CStr::as_ptr).as_ptr(), c"".as_ptr())
            };
        });
        const DEFAULT_LEVEL: c_int = 2;
        const POSITION_INDEPENDENT: c_int = 2;
        // Without the first, LLVM turns each gather into a branch for every lane.
        let x86_features = c"+fast-gather,-prefer-256-bit,-idivq-to-divl";
        let (architecture, cpu, features, probe) = match job.target {
            Target::Avx2 => ("x86_64", c"x86-64-v3", x86_features, X86_PROBE),
            Target::Avx512 => ("x86_64", c"x86-64-v4", x86_features, X86_PROBE),
            Target::Neon => ("aarch64", c"generic", c"+neon,+lse", ARM_PROBE),
        };
        let triple = format!("{architecture}-{}", if job.for_windows { "pc-windows-gnu" } else { "unknown-linux-gnu" });
        let name = CString::new(&*triple).expect("it holds no zero");
        let level = if job.options.unoptimized { 0 } else { DEFAULT_LEVEL };
        let (mut target, mut error) = (null_mut(), null_mut());
        // SAFETY: the strings are terminated, and the target is registered above.
        let (machine, layout, host) = unsafe {
            assert_eq!(LLVMGetTargetFromTriple(name.as_ptr(), &mut target, &mut error), 0, "LLVM has {triple}");
            let (cpu, features) = (cpu.as_ptr(), features.as_ptr());
            let machine = LLVMCreateTargetMachine(target, name.as_ptr(), cpu, features, level, POSITION_INDEPENDENT, 0);
            let layout = take_message(LLVMCopyStringRepOfTargetData(LLVMCreateTargetDataLayout(machine)));
            (machine, layout, take_message(LLVMGetHostCPUName()))
        };
        let mut header = format!("target triple = \"{triple}\"\ntarget datalayout = \"{layout}\"\n");
        let (mut attributes, mut helper) = (r#"nounwind "no-builtins""#.to_owned(), String::new());
        if job.for_windows {
            header += &format!("module asm \".text; {probe}\"\n");
        } else {
            attributes += r#" "probe-stack"="inline-asm""#;
        }
        if job.target != Target::Neon {
            attributes += &format!(r#" "tune-cpu"="{}""#, if cfg!(target_arch = "x86_64") { &host } else { "generic" });
            // `vzeroupper` would wipe half of the registers that a helper promises to preserve.
            helper = format!(r#""target-features"="{},-vzeroupper""#, features.to_string_lossy());
        }
        header += &format!("attributes #0 = {{ {attributes} }}\nattributes #1 = {{ {attributes} {helper} }}\n");
        Self { machine, options: LLVMCreatePassBuilderOptions(), header }
    }

    /// Optimises and compiles a module whose functions have attribute group 0, or 1 if they preserve all registers.
    pub fn compile(&self, assembly: &str, output: Output) -> Result<Vec<u8>, String> {
        const RETURN_STATUS: c_int = 2;
        let text = self.header.clone() + assembly;
        let context = LLVMContextCreate();
        let (mut module, mut buffer, mut error) = (null_mut(), null_mut(), null_mut());
        // SAFETY: each handle comes from the call before, and is used only if that succeeded. The
        // parser takes the source buffer, and the context owns the module.
        unsafe {
            let source = LLVMCreateMemoryBufferWithMemoryRangeCopy(text.as_ptr(), text.len(), c"module".as_ptr());
            let mut failed = LLVMParseIRInContext(context, source, &mut module, &mut error) != 0
                || LLVMVerifyModule(module, RETURN_STATUS, &mut error) != 0;
            if !failed {
                LLVMDisposeMessage(error);
                LLVMContextSetDiscardValueNames(context, 1);
                let problem = LLVMRunPasses(module, PASSES.as_ptr(), self.machine, self.options);
                assert!(
                    problem.is_null(),
                    "LLVM refuses the pipeline: {:?}",
                    CStr::from_ptr(LLVMGetErrorMessage(problem))
                );
                failed =
                    LLVMTargetMachineEmitToMemoryBuffer(self.machine, module, output as c_int, &mut error, &mut buffer)
                        != 0;
            }
            LLVMContextDispose(context);
            if failed {
                return Err(take_message(error));
            }
            let bytes = std::slice::from_raw_parts(LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer)).to_vec();
            LLVMDisposeMemoryBuffer(buffer);
            Ok(bytes)
        }
    }
}

/// # Safety
/// `message` must be one that LLVM returned, and is freed.
unsafe fn take_message(message: *mut c_char) -> String {
    // SAFETY: LLVM's messages are terminated, and the caller gives this one up.
    unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeMessage(message);
        text
    }
}
